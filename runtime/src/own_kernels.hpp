#pragma once

#include <functional>
#include <string>

#include "fetchop/expr/kernel.hpp"

namespace fetchop::detail {

/// A kernel of the runtime's own. It is made once for each `key`, so that queues compile it once.
Kernel own_kernel(const std::string& key, const std::function<Kernel()>& make);

}  // namespace fetchop::detail
