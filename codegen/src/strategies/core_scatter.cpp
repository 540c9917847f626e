#include "core_scatter.hpp"

namespace fetchop {

std::optional<IrValue> CoreScatter::fixed_partial(Id site) {
  const Node& atomic = frame_.kernel()[site];
  if (atomic[1] != Id::none && frame_.kernel()[atomic[1]].op != Op::constant) return std::nullopt;
  Node with_constant = atomic;
  if (atomic[1] != Id::none) with_constant.slots[1] = frame_.rewriter()[atomic[1]];
  return reduction_.partial(frame_.ir(), with_constant);
}

void CoreScatter::prepare_staging() {
  const auto block = [&](const char* suffix, Scalar type) {
    return frame_.declare(frame_.name(array_, suffix), Role::private_, type, staged_items);
  };
  for (const Id site : frame_.sites(array_)) {
    staged_[site] = {block("_cells", Scalar::u32),
                     fixed_partial(site) ? SymbolId::none : block("_partials", reduction_.type())};
  }
}

bool CoreScatter::is_optional(Id site) const {
  const KernelData& kernel = frame_.kernel();
  return kernel[site].scope != kernel.launch || frame_.may_return();
}

/// An update that an item skips goes to a spare cell, so that committing needs no branch.
void CoreScatter::before_item(const Step& step) {
  if (step.mode != Step::Mode::staging) return;
  for (const auto& [site, staged] : staged_) {
    if (!is_optional(site)) continue;
    const IrValue spare = spare_cells().to(Scalar::u32);
    Reference::at(staged.cells, step.place)
        .set(spare + (step.place.to(Scalar::u32) & (padding_cells - 1)));
    if (staged.partials != SymbolId::none)
      Reference::at(staged.partials, step.place).set(reduction_.identity(frame_.ir()));
  }
}

Id CoreScatter::update(Id site, const Node& atomic, const Step& step) {
  touch(frame_, atomic[0]);
  const IrValue partial = reduction_.partial(frame_.ir(), atomic);
  if (step.mode != Step::Mode::staging) {
    deliver(number_of(atomic), partial);
    return Id::none;
  }
  // The indices are not yet known to be in range, and unsigned arithmetic may wrap.
  const Staged& staged = staged_.at(site);
  Reference::at(staged.cells, step.place).set(frame_.cell_number(atomic[0], Scalar::u32));
  if (staged.partials != SymbolId::none) Reference::at(staged.partials, step.place).set(partial);
  return Id::none;
}

IrValue CoreScatter::is_made(Id site, IrValue cell) {
  return is_optional(site) ? cell < spare_cells().to(Scalar::u32) : truth(frame_.ir(), true);
}

IrValue CoreScatter::staged_partial(Id site, IrValue place) {
  const SymbolId partials = staged_.at(site).partials;
  if (partials != SymbolId::none) return Reference::at(partials, place).get();
  const IrValue made = is_made(site, staged_cell(site, place));
  const IrValue partial = fixed_partial(site).value();
  return made.pick(partial, reduction_.identity(frame_.ir()));
}

void CoreScatter::commit_site(Id site, IrValue place) {
  const IrValue cell = staged_cell(site, place).to(frame_.index_type());
  // What a spare cell gets does not matter.
  const std::optional<IrValue> fixed = fixed_partial(site);
  deliver(cell, fixed ? *fixed : staged_partial(site, place));
}

void CoreScatter::commit(IrValue place) {
  for (const Id site : frame_.sites(array_)) commit_site(site, place);
}

}  // namespace fetchop
