#include "helpers.hpp"

#include <fmt/format.h>

#include "names.hpp"

namespace fetchop {

std::string Helpers::add(const std::string& name, std::string definition) {
  std::string full_name = "fetchop_" + name;
  functions_.try_emplace(name, std::move(definition.replace(definition.find('$'), 1, full_name)));
  return full_name;
}

std::string Helpers::extremum(bool is_max, Scalar type) {
  return add(
      fmt::format("{}_{}", is_max ? "max" : "min", name_of(type)),
      fmt::format(R"(// NaN loses to a number, and -0 is below +0.
{0} $({0} a, {0} b) {{
  const {0} of_equals = as_{0}(as_{1}(a) {3} as_{1}(b));
  return b {2} a || (a != a && b == b) ? b : a == b ? of_equals : a;
}})",
                  c_type(type), c_type(unsigned_of(type)), is_max ? '>' : '<', is_max ? '&' : '|'));
}

std::string Helpers::widen(Scalar short_float) {
  if (short_float == Scalar::bf16)
    return add("from_bf16", "float $(ushort bits) { return as_float((uint)bits << 16); }");
  return add("from_f16", "float $(ushort bits) { return vload_half(0, (const half *)&bits); }");
}

std::string Helpers::shorten(Scalar short_float) {
  if (short_float == Scalar::bf16) {
    return add("to_bf16", R"(// Rounds to nearest, ties to even.
ushort $(float value) {
  const uint bits = as_uint(value);
  return (ushort)(value != value ? bits >> 16 | 0x40u : (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16);
})");
  }
  return add("to_f16", R"(ushort $(float value) {
  ushort bits;
  vstore_half_rte(value, 0, (half *)&bits);
  return bits;
})");
}

std::string Helpers::odd_float(Scalar from) {
  return add(
      fmt::format("odd_f32_from_{}", name_of(from)),
      fmt::format(
          R"(// Sets the last bit if anything is lost, so that rounding again rounds as if once.
float $({0} value) {{
  const float truncated = convert_float_rtz(value);
  return as_float(as_uint(truncated) | (({0})truncated != value));
}})",
          c_type(from)));
}

std::string Helpers::prefetch() {
  return add("prefetch", R"(// OpenCL's own prefetch() does nothing on CPU drivers.
void $(const __global void *address) {
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
  __builtin_prefetch((const void *)(ulong)address);
#endif
})");
}

std::string Helpers::map_constants() {
  return add("map_constants",
             R"(// A masked load is 50 times slower from a page that was never read.
__constant int fetchop_constant = 1;
void $(void) { (void)*(volatile __constant int *)&fetchop_constant; })");
}

std::string Helpers::note_failure() {
  return add("note",
             R"(// Keeps the first failure. Inlined hundreds of times, it would be slow to compile.
__attribute__((noinline)) void $(long *record, long index, long extent, bool holds, long site) {
  if (holds || record[0] != 0) return;
  record[0] = site;
  record[1] = index;
  record[2] = extent;
})");
}

std::string Helpers::report_fault() {
  return add("fault", R"(// Keeps the first fault, for the host to read after the launch.
void $(__global ulong *record, ulong index, ulong extent, ulong item, uint site) {
  if (atomic_cmpxchg((volatile __global uint *)record, 0u, site) != 0u) return;
  record[1] = index;
  record[2] = extent;
  record[3] = item;
})");
}

std::string Helpers::build_options() const {
  return fmt::format("-cl-std=CL{}{}{}",
                     needs_later_c_ ? fmt::format("{}.0", target_.extended_c_version) : "1.2",
                     target_.rounds_f32_division ? " -cl-fp32-correctly-rounded-divide-sqrt" : "",
                     target_.is_simulator ? " -cl-opt-disable" : "");
}

std::string Helpers::text() const {
  std::string text = "#pragma OPENCL FP_CONTRACT OFF\n";
  for (const std::string& extension : extensions_)
    text += fmt::format("#pragma OPENCL EXTENSION {} : enable\n", extension);
  for (const auto& [name, definition] : functions_) text += fmt::format("\n{}\n", definition);
  return text;
}

}  // namespace fetchop
