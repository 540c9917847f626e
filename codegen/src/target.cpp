#include "fetchop/codegen/target.hpp"

#include <algorithm>

#include "fetchop/codegen/options.hpp"

namespace fetchop {
namespace {

template <class Enum, std::size_t Count>
std::optional<Enum> named(const std::array<std::string_view, Count>& names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt
                              : std::optional{static_cast<Enum>(found - names.begin())};
}

}  // namespace

std::optional<Architecture> architecture_named(std::string_view name) {
  return named<Architecture>(architecture_names, name);
}
std::optional<Strategy> strategy_named(std::string_view name) {
  return named<Strategy>(strategy_names, name);
}

Target Target::preset(Architecture architecture) {
  Target target{.architecture = architecture};
  switch (architecture) {
    case Architecture::cpu:
      target.compute_units = 8;
      target.max_lanes = 1024;
      break;
    case Architecture::gpu: break;
    case Architecture::nvidia:
      target.compute_units = 108;
      target.max_lanes = 1024;
      target.local_bytes = 48 << 10;
      target.argument_bytes = 4096;
      target.subgroups = target.f32_add = target.f64_add = Extension::ptx;
      break;
    case Architecture::intel: target.f32_add = target.f64_add = Extension::khronos; [[fallthrough]];
    case Architecture::amd:
      target.subgroups =
          architecture == Architecture::intel ? Extension::intel : Extension::khronos;
      target.extended_c_version = architecture == Architecture::intel ? 3 : 2;
      target.compute_units = 64;
      target.local_bytes = 64 << 10;
      break;
  }
  return target;
}

Target Target::as(Architecture other) const {
  if (other == architecture) return *this;
  Target target = *this;
  target.architecture = other;
  target.subgroups = target.f32_add = target.f64_add = Extension::none;
  if (other != Architecture::cpu)
    target.local_bytes = std::min(local_bytes, preset(other).local_bytes);
  return target;
}

std::string_view Target::missing_extension(Scalar type) const {
  if (type == Scalar::f64 && !has_f64) return "cl_khr_fp64";
  return bytes_of(type) == 8 && !has_int64_base_atomics ? "cl_khr_int64_base_atomics" : "";
}

Support Target::support(AtomicOp op, Scalar type) const {
  if (!missing_extension(type).empty()) return Support::missing;
  if (is_short(type)) return Support::emulated;
  if (op == AtomicOp::xchg || op == AtomicOp::cmpxchg) return Support::native;
  if (is_float(type)) {
    const bool adds = info(op).combiner == AtomicOp::add &&
                      (type == Scalar::f32 ? f32_add : f64_add) != Extension::none;
    return adds ? Support::native : Support::emulated;
  }
  switch (info(op).combiner.value_or(op)) {
    case AtomicOp::add: return Support::native;
    case AtomicOp::min:
    case AtomicOp::max:
    case AtomicOp::bit_and:
    case AtomicOp::bit_or:
    case AtomicOp::bit_xor:
      return bytes_of(type) == 4 || has_int64_extended_atomics ? Support::native
                                                               : Support::emulated;
    default: return Support::emulated;
  }
}

}  // namespace fetchop
