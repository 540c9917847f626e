// A compiler vectorises a plain loop well enough, but not one that scatters or can fault.
//
// Where it is safe, a block of items is therefore staged: a loop with no exits computes every cell,
// operand and check, which vectorises, and a second loop then does nothing but update. If a check
// has failed, the block is gone over once more, without effects, to find out which. Other bodies
// are unrolled.
//
// Where a tactic has a form for repeating keys, the loop chooses as it goes. That form counts how
// often the cell changes, so a few items of it are the sample for the stretch that follows.

#include <set>

#include "core_loop.hpp"
#include "emit/check.hpp"

namespace fetchop {
namespace {

/// A larger body gains nothing from blocks, and would only take longer to compile.
constexpr std::size_t max_blocked_nodes = 400;
constexpr std::size_t max_unrolled_nodes = 60;
constexpr i64 unrolled_items = 16;
constexpr i64 stretch_items = 4096;
/// Keys count as repeating if the cell changes at most once in this many updates.
constexpr i64 min_run = 32;

class BlockLoop final : public CoreLoop {
 public:
  BlockLoop(Frame& frame, const Grid& grid, Body& body, const Tactics& tactics)
      : CoreLoop{frame, grid, body, tactics} {
    // Its own loops keep a body busy.
    is_blocked_ = !tactics.empty() && kernel_.body().size() <= max_blocked_nodes &&
                  !frame.analysis.has_loops() && !updates_along_rows();
    if (!is_blocked_) return;
    changes_ = Reference::variable("changes", frame.number(0));
    const bool may_stage = can_stage();
    for (const auto& [array, tactic] : tactics)
      watched_ += tactic->watch_repeats(changes_, may_stage);
    stages_plain_ = may_stage && is_worth_staging();
    is_staged_ = stages_plain_ || (watched_ > 0 && may_stage);
    for (const auto& [array, tactic] : tactics) {
      if (is_staged_) tactic->prepare_staging();
    }
    for (const Id id : kernel_.body()) defers_checks_ |= is_staged_ && kernel_[id].op == Op::check;
    for (const Id read : defers_checks_ ? body.unrepeatable_reads() : std::vector<Id>{})
      kept_reads_[read] = frame.declare("kept", Role::private_, kernel_[read].type, staged_items);
    if (watched_ > 0) repeating_ = Reference::variable("repeating", truth(frame.ir(), false));
  }

 private:
  /// As in `sums[keys[i], j] += x[i, j]`, where the plain loop over `j` vectorises.
  [[nodiscard]] bool updates_along_rows() const {
    return kernel_.axes.size() > 1 && std::ranges::all_of(tactics_, [&](const auto& entry) {
             return std::ranges::all_of(frame_.sites(entry.first), [&](Id site) {
               return kernel_[kernel_[site][0]].operands().back() == kernel_.axes.back();
             });
           });
  }

  /// Staging costs a store and a load for each update, which only arithmetic can pay for.
  [[nodiscard]] bool is_worth_staging() const {
    std::size_t scattered = 0;
    std::size_t arithmetic = 0;
    for (const Id id : kernel_.body()) {
      const Node& node = kernel_[id];
      if (is_operation(node.op) || (node.op == Op::convert && is_float(kernel_[node[0]].type)))
        ++arithmetic;
      if (node.op == Op::if_) arithmetic += 4;
      if (node.op != Op::atomic) continue;
      if (frame_.variant.arrays[kernel_.array_of(id)].strategy != Strategy::registers) ++scattered;
      if (node.type == Scalar::f32 && info(node.atomic()).combiner != AtomicOp::add)
        arithmetic += 4;
    }
    return arithmetic >= 4 * scattered;
  }

  /// Whether an item can run on after a failed check, touching only what is safe anyway.
  [[nodiscard]] bool can_stage() const {
    std::set<Id> checked;
    for (const Id id : kernel_.body()) {
      const Node& node = kernel_[id];
      if (node.op == Op::row_length || node.op == Op::update || is_loop(node.op)) return false;
      if (node.op == Op::check) {
        const CheckSubject subject = CheckSubject::of(node);
        if (subject.array == SymbolId::none && subject.kind != FaultKind::nan_to_integer &&
            subject.kind != FaultKind::index_overflow)
          return false;
        checked.insert(node[1]);
      }
      if (!is_access(node.op)) continue;
      const SymbolId array = kernel_.array_of(id);
      const Layout& layout = frame_.variant.arrays[array].layout;
      const auto tactic = tactics_.find(array);
      const auto is_unproven = [&](Id index) { return checked.contains(index); };
      const bool is_safe = tactic != tactics_.end()
                               ? tactic->second->can_stage()
                               : layout.storage <= Storage::strided &&
                                     std::ranges::none_of(kernel_[node[0]].operands(), is_unproven);
      if (!is_safe || layout.is_indexed()) return false;
    }
    return true;
  }

  [[nodiscard]] i64 block_items() const { return is_staged_ ? staged_items : unrolled_items; }

  void run(IrValue begin, IrValue end) override {
    if (!is_blocked_) return each_item(begin, end, Step::Mode::plain, body_.whole());
    IrBuilder& ir = frame_.ir();
    const IrValue blocks_end = (end - (end - begin) % block_items()).named("blocks_end");
    if (defers_checks_) {
      failed_block_ = Reference::variable("failed_block", frame_.number(-1));
      blocks_done_ = ir.name(ir.begin_block(), "blocks_done");
    }
    if (watched_ > 0) {
      sampled_blocks(begin, blocks_end);
    } else {
      blocks(begin, blocks_end, Step::Mode::plain);
    }
    if (defers_checks_) {
      ir.end();
      when(failed_block_.get() >= 0, [&] { report_fault_in(failed_block_.get()); });
    }
    each_item(blocks_end, end, Step::Mode::plain, body_.whole());
  }

  /// The same check fails again, since it sees the same values, and this time ends the work-item.
  void report_fault_in(IrValue block) {
    const Body::Part part{
        .nodes = body_.whole().nodes, .kept_reads = kept_reads_, .only_diagnoses = true};
    count(
        "place", frame_.number(staged_items),
        [&](IrValue place) { item(block + place, {place}, part); }, Hint::vectorise);
  }

  void unrolled_blocks(IrValue begin, IrValue end, Step::Mode mode) {
    const Hint hint = kernel_.body().size() <= max_unrolled_nodes ? Hint::unroll : Hint::none;
    count("block", begin, end, end.like(unrolled_items), [&](IrValue block) {
      prefetch(block, unrolled_items);
      count(
          "place", frame_.number(unrolled_items),
          [&](IrValue place) { item(block + place, {place, mode}, body_.whole()); }, hint);
    });
  }

  void staged_blocks(IrValue begin, IrValue end, Step::Mode mode) {
    count("block", begin, end, end.like(staged_items), [&](IrValue block) {
      prefetch(block, staged_items);
      Body::Part part = body_.whole();
      part.kept_reads = kept_reads_;
      if (defers_checks_)
        part.failed_checks = Reference::variable("failed", integer(frame_.ir(), 0, Scalar::u32));
      count(
          "place", frame_.number(staged_items),
          [&](IrValue place) { item(block + place, {place, Step::Mode::staging}, part); },
          Hint::vectorise);
      if (defers_checks_) {
        when(part.failed_checks->get().differs(0), [&] {
          failed_block_.set(block);
          frame_.ir().leave(blocks_done_);
        });
      }
      std::vector<Tactic*> waiting;
      for (const auto& [array, tactic] : tactics_) {
        if (mode != Step::Mode::repeating || !tactic->commit_repeating())
          waiting.push_back(tactic.get());
      }
      if (!waiting.empty()) commit(waiting);
    });
  }

  void commit(const std::vector<Tactic*>& tactics) {
    const IrValue zero = frame_.number(0);
    const IrValue items = frame_.number(staged_items);
    count("part", zero, items, frame_.number(unrolled_items), [&](IrValue first) {
      count(
          "place", frame_.number(unrolled_items),
          [&](IrValue place) {
            for (Tactic* tactic : tactics) tactic->commit(first + place);
          },
          watched_ <= 2 ? Hint::unroll : Hint::none);
    });
  }

  void blocks(IrValue begin, IrValue end, Step::Mode mode) {
    const bool stages = mode == Step::Mode::plain ? stages_plain_ : is_staged_;
    stages ? staged_blocks(begin, end, mode) : unrolled_blocks(begin, end, mode);
  }

  void sampled_blocks(IrValue begin, IrValue end) {
    count("stretch", begin, end, end.like(stretch_items), [&](IrValue stretch) {
      const IrValue stretch_end = (stretch + stretch_items).at_most(end).named("stretch_end");
      const IrValue sample_end =
          repeating_.get().pick(stretch_end, stretch + block_items()).named("sample_end");
      changes_.set(frame_.number(0));
      blocks(stretch, sample_end, Step::Mode::repeating);
      repeating_.set(changes_.get() * min_run <= (sample_end - stretch) * watched_);
      blocks(sample_end, stretch_end, Step::Mode::plain);
      for (const auto& [array, tactic] : tactics_) tactic->end_stretch();
    });
  }

  bool is_blocked_ = false;
  /// At least where keys repeat.
  bool is_staged_ = false;
  bool stages_plain_ = false;
  /// A staged block has checks, whose failure is noticed only at its end.
  bool defers_checks_ = false;
  /// The updates an item whose changes of cell are counted.
  i64 watched_ = 0;
  Reference changes_;
  Reference repeating_;
  std::map<Id, SymbolId> kept_reads_;
  /// The first item of the block in which a check has failed, or -1.
  Reference failed_block_;
  Id blocks_done_ = Id::none;
};

}  // namespace

void emit_block_loop(Frame& frame, const Grid& grid, std::span<const IrValue> bounds, Body& body,
                     const Tactics& tactics) {
  BlockLoop{frame, grid, body, tactics}.sweep(bounds);
}

}  // namespace fetchop
