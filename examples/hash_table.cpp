// Count sparse keys in a hash table with linear probing. `cmpxchg` claims an empty slot, and its
// old value says who has it. No item ever waits for another.

#include <map>
#include <random>

#include "lesson.hpp"

using namespace fetchop;

constexpr u32 empty = 0xffff'ffff;

/// An ordinary function over device values is a device function.
Value<u32> hash(const Value<u32>& key) { return (key ^ (key >> 16)) * 0x9e37'79b1; }

int main() {
  return run_lesson([](Queue& queue) {
    Builder k{"count_keys"};
    auto keys = k.in<u32>("keys", {"n"});
    auto slots = k.out<u32>("slots", {"capacity"}, empty);
    auto counts = k.out<u32>("counts", {"capacity"});
    auto overflow = k.out<u32>("overflow", {1});
    k.parallel(keys.size(), [&](const Index& i) {
      const auto key = keys[i];
      k.for_(0, slots.size(), [&](const Index& probe) {
        const auto slot = (cast<i64>(hash(key) >> 8) + probe) % slots.size();
        const auto holder = atomic_cmpxchg(&slots[slot], empty, key);
        k.if_((holder == empty) | (holder == key), [&] {
          counts[slot] += 1;
          k.return_();
        });
      });
      overflow[0] += 1;
    });

    std::vector<u32> data(100'000);
    std::map<u32, u32> wanted;
    std::mt19937 random{1};
    for (u32& key : data) ++wanted[key = static_cast<u32>(random() % 1000 * 1'000'003)];
    const auto table = queue.allocate<u32>(2048);
    const auto tallies = queue.allocate<u32>(2048);
    const auto lost = queue.allocate<u32>(1);
    queue.launch(k.finish(), queue.upload(data), table, tallies, lost);

    std::map<u32, u32> found;
    const std::vector<u32> holders = queue.download(table);
    const std::vector<u32> totals = queue.download(tallies);
    for (std::size_t slot = 0; slot < holders.size(); ++slot) {
      if (holders[slot] != empty) found[holders[slot]] = totals[slot];
    }
    return found == wanted && queue.download(lost)[0] == 0;
  });
}
