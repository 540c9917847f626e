#include "support/modes.hpp"

namespace fetchop::test {
namespace {

using Views = OnDevice;

TEST_F(Views, SliceTransposeAndReverseWithoutCopying) {
  const auto grid = queue.upload(counting<i32>(12), {3, 4});
  EXPECT_THAT(queue.download(grid.select(0, 1)), ElementsAre(4, 5, 6, 7));
  EXPECT_THAT(queue.download(grid.select(1, 2)), ElementsAre(2, 6, 10));
  EXPECT_THAT(queue.download(grid.slice(1, 1, 4, 2).transposed()), ElementsAre(1, 5, 9, 3, 7, 11));
  EXPECT_THAT(queue.download(grid.reshaped({12}).slice(0, 2, 5).reversed()), ElementsAre(4, 3, 2));
  EXPECT_THAT(
      queue.download(grid.indexed(queue.upload<u8>({2, 0})).indexed(queue.upload<i64>({3, 3}), 1)),
      ElementsAre(11, 11, 3, 3));
  EXPECT_THAT(queue.download(grid.slice(0, 1, 1)), ElementsAre());
  EXPECT_TRUE(grid.slice(0, 1, 3).layout().is_contiguous());
  EXPECT_EQ(grid.reversed().handle(), grid.handle());
}

TEST_F(Views, AFieldOfAStructIsAView) {
  const auto padded = queue.upload(counting<f32>(8));
  const std::vector<vec3<f32>> points = queue.download(padded.view<vec3<f32>>({2}, {16}));
  EXPECT_THAT(points[1].components, ElementsAre(4, 5, 6));
  EXPECT_THAT(queue.download(padded.view({2}, {16}, 12)), ElementsAre(3, 7));
}

TEST_F(Views, BucketsAndJaggedRowsLieAnywhere) {
  const auto storage = queue.upload(counting<i32>(10));
  EXPECT_THAT(queue.download(queue.bucketed(storage, {{6, 2}, {3, 0}, {0, 1}}, {2})),
              ElementsAre(6, 7, 8, 9, 0, 1));
  const auto rows = queue.jagged(storage, {{7, 3}, {0, 0}, {1, 1}});
  EXPECT_THAT(queue.download(rows), ElementsAre(7, 8, 9, 1));
  EXPECT_THAT(queue.download(rows.indexed(queue.upload({2, 0, 2}))), ElementsAre(1, 7, 8, 9, 1));
  queue.launch(parse_kernel(over_n("inout a: i32[n, _]", "a[i, 1] += 1;")),
               rows.indexed(queue.upload({2})));
  EXPECT_THAT(message_of<Fault>([&] { queue.wait(); }),
              HasSubstr("index 1 is out of range for a row of 'a', whose length is 1"));
}

TEST_F(Views, ThatDoNotFitAreRefused) {
  const auto a = queue.allocate<i32>(10);
  const auto refused = [](const std::function<void()>& action) {
    return message_of<ArgumentError>(action);
  };
  EXPECT_THAT(refused([&] { (void)a.slice(0, 2, 11); }), HasSubstr("does not fit an extent of 10"));
  EXPECT_THAT(refused([&] { (void)a.slice(1, 0, 1); }), HasSubstr("cannot slice dimension 1"));
  EXPECT_THAT(refused([&] { (void)a.reshaped({3, 3}); }), HasSubstr("another number of elements"));
  EXPECT_THAT(refused([&] { (void)a.view({6}, {8}); }), HasSubstr("but its buffer has 40 bytes"));
  EXPECT_THAT(refused([&] { (void)a.slice(0, 0, 5).view({6}, {4}); }),
              HasSubstr("reaches outside the array"));
  EXPECT_THAT(refused([&] { (void)a.view({2}, {6}); }), HasSubstr("multiples of 4 bytes"));
  EXPECT_THAT(refused([&] { (void)a.indexed(queue.allocate<f32>(1)); }),
              HasSubstr("array of integers; this one is f32[1]"));
  EXPECT_THAT(refused([&] { queue.bucketed(a, {{8, 3}}); }),
              HasSubstr("bucket 0, with offset 8 and count 3, does not fit"));
  EXPECT_THAT(refused([&] { queue.allocate<i32>(-1); }), HasSubstr("negative extent"));
  EXPECT_THAT(refused([&] { queue.upload({1, 2, 3}, {2, 2}); }),
              HasSubstr("needs 16 bytes, but 12 are given"));
  EXPECT_THAT(refused([&] { Array<f32>{AnyArray{a}}; }), HasSubstr("the array holds i32, not f32"));
  EXPECT_THAT(message_of<DeviceError>([&] { queue.allocate<u8>(i64{1} << 47); }),
              HasSubstr("cannot allocate 140737488355328 bytes"));
}

TEST_F(Views, UploadCopiesAndBorrowShares) {
  std::vector<i32> host{1, 2, 3};
  const auto copy = queue.upload(host);
  const auto shared = queue.borrow(host);
  const Kernel twice = parse_kernel(over_n("inout a: i32[n]", "a[i] *= 2;"));
  queue.launch(twice, shared);
  queue.publish(shared);
  EXPECT_THAT(host, ElementsAre(2, 4, 6));
  EXPECT_THAT(queue.download(copy), ElementsAre(1, 2, 3));
  EXPECT_THAT(
      message_of<ArgumentError>([&] { queue.launch(twice, queue.borrow(std::as_const(host))); }),
      HasSubstr("its buffer is read-only"));
}

using Layouts = InModes;
FETCHOP_IN_MODES(Layouts, reduction);

using Aliases = InModes;
FETCHOP_IN_MODES(Aliases, automatic);

// Pitfall: a view hides a collision.
TEST_P(Layouts, TwoIndicesMayBeOneCell) {
  const Kernel kernel = parse_kernel(over_n("inout a: i32[n]", "a[i] += 1;"));
  const auto cells = queue.allocate<i32>(2);
  run(kernel, cells.indexed(queue.upload({0, 0, 1})));
  EXPECT_THAT(queue.download(cells), ElementsAre(2, 1));
  run(kernel, cells.view({5}, {0}));
  EXPECT_THAT(queue.download(cells), ElementsAre(7, 1));
  run(kernel, queue.bucketed(cells, {{0, 2}, {1, 1}}));
  EXPECT_THAT(queue.download(cells), ElementsAre(8, 3));
}

TEST_P(Aliases, APlainUpdateThroughCollidingIndicesIsRefused) {
  const auto cells = queue.allocate<i32>(2);
  EXPECT_THAT(message_of<ArgumentError>([&] {
                run(over_n("inout a: i32[n]", "a[i] = a[i] + 1;"),
                    cells.indexed(queue.upload({0, 0, 1})));
              }),
              HasSubstr("write a[k] += v"));
}

// Pitfall: aliasing.
TEST_P(Aliases, OverlapIsRefusedUnlessEachItemOwnsItsElement) {
  const auto a = queue.upload({1, 2, 3, 4});
  const auto outcome = [&](const char* role, const char* body, const Array<i32>& from,
                           const Array<i32>& to) {
    return message_of<ArgumentError>(
        [&] { run(over_n("in a: i32[n], " + std::string{role} + " b: i32[n]", body), from, to); });
  };
  EXPECT_THAT(outcome("inout", "b[i] = a[n - 1 - i];", a, a),
              HasSubstr("'b' is written and overlaps 'a'"));
  EXPECT_THAT(outcome("out", "b[i] = 2 * a[i];", a, a),
              HasSubstr("an out array is set before the body runs"));
  EXPECT_THAT(outcome("inout", "b[i] = 2 * a[i];", a.slice(0, 0, 3), a.slice(0, 1, 4)),
              HasSubstr("overlaps 'a'"));
  EXPECT_THAT(outcome("inout", "b[i] = a[i];", queue.allocate<i32>(9).indexed(a), a),
              HasSubstr("overlaps an index list of"));
  EXPECT_EQ(outcome("inout", "b[i] = 2 * a[i]; b[i] += a[i];", a, a), "(nothing was thrown)");
  EXPECT_THAT(queue.download(a), ElementsAre(4, 8, 12, 16));
  EXPECT_EQ(outcome("out", "b[i] = a[n - 1 - i];", a.slice(0, 0, 4, 2), a.slice(0, 1, 4, 2)),
            "(nothing was thrown)");
  EXPECT_THAT(queue.download(a), ElementsAre(4, 12, 12, 4));
}

TEST_P(Layouts, AnOutArraySetsOnlyItsOwnCells) {
  const auto storage = queue.upload(std::vector<vec2<i32>>(6, {9, 9}));
  run(over_n("out a: vec2<i32>[n, _] = vec2<i32>(1, 2)", "a[i, 0].y += 5;"),
      queue.jagged(storage, {{4, 1}, {1, 2}}));
  EXPECT_THAT(queue.download(storage.view<i32>({12}, {4})),
              ElementsAre(9, 9, 1, 7, 1, 2, 9, 9, 1, 7, 9, 9));
}

}  // namespace
}  // namespace fetchop::test
