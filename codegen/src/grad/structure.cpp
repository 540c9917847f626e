#include "structure.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

#include "emit/ir_value.hpp"
#include "fetchop/compiler/rewriter.hpp"

namespace fetchop {
namespace {

/// Each access at a computed index becomes a choice among this many variables.
constexpr i64 max_private_scalars = 256;

class Structurer {
 public:
  explicit Structurer(const KernelData& kernel)
      : kernel_{kernel}, rewriter_{kernel}, ir_{rewriter_.ir()} {
    for (const Id id : kernel.body()) {
      if (!is_jump(kernel[id].op)) continue;
      for_each_left(id, [&](Id scope, bool is_target) {
        if (is_frame(scope)) running_[scope] = {};
        if (!is_target) escaping_.insert(scope);
        if (ends_loop(id, scope, is_target)) alive_[scope] = {};
      });
    }
  }

  Kernel run() {
    rewriter_.replay_prelude();
    rewriter_.replay({kernel_.launch, kernel_.body().first});
    frame(kernel_.launch, kernel_.body());
    ir_.end();
    return ir_.finish();
  }

 private:
  /// What a jump can go to the end of.
  [[nodiscard]] bool is_frame(Id scope) const {
    const Op op = kernel_[scope].op;
    return op == Op::launch || op == Op::block || is_loop(op);
  }

  [[nodiscard]] bool ends_loop(Id jump, Id scope, bool is_target) const {
    return is_loop(kernel_[scope].op) && (!is_target || kernel_[jump].op != Op::continue_);
  }

  void for_each_left(Id jump, const std::function<void(Id, bool is_target)>& visit) const {
    const Op op = kernel_[jump].op;
    const Id target = op == Op::return_ ? kernel_.launch
                      : op == Op::leave ? kernel_[jump][0]
                                        : kernel_.loop_around(jump);
    for (Id scope = kernel_[jump].scope; scope != target; scope = kernel_[scope].scope)
      visit(scope, false);
    visit(target, true);
  }

  IrValue truth(bool value) { return constant(ir_, Constant::of(value)); }

  void lower_flags(Id jump) {
    for_each_left(jump, [&](Id scope, bool is_target) {
      if (is_frame(scope)) running_.at(scope).set(truth(false));
      if (ends_loop(jump, scope, is_target)) alive_.at(scope).set(truth(false));
    });
  }

  void frame(Id marker, Keys<Id> inside) {
    if (running_.contains(marker)) running_[marker] = Reference::variable("running", truth(true));
    statements(inside, marker);
  }

  void statements(Keys<Id> nodes, Id around) {
    int guards = 0;
    for (Id id = nodes.first; id != nodes.last; id = next(kernel_.statement_end(id))) {
      ir_.at(kernel_[id].position);
      if (!statement(id, around) || next(kernel_.statement_end(id)) == nodes.last) continue;
      ir_.begin_if(running_.at(around).get());
      ++guards;
    }
    for (; guards > 0; --guards) ir_.end();
  }

  void copy(Id id) {
    rewriter_.replay({id, next(id)}, [this](Id old) { return private_access(old); });
  }

  /// Returns whether it may have jumped past what follows it.
  bool statement(Id id, Id around) {
    const Node& node = kernel_[id];
    if (is_jump(node.op)) {
      when(node.op == Op::break_unless ? !IrValue{ir_, rewriter_[node[0]]} : truth(true),
           [&] { lower_flags(id); });
      return true;
    }
    if (node.op == Op::block) {
      frame(id, kernel_.inside(id));
      return escaping_.contains(id);
    }
    if (alive_.contains(id)) alive_[id] = Reference::variable("alive", truth(true));
    bool escapes = false;
    for (; opens_scope(kernel_[id].op); id = kernel_[id].end) {
      copy(id);
      if (alive_.contains(id)) ir_.break_unless(alive_[id].get());
      is_frame(id) ? frame(id, kernel_.inside(id)) : statements(kernel_.inside(id), around);
      escapes = escapes || escaping_.contains(id);
    }
    copy(id);
    return escapes;
  }

  void declare(SymbolId array) {
    const Symbol& symbol = kernel_[array];
    const i64 size = kernel_.fixed_size(array);
    if (size > max_private_scalars) {
      ir_.refuse(fmt::format("gradients need private arrays of at most {} scalars, but '{}' has {}",
                             max_private_scalars, symbol.name, size));
    }
    for (i64 at = 0; at < size; ++at) {
      const IrValue zero = constant(ir_, Constant::zero(symbol.type.scalar));
      scalars_[array].push_back(Reference::variable(symbol.name, zero));
    }
  }

  std::optional<Id> private_access(Id id) {
    const Node& node = kernel_[id];
    if (node.op == Op::declare) {
      declare(node.symbol);
      return Id::none;
    }
    if (!is_access(node.op) || !scalars_.contains(kernel_.array_of(id))) return std::nullopt;
    const SymbolId array = kernel_.array_of(id);
    std::vector<IrValue> extents;
    for (const Id extent : kernel_[array].extents) extents.emplace_back(ir_, rewriter_[extent]);
    const IrValue number =
        row_major(operands_of(ir_, rewriter_.translated(node[0])), extents, Scalar::i64);
    IrValue loaded = constant(ir_, Constant::zero(kernel_[array].type.scalar));
    i64 at = 0;
    for (const Reference& scalar : scalars_[array]) {
      const i64 own = at++;
      if (number.fixed().value_or(own) != own) continue;
      const IrValue is_meant = number.equals(own);
      if (node.op == Op::load) {
        loaded = is_meant.pick(scalar.get(), loaded);
      } else {
        scalar.set(is_meant.pick({ir_, rewriter_[node[1]]}, scalar.get()));
      }
    }
    return node.op == Op::load ? Id{loaded} : Id::none;
  }

  const KernelData& kernel_;
  Rewriter rewriter_;
  IrBuilder& ir_;
  /// For each frame that a jump leaves: none has yet, in this trip.
  std::map<Id, Reference> running_;
  /// For each loop that a jump ends: none has yet.
  std::map<Id, Reference> alive_;
  /// The scopes with a jump that goes further than their own end.
  std::set<Id> escaping_;
  std::map<SymbolId, std::vector<Reference>> scalars_;
};

}  // namespace

Kernel without_jumps(const KernelData& kernel) { return Structurer{kernel}.run(); }

}  // namespace fetchop
