// A bucket is a chain of pages, last page first, so no counting pass is needed.
//
// Sorted keys stay in one bucket anyway. The first core to have a whole block of items there claims
// the bucket, and updates that part of the array in place.

#include <algorithm>
#include <bit>
#include <map>

#include "atomics/accumulator.hpp"
#include "atomics/passes.hpp"
#include "loops/blocks.hpp"
#include "loops/fission.hpp"

namespace fetchop {
namespace {

/// The buckets of one array.
class Buckets {
 public:
  Buckets(Editor& editor, SymbolId array)
      : editor_{editor},
        model_{editor.model},
        ir_{editor.ir()},
        array_{array},
        accumulator_{editor, array},
        bucket_bits_{std::countr_zero(static_cast<u64>(model_.bucket_cells))},
        page_bits_{std::countr_zero(static_cast<u64>(model_.page_entries))},
        workers_{editor.main_groups()},
        initial_{editor.take_over_fill(array)} {
    find_common_operand();
    const IrValue workers = editor.on_host(workers_);
    const IrValue buckets = editor.cells(array).ceil_div(model_.bucket_cells);
    const IrValue updates =
        editor.items().ceil_div(workers) * editor.analysis.updates_per_item(array).value();
    // One more bucket takes the updates that items leave out, and padding parts the cores' cursors.
    const IrValue pages = updates / model_.page_entries + buckets + 2;
    const IrValue entries = workers * pages * model_.page_entries;
    buckets_ = editor.derive(editor.name(array, "_buckets"), buckets);
    pages_ = editor.derive(editor.name(array, "_pages"), pages);
    const auto scratch = [&](const char* suffix, Scalar type, IrValue size) {
      return editor.scratch(editor.name(array, suffix), type, size);
    };
    cursors_ = scratch("_cursors", Scalar::i64, workers * (buckets + model_.padding_cells));
    owners_ = scratch("_owners", Scalar::u32, buckets + 1);
    links_ = scratch("_links", Scalar::i64, workers * pages);
    offsets_ = scratch("_offsets", Scalar::u16, entries);
    if (!common_operand_)
      operands_ = scratch("_entries", accumulator_.type(), entries * accumulator_.width());
    add_steps(buckets);
  }

  void open(const Grid& grid) {
    own_mark_ = (grid.group + 1).to(Scalar::u32);
    const IrValue first_page = (grid.group * pages_).named("first_page");
    own_cursors_ = first_cursor(grid.group).named(editor_.name(array_, "_own"));
    count("bucket", buckets_ + 1, [&](IrValue bucket) {
      const IrValue page = first_page + bucket;
      Reference::at(cursors_, own_cursors_ + bucket).set(page * model_.page_entries);
      Reference::at(links_, page).set(page.like(-1));
    });
    free_page_ = Reference::variable(editor_.name(array_, "_free_page"), first_page + buckets_ + 1);
    for (const Id update : atomics_on(editor_.main, array_, editor_.main.body())) {
      if (!has_hint(editor_.main[editor_.main.loop_around(update)], Hint::places)) continue;
      stays_[update] = {Reference::variable(editor_.name(array_, "_bucket"), editor_.number(-1)),
                        Reference::variable(editor_.name(array_, "_is_own"), truth(ir_, false))};
    }
  }

  /// `is_made` is false for an update that the item has left out.
  void append(IrValue cell, const Components& operand, IrValue is_made) {
    const IrValue bucket = is_made.pick(cell >> bucket_bits_, buckets_);
    const Reference cursor = Reference::at(cursors_, own_cursors_ + bucket);
    const IrValue entry = cursor.get().named("entry");
    Reference::at(offsets_, entry).set((cell & (model_.bucket_cells - 1)).to(Scalar::u16));
    Reference::at(offsets_, entry + 2 * model_.prefetched_entries).prefetch();
    if (!common_operand_) {
      operand_at(entry).set(operand);
      operand_at(entry + model_.prefetched_entries)[0].prefetch();
    }
    cursor.set(entry + 1);
    when(((entry + 1) & (model_.page_entries - 1)).equals(0), [&] {
      const IrValue page = free_page_.get();
      Reference::at(links_, page).set(entry >> page_bits_);
      cursor.set(page * model_.page_entries);
      free_page_.set(page + 1);
    });
  }

  /// Makes one update for a whole block: in place if its cells lie in a bucket of this core's.
  void commit(const Fission& block, Id update, bool is_unrolled) {
    const Stay& stay = stays_.at(update);
    const Reference lowest = Reference::variable("lowest", nobody().like(narrow_limit * 2));
    const Reference is_in_place = Reference::variable("is_in_place", truth(ir_, false));
    // Most blocks of scattered keys give themselves away by their ends.
    const IrValue at_start = block.cell(update, editor_.number(0));
    const IrValue at_end = block.cell(update, editor_.number(model_.block_items - 1));
    const IrValue are_made = block.is_made(update, at_start) & block.is_made(update, at_end);
    when(share_bucket(at_start, at_end) | !are_made, [&] {
      when(lie_in_one_bucket(block, update, lowest), [&] {
        const IrValue bucket =
            (lowest.get() >> bucket_bits_).to(editor_.index_type()).named("bucket");
        when(bucket.differs(stay.bucket.get()), [&] { move_to(stay, bucket); });
        is_in_place.set(stay.is_own.get());
      });
    });
    const auto in_place = [&](IrValue place) {
      const IrValue buffered = block.cell(update, place);
      const IrValue cell = block.is_made(update, buffered).pick(buffered, lowest.get());
      block.commit(update, cell, block.operand_or_identity(update, place));
    };
    const auto to_bucket = [&](IrValue place) {
      const IrValue cell = block.cell(update, place);
      const Components operand = block.operand(update, place);
      append(cell.to(editor_.index_type()), operand, block.is_made(update, cell));
    };
    when(
        is_in_place.get(), [&] { block.each_place(in_place); },
        [&] {
          is_unrolled ? each_place_unrolled(editor_, to_bucket) : block.each_place(to_bucket);
        });
  }

 private:
  /// The bucket that an update's last block lay in, and whether this core owns it.
  struct Stay {
    Reference bucket;
    Reference is_own;
  };

  /// Where every update has the same operand, as in a count, entries need not hold it.
  void find_common_operand() {
    const KernelData& kernel = editor_.main;
    const std::vector<Id> updates = atomics_on(kernel, array_, kernel.body());
    const Id first = kernel[updates.front()][1];
    const auto has_it = [&](Id update) { return kernel[update][1] == first; };
    if (kernel[first].op == Op::constant && std::ranges::all_of(updates, has_it))
      common_operand_ = kernel[first].constant();
  }

  void add_steps(IrValue buckets) {
    editor_.add_sweep(Phase::fill, buckets + 1, [&](const Grid& grid) {
      grid.sweep(
          std::array{buckets_ + 1},
          [&](std::span<const IrValue> bucket) { Reference::at(owners_, bucket[0]).set(nobody()); },
          "bucket");
    });
    const auto merge_bucket = [&](std::span<const IrValue> bucket) {
      fill_if_unowned(bucket[0], Reference::at(owners_, bucket[0]).get());
      const IrValue first = (bucket[0] * model_.bucket_cells).named("first");
      count("worker", workers_, [&](IrValue worker) {
        apply_chain(Reference::at(cursors_, first_cursor(worker) + bucket[0]).get(), first);
      });
    };
    editor_.add_step(Phase::merge, editor_.derive("merge_groups", editor_.groups_for(buckets)),
                     Grid::Mapping::chunks, [&](const Grid& grid) {
                       grid.sweep(std::array{buckets_}, merge_bucket, "bucket");
                     });
  }

  IrValue nobody() { return integer(ir_, 0, Scalar::u32); }
  [[nodiscard]] IrValue first_cursor(IrValue worker) const {
    return worker * (buckets_ + model_.padding_cells);
  }
  Element operand_at(IrValue entry) {
    const i64 width = accumulator_.width();
    return Element::at(ir_, Reference::at(operands_, entry * width).place(), width);
  }
  [[nodiscard]] IrValue share_bucket(IrValue one, IrValue other) const {
    return ((one ^ other) >> bucket_bits_).equals(0);
  }

  /// Sets `lowest` to the lowest cell of the block.
  IrValue lie_in_one_bucket(const Fission& block, Id update, const Reference& lowest) {
    // Spare cells lie above all others.
    const Reference highest = Reference::variable("highest", nobody());
    block.each_place(
        [&](IrValue place) {
          const IrValue cell = block.cell(update, place);
          lowest.set(lowest.get().at_most(cell));
          const IrValue made = block.is_made(update, cell).pick(cell, 0);
          highest.set(highest.get().at_least(made));
        },
        Hint::no_unroll);
    const IrValue first = lowest.get();
    const IrValue any_is_made = block.is_made(update, first);
    return any_is_made & share_bucket(first, highest.get());
  }

  void fill_if_unowned(IrValue bucket, IrValue owner) {
    if (!initial_) return;
    when(owner.equals(nobody()), [&] {
      const IrValue first = (bucket * model_.bucket_cells).named("first");
      const IrValue end = (first + model_.bucket_cells).at_most(editor_.cells(array_));
      count("cell", first, end, end.like(1), [&](IrValue cell) {
        const Components value = initial_(cell);
        Element::at(ir_, editor_.cell_at(array_, cell).place(), accumulator_.width()).set(value);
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

  void apply_chain(IrValue cursor, IrValue first_cell) {
    const i64 page_entries = model_.page_entries;
    const Reference page = Reference::variable("page", cursor >> page_bits_);
    const Reference filled = Reference::variable("filled", cursor & (page_entries - 1));
    ir_.begin_loop();
    ir_.break_unless(page.get() >= 0);
    const IrValue start = (page.get() * page_entries).named("start");
    page.set(Reference::at(links_, page.get()).get());
    // The next page of the chain lies anywhere.
    const IrValue ahead = (page.get().at_least(0) * page_entries).named("ahead");
    // The limit changes nothing, but tells later passes that this loop is short.
    count("entry", filled.get().at_most(page_entries), [&](IrValue entry) {
      Reference::at(offsets_, ahead + entry).prefetch();
      if (!common_operand_) operand_at(ahead + entry)[0].prefetch();
      const IrValue cell =
          first_cell + Reference::at(offsets_, start + entry).get().to(first_cell.type());
      const Components operand = common_operand_ ? Components{constant(ir_, *common_operand_)}
                                                 : operand_at(start + entry).get();
      emit_atomic(partial_of(array_, cell, accumulator_.type()), accumulator_.monoid().atomic,
                  operand, Sharing::exclusive);
    });
    filled.set(cursor.like(page_entries));
    ir_.end();
  }

  Editor& editor_;
  const MachineModel& model_;
  IrBuilder& ir_;
  SymbolId array_;
  Accumulator accumulator_;
  int bucket_bits_;
  int page_bits_;
  IrValue workers_;
  Editor::InitialValue initial_;
  std::optional<Constant> common_operand_;
  IrValue buckets_;
  /// The pages of one core.
  IrValue pages_;
  /// For each core and bucket, its next entry.
  SymbolId cursors_ = SymbolId::none;
  /// For each bucket, the mark of the core that has claimed it.
  SymbolId owners_ = SymbolId::none;
  /// For each page, the one before it in its chain.
  SymbolId links_ = SymbolId::none;
  /// For each entry, where its cell lies in its bucket, and its operand.
  SymbolId offsets_ = SymbolId::none;
  SymbolId operands_ = SymbolId::none;

  // In the main step.
  IrValue own_cursors_;
  IrValue own_mark_;
  Reference free_page_;
  std::map<Id, Stay> stays_;
};

}  // namespace

Program partition(const Program& program, const Lowering& lowering) {
  const std::vector<SymbolId> arrays = arrays_with(lowering, Strategy::partitioned);
  if (arrays.empty()) return program;
  Editor editor{program, lowering};
  const KernelData& kernel = editor.main;
  std::map<SymbolId, Buckets> buckets;
  for (const SymbolId array : arrays) buckets.try_emplace(array, editor, array);
  const auto is_partitioned = [&](Id id) {
    return updates_partial(kernel, id) && buckets.contains(kernel.array_of(id));
  };

  editor.rewrite_main([&](Rewriter& from, const Grid& grid) {
    for (auto& [array, own] : buckets) own.open(grid);
    const auto commit_block = [&](Id loop) {
      if (!has_hint(kernel[loop], Hint::places)) return false;
      const auto updates = std::ssize(find_nodes(kernel.inside(loop), is_partitioned));
      if (updates == 0 || updates > editor.model.max_specialised_updates ||
          !Fission::is_possible(editor, loop))
        return false;
      const Fission block{editor, from, loop};
      std::vector<Id> others;
      for (const Id update : block.updates()) {
        if (!is_partitioned(update)) {
          others.push_back(update);
          continue;
        }
        buckets.at(kernel.array_of(update))
            .commit(block, update, updates <= editor.model.max_inlined_updates);
      }
      block.commit_all(others);
      return true;
    };
    replay_replacing(from, kernel.body(), commit_block, [&](Id id) -> std::optional<Id> {
      if (!is_partitioned(id)) return std::nullopt;
      const Node atomic = from.translated(id);
      buckets.at(kernel.array_of(id))
          .append(cell_of_partial(editor.ir(), atomic), operand_of(editor.ir(), atomic),
                  truth(editor.ir(), true));
      return Id::none;
    });
  });
  return editor.finish();
}

}  // namespace fetchop
