#pragma once

#include <functional>

#include "choose/request.hpp"

namespace fetchop {

/// Every legal way to give each array of `chosen` a strategy, with `chosen` first. The list ends
/// after `most`.
std::vector<Request> legal_requests(const Request& chosen,
                                    const std::function<bool(const Request&)>& is_legal,
                                    std::size_t most);

}  // namespace fetchop
