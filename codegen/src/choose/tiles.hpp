#pragma once

#include "choose/estimate.hpp"

// How the arrays of a launch share a work-group's local memory.

namespace fetchop {

inline bool has_tile(const Analysis& analysis, Strategy strategy) {
  return strategy == Strategy::local_copies ||
         (strategy == Strategy::tickets && !analysis.runs_in_chunks());
}

/// Sets `tile_cells` for each array, by the strategies that the schedule has so far.
void share_local_memory(const Analysis& analysis, const LaunchSizes& sizes, Schedule& schedule);

/// Whether the kernel's own local arrays leave room for the lanes to exchange their registers.
bool has_room_to_fold(const Analysis& analysis);

/// How often a tile holds each cell.
i64 replicas_in_tile(const ArrayInLaunch& subject);

}  // namespace fetchop
