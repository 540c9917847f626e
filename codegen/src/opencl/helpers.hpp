#pragma once

#include <map>
#include <set>
#include <string>

#include "fetchop/codegen/target.hpp"
#include "fetchop/expr/kernel.hpp"

namespace fetchop {

/// The `detail` of a conversion to `f32` that sets the last bit if anything is lost. Rounding its
/// result to a shorter float is then the same as rounding once.
inline constexpr u8 round_to_odd = 1;

/// The `detail` of a `report` into private memory, whose operands are [record, index, extent,
/// condition, site]. It does nothing if the condition holds.
inline constexpr u8 notes_failure = 1;

/// The small functions and the extensions that a program's kernels have asked for. Each member
/// returns the function's name.
class Helpers {
 public:
  explicit Helpers(const Target& target) : target_{target} {}

  std::string extremum(bool is_max, Scalar type);
  std::string widen(Scalar short_float);
  std::string shorten(Scalar short_float);
  std::string odd_float(Scalar from);
  std::string prefetch();
  std::string map_constants();
  std::string report_fault();

  std::string note_failure();
  // vendor_helpers.cpp
  std::string float_add(Scalar type, std::string_view space);
  std::string subgroup(Collective collective, Scalar type);

  void enable(std::string extension) { extensions_.insert(std::move(extension)); }

  [[nodiscard]] std::string build_options() const;
  /// The pragmas, then the functions.
  [[nodiscard]] std::string text() const;

 private:
  /// `definition` has `$` for the name.
  std::string add(const std::string& name, std::string definition);

  std::string ptx_subgroup(Collective collective, Scalar type);

  Target target_;
  bool needs_later_c_ = false;
  std::set<std::string> extensions_;
  std::map<std::string, std::string> functions_;
};

}  // namespace fetchop
