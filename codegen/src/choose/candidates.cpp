#include "choose/candidates.hpp"

#include "choose/strategy_table.hpp"

namespace fetchop {

std::vector<Request> legal_requests(const Request& chosen,
                                    const std::function<bool(const Request&)>& is_legal,
                                    std::size_t most) {
  // Each round decides one more array, and leaves the later ones to the chooser.
  std::vector<Request> requests{{.left_out = chosen.left_out}};
  for (const auto& entry : chosen.strategies) {
    std::vector<Request> longer;
    for (Request request : requests) {
      const auto add = [&](Strategy strategy) {
        request.strategies[entry.first] = strategy;
        if (longer.size() < most && is_legal(request)) longer.push_back(request);
      };
      add(entry.second);
      for (const StrategyInfo& row : all_strategies()) {
        if (row.strategy != entry.second) add(row.strategy);
      }
    }
    requests = std::move(longer);
  }
  return requests;
}

}  // namespace fetchop
