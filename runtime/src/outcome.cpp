#include "outcome.hpp"

#include <algorithm>

namespace fetchop::detail {
namespace {

/// An array that takes part in fault after fault keeps only this many of the latest.
constexpr std::size_t max_inherited_failures = 64;

/// Guards all outcomes that are not resolved, since they form one graph across queues.
std::mutex& resolving() {
  static auto* const mutex = new std::mutex;
  return *mutex;
}

}  // namespace

/// A chain of launches can be too long to destroy by recursion.
Outcome::~Outcome() {
  while (!sources_.empty()) {
    const std::shared_ptr<Outcome> source = std::move(sources_.back());
    sources_.pop_back();
    if (source.use_count() > 1) continue;
    std::ranges::move(source->sources_, std::back_inserter(sources_));
    source->sources_.clear();
  }
}

/// Each comes after its sources.
std::vector<Outcome*> Outcome::unresolved_among(
    std::span<const std::shared_ptr<Outcome>> launches) {
  std::vector<Outcome*> ordered;
  std::vector<Outcome*> path;
  const auto is_new = [](const auto& outcome) {
    return !outcome->is_resolved_ && !outcome->is_visited_;
  };
  for (const auto& launch : launches) {
    if (is_new(launch)) path.push_back(launch.get());
    while (!path.empty()) {
      Outcome& last = *path.back();
      if (const auto source = std::ranges::find_if(last.sources_, is_new);
          source != last.sources_.end()) {
        path.push_back(source->get());
        continue;
      }
      last.is_visited_ = true;
      ordered.push_back(&last);
      path.pop_back();
    }
  }
  for (Outcome* const outcome : ordered) outcome->is_visited_ = false;
  return ordered;
}

void Outcome::resolve(std::span<const std::shared_ptr<Outcome>> launches) {
  if (std::ranges::all_of(launches, &Outcome::is_resolved)) return;
  std::unique_lock lock{resolving()};
  std::vector<Outcome*> open = unresolved_among(launches);
  // A driver that cannot give an event's status must not keep us waiting for it again and again.
  std::vector<cl::Event> awaited;
  const auto is_running = [&awaited](const Outcome* outcome) {
    return !has_ended(outcome->event_) &&
           std::count(awaited.begin(), awaited.end(), outcome->event_) == 0;
  };
  for (auto running = std::find_if(open.rbegin(), open.rend(), is_running); running != open.rend();
       running = std::find_if(open.rbegin(), open.rend(), is_running)) {
    const cl::Event& event = awaited.emplace_back((*running)->event_);
    lock.unlock();
    wait_until_ended(event);
    lock.lock();
    open = unresolved_among(launches);
  }

  // The pages are held, so that no other takes the address of one that has been read.
  std::map<std::shared_ptr<FaultPage>, FaultPage::Records> downloads;
  for (Outcome* const outcome : open) {
    const auto& [page, place] = outcome->checks_.slot;
    if (page && page->shared() == nullptr && !downloads.contains(page))
      downloads[page] = page->download();
    outcome->conclude(!page                       ? FaultRecord{}
                      : page->shared() != nullptr ? (*page->shared())[place]
                                                  : downloads[page][place]);
  }
}

void Outcome::conclude(const FaultRecord& record) {
  std::shared_ptr<Failure> own;
  if (record.site != 0) {
    checks_.slot.page->is_spoilt = true;
    own = std::make_shared<Failure>(checks_.describe(record), checks_.run);
  }
  for (const auto& source : sources_) {
    for (const auto& failure : source->failures_) {
      if (std::ranges::count(failures_, failure) == 0) failures_.push_back(failure);
    }
  }
  if (failures_.size() > max_inherited_failures)
    failures_.erase(failures_.begin(), failures_.end() - max_inherited_failures);
  has_own_failure_ = own != nullptr;
  const auto cause = std::ranges::find_if(
      failures_, [this](const auto& failure) { return failure->is_within(checks_.run); });
  if (own && cause != failures_.end()) {
    own = *cause;
    failures_.erase(cause);
  }
  if (own) failures_.push_back(std::move(own));
  sources_.clear();
  checks_ = {};
  is_resolved_ = true;
}

std::optional<Fault> Outcome::report_unaccepted(const std::shared_ptr<Witness>& witness) const {
  for (const auto& failure : failures_) {
    if (!failure->is_accepted_by(witness)) return failure->report_to(witness);
  }
  return std::nullopt;
}

}  // namespace fetchop::detail
