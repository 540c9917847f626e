#include <algorithm>
#include <set>

#include "analysis/slice.hpp"
#include "fetchop/expr/term.hpp"
#include "loops/blocks.hpp"
#include "loops/passes.hpp"
#include "loops/prefetch.hpp"

namespace fetchop {
namespace {

/// The items that a branch takes are kept as the bits of `u64` words.
constexpr int word_bits = 6;
constexpr i64 word_items = i64{1} << word_bits;

/// One side of a branch, which runs after the rest of its strip.
struct Side {
  /// The `if`.
  Id branch;
  /// That, or its `else`.
  Id marker;
  /// What it needs of the code before the branch, which runs again for its values.
  std::vector<Id> recomputed;
  /// A byte for each item of the strip, unless the branch has a `test`, and then the same as bits.
  SymbolId flags = SymbolId::none;
  SymbolId words = SymbolId::none;
};

struct Branch {
  Id marker;
  std::vector<Side> sides;
  /// What computes the condition, if that is cheap and safe to do in a loop of its own.
  std::optional<std::vector<Id>> test{};
};

/// Finds the branches of a loop over items that can run later without changing what it means.
class BranchFinder {
 public:
  BranchFinder(const Editor& editor, Id loop)
      : kernel_{editor.main}, effects_{editor.analysis.effects}, loop_{loop} {}

  /// Whether the node takes an old value of a counter that all items share. Only a pass can have
  /// put an atomic on a private array, where it stands for such a counter.
  [[nodiscard]] bool takes_ticket(Id id) const {
    if (kernel_[id].op != Op::atomic) return false;
    const SymbolId array = kernel_.array_of(id);
    if (kernel_[array].role == Role::private_) return true;
    return kernel_[array].is_array_parameter() && effects_[array].fixed_cells &&
           effects_[array].used_old_value != Id::none && effects_[array].misfit == Id::none &&
           effects_[array].load == Id::none && effects_[array].store == Id::none;
  }

  /// In program order. It is empty unless all tickets can be deferred, since they are counted by
  /// running the deferred code twice.
  std::vector<Branch> find() {
    std::vector<Id> statements = statements_in(kernel_, loop_);
    std::erase_if(statements, [this](Id id) { return kernel_[id].op == Op::item; });
    // A `return` has become a block around the whole body.
    while (!statements.empty() && kernel_[statements.back()].op == Op::block &&
           has_ticket(statements.back()) &&
           std::none_of(statements.begin(), statements.end() - 1,
                        [this](Id id) { return has_ticket(id); })) {
      blocks_.insert(statements.back());
      statements = statements_in(kernel_, statements.back());
    }
    std::vector<Branch> branches;
    for (auto at = statements.rbegin(); at != statements.rend(); ++at) {
      if (!has_ticket(*at)) {
        for (const Id id : statement_at(kernel_, *at)) later_.push_back(id);
        continue;
      }
      std::optional<Branch> branch = deferred(*at, at == statements.rbegin());
      if (!branch) return {};
      branches.insert(branches.begin(), std::move(*branch));
    }
    return branches;
  }

 private:
  [[nodiscard]] bool has_ticket(Id statement) const {
    return !find_nodes(statement_at(kernel_, statement), [this](Id id) {
              return takes_ticket(id);
            }).empty();
  }

  [[nodiscard]] bool is_write(Id id) const {
    return kernel_[id].op == Op::store || kernel_[id].op == Op::atomic ||
           kernel_[id].op == Op::update;
  }

  /// Whether two accesses of one item may be made in either order.
  [[nodiscard]] bool commute(Id one, Id other) const {
    const SymbolId array = kernel_.array_of(one);
    if (!is_access(kernel_[other].op) || kernel_.array_of(other) != array) return true;
    return (!is_write(one) && !is_write(other)) ||
           (kernel_[array].is_array_parameter() && effects_[array].is_reduction());
  }

  [[nodiscard]] bool can_move(Id id, const Side& side, bool is_last) const {
    const Node& node = kernel_[id];
    if (node.op == Op::leave && node[0] < side.branch) return is_last && blocks_.contains(node[0]);
    if (node.op == Op::assign && node[0] < side.branch) return is_last;
    if (!is_access(node.op)) return true;
    const SymbolId array = kernel_.array_of(id);
    if (kernel_[array].role != Role::private_)
      return std::ranges::all_of(later_, [&](Id other) { return commute(id, other); });
    // Old values that go by index stay in order only within one loop. Any other private array must
    // be the side's own.
    const auto is_elsewhere = [&](Id other) {
      const bool concerns_array =
          (kernel_[other].op == Op::declare && kernel_[other].symbol == array) ||
          (is_access(kernel_[other].op) && kernel_.array_of(other) == array);
      return concerns_array && !kernel_.inside(side.marker).contains(other);
    };
    return find_nodes(kernel_.inside(loop_), is_elsewhere).empty();
  }

  [[nodiscard]] std::optional<Branch> deferred(Id marker, bool is_last) const {
    if (kernel_[marker].op != Op::if_) return std::nullopt;
    Branch branch{marker, {{marker, marker, {}}}};
    if (const Id end = kernel_[marker].end; kernel_[end].op == Op::else_)
      branch.sides.push_back({marker, end, {}});
    for (Side& side : branch.sides) {
      std::vector<Id> earlier;
      for (const Id id : kernel_.inside(side.marker)) {
        if (!can_move(id, side, is_last)) return std::nullopt;
        if (kernel_[id].op == Op::leave) continue;
        std::ranges::copy_if(kernel_[id].operands(), std::back_inserter(earlier),
                             [marker](Id operand) { return operand < marker; });
      }
      const Slice again = Slice::of_values(kernel_, kernel_.inside(loop_), earlier, marker);
      if (again.obstacle() != Id::none) return std::nullopt;
      // An item that has come this far has passed its checks, and has left none of the blocks.
      for (const Id id : again.nodes()) {
        if (id < marker && kernel_[id].op != Op::check) side.recomputed.push_back(id);
      }
    }
    branch.test = separate_test(marker);
    return branch;
  }

  [[nodiscard]] std::optional<std::vector<Id>> separate_test(Id marker) const {
    if (kernel_[marker].scope != loop_) return std::nullopt;
    const Slice slice =
        Slice::of_values(kernel_, kernel_.inside(loop_), std::array{kernel_[marker][0]}, marker);
    std::vector<Id> nodes = slice.nodes();
    // The rest of the strip comes first, and makes the checks.
    std::erase_if(nodes, [&](Id id) { return id > marker || kernel_[id].op == Op::check; });
    const auto is_slow = [this](Id id) {
      return is_library_function(kernel_[id].op) || is_loop(kernel_[id].op);
    };
    if (slice.obstacle() != Id::none || std::ranges::any_of(nodes, is_slow)) return std::nullopt;
    return nodes;
  }

  const KernelData& kernel_;
  const PerSymbol<ArrayEffects>& effects_;
  Id loop_;
  /// The blocks that end with the item.
  std::set<Id> blocks_;
  /// The nodes that stay in the loop, and come after the statement that is being looked at.
  std::vector<Id> later_;
};

class StripLoop {
 public:
  StripLoop(Editor& editor, Rewriter& from, Id loop, std::vector<Branch> branches)
      : editor_{editor},
        ir_{editor.ir()},
        from_{from},
        kernel_{from.source()},
        loop_{loop},
        branches_{std::move(branches)} {}

  void emit() {
    const std::vector<IrValue> bounds = operands_of(ir_, from_.translated(loop_));
    const i64 length = editor_.model.strip_items;
    const auto emit_strip = [&](IrValue strip) {
      const IrValue end = (strip + length).at_most(bounds[1]).named("strip_end");
      const IrValue words = ((end - strip + (word_items - 1)) >> word_bits).named("words");
      for (Branch& branch : branches_) {
        for (Side& side : branch.sides) {
          if (!branch.test)
            side.flags = editor_.declare("taken", Role::private_, Scalar::u8, length);
          side.words =
              editor_.declare("taken_bits", Role::private_, Scalar::u64, length / word_items);
        }
      }
      if (has_rest())
        count(
            counter_name(kernel_, loop_), strip, end, end.like(1),
            [&](IrValue index) { run_rest(index, index - strip); }, Hint::items);
      for (const Branch& branch : branches_) {
        for (const Side& side : branch.sides) pack(branch, side, strip, end - strip, words);
      }
      for (const Branch& branch : branches_) {
        for (const Side& side : branch.sides) run_taken(side, strip, words);
      }
    };
    count("strip", bounds[0], bounds[1], bounds[1].like(length), emit_strip, Hint::strips);
  }

 private:
  /// The nodes of the body that lie in no deferred branch.
  [[nodiscard]] std::vector<Id> rest_with(const std::function<bool(Op)>& matches) const {
    return find_nodes(kernel_.inside(loop_), [&](Id id) {
      const auto holds_it = [&](const Branch& branch) {
        return statement_at(kernel_, branch.marker).contains(id);
      };
      return matches(kernel_[id].op) && std::ranges::none_of(branches_, holds_it);
    });
  }

  /// Whether the first loop has anything to do.
  [[nodiscard]] bool has_rest() const {
    const auto is_effect = [](Op op) { return !is_pure(op) && !is_read(op) && op != Op::item; };
    return !rest_with(is_effect).empty() ||
           std::ranges::any_of(branches_, [](const Branch& branch) { return !branch.test; });
  }

  void run_rest(IrValue index, IrValue place) {
    for (const Branch& branch : branches_) {
      if (kernel_[branch.marker].scope == loop_) continue;
      for (const Side& side : branch.sides)
        Reference::at(side.flags, place).set(integer(ir_, 0, Scalar::u8));
    }
    from_.bind(loop_, index);
    replay_replacing(from_, kernel_.inside(loop_), [&](Id id) {
      const auto branch = std::ranges::find(branches_, id, &Branch::marker);
      if (branch == branches_.end()) return false;
      if (branch->test) return true;
      for (const Side& side : branch->sides) {
        const IrValue flag = is_taken(side).to(Scalar::u8);
        Reference::at(side.flags, place).set(flag);
      }
      return true;
    });
    from_.move_to(loop_);
  }

  IrValue is_taken(const Side& side) {
    const IrValue condition{ir_, from_[kernel_[side.branch][0]]};
    return side.marker == side.branch ? condition : !condition;
  }

  /// Sets a bit for each item of the strip that takes the side.
  void pack(const Branch& branch, const Side& side, IrValue strip, IrValue items, IrValue words) {
    const auto flag_at = [&](IrValue place) {
      if (!branch.test) return Reference::at(side.flags, place).get();
      from_.bind(loop_, (strip + place).named(counter_name(kernel_, loop_)));
      replay_each(from_, *branch.test);
      return is_taken(side);
    };
    count("word", words, [&](IrValue word) {
      const IrValue first = word * word_items;
      const Reference bits = Reference::variable("bits", integer(ir_, 0, Scalar::u64));
      const auto add_bit = [&](IrValue place) {
        const IrValue flag = flag_at(first + place).to(Scalar::u64);
        const IrValue placed = flag << place.to(Scalar::u64);
        bits.set(bits.get() | placed);
      };
      const IrValue left = items - first;
      when(
          left >= word_items,
          [&] { count("place", editor_.number(word_items), add_bit, Hint::no_unroll); },
          [&] { count("place", left, add_bit, Hint::no_unroll); });
      Reference::at(side.words, word).set(bits.get());
    });
  }

  void run_taken(const Side& side, IrValue strip, IrValue words) {
    count("word", words, [&](IrValue word) {
      const IrValue first = (strip + word * word_items).named("first");
      // Fetching the next strip now overlaps its reads with this one's writes. A first loop with
      // atomics becomes blocks, which fetch ahead themselves.
      if (&side == &branches_.front().sides.front() &&
          rest_with([](Op op) { return op == Op::atomic; }).empty())
        prefetch_streams(editor_, from_, loop_, first + editor_.model.strip_items, word_items);
      const Reference left = Reference::variable("left", Reference::at(side.words, word).get());
      ir_.begin_loop();
      const IrValue bits = left.get();
      ir_.break_unless(bits.differs(0));
      const IrValue place{ir_, term::apply(ir_, Op::ctz, {term::of(ir_, bits)})[0]};
      left.set(bits & bits.wrapping(Op::sub, 1));
      from_.bind(loop_, (first + place.to(first.type())).named(counter_name(kernel_, loop_)));
      run_side(side);
      ir_.end();
    });
  }

  void run_side(const Side& side) {
    const auto is_around = [&](Id id) {
      return opens_scope(kernel_[id].op) && id < side.branch && kernel_[id].end > side.branch;
    };
    const auto is_left = [&](Id id) {
      return kernel_[id].op == Op::leave && is_around(kernel_[id][0]);
    };
    for (const Id id : side.recomputed) {
      if (!is_around(id) && !is_left(id)) from_.replay({id, next(id)});
    }
    const bool returns = !find_nodes(kernel_.inside(side.marker), is_left).empty();
    const Id block = returns ? ir_.name(ir_.begin_block(), "item_done") : Id::none;
    from_.replay(kernel_.inside(side.marker), [&](Id id) -> std::optional<Id> {
      if (!is_left(id)) return std::nullopt;
      ir_.leave(block);
      return Id::none;
    });
    if (returns) ir_.end();
    ir_.append(Node::make(Op::item));
    from_.move_to(loop_);
  }

  Editor& editor_;
  IrBuilder& ir_;
  Rewriter& from_;
  const KernelData& kernel_;
  Id loop_;
  std::vector<Branch> branches_;
};

}  // namespace

Program defer_branches(const Program& program, const Lowering& lowering) {
  if (!lowering.schedule.has_workers() || !lowering.analysis.runs_in_chunks()) return program;
  Editor editor{program, lowering};
  const KernelData& kernel = editor.main;
  const Id loop = loops_with(kernel, Hint::items).front();
  BranchFinder finder{editor, loop};
  if (find_nodes(kernel.inside(loop), [&](Id id) { return finder.takes_ticket(id); }).empty())
    return program;
  // Through another argument, any store may change what any load sees.
  const bool can_reorder = lowering.schedule.runs(LoopPass::branches) &&
                           std::ranges::none_of(lowering.schedule.arrays, [](const auto& array) {
                             return array.layout.overlaps;
                           });
  editor.rewrite_main([&](Rewriter& from, const Grid& /*grid*/) {
    replay_replacing(from, kernel.body(), [&](Id id) {
      if (id == loop)
        StripLoop{editor, from, loop, can_reorder ? finder.find() : std::vector<Branch>{}}.emit();
      return id == loop;
    });
  });
  return editor.finish();
}

}  // namespace fetchop
