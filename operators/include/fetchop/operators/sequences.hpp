#pragma once

#include "fetchop/operators/scatter.hpp"

/// Operators whose results go by the order of their input.
namespace fetchop::operators {

enum class Scan : bool { exclusive, inclusive };

namespace detail {

/// Floats have no tickets, so blocks are summed, the sums scanned, and then each block.
template <class T>
Operator scan_in_blocks(Scan kind) {
  static constexpr i64 block = 1024;
  const auto blocks_of = [](const InputArray<T>& x) { return (x.size() + (block - 1)) / block; };
  const auto each_in = [](Builder& k, const InputArray<T>& x, const Index& b, auto visit) {
    k.for_(i64{0}, block, [&](const Index& place) {
      const Index i = b * block + place;
      k.if_(i < x.size(), [&] { visit(i); });
    });
  };
  Graph g{"scan"};
  const Wire input = g.in<T>("x", {"n"});

  Builder first{"block_sums"};
  const auto x1 = first.in<T>("x", {"n"});
  const auto block_sums = first.out<T>("block_sums", {blocks_of(x1)});
  first.parallel(block_sums.size(), [&](const Index& b) {
    const auto sum = first.var<T>("sum", 0);
    each_in(first, x1, b, [&](const Index& i) { sum += x1[i]; });
    block_sums[b] = sum;
  });

  Builder second{"block_starts"};
  const auto sums_before = second.in<T>("block_sums", {"blocks"});
  const auto starts = second.out<T>("starts", {"blocks"});
  const auto total = second.out<T>("total", {1});
  second.parallel(1, [&](const Index& /*only*/) {
    const auto sum = second.var<T>("sum", 0);
    // Kahan's summation, since there may be so many blocks that a plain sum would drift.
    const auto excess = second.var<T>("excess", 0);
    second.for_(0, starts.size(), [&](const Index& b) {
      const Value<T> before = sum;
      const Value<T> added = sums_before[b] - excess;
      starts[b] = before;
      sum = before + added;
      const Value<T> error = stop_grad(sum - before - added);
      excess = select(isfinite(error), error, 0);
    });
    total[0] = sum;
  });

  Builder third{"block_scans"};
  const auto x3 = third.in<T>("x", {"n"});
  const auto start = third.in<T>("starts", {blocks_of(x3)});
  const auto sums = third.unset_out<T>("sums", {"n"});
  third.parallel(start.size(), [&](const Index& b) {
    const auto sum = third.var<T>("sum", 0);
    const auto before = start[b];
    each_in(third, x3, b, [&](const Index& i) {
      const Value<T> earlier = sum;
      sum += x3[i];
      sums[i] = before + (kind == Scan::inclusive ? Value<T>{sum} : earlier);
    });
  });

  const std::vector<Wire> scanned =
      g.add(Operator{second.finish()}, {g.apply(Operator{first.finish()}, {input})});
  g.output("sums", g.apply(Operator{third.finish()}, {input, scanned[0]}));
  g.output("total", scanned[1]);
  return g.finish();
}

}  // namespace detail

/// `(in x[n], out sums[n], out total[1])`
template <ElementType T>
Operator scan(Scan kind = Scan::inclusive) {
  if constexpr (is_float(scalar_of<T>) && is_short(scalar_of<T>)) {
    using Wide = detail::Wide<T>;
    Graph g{"scan"};
    const std::vector<Wire> wide =
        g.add(scan<Wide>(kind), {detail::converted<Wide, T>(g, g.in<T>("x", {"n"}))});
    g.output("sums", detail::converted<T, Wide>(g, wide[0]));
    g.output("total", detail::converted<T, Wide>(g, wide[1]));
    return g.finish();
  } else if constexpr (is_float(scalar_of<T>)) {
    return detail::scan_in_blocks<T>(kind);
  } else {
    Builder k{"scan"};
    const auto x = k.in<T>("x", {"n"});
    const auto sums = k.out<T>("sums", {"n"});
    const auto total = k.out<T>("total", {1});
    k.parallel(x.size(), [&](const Index& i) {
      const auto own = x[i];
      const Value<T> before = atomic_add(total.at(0), own);
      sums[i] = kind == Scan::inclusive ? before + own : before;
    });
    return Operator{k.finish(), Ordering::by_index};
  }
}

/// `(in x[n], out count[1], out kept[n])`: the elements for which `keeps` holds, in their order.
/// The rest of `kept` is zero.
template <ElementType T, std::integral Count = u32, class Predicate>
Operator compact(Predicate keeps) {
  static_assert(sizeof(Count) >= 4, "a count needs 32 or 64 bits");
  Builder k{"compact"};
  const auto x = k.in<T>("x", {"n"});
  const auto count = k.out<Count>("count", {1});
  const auto kept = k.out<T>("kept", {"n"});
  k.parallel(x.size(), [&](const Index& i) {
    const auto value = x[i];
    k.if_(keeps(value), [&] { kept[atomic_inc(count.at(0))] = value; });
  });
  return Operator{k.finish(), Ordering::by_index}.with(
      {.counts = {"count"}, .lengths = {{"kept", "count"}}});
}

/// `(in keys[n], out starts[bins + 1], out order[n])`, both `u32`: cell lists, or the rows of CSR.
/// `bins` is passed by name. The items with key b are `order[starts[b]]` up to `order[starts[b +
/// 1]]`, in no set order.
template <std::integral Key = i32>
Operator counting_sort() {
  Builder first{"bin_starts"};
  const auto counts = first.in<u32>("counts", {"bins"});
  const auto firsts = first.out<u32>("starts", {counts.size() + 1});
  const auto total = first.out<u32>("total", {1});
  first.parallel(firsts.size(), [&](const Index& b) {
    firsts[b] = atomic_add(total.at(0),
                           choose(b < counts.size(), [&] { return counts[b]; }, [] { return 0; }));
  });

  Builder second{"place"};
  const auto keys = second.in<Key>("keys", {"n"});
  const auto starts = second.in<u32>("starts", {second.extent("bins") + 1});
  const auto order = second.unset_out<u32>("order", {"n"});
  const auto filled = second.out<u32>("filled", {"bins"});
  second.parallel(keys.size(), [&](const Index& i) {
    const auto key = keys[i];
    const Value<u32> ticket = atomic_inc(filled.at(key));
    order[starts[key] + ticket] = detail::item_number(i);
  });

  Graph g{"counting_sort"};
  const Wire given = g.in<Key>("keys", {"n"});
  const Feed bins = named("bins", g.extent("bins"));
  const Wire offsets = g.add(Operator{first.finish(), Ordering::by_index},
                             {g.apply(bincount<Key>(), {given, bins})})[0];
  g.output("starts", offsets);
  g.output("order", g.add(Operator{second.finish()}, {given, offsets, bins})[0]);
  return g.finish().with({.indices = {"keys", "order"}});
}

/// `(in keys[n], out count[1], out unique[n], out group[n])`: numbers the distinct keys, which may
/// be any integers, in the order in which they first appear. `unique[group[i]]` is `keys[i]`, and
/// what follows the first `count` in `unique` is zero. `count` and `group` are `u32`.
template <std::integral Key = i64>
Operator group_by() {
  constexpr u32 empty = ~u32{0};
  // A hash table whose slots hold the first item with their key.
  Builder first{"insert"};
  const auto keys = first.in<Key>("keys", {"n"});
  const auto table = first.out<u32>("table", {2 * keys.size()}, empty);
  const auto slots = first.out<u32>("slots", {"n"});
  first.parallel(keys.size(), [&](const Index& i) {
    const auto key = keys[i];
    const auto item = detail::item_number(i);
    const auto stirred = cast<u64>(key) * u64{0x9e37'79b9'7f4a'7c15};
    const auto hash = (stirred ^ stirred >> 29) * u64{0xbf58'476d'1ce4'e5b9};
    const auto slot = first.var("slot", cast<i64>((hash >> 32) * cast<u64>(table.size()) >> 32));
    const auto holder = first.var<u32>("holder", empty);
    const auto is_anothers = [&] {
      holder = atomic_load(table.at(slot));
      first.if_(holder == empty, [&] { holder = atomic_cmpxchg(table.at(slot), empty, item); });
      return and_then(holder != empty, [&] { return keys[holder] != key; });
    };
    first.while_(is_anothers, [&] { slot = select(slot + 1 == table.size(), 0, slot + 1); });
    first.if_((holder != empty) & (item < holder), [&] { atomic_min(table.at(slot), item); });
    slots[i] = cast<u32>(slot);
  });

  Builder second{"number"};
  const auto key_of = second.in<Key>("keys", {"n"});
  const auto first_items = second.in<u32>("table", {"size"});
  const auto slot_of = second.in<u32>("slots", {"n"});
  const auto count = second.out<u32>("count", {1});
  const auto unique = second.out<Key>("unique", {"n"});
  const auto numbers = second.unset_out<u32>("numbers", {"size"});
  second.parallel(key_of.size(), [&](const Index& i) {
    const auto slot = slot_of[i];
    second.if_(first_items[slot] == cast<u32>(i), [&] {
      const Value<u32> number = atomic_inc(count.at(0));
      unique[number] = key_of[i];
      numbers[slot] = number;
    });
  });

  Graph g{"group_by"};
  const Wire given = g.in<Key>("keys", {"n"});
  const std::vector<Wire> hashed = g.add(Operator{first.finish(), Ordering::irrelevant}, {given});
  const std::vector<Wire> numbered =
      g.add(Operator{second.finish(), Ordering::by_index}, {given, hashed[0], hashed[1]});
  g.output("count", numbered[0]);
  g.output("unique", numbered[1]);
  g.output("group", g.apply(gather<u32, 1, u32>(), {numbered[2], hashed[1]}));
  return g.finish().with({.indices = {"keys", "group"}, .lengths = {{"unique", "count"}}});
}

}  // namespace fetchop::operators
