#include "random_schedule.hpp"

#include <cstdlib>
#include <ranges>
#include <set>

#include "fetchop/compiler/schedule.hpp"

namespace fetchop::test {

MachineModel random_model(Dice& dice) {
  MachineModel model;
  model.core_cache_bytes = dice.pick({0, 2 << 20});
  model.padding_cells = dice.pick({1, 32});
  model.vector_bytes = dice.pick({8, 32, 64});
  model.min_items_per_lane = dice.pick({1, 16});
  model.min_cells_per_core = dice.pick({1, 8192});
  model.max_unrolled_trips = dice.pick({0, 16});
  model.block_items = dice.pick({1, 4, 16});
  model.unrolled_items = dice.pick({1, 4, 16});
  model.min_operations_per_buffered_update = dice.pick({0, 4});
  model.stretch_items = dice.pick({8, 32});
  model.min_run = dice.pick({0, 2, 32});
  model.min_updates_to_test = dice.pick({0, 100});
  model.strip_items = dice.pick({64, 128});
  model.max_wide_cells = model.max_wide_cells_of_one_update = dice.pick({0, 1 << 14});
  model.bucket_cells = dice.pick({4, 64, 1 << 16});
  model.page_entries = dice.pick({2, 16});
  model.batch_items = dice.pick({1, 3, 4});
  model.segment_lanes = dice.pick({1, 5, 16});
  model.max_replicas = dice.pick({1, 4, 32});
  model.min_checks_to_batch = dice.pick({1, 200, 200});
  return model;
}

std::vector<std::string> schedules_to_try(Dice& dice, std::vector<std::string> legal) {
  const char* const wanted = std::getenv("FETCHOP_SCHEDULES");
  const bool keeps_all = wanted != nullptr && std::string_view{wanted} == "all";
  std::set<std::string> seen;
  std::vector<std::string> kept;
  for (std::size_t at = 0; at < legal.size(); ++at) {
    if (at > 0) {
      const i64 other = dice.between(static_cast<i64>(at), std::ssize(legal) - 1);
      std::swap(legal[at], legal[static_cast<std::size_t>(other)]);
    }
    const std::size_t known = seen.size();
    for (const auto entry : std::views::split(legal[at], ',')) seen.emplace(std::from_range, entry);
    if (!keeps_all && at > 0 && seen.size() == known) continue;
    kept.push_back(legal[at]);
    for (const std::string_view pass : loop_pass_names) {
      if (dice.one_in(8)) kept.back().append(",no-").append(pass);
    }
  }
  return kept;
}

}  // namespace fetchop::test
