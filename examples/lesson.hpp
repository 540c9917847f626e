#pragma once

#include <fetchop/fetchop.hpp>
#include <iostream>

/// Runs a lesson that returns whether its result is right, and gives the exit status.
inline int run_lesson(const std::function<bool(fetchop::Queue&)>& lesson) try {
  fetchop::Queue queue;
  const bool is_right = lesson(queue);
  std::cout << (is_right ? "right\n" : "WRONG\n");
  return is_right ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
