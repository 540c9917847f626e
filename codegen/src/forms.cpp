#include "forms.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "exact/to_limbs.hpp"
#include "order.hpp"

namespace fetchop {
namespace {

/// Wide pieces need fewer additions, but leave a limb room for fewer operands.
int widest_pieces(const Analysis& analysis, const Workload& workload) {
  double operands = 0;
  for (const SymbolId id : analysis.kernel.symbols.keys()) {
    if (!is_float(analysis.kernel[id].type.scalar) || analysis.effects[id].family != Family::sum)
      continue;
    const bool is_known = workload.predictable || analysis.updates_per_item(id);
    operands = std::max(operands, is_known ? workload.arrays[id].updates : HUGE_VAL);
  }
  return operands <= 0x1p24 ? 39 : operands <= 0x1p31 ? 32 : 16;
}

void require_accumulator_use(const Analysis& analysis, SymbolId array, const Layout& layout) {
  const Symbol& symbol = analysis.kernel[array];
  const ArrayEffects& effects = analysis.effects[array];
  const auto refuse = [&](std::string_view cause) {
    throw ArgumentError{
        analysis.kernel.locate(symbol.position),
        fmt::format("'{}' is given exact accumulators, but {}", symbol.name, cause)};
  };
  if (!effects.is_reduction() || effects.family != Family::sum)
    refuse("the kernel does something other than add to it; round them first");
  if (!layout.distinct || symbol.jagged)
    refuse("they must be distinct cells in rows of one length; index them in the kernel");
}

/// The arrays whose sums must be exact. Refuses what no form can make independent of order.
std::vector<SymbolId> exact_arrays(const Analysis& analysis, const PerSymbol<Layout>& layouts) {
  const KernelData& kernel = analysis.kernel;
  std::vector<SymbolId> arrays;
  for (const SymbolId id : kernel.symbols.keys()) {
    if (!layouts[id].exact || kernel[id].type.is_exact()) continue;
    require_accumulator_use(analysis, id, layouts[id]);
    arrays.push_back(id);
  }
  const bool is_reproducible = analysis.options.reproducible;
  for (const Dependence& found : find_dependences(analysis, layouts)) {
    if (found.kind == Dependence::Kind::float_sum && is_reproducible) arrays.push_back(found.array);
    if (found.kind == Dependence::Kind::other &&
        (is_reproducible || analysis.needs_order(found.array, layouts[found.array]))) {
      throw KernelError{
          kernel.locate(found.where),
          "the result is not reproducible, but depends on the order of items: " + found.cause};
    }
  }
  return arrays;
}

void require_room_for_limbs(const Analysis& analysis, const Workload& workload) {
  i64 total = 0;
  for (const ExactSum& sum : analysis.exact_sums) {
    if (sum.is_kept()) continue;
    const i64 bytes = workload.arrays[sum.limbs].cells * bytes_of(Scalar::i64);
    total += bytes;
    const bool fits_buffer = bytes <= analysis.target.buffer_bytes;
    if (fits_buffer && total <= analysis.scratch_budget()) continue;
    const Symbol& array = analysis.kernel[sum.array];
    throw CapabilityError{
        analysis.kernel.locate(array.position),
        fits_buffer
            ? fmt::format("the exact sums, up to those of '{}', need {} bytes of scratch, but the "
                          "budget is {}; raise scratch_bytes, or sum into fewer cells at a time",
                          array.name, total, analysis.scratch_budget())
            : fmt::format("the exact sums of '{}' need {} bytes of scratch, but the largest buffer "
                          "on this device has {}; sum into fewer cells at a time",
                          array.name, bytes, analysis.target.buffer_bytes)};
  }
}

}  // namespace

const Analysis& Forms::form(const PerSymbol<Layout>& layouts, int piece_bits) const {
  const std::scoped_lock lock{mutex_};
  auto known = std::ranges::find_if(forms_, [&](const Form& candidate) {
    return candidate.piece_bits == piece_bits && candidate.layouts == layouts;
  });
  if (known == forms_.end()) {
    std::unique_ptr<const Analysis> analysis;
    if (const std::vector<SymbolId> arrays = exact_arrays(written, layouts); !arrays.empty()) {
      LimbKernel made = to_limbs(written, arrays, layouts, piece_bits);
      analysis = std::make_unique<const Analysis>(made.kernel, written.target, written.options,
                                                  std::move(made.sums));
    }
    known = forms_.insert(known, {layouts, piece_bits, std::move(analysis)});
  }
  return known->analysis ? *known->analysis : written;
}

const Analysis& Forms::of(const Variant& variant) const {
  if (variant.piece_bits == 0) return written;
  PerSymbol<Layout> layouts;
  for (const SymbolId id : written.kernel.symbols.keys()) layouts.add(variant.arrays[id].layout);
  return form(layouts, variant.piece_bits);
}

void Forms::visit(const Situation& situation,
                  const std::function<void(const Launch&)>& visitor) const {
  const Workload workload{written, situation};
  if (!written.orders_tickets() && std::ranges::none_of(situation.layouts, &Layout::exact))
    return visitor({written, situation, workload, 0});
  const int piece_bits = widest_pieces(written, workload);
  const Analysis& analysis = form(situation.layouts, piece_bits);
  if (analysis.exact_sums.empty()) return visitor({written, situation, workload, 0});

  Situation extended = situation;
  extended.scalars.resize(analysis.kernel.slots, Constant::of(i64{0}));
  while (extended.layouts.size() < analysis.kernel.symbols.size()) extended.layouts.add({});
  for (const ExactSum& sum : analysis.exact_sums) {
    if (!sum.follows_buffer()) continue;
    const auto span = situation.spans.find(sum.array);
    extended.scalars[analysis.kernel[sum.span_size].slot] = Constant::of(
        span != situation.spans.end() ? span->second : workload.arrays[sum.array].cells);
  }
  const Workload with_limbs{analysis, extended};
  require_room_for_limbs(analysis, with_limbs);
  visitor({analysis, extended, with_limbs, piece_bits});
}

}  // namespace fetchop
