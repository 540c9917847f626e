#include "history.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>

namespace fetchop::detail {
namespace {

/// Finds a memory object's history again when it is adopted. It is never destroyed, since static
/// arrays may outlive it.
class Registry {
 public:
  static Registry& instance() {
    static auto* const registry = new Registry;
    return *registry;
  }

  std::shared_ptr<History> begin(cl_mem memory) {
    const std::scoped_lock lock{mutex_};
    if (made_.size() >= next_sweep_) {
      std::erase_if(made_, [](const auto& entry) { return entry.second.expired(); });
      next_sweep_ = 2 * made_.size() + 64;
    }
    auto history = std::make_shared<History>();
    made_[memory] = history;
    return history;
  }

  /// The caller may adopt it again at any time, so its history lasts for as long as it does.
  std::shared_ptr<History> adopt(cl_mem memory) {
    const std::scoped_lock lock{mutex_};
    if (const auto known = adopted_.find(memory); known != adopted_.end()) return known->second;
    check(clSetMemObjectDestructorCallback(memory, forget, nullptr), "adopt a buffer");
    const auto own = made_.find(memory);
    const std::shared_ptr<History> history = own == made_.end() ? nullptr : own->second.lock();
    return adopted_[memory] = history ? history : std::make_shared<History>();
  }

 private:
  static void CL_CALLBACK forget(cl_mem memory, void* /*data*/) {
    Registry& registry = instance();
    std::unique_lock lock{registry.mutex_};
    const auto entry = registry.adopted_.extract(memory);
    // Destroying the history calls the driver.
    lock.unlock();
  }

  std::mutex mutex_;
  std::unordered_map<cl_mem, std::weak_ptr<History>> made_;
  std::unordered_map<cl_mem, std::shared_ptr<History>> adopted_;
  std::size_t next_sweep_ = 0;
};

void add_once(Outcomes& launches, const std::shared_ptr<Outcome>& launch) {
  if (std::ranges::count(launches, launch) == 0) launches.push_back(launch);
}

}  // namespace

std::shared_ptr<History> History::begin(cl_mem memory) {
  return Registry::instance().begin(memory);
}

std::shared_ptr<History> History::of(cl_mem memory) { return Registry::instance().adopt(memory); }

void History::find_dependences(const Footprint& bytes, Usage usage, u64 sequence,
                               Dependences& found) const {
  for (const Use& use : std::views::reverse(uses_)) {
    if ((!use.writes && usage == Usage::read) || !use.bytes->may_overlap(bytes)) continue;
    if (use.launch && !use.launch->is_resolved() && !use.launch->runs_in_order_with(sequence))
      add_once(found.predecessors, use.launch);
    if (!use.writes) continue;
    if (use.launch && usage != Usage::overwrite && !use.launch->is_sound())
      add_once(found.sources, use.launch);
    // That write came after all that is older, and has either inherited its faults or replaced it.
    if (use.bytes->covers(bytes)) return;
  }
}

void History::add(const std::shared_ptr<const Footprint>& bytes, Usage usage, u64 sequence,
                  std::shared_ptr<Outcome> launch) {
  const bool writes = usage != Usage::read;
  bool has_older_doubt = false;
  std::erase_if(uses_, [&](const Use& use) {
    const bool is_followed = writes || (!use.writes && use.launch->runs_in_order_with(sequence));
    if (is_followed && bytes->covers(*use.bytes)) return true;
    if (!use.writes) return use.launch->is_resolved();
    // A sound write matters only while it hides part of one that may not be.
    has_older_doubt = has_older_doubt || (use.launch && !use.launch->is_sound());
    return !has_older_doubt;
  });
  uses_.push_back({bytes, writes, std::move(launch)});
  if (!writes) return;

  was_written_ = true;
  std::erase_if(watches_, [&](const Watch& watch) {
    const auto flag = watch.flag.lock();
    if (flag && watch.bytes->may_overlap(*bytes)) *flag = true;
    return !flag || *flag;
  });
}

std::shared_ptr<const std::atomic<bool>> History::watch(std::shared_ptr<const Footprint> bytes) {
  auto flag = std::make_shared<std::atomic<bool>>(false);
  const std::scoped_lock lock{mutex};
  std::erase_if(watches_, [](const Watch& watch) { return watch.flag.expired(); });
  watches_.push_back({std::move(bytes), flag});
  return flag;
}

std::vector<cl::Event> History::launches_in_flight() {
  const std::scoped_lock lock{mutex};
  std::vector<cl::Event> events;
  for (const Use& use : uses_) {
    if (use.launch && !use.launch->is_resolved()) events.push_back(use.launch->event());
  }
  return events;
}

bool History::was_written() {
  const std::scoped_lock lock{mutex};
  return was_written_;
}

}  // namespace fetchop::detail
