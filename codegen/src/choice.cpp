#include "choice.hpp"

#include "strategies/local_copies.hpp"
#include "strategies/strategies.hpp"

namespace fetchop {
namespace {

Strategy best_of(const Verdicts& verdicts, std::optional<Strategy> forced) {
  if (forced && verdicts[static_cast<u8>(*forced)].is_legal()) return *forced;
  std::size_t best = 0;
  for (std::size_t at = 1; at < verdicts.size(); ++at) {
    if (verdicts[at].is_legal() && verdicts[at].cost < verdicts[best].cost) best = at;
  }
  return static_cast<Strategy>(best);
}

}  // namespace

Variant choose_variant(const Analysis& analysis, const Situation& situation,
                       const Workload& workload, PerSymbol<Verdicts>* verdicts) {
  const KernelData& kernel = analysis.kernel;
  Variant variant{.arrays = PerSymbol<Variant::Array>(kernel.symbols.size()),
                  .serial = assess_serial(analysis, workload).is_legal()};
  variant.narrow = !analysis.runs_in_chunks() && workload.largest <= narrow_limit;
  for (const SymbolId id : kernel.symbols.keys()) {
    variant.arrays[id].layout = situation.layouts[id];
    const Id store = situation.layouts[id].distinct || kernel.has_groups()
                         ? Id::none
                         : find_plain_update(kernel, analysis.effects[id]);
    if (store != Id::none)
      throw ArgumentError{kernel.locate(store),
                          "in this argument's layout two indices may be one cell, so " +
                              lost_update_cause(kernel[id].name)};
  }

  // Arrays that do without local memory leave more of it to the others, so go round again until
  // the set that uses it has settled.
  for (const SymbolId id : kernel.symbols.keys()) {
    if (!analysis.runs_in_chunks() && analysis.effects[id].is_reduction())
      variant.arrays[id].strategy = Strategy::local_copies;
  }
  const bool any_overlap = std::ranges::any_of(situation.layouts, &Layout::overlaps);
  for (bool settled = false; !settled;) {
    settled = true;
    variant.windowed = false;
    i64 scratch_left = analysis.scratch_budget();
    for (const SymbolId id : kernel.symbols.keys()) {
      if (analysis.effects[id].atomic == Id::none) continue;
      Strategy& strategy = variant.arrays[id].strategy;
      const bool was_local = strategy == Strategy::local_copies;
      const Case subject{analysis,     workload,
                         id,           situation.layouts[id],
                         scratch_left, was_local ? local_capacity(analysis, variant) : 0,
                         any_overlap};
      Verdicts opinions;
      for (std::size_t at = 0; at < opinions.size(); ++at)
        opinions[at] = strategy_table[at].assess(subject);
      if (verdicts != nullptr) {
        // An array that has left local memory keeps the reason for which it left.
        constexpr auto local = static_cast<u8>(Strategy::local_copies);
        const Verdict earlier = std::exchange((*verdicts)[id], opinions)[local];
        if (!was_local && (!earlier.is_legal() || earlier.cost > 0))
          (*verdicts)[id][local] = earlier;
      }
      strategy = variant.serial ? Strategy::serial : best_of(opinions, analysis.options.strategy);
      scratch_left -= opinions[static_cast<u8>(strategy)].scratch_bytes;
      if (strategy == Strategy::local_copies)
        variant.windowed = variant.windowed || subject.cells() > subject.local_capacity;
      settled = settled && was_local == (strategy == Strategy::local_copies);
    }
  }
  return variant;
}

}  // namespace fetchop
