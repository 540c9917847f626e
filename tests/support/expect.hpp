#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <string_view>

#include "fetchop/expr/text.hpp"

namespace fetchop::test {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

/// The message of the `Kind` that `action` throws, for matching.
template <class Kind>
std::string message_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Kind& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

/// The message with which a text is refused.
inline std::string refusal(std::string_view text) {
  return message_of<KernelError>([text] { parse_kernels(text, "k.fop"); });
}

/// `kernel k(parameters) { parallel i < n { body } }`, with the body on line 2.
inline std::string over_n(std::string_view parameters, std::string_view body) {
  return "kernel k(" + std::string{parameters} + ") { parallel i < n {\n" + std::string{body} +
         "\n} }";
}

inline std::size_t occurrences(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1))
    ++count;
  return count;
}

}  // namespace fetchop::test
