#pragma once

#include "fetchop/codegen/machine_model.hpp"
#include "random_kernel.hpp"

namespace fetchop::test {

/// A model whose blocks, strips, pages and buckets are so small that small inputs fill several.
MachineModel random_model(Dice& dice);

/// The first of the legal schedules, and enough of the others for each array to have had each of
/// its strategies. With FETCHOP_SCHEDULES=all, none is left out. Some do without a loop pass.
std::vector<std::string> schedules_to_try(Dice& dice, std::vector<std::string> legal);

}  // namespace fetchop::test
