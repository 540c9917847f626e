#include "body.hpp"

#include <algorithm>

#include "emit/atomic_result.hpp"
#include "fetchop/expr/term.hpp"
#include "slice.hpp"

namespace fetchop {

Body::Body(Frame& frame, const Tactics& tactics)
    : frame_{frame},
      kernel_{frame.kernel()},
      tactics_{tactics},
      self_filled_(kernel_.symbols.size()),
      may_write_{truth(frame.ir(), true)} {
  for (const Id id : kernel_.body()) whole_.nodes.push_back(id);
  for (const SymbolId id : kernel_.symbols.keys()) {
    const ArrayEffects& effects = frame.analysis.effects[id];
    const bool stays_atomic = effects.atomic != Id::none && !is_plain(id);
    // What the body only reads may be read ahead of its item, or by another pass.
    const bool is_only_read = effects.load != Id::none && !effects.is_written();
    self_filled_[id] = frame.needs_fill(id) && !stays_atomic && !is_only_read &&
                       frame.variant.arrays[id].layout.distinct && mirrors_domain(id);
  }
}

bool Body::is_plain(SymbolId array) const {
  const Strategy strategy = frame_.variant.arrays[array].strategy;
  return strategy == Strategy::serial || strategy == Strategy::owned ||
         strategy == Strategy::columns;
}

bool Body::mirrors_domain(SymbolId array) const {
  const KernelData& kernel = frame_.analysis.kernel;
  const Symbol& symbol = kernel[array];
  if (symbol.type.is_exact() || frame_.is_filled_by_settling(array)) return false;
  if (kernel.has_groups() || symbol.jagged || symbol.rank() != kernel.axes.size()) return false;
  for (std::size_t at = 0; at < kernel.axes.size(); ++at) {
    const Id axis = kernel.axes[at];
    const auto is_own = [&](Id access) { return kernel[kernel[access][0]][at] == axis; };
    if (kernel[axis][0] != symbol.extents[at] ||
        !std::ranges::all_of(frame_.analysis.effects[array].accesses, is_own))
      return false;
  }
  return true;
}

void Body::fill_own_elements() {
  IrBuilder& ir = frame_.ir();
  std::vector<Id> indices;
  for (const Id axis : kernel_.axes) indices.push_back(frame_.rewriter()[axis]);
  for (const SymbolId id : kernel_.symbols.keys()) {
    if (!self_filled_[id]) continue;
    const Term element = term::address(ir, id, indices);
    // What the item stores before it does anything else with the array needs no initial value.
    std::vector<Id> overwritten;
    for (const Id node : kernel_.body()) {
      const Op op = kernel_[node].op;
      const bool concerns_array = is_access(op) && kernel_.array_of(node) == id;
      if (op == Op::return_ ||
          (concerns_array && (op != Op::store || kernel_[node].scope != kernel_.launch)))
        break;
      const auto component = concerns_array
                                 ? kernel_[kernel_[node][0]].operands().subspan(indices.size())
                                 : std::span<const Id>{};
      if (!concerns_array || !std::ranges::all_of(component, [&](Id index) {
            return kernel_.integer(index).has_value();
          }))
        continue;
      std::vector<Id> all = indices;
      for (const Id index : component) all.push_back(frame_.rewriter()[index]);
      overwritten.push_back(ir.address(id, all));
    }
    for (std::size_t at = 0; at < element.ids().size(); ++at) {
      if (std::ranges::find(overwritten, element[at]) != overwritten.end()) continue;
      write(id, [&] { ir.store(element[at], ir.constant(kernel_[id].contents[at])); });
    }
  }
}

Body::Part Body::counting(Tactic::Counts when) const {
  std::vector<Id> sites;
  for (const auto& [array, tactic] : tactics_) {
    if (tactic->counts() == when) std::ranges::copy(frame_.sites(array), std::back_inserter(sites));
  }
  return {sites.empty() ? sites : Slice{kernel_, sites}.nodes()};
}

std::vector<Id> Body::unrepeatable_reads() const {
  std::vector<Id> checks;
  std::ranges::copy_if(whole_.nodes, std::back_inserter(checks),
                       [this](Id id) { return kernel_[id].op == Op::check; });
  std::vector<Id> reads = Slice{kernel_, checks}.nodes();
  std::erase_if(reads, [this](Id id) {
    if (kernel_[id].op != Op::load && kernel_[id].op != Op::atomic) return true;
    const SymbolId array = kernel_.array_of(id);
    return kernel_[array].role == Role::private_ ||
           (kernel_[array].is_read_only() && !frame_.variant.arrays[array].layout.overlaps);
  });
  return reads;
}

void Body::name_item(std::span<const IrValue> indices) {
  std::vector<IrValue> bounds;
  for (const Id axis : kernel_.axes) bounds.push_back(frame_.size(kernel_[axis][1]));
  const IrValue number = row_major(indices, bounds, frame_.index_type());
  frame_.ir().append(Node::make(Op::item, Scalar::none, {number}));
}

void Body::bind_axes(std::span<const IrValue> indices) {
  for (std::size_t at = 0; at < indices.size(); ++at) {
    const Id axis = kernel_.axes[at];
    const u32 name = kernel_[axis].name;
    frame_.rewriter().bind(
        axis, indices[at].named(name != 0 ? kernel_.names[name] : "i").to(Scalar::i64));
  }
}

void Body::emit(const Grid& grid, std::span<const IrValue> indices, const Step& step,
                const Part& part) {
  IrBuilder& ir = frame_.ir();
  bind_axes(indices);
  name_item(indices);
  if (part.starts_item) fill_own_elements();
  // In a groups kernel the item is the work-item, and its `return` can stay one.
  const bool returns =
      std::ranges::any_of(part.nodes, [this](Id id) { return kernel_[id].op == Op::return_; });
  item_block_ =
      returns && !kernel_.has_groups() ? ir.name(ir.begin_block(), "item_done") : Id::none;
  const Rewriter::Rule rule = [&](Id id) -> std::optional<Id> {
    if (part.only_diagnoses && is_access(kernel_[id].op)) return diagnose(id, step, part);
    const std::optional<Id> image = rewrite(id, grid, step, part);
    const auto kept = part.kept_reads.find(id);
    if (kept == part.kept_reads.end()) return image;
    const IrValue value{ir, image ? *image : frame_.rewriter().copy(id)};
    Reference::at(kept->second, step.place).set(value);
    return value;
  };
  for (const Id id : part.nodes) frame_.rewriter().replay({id, next(id)}, rule);
  if (part.epilogue) part.epilogue();
  if (item_block_ != Id::none) ir.end();
  ir.append(Node::make(Op::item));
  ir.at(kernel_[kernel_.launch].position);
}

std::optional<Id> Body::diagnose(Id id, const Step& step, const Part& part) {
  if (const auto kept = part.kept_reads.find(id); kept != part.kept_reads.end())
    return Reference::at(kept->second, step.place).get();
  const Node& node = kernel_[id];
  const Symbol& array = kernel_[kernel_.array_of(id)];
  if (array.role == Role::private_ || array.is_read_only()) return std::nullopt;
  // No check depends on this value.
  return node.type == Scalar::none ? Id::none : frame_.ir().constant(Constant::zero(node.type));
}

void Body::write(SymbolId array, const std::function<void()>& emit_write) {
  if (!kernel_[array].is_global() ||
      frame_.variant.arrays[array].strategy == Strategy::local_copies)
    return emit_write();
  when(may_write_, emit_write);
}

void Body::note_sum(Id address, Frame::Sharing sharing) {
  const SymbolId array = frame_.ir().kernel()[address].symbol;
  if (frame_.variant.arrays[array].summation == Summation::spilled)
    frame_.note_sum(array, {frame_.ir(), address}, frame_.cell_number(address), sharing);
}

std::optional<Id> Body::atomic(Id id, const Step& step) {
  const SymbolId array = kernel_.array_of(id);
  const Node node = frame_.rewriter().translated(id);
  const auto tactic = tactics_.find(array);
  // Where an old value is used there is only one pass, so `write` has put no branch around it.
  Id old = Id::none;
  write(array, [&] {
    if (tactic != tactics_.end()) {
      old = tactic->second->update(id, node, step);
    } else if (is_plain(array)) {
      const Reference cell{frame_.ir(), node[0]};
      const IrValue before = cell.get();
      cell.set(new_content(node.atomic(), before, operands_of(frame_.ir(), node, 1)));
      old = before;
      note_sum(node[0], Frame::Sharing::exclusive);
    } else if (frame_.variant.arrays[array].strategy == Strategy::filtered) {
      // A cell only ever moves one way, so what would not change it once never will.
      const Reference seen = Reference::variable("seen", Reference{frame_.ir(), node[0]}.peek());
      const IrValue before = seen.get();
      when(new_content(node.atomic(), before, operands_of(frame_.ir(), node, 1)).differs(before),
           [&] { seen.set({frame_.ir(), frame_.ir().append(node)}); });
      old = seen.get();
    } else {
      old = frame_.ir().append(node);
      note_sum(node[0], Frame::Sharing::atomic);
    }
  });
  return old;
}

std::optional<Id> Body::plain_update(Id id) {
  IrBuilder& ir = frame_.ir();
  const Node node = frame_.rewriter().translated(id);
  if (node.op == Op::update && is_plain(kernel_.array_of(id))) {
    const Reference cell{ir, node[0]};
    return update_.emplace(PlainUpdate{cell, cell.get()}).old;
  }
  if (!update_) return std::nullopt;
  const IrValue given{ir, node[0]};
  if (node.op == Op::update_test) return update_->proposed = given;
  const PlainUpdate update = *std::exchange(update_, {});
  if (node.type != Scalar::boolean) {
    update.cell.set(given);
    return update.old;
  }
  when(given, [&] { update.cell.set(update.proposed); });
  return given;
}

/// The lanes zero it together. Arrays that are declared in a row share one barrier.
Id Body::declare_local(Id id, const Grid& grid) {
  IrBuilder& ir = frame_.ir();
  const SymbolId array = kernel_[id].symbol;
  const IrValue zero = constant(ir, Constant::zero(kernel_[array].type.scalar));
  ir.declare(array, Hint::uninitialised);
  grid.share("at", frame_.number(kernel_.fixed_size(array)),
             [&](IrValue at) { Reference::at(array, at).set(zero); });
  const Node& following = kernel_[next(id)];
  if (following.op != Op::declare || kernel_[following.symbol].role != Role::local) ir.barrier();
  return Id::none;
}

/// Tickets by bin make as many streams of stores as there are bins, which no hardware follows.
void Body::prefetch_after_store(Id store) {
  constexpr i64 bytes_ahead = 64;
  const SymbolId array = kernel_.array_of(store);
  if (!frame_.analysis.runs_in_chunks() || !kernel_[array].is_global() ||
      !frame_.variant.arrays[array].layout.is_contiguous())
    return;
  const auto follows_cursor = [this](const auto& self, Id id, int depth) -> bool {
    const Node& node = kernel_[id];
    if (node.op == Op::atomic) return !frame_.analysis.effects[kernel_.array_of(id)].fixed_cells;
    return depth > 0 && is_pure(node.op) && std::ranges::any_of(node.operands(), [&](Id operand) {
             return self(self, operand, depth - 1);
           });
  };
  const Id address = kernel_[store][0];
  if (!follows_cursor(follows_cursor, address, 4)) return;
  const IrValue number = frame_.cell_number(frame_.rewriter()[address]);
  Reference::at(array, number + bytes_ahead / bytes_of(kernel_[address].type)).prefetch();
}

std::optional<Id> Body::rewrite(Id id, const Grid& grid, const Step& step, const Part& part) {
  const Node& node = kernel_[id];
  switch (node.op) {
    case Op::load: {
      const auto known = part.read_ahead.find(node[0]);
      return known == part.read_ahead.end() ? std::nullopt : std::optional<Id>{known->second.get()};
    }
    case Op::check: {
      if (!part.failed_checks) return std::nullopt;
      const IrValue fails = !IrValue{frame_.ir(), frame_.rewriter()[node[0]]};
      part.failed_checks->set(part.failed_checks->get() | fails.to(Scalar::u32));
      return Id::none;
    }
    case Op::atomic: return atomic(id, step);
    case Op::update:
    case Op::update_test:
    case Op::update_end: return plain_update(id);
    case Op::store:
      write(kernel_.array_of(id), [&] { frame_.rewriter().copy(id); });
      prefetch_after_store(id);
      return Id::none;
    case Op::declare:
      return kernel_[node.symbol].role == Role::local ? std::optional{declare_local(id, grid)}
                                                      : std::nullopt;
    case Op::return_:
      if (item_block_ == Id::none) return std::nullopt;
      frame_.ir().leave(item_block_);
      return Id::none;
    default: return std::nullopt;
  }
}

}  // namespace fetchop
