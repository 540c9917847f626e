#include "fetchop/compiler/rewriter.hpp"
#include "passes.hpp"

namespace fetchop {
namespace {

void replay_unrolled(Rewriter& rewriter, Keys<Id> nodes) {
  const KernelData& kernel = rewriter.source();
  for (Id id = nodes.first; id != nodes.last; id = next(id)) {
    const auto trips = unrolled_trips(kernel, id);
    if (!trips) {
      rewriter.replay({id, next(id)});
      continue;
    }
    const Constant first = kernel[kernel[id][0]].constant();
    for (u64 trip = 0; trip < static_cast<u64>(*trips); ++trip) {
      rewriter.bind(id,
                    rewriter.ir().constant(Constant::from_bits(first.type(), first.bits() + trip)));
      replay_unrolled(rewriter, kernel.inside(id));
    }
    id = kernel[id].end;
  }
}

}  // namespace

Kernel unroll_loops(const Kernel& kernel, const Analysis& analysis) {
  if (analysis.regions.size() == 1) return kernel;
  Rewriter rewriter{*kernel};
  rewriter.replay_prelude();
  replay_unrolled(rewriter, {kernel->launch, kernel->nodes.next_key()});
  return rewriter.ir().finish();
}

}  // namespace fetchop
