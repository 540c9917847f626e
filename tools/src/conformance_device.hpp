#pragma once

#include "fetchop/runtime/queue.hpp"

namespace fetchop::tools {

/// A simulator takes its time, and a real device needs many items before its cores overlap.
inline std::size_t contenders_on(const Target& target) {
  return target.is_simulator ? 256 : 1 << 14;
}

/// What most reductions get, and so what every type and operation is checked under.
inline Strategy usual_strategy(const Target& target) {
  return target.is_cpu() ? Strategy::private_copies : Strategy::local_copies;
}

AnyArray upload(Queue& queue, const std::vector<Constant>& values, const Shape& shape = {});
std::vector<Constant> download(Queue& queue, const AnyArray& array);

/// Why `array` did not get the strategy that was forced, from `Queue::explain`; empty if it did.
std::string why_not_used(std::string_view explanation, std::string_view array, Strategy forced);

}  // namespace fetchop::tools
