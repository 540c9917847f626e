// Keep the items that pass a test. The old value of an atomic increment is a ticket: a place in
// the output that no other item gets. A second kernel reads the count on the device as its bound.

#include <numeric>

#include "lesson.hpp"

using namespace fetchop;

Kernel keep_multiples() {
  Builder k{"keep_multiples"};
  auto values = k.in<i32>("values", {"n"});
  auto divisor = k.scalar<i32>("divisor");
  auto count = k.out<u32>("count", {1});
  auto kept = k.inout<i32>("kept", {"n"});  // inout, since what lies past the count need not be set
  k.parallel(values.size(), [&](const Index& i) {
    const auto value = values[i];
    k.if_(value % divisor == 0, [&] { kept[atomic_inc(&count[0])] = value; });
  });
  return k.finish();
}

Kernel sum_kept() {
  Builder k{"sum_kept"};
  auto count = k.in<u32>("count", {1});
  auto kept = k.in<i32>("kept", {"n"});
  auto sum = k.out<i32>("sum", {1});
  k.parallel(min(cast<i64>(count[0]), kept.size()), [&](const Index& i) { sum[0] += kept[i]; });
  return k.finish();
}

int main() {
  return run_lesson([](Queue& queue) {
    std::vector<i32> values(100'000);
    std::iota(values.begin(), values.end(), 1);
    const auto count = queue.allocate<u32>(1);
    const auto kept = queue.allocate<i32>(values.size());
    const auto sum = queue.allocate<i32>(1);
    queue.launch(keep_multiples(), queue.upload(values), 10, count, kept);
    queue.launch(sum_kept(), count, kept, sum);
    return queue.download(count)[0] == 10'000 && queue.download(sum)[0] == 500'050'000;
  });
}
