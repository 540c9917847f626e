// CPU devices, for arrays that no cache holds: one radix pass.
//
// Each core appends its updates to the bucket of their cell. A bucket is a chain of pages, last
// page first, so no counting pass is needed. The merge then gives each bucket to one core, whose
// slice of the array stays in cache.
//
// Sorted keys stay in one bucket anyway. The first core to have a whole block there claims the
// bucket, and updates that slice of the array in place.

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
/// What a block that spans buckets counts as, so that a quarter of them may.
constexpr i64 changes_of_spread_block = 8;

class Partitioned final : public CoreScatter {
 public:
  Partitioned(Frame& frame, const Workers& workers, SymbolId array)
      : CoreScatter{frame, array}, workers_{workers.count.value} {
    const std::vector<Id>& sites = frame.sites(array);
    const std::optional<IrValue> first = fixed_partial(sites.front());
    const auto is_like_first = [&](Id site) {
      const std::optional<IrValue> partial = fixed_partial(site);
      return first && partial && Id{*partial} == Id{*first};
    };
    if (std::ranges::all_of(sites, is_like_first)) common_partial_ = first;

    // One more bucket takes the spare cells, and padding parts the cores' cursors.
    buckets_ =
        frame.derive(frame.name(array, "_buckets"), frame.cells(array).ceil_div(bucket_cells));
    const IrValue updates = frame.items().ceil_div(workers.count.formula) * std::ssize(sites);
    pages_ =
        frame.derive(frame.name(array, "_pages"), updates / page_entries + buckets_.formula + 2);
    const IrValue all_pages = workers.count.formula * pages_.formula;
    cursors_ = frame.scratch(frame.name(array, "_cursors"), Scalar::i64,
                             workers.count.formula * (buckets_.formula + padding_cells));
    owners_ = frame.scratch(frame.name(array, "_owners"), Scalar::u32, buckets_.formula + 1);
    links_ = frame.scratch(frame.name(array, "_links"), Scalar::i64, all_pages);
    places_ = frame.scratch(frame.name(array, "_places"), Scalar::u16, all_pages * page_entries);
    if (!common_partial_)
      partials_ =
          frame.scratch(frame.name(array, "_entries"), reduction_.type(), all_pages * page_entries);
  }

  std::optional<IrValue> setup_points() override { return frame_.number(1); }
  void set_up(const Grid& grid) override {
    grid.sweep(
        std::array{buckets_.value + 1},
        [&](std::span<const IrValue> bucket) { Reference::at(owners_, bucket[0]).set(nobody()); },
        "bucket");
  }

  void open(const Grid& grid) override {
    own_mark_ = (grid.group + 1).to(Scalar::u32);
    const IrValue first_page = (grid.group * pages_.value).named("first_page");
    own_cursors_ = first_cursor(grid.group).named(frame_.name(array_, "_own"));
    count("bucket", buckets_.value + 1, [&](IrValue bucket) {
      const IrValue page = first_page + bucket;
      Reference::at(cursors_, own_cursors_ + bucket).set(page * page_entries);
      Reference::at(links_, page).set(page.like(-1));
    });
    free_page_ =
        Reference::variable(frame_.name(array_, "_free_page"), first_page + buckets_.value + 1);
  }

  i64 watch_repeats(const Reference& changes, bool is_staged) override {
    const std::vector<Id>& sites = frame_.sites(array_);
    if (!is_staged || sites.size() > max_watched_sites) return 0;
    for (const Id site : sites) {
      stays_[site] = {
          Reference::variable(frame_.name(array_, "_bucket"), frame_.number(-1)),
          Reference::variable(frame_.name(array_, "_is_own"), truth(frame_.ir(), false))};
    }
    changes_ = changes;
    return std::ssize(sites);
  }

  bool commit_repeating() override {
    for (const auto& [site, stay] : stays_) commit_nearby(site, stay);
    return !stays_.empty();
  }

  std::optional<IrValue> merge_points() override { return buckets_.formula; }
  [[nodiscard]] bool fills() const override { return true; }

  void merge(const Grid& grid) override {
    grid.sweep(
        std::array{buckets_.value},
        [&](std::span<const IrValue> bucket) {
          fill_if_unowned(bucket[0], Reference::at(owners_, bucket[0]).get());
          const IrValue first = (bucket[0] * bucket_cells).named("first");
          count("worker", workers_, [&](IrValue worker) {
            apply_chain(Reference::at(cursors_, first_cursor(worker) + bucket[0]).get(), first);
          });
        },
        "bucket");
  }

 private:
  /// The bucket that a site's last block lay in, and whether this core owns it.
  struct Stay {
    Reference bucket;
    Reference is_own;
  };

  IrValue nobody() { return integer(frame_.ir(), 0, Scalar::u32); }

  void fill_if_unowned(IrValue bucket, IrValue owner) {
    if (!frame_.needs_fill(array_)) return;
    when(owner.equals(nobody()), [&] {
      const IrValue first = (bucket * bucket_cells).named("first");
      const IrValue end = (first + bucket_cells).at_most(frame_.cells(array_));
      count("cell", first, end, end.like(1), [&](IrValue cell) {
        frame_.cell_at(array_, cell).set(frame_.initial_value(array_, cell));
      });
    });
  }

  void move_to(const Stay& stay, IrValue bucket) {
    const IrValue owner = Reference::at(owners_, bucket)
                              .atomic(AtomicOp::cmpxchg, {nobody(), own_mark_})
                              .named("owner");
    fill_if_unowned(bucket, owner);
    stay.bucket.set(bucket);
    const IrValue was_free = owner.equals(nobody());
    stay.is_own.set(was_free | owner.equals(own_mark_));
  }

  void commit_nearby(Id site, const Stay& stay) {
    // Spare cells lie above all others.
    const Reference lowest = Reference::variable("lowest", nobody().like(narrow_limit * 2));
    const Reference highest = Reference::variable("highest", nobody());
    each_place(
        [&](IrValue place) {
          const IrValue cell = staged_cell(site, place);
          lowest.set(lowest.get().at_most(cell));
          const IrValue made = is_made(site, cell).pick(cell, 0);
          highest.set(highest.get().at_least(made));
        },
        Hint::vectorise);
    const IrValue first = lowest.get();
    const IrValue bucket = (first >> bucket_bits).to(frame_.index_type()).named("bucket");
    const IrValue is_near = ((first ^ highest.get()) >> bucket_bits).equals(0).named("is_near");
    when(
        is_near, [&] { when(bucket.differs(stay.bucket.get()), [&] { move_to(stay, bucket); }); },
        [&] { changes_.set(changes_.get() + changes_of_spread_block); });
    const auto in_place = [&](IrValue place) {
      const IrValue staged = staged_cell(site, place);
      const IrValue number = is_made(site, staged).pick(staged, first);
      apply(number.to(frame_.index_type()), staged_partial(site, place));
    };
    when(
        is_near & stay.is_own.get(), [&] { each_place(in_place); },
        [&] { each_place([&](IrValue place) { commit_site(site, place); }); });
  }

  void apply(IrValue number, IrValue partial) {
    const Reference cell = frame_.cell_at(array_, number);
    cell.set(reduction_.apply(cell.get(), partial));
    frame_.note_sum(array_, cell, number);
  }

  [[nodiscard]] IrValue first_cursor(IrValue worker) const {
    return worker * (buckets_.value + padding_cells);
  }
  IrValue spare_cells() override { return buckets_.value * bucket_cells; }

  void deliver(IrValue cell, IrValue partial) override {
    const Reference cursor = Reference::at(cursors_, own_cursors_ + (cell >> bucket_bits));
    const IrValue entry = cursor.get().named("entry");
    Reference::at(places_, entry).set(cell.to(Scalar::u16));
    Reference::at(places_, entry + 2 * prefetched_entries).prefetch();
    if (!common_partial_) {
      Reference::at(partials_, entry).set(partial);
      Reference::at(partials_, entry + prefetched_entries).prefetch();
    }
    cursor.set(entry + 1);
    when(((entry + 1) & (page_entries - 1)).equals(0), [&] {
      const IrValue page = free_page_.get();
      Reference::at(links_, page).set(entry >> page_bits);
      cursor.set(page * page_entries);
      free_page_.set(page + 1);
    });
  }

  void apply_chain(IrValue cursor, IrValue first_cell) {
    IrBuilder& ir = frame_.ir();
    const Reference page = Reference::variable("page", cursor >> page_bits);
    const Reference filled = Reference::variable("filled", cursor & (page_entries - 1));
    ir.begin_loop();
    ir.break_unless(page.get() >= 0);
    const IrValue start = (page.get() * page_entries).named("start");
    page.set(Reference::at(links_, page.get()).get());
    // The next page of the chain lies anywhere.
    const IrValue ahead = (page.get().at_least(0) * page_entries).named("ahead");
    count("entry", filled.get(), [&](IrValue entry) {
      Reference::at(places_, ahead + entry).prefetch();
      if (!common_partial_) Reference::at(partials_, ahead + entry).prefetch();
      const IrValue number =
          first_cell + Reference::at(places_, start + entry).get().to(first_cell.type());
      apply(number,
            common_partial_ ? *common_partial_ : Reference::at(partials_, start + entry).get());
    });
    filled.set(cursor.like(page_entries));
    ir.end();
  }

  IrValue workers_;
  /// Where every update has the same partial, as in a count, entries need not hold it.
  std::optional<IrValue> common_partial_;
  Frame::Derived buckets_{};
  Frame::Derived pages_{};
  SymbolId cursors_ = SymbolId::none;
  /// For each bucket, the mark of the core that has claimed it.
  SymbolId owners_ = SymbolId::none;
  SymbolId links_ = SymbolId::none;
  SymbolId places_ = SymbolId::none;
  SymbolId partials_ = SymbolId::none;
  IrValue own_cursors_;
  IrValue own_mark_;
  Reference free_page_;
  std::map<Id, Stay> stays_;
  Reference changes_;
};

}  // namespace

Estimate assess_partitioned(const ArrayInLaunch& subject) {
  if (const Estimate obstacle = reduction_obstacle(subject); !obstacle.is_legal()) return obstacle;
  const Analysis& analysis = subject.analysis;
  if (!subject.layout.distinct || analysis.kernel[subject.array].jagged)
    return Estimate::refused("in this layout, cells cannot be shared out by number");
  const auto per_item = analysis.updates_per_item(subject.array);
  if (!per_item) return Estimate::refused("a loop decides how many updates there are");
  if (subject.workload.arrays[subject.array].widest > narrow_limit)
    return Estimate::refused("the array has more than 2^30 cells");
  const i64 spare_pages_each = subject.cells() / bucket_cells + 4;
  const auto spare_pages = static_cast<double>(subject.workload.workers * spare_pages_each);
  const double entries =
      static_cast<double>(subject.workload.items) * static_cast<double>(*per_item) +
      spare_pages * page_entries;
  const int partial_bytes = bytes_of(Reduction{analysis, subject.array}.type());
  const double bytes = entries * (partial_bytes + 2.1);
  if (bytes > static_cast<double>(subject.scratch_left) ||
      entries * partial_bytes > static_cast<double>(analysis.target.buffer_bytes)) {
    return Estimate::refused("the buckets would exceed the scratch budget");
  }
  // With few buckets, few cores have anything to merge.
  const double idle = std::max(1.0, static_cast<double>(subject.workload.workers * bucket_cells) /
                                        static_cast<double>(subject.cells() + 1));
  return Estimate::costs(
      subject.updates() * (3 + std::min(idle, 64.0)) + 20 * spare_pages + stage_cost,
      static_cast<i64>(bytes));
}

std::unique_ptr<Tactic> make_partitioned(Frame& frame, const Workers& workers, SymbolId array) {
  return std::make_unique<Partitioned>(frame, workers, array);
}

}  // namespace fetchop
