#pragma once

#include "fetchop/runtime/device.hpp"

namespace fetchop::detail {

/// `portable`, with each path of its architecture's vendor that has given the right answer on the
/// device. A stated extension is not enough, and NVIDIA's inline PTX is stated nowhere.
Target with_probed_paths(const Device& device, Target portable);

}  // namespace fetchop::detail
