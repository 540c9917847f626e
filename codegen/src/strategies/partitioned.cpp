// CPU devices, for arrays that no cache holds: one radix pass.
//
// Each core appends its updates to the bucket of their cell. A bucket is a chain of pages, last
// page first, so no counting pass is needed. The merge then gives each bucket to one core, whose
// slice of the array stays in cache.

#include "core_scatter.hpp"

namespace fetchop {
namespace {

/// A cell's place in its bucket is a `u16`.
constexpr int bucket_bits = 16;
constexpr i64 bucket_cells = i64{1} << bucket_bits;
constexpr int page_bits = 10;
constexpr i64 page_entries = i64{1} << page_bits;
/// The hardware does not follow so many streams of writes.
constexpr i64 prefetched_entries = 32;

class Partitioned final : public CoreScatter {
 public:
  Partitioned(Frame& frame, const Workers& workers, SymbolId array)
      : CoreScatter{frame, array}, workers_{workers.count.value} {
    const std::vector<Id>& sites = frame.sites(array);
    const std::optional<Val> first = fixed_partial(sites.front());
    const auto is_like_first = [&](Id site) {
      const std::optional<Val> partial = fixed_partial(site);
      return first && partial && Id{*partial} == Id{*first};
    };
    if (std::ranges::all_of(sites, is_like_first)) common_partial_ = first;

    // One more bucket takes the spare cells, and padding parts the cores' cursors.
    buckets_ =
        frame.derive(frame.name(array, "_buckets"), frame.cells(array).ceil_div(bucket_cells));
    const Val updates = frame.items().ceil_div(workers.count.formula) * std::ssize(sites);
    pages_ =
        frame.derive(frame.name(array, "_pages"), updates / page_entries + buckets_.formula + 2);
    const Val all_pages = workers.count.formula * pages_.formula;
    cursors_ = frame.scratch(frame.name(array, "_cursors"), Scalar::i64,
                             workers.count.formula * (buckets_.formula + padding_cells));
    links_ = frame.scratch(frame.name(array, "_links"), Scalar::i64, all_pages);
    places_ = frame.scratch(frame.name(array, "_places"), Scalar::u16, all_pages * page_entries);
    if (!common_partial_)
      partials_ =
          frame.scratch(frame.name(array, "_entries"), reduction_.type(), all_pages * page_entries);
  }

  void open(const Grid& grid) override {
    const Val first_page = (grid.group * pages_.value).named("first_page");
    own_cursors_ = first_cursor(grid.group).named(frame_.name(array_, "_own"));
    count("bucket", buckets_.value + 1, [&](Val bucket) {
      const Val page = first_page + bucket;
      Cell::at(cursors_, own_cursors_ + bucket).set(page * page_entries);
      Cell::at(links_, page).set(page.like(-1));
    });
    free_page_ = Cell::variable(frame_.name(array_, "_free_page"), first_page + buckets_.value + 1);
  }

  std::optional<Val> merge_points() override { return buckets_.formula; }
  [[nodiscard]] bool fills() const override { return true; }

  void merge(const Grid& grid) override {
    grid.sweep(
        std::array{buckets_.value},
        [&](std::span<const Val> bucket) {
          const Val first = (bucket[0] * bucket_cells).named("first");
          const Val end = (first + bucket_cells).at_most(frame_.cells(array_));
          if (frame_.needs_fill(array_)) {
            count("cell", first, end, end.like(1), [&](Val cell) {
              frame_.cell_at(array_, cell).set(frame_.initial_value(array_, cell));
            });
          }
          count("worker", workers_, [&](Val worker) {
            apply_chain(Cell::at(cursors_, first_cursor(worker) + bucket[0]).get(), first);
          });
        },
        "bucket");
  }

 private:
  [[nodiscard]] Val first_cursor(Val worker) const {
    return worker * (buckets_.value + padding_cells);
  }
  Val spare_cells() override { return buckets_.value * bucket_cells; }

  void deliver(Val cell, Val partial) override {
    const Cell cursor = Cell::at(cursors_, own_cursors_ + (cell >> bucket_bits));
    const Val entry = cursor.get().named("entry");
    Cell::at(places_, entry).set(cell.to(Scalar::u16));
    Cell::at(places_, entry + 2 * prefetched_entries).prefetch();
    if (!common_partial_) {
      Cell::at(partials_, entry).set(partial);
      Cell::at(partials_, entry + prefetched_entries).prefetch();
    }
    cursor.set(entry + 1);
    when(((entry + 1) & (page_entries - 1)).equals(0), [&] {
      const Val page = free_page_.get();
      Cell::at(links_, page).set(entry >> page_bits);
      cursor.set(page * page_entries);
      free_page_.set(page + 1);
    });
  }

  void apply_chain(Val cursor, Val first_cell) {
    IrBuilder& ir = frame_.ir();
    const Cell page = Cell::variable("page", cursor >> page_bits);
    const Cell filled = Cell::variable("filled", cursor & (page_entries - 1));
    ir.begin_loop();
    ir.break_unless(page.get() >= 0);
    const Val start = (page.get() * page_entries).named("start");
    page.set(Cell::at(links_, page.get()).get());
    // The next page of the chain lies anywhere.
    const Val ahead = (page.get().at_least(0) * page_entries).named("ahead");
    count("entry", filled.get(), [&](Val entry) {
      Cell::at(places_, ahead + entry).prefetch();
      if (!common_partial_) Cell::at(partials_, ahead + entry).prefetch();
      const Cell cell = frame_.cell_at(
          array_, first_cell + Cell::at(places_, start + entry).get().to(first_cell.type()));
      const Val partial =
          common_partial_ ? *common_partial_ : Cell::at(partials_, start + entry).get();
      cell.set(reduction_.apply(cell.get(), partial));
    });
    filled.set(cursor.like(page_entries));
    ir.end();
  }

  Val workers_;
  /// Where every update has the same partial, as in a count, entries need not hold it.
  std::optional<Val> common_partial_;
  Frame::Derived buckets_{};
  Frame::Derived pages_{};
  SymbolId cursors_ = SymbolId::none;
  SymbolId links_ = SymbolId::none;
  SymbolId places_ = SymbolId::none;
  SymbolId partials_ = SymbolId::none;
  Val own_cursors_;
  Cell free_page_;
};

}  // namespace

Verdict assess_partitioned(const Case& subject) {
  if (const Verdict obstacle = reduction_obstacle(subject); !obstacle.is_legal()) return obstacle;
  const Analysis& analysis = subject.analysis;
  if (!subject.layout.distinct || analysis.kernel[subject.array].jagged)
    return Verdict::refused("in this layout, cells cannot be shared out by number");
  const auto per_item = analysis.updates_per_item(subject.array);
  if (!per_item) return Verdict::refused("a loop decides how many updates there are");
  if (subject.workload.arrays[subject.array].widest > narrow_limit)
    return Verdict::refused("the array has more than 2^30 cells");
  const i64 spare_pages_each = subject.cells() / bucket_cells + 4;
  const auto spare_pages = static_cast<double>(subject.workload.workers * spare_pages_each);
  const double entries =
      static_cast<double>(subject.workload.items) * static_cast<double>(*per_item) +
      spare_pages * page_entries;
  const int partial_bytes = bytes_of(Reduction{analysis, subject.array}.type());
  const double bytes = entries * (partial_bytes + 2.1);
  if (bytes > static_cast<double>(subject.scratch_left) ||
      entries * partial_bytes > static_cast<double>(analysis.target.buffer_bytes)) {
    return Verdict::refused("the buckets would exceed the scratch budget");
  }
  // With few buckets, few cores have anything to merge.
  const double idle = std::max(1.0, static_cast<double>(subject.workload.workers * bucket_cells) /
                                        static_cast<double>(subject.cells() + 1));
  return Verdict::costs(
      subject.updates() * (3 + std::min(idle, 64.0)) + 20 * spare_pages + stage_cost,
      static_cast<i64>(bytes));
}

std::unique_ptr<Tactic> make_partitioned(Frame& frame, const Workers& workers, SymbolId array) {
  return std::make_unique<Partitioned>(frame, workers, array);
}

}  // namespace fetchop
