#include "array_uses.hpp"

#include <algorithm>
#include <utility>

namespace fetchop::detail {

void ArrayUses::add(const View& view, Usage usage) {
  constexpr std::size_t usual_arrays = 8;
  uses_.reserve(usual_arrays);
  History* const history = view.buffer->history.get();
  uses_.insert(std::ranges::upper_bound(uses_, history, {}, &Use::history),
               {history, &view, usage});
  for (const auto& list : view.lists) {
    if (list) add(*list, Usage::read);
  }
}

void ArrayUses::each_mutex(void (*action)(std::mutex&)) const {
  const History* previous = nullptr;
  for (const Use& use : uses_) {
    if (std::exchange(previous, use.history) != use.history) action(use.history->mutex);
  }
}

ArrayUses::Claim::Claim(const ArrayUses& uses, u64 sequence) : uses_{uses}, sequence_{sequence} {
  uses.each_mutex([](std::mutex& mutex) { mutex.lock(); });
}

ArrayUses::Claim::~Claim() {
  uses_.each_mutex([](std::mutex& mutex) { mutex.unlock(); });
}

History::Dependences ArrayUses::Claim::dependences() const {
  History::Dependences found;
  for (const auto& [history, view, usage] : uses_.uses_)
    history->find_dependences(*view->footprint, usage, sequence_, found);
  return found;
}

void ArrayUses::Claim::record(const std::shared_ptr<Outcome>& launch) const {
  for (const auto& [history, view, usage] : uses_.uses_)
    history->add(view->footprint, usage, sequence_, launch);
}

}  // namespace fetchop::detail
