#include "fetchop/compiler/generator.hpp"

#include "analysis/capabilities.hpp"
#include "choose/candidates.hpp"
#include "choose/order_dependence.hpp"
#include "lower.hpp"
#include "rewrites.hpp"

namespace fetchop {

Generator::Generator(const Kernel& kernel, const Target& target, const CompileOptions& options)
    : rewrites_{std::make_shared<const Rewrites>(kernel, target, options)} {}

const KernelData& Generator::kernel() const { return rewrites_->written.kernel; }

const ArrayEffects& Generator::effects(SymbolId array) const {
  return rewrites_->written.effects[array];
}

i64 Generator::scratch_budget() const { return rewrites_->written.scratch_budget(); }

bool Generator::items_own_both(SymbolId a, SymbolId b) const {
  std::vector<Id> accesses = effects(a).accesses;
  accesses.insert(accesses.end(), effects(b).accesses.begin(), effects(b).accesses.end());
  return items_own_cells(rewrites_->written.ranges, accesses);
}

bool Generator::keeps_lanes() const { return rewrites_->canonical().kernel.has_groups(); }

Schedule Generator::choose(const LaunchArguments& arguments) const {
  Schedule schedule;
  rewrites_->choose(arguments, rewrites_->request, [&](const Launch& /*launch*/, Choice choice) {
    schedule = std::move(choice.schedule);
  });
  return schedule;
}

double Generator::cost(const LaunchArguments& arguments) const {
  double cost = 0;
  rewrites_->choose(arguments, rewrites_->request,
                    [&](const Launch& /*launch*/, const Choice& choice) { cost = choice.cost; });
  return cost;
}

std::vector<std::string> Generator::schedules(const LaunchArguments& arguments) const {
  const Schedule chosen = choose(arguments);
  const auto is_legal = [&](const Request& request) {
    try {
      rewrites_->choose(arguments, request, [](const Launch& launch, const Choice& choice) {
        fetchop::require_capabilities(launch.analysis, choice.schedule);
      });
      return true;
    } catch (const Error&) {
      return false;
    }
  };
  std::vector<std::string> texts;
  for (const Request& request :
       legal_requests(request_for(rewrites_->of(chosen), chosen), is_legal, max_listed_schedules))
    texts.push_back(to_string(request));
  return texts;
}

std::string Generator::explain(const LaunchArguments& arguments) const {
  std::string text;
  rewrites_->choose(arguments, rewrites_->request, [&](const Launch& launch, const Choice& choice) {
    fetchop::require_capabilities(launch.analysis, choice.schedule);
    text = explain_choice(launch, choice);
  });
  return text + "\n" + explain_order(rewrites_->canonical(), arguments.layouts);
}

Plan Generator::plan(const Schedule& schedule, const PassObserver& observer) const {
  require_capabilities(schedule);
  if (observer) rewrites_->show_passes(schedule, observer);
  return lower({rewrites_->of(schedule), schedule}, observer);
}

void Generator::require_capabilities(const Schedule& schedule) const {
  fetchop::require_capabilities(rewrites_->of(schedule), schedule);
}

}  // namespace fetchop
