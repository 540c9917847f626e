#pragma once

#include "queue_state.hpp"

namespace fetchop::detail {

/// Has the process wait for the queue's launches before it runs static destructors. Drivers such
/// as PoCL compile on their own threads, and crash if theirs run meanwhile.
void drain_at_exit(const std::shared_ptr<QueueState>& queue);

}  // namespace fetchop::detail
