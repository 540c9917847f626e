#include "atomics/counters.hpp"

#include <algorithm>

namespace fetchop {

void replay_counting(Rewriter& from, Keys<Id> code, std::span<const Id> updates,
                     const std::function<void(Id)>& count_update, const Rewriter::Rule& rule) {
  const KernelData& kernel = from.source();
  replay_each(from, Slice{kernel, code, updates}.nodes(), [&](Id id) -> std::optional<Id> {
    if (std::ranges::binary_search(updates, id)) {
      count_update(id);
      return Id::none;
    }
    if (!has_hint(kernel[id], Hint::items)) return rule ? rule(id) : std::nullopt;
    Node loop = from.translated(id);
    loop.detail = static_cast<u8>(Hint::none);
    return from.ir().append(loop);
  });
}

}  // namespace fetchop
