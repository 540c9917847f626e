#include "random_view.hpp"

#include <algorithm>
#include <numeric>

namespace fetchop::test {
namespace {

using Make = std::function<AnyArray(Queue&, const AnyArray&)>;

/// A layout under any index lists, in elements of the storage.
struct Base {
  i64 storage_size;
  std::function<i64(const Shape&)> position;
  Make make;
};

i64 product(std::span<const i64> extents) {
  return std::accumulate(extents.begin(), extents.end(), i64{1}, std::multiplies{});
}

template <class T>
void shuffle(Dice& dice, std::vector<T>& values) {
  for (std::size_t at = 1; at < values.size(); ++at)
    std::swap(values[at], values[static_cast<std::size_t>(dice.between(0, static_cast<i64>(at)))]);
}

Base strided(Dice& dice, Type type, const Shape& shape) {
  const bool is_dense = dice.one_in(2);
  std::vector<std::size_t> fastest_first(shape.size());
  std::iota(fastest_first.rbegin(), fastest_first.rend(), std::size_t{0});
  if (!is_dense) shuffle(dice, fastest_first);
  Shape strides(shape.size());
  const i64 margin = dice.one_in(2) ? 0 : dice.between(1, 3);
  i64 offset = margin;
  i64 covered = 1;
  for (const std::size_t at : fastest_first) {
    strides[at] = covered + (is_dense ? 0 : dice.between(0, 1));
    covered = strides[at] * std::max<i64>(shape[at], 1);
    if (is_dense || !dice.one_in(3)) continue;
    offset += covered - strides[at];
    strides[at] *= -1;
  }
  const auto size = static_cast<i64>(type.bytes());
  Shape byte_strides = strides;
  for (i64& stride : byte_strides) stride *= size;
  return {covered + 2 * margin,
          [=](const Shape& index) {
            return std::inner_product(index.begin(), index.end(), strides.begin(), offset);
          },
          [=](Queue&, const AnyArray& storage) {
            return storage.view(type, shape, byte_strides, offset * size);
          }};
}

/// Lays the buckets out in a random order with gaps, and returns the storage that they need.
i64 scatter(Dice& dice, std::vector<Bucket>& buckets, i64 row_size) {
  std::vector<Bucket*> order;
  for (Bucket& bucket : buckets) order.push_back(&bucket);
  shuffle(dice, order);
  i64 used = 0;
  for (Bucket* bucket : order) {
    bucket->offset = used + dice.between(0, 2);
    used = bucket->offset + bucket->count * row_size;
  }
  return used + 1;
}

Base bucketed(Dice& dice, const Shape& shape) {
  const Shape row_shape{shape.begin() + 1, shape.end()};
  std::vector<Bucket> buckets;
  for (i64 left = shape[0]; left > 0; left -= buckets.back().count)
    buckets.push_back({0, dice.between(0, std::min(left, dice.pick({i64{3}, i64{150}})))});
  const i64 size = scatter(dice, buckets, product(row_shape));
  const auto position = [=](const Shape& index) {
    auto bucket = buckets.begin();
    i64 number = index[0];
    for (; number >= bucket->count; ++bucket) number -= bucket->count;
    for (std::size_t at = 1; at < index.size(); ++at) number = number * shape[at] + index[at];
    return bucket->offset + number;
  };
  return {size, position, [=](Queue& queue, const AnyArray& storage) {
            return queue.bucketed(storage, buckets, row_shape);
          }};
}

Base jagged(Dice& dice, const Shape& shape) {
  std::vector<Bucket> rows(static_cast<std::size_t>(shape[0]));
  for (Bucket& row : rows) row.count = dice.between(1, shape[1]);
  rows.back().count = shape[1];
  const i64 size = scatter(dice, rows, 1);
  const auto position = [=](const Shape& index) {
    const Bucket row = rows[static_cast<std::size_t>(index[0])];
    return index[1] < row.count ? row.offset + index[1] : -1;
  };
  return {size, position,
          [=](Queue& queue, const AnyArray& storage) { return queue.jagged(storage, rows); }};
}

}  // namespace

RandomView random_view(Dice& dice, const Symbol& array, const Shape& shape, Cells cells) {
  const bool is_direct = cells == Cells::provably_distinct;
  const bool has_buckets = array.jagged || (dice.one_in(5) && !is_direct);
  std::vector<std::optional<std::vector<i32>>> lists(shape.size());
  Shape base_shape = shape;
  for (std::size_t at = 0; at < (has_buckets ? 1 : shape.size()); ++at) {
    if (!dice.one_in(6) || is_direct) continue;
    base_shape[at] =
        cells == Cells::distinct ? shape[at] + dice.between(0, 2) : dice.between(1, shape[at] + 2);
    std::vector<i32>& list =
        lists[at].emplace(static_cast<std::size_t>(std::max(base_shape[at], shape[at])));
    for (std::size_t entry = 0; entry < list.size(); ++entry)
      list[entry] = static_cast<i32>(static_cast<i64>(entry) % base_shape[at]);
    shuffle(dice, list);
    list.resize(static_cast<std::size_t>(shape[at]));
  }
  const Base base = array.jagged  ? jagged(dice, base_shape)
                    : has_buckets ? bucketed(dice, base_shape)
                                  : strided(dice, array.type, base_shape);

  const auto components = static_cast<i64>(array.type.components());
  RandomView view{
      {std::vector<Constant>(static_cast<std::size_t>(base.storage_size * components)), shape, {}},
      {}};
  for (i64 element = 0; element < product(shape); ++element) {
    Shape index(shape.size());
    i64 rest = element;
    for (std::size_t at = shape.size(); at-- > 0; rest /= shape[at])
      index[at] =
          lists[at] ? (*lists[at])[static_cast<std::size_t>(rest % shape[at])] : rest % shape[at];
    view.host.starts.push_back(std::max<i64>(base.position(index) * components, -1));
  }
  view.make = [lists, make = base.make, widens = dice.one_in(2)](Queue& queue,
                                                                 const AnyArray& storage) {
    AnyArray result = make(queue, storage);
    for (std::size_t at = 0; at < lists.size(); ++at) {
      if (lists[at])
        result = result.indexed(
            widens ? AnyArray{queue.upload(std::vector<u64>{lists[at]->begin(), lists[at]->end()})}
                   : queue.upload(*lists[at]),
            at);
    }
    return result;
  };
  return view;
}

}  // namespace fetchop::test
