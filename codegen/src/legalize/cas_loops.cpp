#include <algorithm>
#include <set>

#include "emit/atomic_result.hpp"
#include "fetchop/compiler/rewriter.hpp"
#include "legalize/legalize.hpp"

namespace fetchop {
namespace {

/// The same cell, as the unsigned integer of its size.
Reference as_bits(IrBuilder& ir, Id address) {
  const Node node = ir.kernel()[address];
  return Reference::at(node.symbol, {ir, node[0]},
                       is_float(node.type) ? unsigned_of(node.type) : node.type);
}

IrValue racing_read(IrBuilder& ir, Id address, const Target& target) {
  if (!target.is_simulator) return Reference{ir, address}.peek();
  const Reference word = as_bits(ir, address);
  const IrValue zero = integer(ir, 0, word.type());
  return word.atomic(AtomicOp::cmpxchg, {zero, zero}).as(ir.type(address));
}

/// A compare-and-swap loop on the word that holds a cell. It compares bits, so a NaN cannot make
/// it spin, and it rewrites a short cell's neighbours only with what they hold.
class RetryLoop {
 public:
  RetryLoop(IrBuilder& ir, Id address, const Target& target)
      : ir_{ir}, type_{ir.type(address)}, word_{as_bits(ir, address)} {
    Id first_read = address;
    if (is_short(type_)) {
      const Node node = ir.kernel()[address];
      const IrValue index = IrValue{ir, node[0]}.to(promoted(ir.type(node[0])));
      const int per_word = 4 / bytes_of(type_);
      word_ = Reference::at(node.symbol, index >> (per_word / 2), Scalar::u32);
      shift_ = ((index & (per_word - 1)).to(Scalar::u32) * bits_of(type_)).named("shift");
      first_read = word_.place();
    }
    seen_ = Reference::variable("seen", racing_read(ir, first_read, target).as(word_.type()));
  }

  /// Opens the loop, and returns the content that this try assumes.
  IrValue begin() {
    ir_.begin_loop();
    expected_ = seen_.get().named("expected");
    return content(expected_);
  }

  /// Closes the loop, and returns the old value. Nothing is stored unless `wanted` holds.
  IrValue end(IrValue replacement, std::optional<IrValue> wanted) {
    IrValue desired = replacement.as(is_short(type_) ? unsigned_of(type_) : word_.type());
    if (is_short(type_)) {
      const IrValue changed = content(expected_).bits().to(Scalar::u32);
      desired = expected_ ^ ((changed ^ desired.to(Scalar::u32)) << shift_);
      // The first read was through another type, so only a swap can confirm it.
      if (wanted) desired = wanted->pick(desired, expected_);
    } else if (wanted) {
      when(!*wanted, [&] { ir_.jump(Op::break_); });
    }
    seen_.set(word_.atomic(AtomicOp::cmpxchg, {expected_, desired}));
    when(seen_.get().equals(expected_), [&] { ir_.jump(Op::break_); });
    ir_.end();
    return content(seen_.get());
  }

 private:
  [[nodiscard]] IrValue content(IrValue word) const {
    return (is_short(type_) ? (word >> shift_).to(unsigned_of(type_)) : word).as(type_);
  }

  IrBuilder& ir_;
  Scalar type_;
  Reference word_;
  IrValue shift_;
  Reference seen_;
  IrValue expected_;
};

class AtomicLowerer {
 public:
  AtomicLowerer(const KernelData& kernel, const Target& target)
      : kernel_{kernel}, target_{target}, rewriter_{kernel}, ir_{rewriter_.ir()} {}

  Kernel run() {
    return rewriter_.run([this](Id id) { return rewrite(id); });
  }

 private:
  std::optional<Id> atomic(const Node& node) {
    const AtomicOp op = node.atomic();
    const std::vector<IrValue> values = operands_of(ir_, node, 1);
    if (target_.support(op, node.type) == Support::native) {
      if (is_integer(node.type)) return std::nullopt;
      if (info(op).combiner == AtomicOp::add)
        return Reference{ir_, node[0]}.atomic(
            AtomicOp::add, {op == AtomicOp::sub ? values[0].wrapping(Op::neg) : values[0]});
      std::vector<Id> bits;
      for (const IrValue value : values) bits.push_back(value.bits());
      return ir_.bitcast(node.type, ir_.atomic(op, as_bits(ir_, node[0]).place(), bits));
    }
    RetryLoop loop{ir_, node[0], target_};
    const IrValue old = loop.begin();
    const IrValue replacement = new_content(op, old, values);
    // These soon stop changing the cell, and then need not write it.
    const std::optional<AtomicOp> combiner = info(op).combiner;
    if (combiner <= AtomicOp::mul || combiner == AtomicOp::bit_xor || is_short(node.type))
      return loop.end(replacement, {});
    const IrValue new_bits = replacement.bits();
    return loop.end(replacement, new_bits.differs(old.bits()));
  }

  /// A volatile access does not tear where it is no wider than the device's words.
  std::optional<Id> racing_access(const Node& node) {
    const Scalar type = ir_.type(node[0]);
    const bool may_tear = bytes_of(type) == 8 && !target_.is_cpu();
    if (!may_tear && !target_.is_simulator)
      return node.op == Op::load ? std::optional<Id>{Reference{ir_, node[0]}.peek()} : std::nullopt;

    const Node address = ir_.kernel()[node[0]];
    const Reference bits = Reference::at(address.symbol, {ir_, address[0]}, unsigned_of(type));
    const auto apply = [&](AtomicOp op, std::initializer_list<Id> values) {
      Node replacement = Node::make(Op::atomic, bits.type(), {bits.place()});
      std::ranges::copy(values, replacement.slots.begin() + 1);
      replacement.detail = static_cast<u8>(op);
      const std::optional<Id> old = atomic(replacement);
      return IrValue{ir_, old ? *old : ir_.append(replacement)};
    };
    if (node.op == Op::store) {
      const IrValue value{ir_, node[1]};
      apply(AtomicOp::xchg, {type == Scalar::boolean ? value.to(Scalar::u8) : value.bits()});
      return Id::none;
    }
    const IrValue zero = integer(ir_, 0, bits.type());
    const IrValue seen = apply(AtomicOp::cmpxchg, {zero, zero});
    return type == Scalar::boolean ? seen.differs(0) : seen.as(type);
  }

  /// Emits the start of a custom atomic's functions that does not depend on the old value, so that
  /// no retry repeats it.
  void hoist_invariants(Id update) {
    for (const Id id : Keys<Id>{next(update), kernel_.update_result(update)}) {
      const Node& node = kernel_[id];
      const bool is_invariant = std::ranges::all_of(node.operands(), [&](Id operand) {
        return operand < update || hoisted_.contains(operand);
      });
      const bool is_plain_read = is_read(node.op) && !node.is_meant_race();
      if (is_invariant && (is_pure(node.op) || is_plain_read || node.op == Op::check)) {
        rewriter_.replay({id, next(id)});
        hoisted_.insert(id);
      } else if (!is_pure(node.op) && node.op != Op::update_test) {
        return;
      }
    }
  }

  std::optional<Id> rewrite(Id id) {
    if (hoisted_.contains(id)) return rewriter_[id];
    const Node node = rewriter_.translated(id);
    switch (node.op) {
      case Op::atomic: return atomic(node);
      case Op::peek: return racing_read(ir_, node[0], target_);
      case Op::load:
      case Op::store: return node.is_meant_race() ? racing_access(node) : std::nullopt;
      case Op::update:
        hoist_invariants(id);
        if (kernel_.update_result(id) != kernel_[id].end)
          stored_ = Reference::variable("stored", truth(ir_, false));
        return update_.emplace(ir_, node[0], target_).begin();
      case Op::update_test: return proposed_ = {ir_, node[0]};
      case Op::update_end:
        if (node.type != Scalar::boolean) return update_.value().end({ir_, node[0]}, {});
        stored_.set({ir_, node[0]});
        update_.value().end(proposed_, stored_.get());
        return stored_.get();
      default: return std::nullopt;
    }
  }

  const KernelData& kernel_;
  const Target& target_;
  Rewriter rewriter_;
  IrBuilder& ir_;
  // The custom atomic that is open; they do not nest.
  std::optional<RetryLoop> update_;
  std::set<Id> hoisted_;
  IrValue proposed_;
  Reference stored_;
};

}  // namespace

Kernel lower_atomics(const Kernel& kernel, const Target& target) {
  const bool has_any = std::ranges::any_of(kernel->nodes, [](const Node& node) {
    return node.op == Op::atomic || node.op == Op::update || node.op == Op::peek ||
           ((node.op == Op::load || node.op == Op::store) && node.is_meant_race());
  });
  return has_any ? AtomicLowerer{*kernel, target}.run() : kernel;
}

}  // namespace fetchop
