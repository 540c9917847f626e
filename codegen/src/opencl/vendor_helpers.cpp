// What OpenCL 1.2 cannot say: float atomics and subgroups, in each vendor's spelling.

#include <fmt/format.h>

#include "helpers.hpp"
#include "names.hpp"

namespace fetchop {

std::string Helpers::float_add(Scalar type, std::string_view space) {
  const bool is_local = space == "__local";
  const bool is_single = type == Scalar::f32;
  const std::string name = fmt::format("add_{}_{}", is_local ? "local" : "global", name_of(type));
  const std::string head = fmt::format("{0} $({1} {0} *cell, {0} value) {{\n", c_type(type), space);
  if ((is_single ? target_.f32_add : target_.f64_add) == Extension::ptx) {
    return add(name, head + fmt::format(R"(  {0} old;
  __asm__ volatile("atom.{1}.add.{2} %0, [%1], %2;" : "={3}"(old) : "l"((ulong)cell), "{3}"(value) : "memory");
  return old;
}})",
                                        c_type(type), is_local ? "shared" : "global", name_of(type),
                                        is_single ? 'f' : 'd'));
  }
  needs_later_c_ = true;
  if (!is_single) {
    enable("cl_khr_int64_base_atomics");
    enable("cl_khr_int64_extended_atomics");
  }
  return add(
      name,
      head + fmt::format(R"(  return atomic_fetch_add_explicit((volatile {} atomic_{} *)cell, value,
                                   memory_order_relaxed, memory_scope_{});
}})",
                         space, c_type(type), is_local ? "work_group" : "device"));
}

std::string Helpers::subgroup(Collective collective, Scalar type) {
  if (target_.subgroups == Extension::ptx) return ptx_subgroup(collective, type);
  needs_later_c_ = needs_later_c_ || target_.subgroups == Extension::khronos;
  enable(target_.subgroups == Extension::khronos ? "cl_khr_subgroups" : "cl_intel_subgroups");
  switch (collective) {
    case Collective::first:
      return add(fmt::format("subgroup_first_{}", name_of(type)),
                 fmt::format("{0} $({0} value) {{ return sub_group_broadcast(value, 0); }}",
                             c_type(type)));
    case Collective::is_leader:
      return add("subgroup_is_leader", "bool $(void) { return get_sub_group_local_id() == 0; }");
    case Collective::all: return "sub_group_all";
    default:
      return fmt::format("sub_group_reduce_{}", collective_names[static_cast<u8>(collective)]);
  }
}

/// All 32 lanes of a warp take part, so every mask is full.
std::string Helpers::ptx_subgroup(Collective collective, Scalar type) {
  const std::string name =
      fmt::format("subgroup_{}", collective_names[static_cast<u8>(collective)]);
  if (collective == Collective::is_leader)
    return add(name, "bool $(void) { return get_local_id(0) % 32 == 0; }");
  if (collective == Collective::all) {
    return add(name, R"(bool $(bool condition) {
  uint all;
  __asm__ volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.all.pred p, p, -1; selp.u32 %0, 1, 0, p; }"
                   : "=r"(all) : "r"((uint)condition) : "memory");
  return all != 0;
})");
  }
  const std::string_view mode = collective == Collective::first ? "idx" : "bfly";
  const std::string shuffle =
      add(fmt::format("shuffle_{}", mode), fmt::format(R"(uint $(uint word, uint lane) {{
  __asm__ volatile("shfl.sync.{}.b32 %0, %0, %1, 31, -1;" : "+r"(word) : "r"(lane) : "memory");
  return word;
}})",
                                                       mode));
  const std::string_view c = c_type(type);
  const std::string other =
      bytes_of(type) == 4
          ? fmt::format("as_{}({}(as_uint(value), lane))", c, shuffle)
          : fmt::format(
                "as_{0}((uint2)({1}(as_uint2(value).x, lane), {1}(as_uint2(value).y, lane)))", c,
                shuffle);
  const std::string typed_name = fmt::format("{}_{}", name, name_of(type));
  if (collective == Collective::first)
    return add(
        typed_name,
        fmt::format("{0} $({0} value) {{\n  const uint lane = 0;\n  return {1};\n}}", c, other));
  const std::string combined =
      collective == Collective::add
          ? "value + other"
          : fmt::format("{}(value, other)", collective_names[static_cast<u8>(collective)]);
  return add(typed_name, fmt::format(R"({0} $({0} value) {{
  #pragma unroll
  for (uint lane = 16; lane > 0; lane /= 2) {{
    const {0} other = {1};
    value = {2};
  }}
  return value;
}})",
                                     c, other, combined));
}

}  // namespace fetchop
