#include "data.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "workload.hpp"

namespace fetchop::bench {
namespace {

template <class T, class Draw>
std::vector<T> drawn(i64 items, u64 seed, Draw draw) {
  std::mt19937_64 random{seed};
  std::vector<T> values(static_cast<std::size_t>(items));
  std::ranges::generate(values, [&] { return static_cast<T>(draw(random())); });
  return values;
}

double fraction(u64 bits) { return static_cast<double>(bits >> 40) * 0x1p-24; }

}  // namespace

std::vector<i32> make_keys(std::string_view spread, i64 items, i64 cells) {
  const auto count = static_cast<u64>(cells);
  if (spread == "equal") return drawn<i32>(items, 1, [&](u64) { return cells / 2; });
  if (spread == "zipf") {
    // Rank k has a share of about 1/k, and the ranks are scattered over the cells.
    return drawn<i32>(items, 2, [&](u64 bits) {
      return (static_cast<u64>(std::pow(static_cast<double>(cells + 1), fraction(bits))) - 1) *
             2654435761U % count;
    });
  }
  std::vector<i32> keys = drawn<i32>(items, 3, [&](u64 bits) { return bits % count; });
  if (spread == "sorted") {
    std::vector<i32> counts(count);
    for (const i32 key : keys) ++counts[static_cast<std::size_t>(key)];
    auto next = keys.begin();
    for (i32 key = 0; key < cells; ++key)
      next = std::fill_n(next, counts[static_cast<std::size_t>(key)], key);
  }
  return keys;
}

std::vector<f32> make_weights(i64 items) {
  return drawn<f32>(items, 4, [](u64 bits) { return std::array{-1.0, -0.5, 0.5, 1.0}[bits % 4]; });
}

std::vector<f32> make_fractions(i64 items) { return drawn<f32>(items, 5, fraction); }

std::string size_name(i64 cells) {
  return cells < 1 << 16 ? std::to_string(cells)
                         : fmt::format("2^{}", std::countr_zero(static_cast<u64>(cells)));
}

std::vector<double> numbers_of(const HostArray& array) {
  return with_host_type(array.type, [&]<class T>(T) {
    std::vector<double> numbers(array.bytes.size() / sizeof(T));
    for (std::size_t at = 0; at < numbers.size(); ++at) {
      std::array<char, sizeof(T)> bytes{};
      std::memcpy(bytes.data(), &array.bytes[at * sizeof(T)], sizeof(T));
      numbers[at] = static_cast<double>(std::bit_cast<T>(bytes));
    }
    return numbers;
  });
}

std::function<bool(Results&)> close_to(Results expected, double tolerance) {
  return [expected = std::move(expected), tolerance](Results& results) {
    const auto is_close = [tolerance](double got, double wanted) {
      return std::abs(got - wanted) <= tolerance * std::max(1.0, std::abs(wanted));
    };
    return std::ranges::equal(results, expected, [&](const auto& got, const auto& wanted) {
      return std::ranges::equal(got, wanted, is_close);
    });
  };
}

}  // namespace fetchop::bench
