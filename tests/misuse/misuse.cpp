// Each case must fail to compile, with the words in its comment among the compiler's.

#include "fetchop/expr/builder.hpp"
#include "fetchop/expr/reduction.hpp"
#include "fetchop/runtime/queue.hpp"

using namespace fetchop;

void misuse(Builder& k, const InputArray<i32>& keys, const GlobalArray<f32>& sums,
            const GlobalArray<i32>& counts, const Index& i) {
  const Var<i32> variable = k.var<i32>("variable", 0);
  const PrivateArray<i32> own = k.array<i32>("own", {4});
  auto snapshot = counts[i];
  Value<i32> value = keys[i];
#if CASE == 1  // only &a.i. of an out, inout or local array has an address
  atomic_inc(&keys[i]);
#elif CASE == 2   // private memory has no address for atomics
  atomic_inc(&variable);
#elif CASE == 3   // private memory has no address for atomics
  atomic_inc(&own[0]);
#elif CASE == 4   // this atomic needs an integer type
  atomic_xor(&sums[i], 1.0F);
#elif CASE == 5   // this atomic needs an unsigned integer type
  atomic_inc_wrap(&counts[i], 3);
#elif CASE == 6   // the types differ, and nothing is promoted
  atomic_add(&sums[i], keys[i]);
#elif CASE == 7   // the types differ, and nothing is promoted
  sums[i] = sums[i] + keys[i];
#elif CASE == 8   // a float literal cannot become an integer
  counts[i] += 0.5;
#elif CASE == 9   // this assignment has no atomic form
  counts[i] %= 2;
#elif CASE == 10  // an integer is needed here
  counts[i, 0.5] += 1;
#elif CASE == 11  // use and_then
  k.if_(i > 0 && i < 9, [] {});
#elif CASE == 12  // use or_else
  k.if_(i > 0 || i < 9, [] {});
#elif CASE == 13  // the host cannot branch on a device value
  if (i > 0) counts[i] += 1;
#elif CASE == 14  // the host cannot branch on a device value
  counts[i] += i > 0 ? 1 : 2;
#elif CASE == 15  // A value cannot be assigned
  value = value + 1;
#elif CASE == 16  // This is a snapshot
  atomic_inc(&snapshot);
#elif CASE == 17  // an in array has no address for atomics
  keys.at(i).inc();
#elif CASE == 18  // an integer is needed here
  counts[sums[i]] += 1;
#elif CASE == 19  // this function needs floats
  counts[i] = sqrt(value);
#elif CASE == 20  // a block returns no value
  k.if_(i > 0, [&] { return value; });
#elif CASE == 21  // a temporary would be gone before its launches
  Queue{}.borrow(static_cast<const std::vector<i32>&&>(std::vector{1, 2}));
#elif CASE == 22  // this reduction combines values of another type
  atomic_reduce(&counts[i], reduction<f32>("sum", 0, [](auto a, auto b) { return a + b; }), 1);
#endif
}
