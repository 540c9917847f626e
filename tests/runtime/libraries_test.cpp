// Each atomic of CogX, Warp, AMReX and speclib, through the C++ builder. docs/porting.md maps them.

#include "fetchop/fetchop.hpp"
#include "support/modes.hpp"

namespace fetchop::test {
namespace {

class Libraries : public OnDevice {
 protected:
  /// Applies each operation once to a cell of its own that holds 12, with the operand 5 (and 12 as
  /// what is expected), on the device and on the host. Both must return 12 and leave `wanted`.
  template <class T, class... Operations>
  void expect(const std::vector<double>& wanted, Operations... operations) {
    const auto apply = [](auto operation, const auto& pointer) {
      constexpr std::size_t arity = info(decltype(operation)::op).arity;
      if constexpr (arity == 1) return operation(pointer);
      if constexpr (arity == 2) return operation(pointer, 5);
      if constexpr (arity == 3) return operation(pointer, 12, 5);
    };
    Builder k{"library"};
    const auto global = k.inout<T>("global", {"n"});
    const auto results = k.out<T>("results", {3, "n"});
    k.groups(1, 1, [&](const Index& /*group*/, const Index& /*lane*/) {
      const auto local = k.local<T>("local", {sizeof...(operations)});
      int at = 0;
      const auto both = [&](auto operation) {
        local[at] = 12;
        results(0, at) = apply(operation, &global[at]);
        results(1, at) = apply(operation, &local[at]);
        results(2, at) = local[at];
        ++at;
      };
      (both(operations), ...);
    });
    std::vector<T> host(wanted.size(), 12);
    const auto cells = queue.upload(host);
    const auto returned = queue.allocate<T>({3, std::ssize(wanted)});
    queue.launch(k.finish(), cells, returned, LaunchOptions{.strategy = Strategy::direct});
    T* cell = host.data();
    EXPECT_THAT((std::vector{apply(operations, cell++)...}), testing::Each(12));

    const std::vector<T> typed(wanted.begin(), wanted.end());
    EXPECT_EQ(host, typed);
    EXPECT_EQ(queue.download(cells), typed);
    EXPECT_EQ(queue.download(returned.select(0, 2)), typed);
    EXPECT_THAT(queue.download(returned.slice(0, 0, 2)), testing::Each(12));
  }
};

TEST_F(Libraries, CogXAndSpeclib) {
  const auto integers = [this]<class T>(T) {
    expect<T>({17, 7, 5, 5, 12, 5, 4, 13, 9, 13, 11}, ops::add, ops::sub, ops::xchg, ops::min,
              ops::max, ops::cmpxchg, ops::bit_and, ops::bit_or, ops::bit_xor, ops::inc, ops::dec);
  };
  integers(i32{});
  integers(u32{});
  integers(u64{});
  expect<f32>({17, 7, 5}, ops::add, ops::sub, ops::xchg);
  expect<f64>({17, 7}, ops::add, ops::sub);
  expect<u32>({0, 5}, ops::inc_wrap, ops::dec_wrap);
}

TEST_F(Libraries, Amrex) {
  expect<i32>({60, 2, 1, 1}, ops::mul, ops::div, ops::logical_and, ops::logical_or);
  expect<i64>({17, 5, 12, 60, 2, 5, 5}, ops::add, ops::min, ops::max, ops::mul, ops::div, ops::xchg,
              ops::cmpxchg);
  expect<f32>({5, 12, 60, 5}, ops::min, ops::max, ops::mul, ops::cmpxchg);
  expect<f64>({5, 12, 60, 2.4, 5, 5}, ops::min, ops::max, ops::mul, ops::div, ops::xchg,
              ops::cmpxchg);
}

TEST_F(Libraries, AmrexIfAndCustomUpdates) {
  Builder k{"shop"};
  const auto stock = k.inout<f64>("stock", {1});
  const auto served = k.out<u32>("served", {1});
  const auto level = k.out<u8>("level", {1});
  k.parallel(100, [&](const Index& /*customer*/) {
    k.if_(atomic_if(
              &stock[0], [](const auto& old) { return old - 1.5; },
              [](const auto& next) { return next >= 0; }),
          [&] { served[0] += 1; });
    atomic_update(&level[0], [](const Value<u8>& old) { return add_sat(old, 3); });
  });
  const auto left = queue.upload({10.0});
  const auto count = queue.allocate<u32>(1);
  const auto saturated = queue.allocate<u8>(1);
  queue.launch(k.finish(), left, count, saturated, LaunchOptions{.strategy = Strategy::direct});
  EXPECT_THAT(queue.download(left), ElementsAre(1));
  EXPECT_THAT(queue.download(count), ElementsAre(6));
  EXPECT_THAT(queue.download(saturated), ElementsAre(255));
}

TEST_F(Libraries, WarpWithOneToFourIndicesOnEachKindOfArray) {
  for (std::size_t rank = 1; rank <= max_rank; ++rank) {
    Builder k{"warp"};
    const auto declare = [&]<class T>(T, const char* name) {
      return rank == 1   ? k.inout<T>(name, {2})
             : rank == 2 ? k.inout<T>(name, {2, 2})
             : rank == 3 ? k.inout<T>(name, {2, 2, 2})
                         : k.inout<T>(name, {2, 2, 2, 2});
    };
    const auto last = [rank](const auto& array) {
      return rank == 1   ? &array[1]
             : rank == 2 ? &array(1, 1)
             : rank == 3 ? &array(1, 1, 1)
                         : &array(1, 1, 1, 1);
    };
    const auto largest = declare(vec2<f32>{}, "largest");
    const auto bits = declare(u32{}, "bits");
    k.parallel(8, [&](const Index& i) {
      atomic_max(last(largest), make<vec2<f32>>(cast<f32>(i), -cast<f32>(i)));
      atomic_or(last(bits), 1U << i);
    });
    const Kernel kernel = k.finish();

    // Array, FabricArray and IndexedFabricArray. In the last two the rows swap places, then back.
    const i64 row = i64{1} << (rank - 1);
    for (int kind = 0; kind < 3; ++kind) {
      const auto view = [&](const auto& storage) {
        const auto buckets = queue.bucketed(storage, {{row, 1}, {0, 1}}, Shape(rank - 1, 2));
        return kind == 0   ? storage.reshaped(Shape(rank, 2))
               : kind == 1 ? buckets
                           : buckets.indexed(queue.upload({1, 0}));
      };
      const auto maxima =
          queue.upload(std::vector<vec2<f32>>(static_cast<std::size_t>(2 * row), {-9, -9}));
      const auto masks = queue.allocate<u32>(2 * row);
      queue.launch(kernel, view(maxima), view(masks));
      const auto hit = static_cast<std::size_t>((kind == 1 ? row : 2 * row) - 1);
      std::vector<u32> wanted(static_cast<std::size_t>(2 * row));
      wanted[hit] = 255;
      EXPECT_THAT(queue.download(maxima)[hit].components, ElementsAre(7, 0));
      EXPECT_EQ(queue.download(masks), wanted);
    }
  }
}

}  // namespace
}  // namespace fetchop::test
