#pragma once

#include "choose/estimate.hpp"

/// A float sum stays within 1 part in 1000 of the sum of its operands' magnitudes. An `f32` that
/// takes `n` operands may be off by `n / 2^25` of that, and a 16-bit float by far more, so these
/// functions decide for each array what keeps `n` small or makes the accumulator wide.
namespace fetchop {

/// What the accumulators of `strategy` need.
Summation choose_summation(const ArrayInLaunch& subject, Strategy strategy);

/// The wider stand-in that the array needs under `strategy`, if its accumulators cannot do enough.
/// `span` is the scalars of its buffer that it reaches.
Shadowing choose_wide_shadow(const Analysis& analysis, const LaunchSizes& sizes, SymbolId array,
                             const Schedule::Array& choice, i64 span);

/// Whether adding in the array's own type, one operand after another, may be too inaccurate.
bool may_drift(const Analysis& analysis, const LaunchSizes& sizes, SymbolId array);

/// `Schedule::Array::spill_bits`, and the scratch that the table for spills then takes.
int spill_bits(const ArrayInLaunch& subject);
i64 spill_bytes(const ArrayInLaunch& subject);

}  // namespace fetchop
