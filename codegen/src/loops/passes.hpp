#pragma once

#include "program/editor.hpp"

// The passes that make and reshape the loops in which work-items run their items. They leave the
// atomics as they are. Hints on the loops tell later passes what each one is.

namespace fetchop {

/// Makes the loop of each work-item over the items of a `parallel` kernel explicit.
///
///   parallel i < n { BODY }                groups g < workers, lanes 1 {
///                                            for i in begin(g)..end(g) { BODY }
///                                          }
Pass map_items;

/// The same for a `groups` kernel. Where groups keep accumulators, each runs several of the user's.
///
///   groups g < n, lanes l < 64 { BODY }    groups w < workers, lanes l < 64 {
///                                            for g in w..n step workers { BODY barrier; }
///                                          }
Pass map_groups;

/// On a CPU: cuts a loop whose items take old values of shared counters into *strips*, which are
/// short enough to stay in cache while they are gone over more than once.
///
/// A branch that takes such a value mostly depends on the data, and mispredicting it would cost
/// more than all the rest. So the loop only notes which items take it, and a second loop runs
/// those.
///
///   for i in strip {                       for i in strip { A; taken[i] = c; }
///     A; if c { B }                        for each set bit i of taken { B }
///   }
Pass defer_branches;

/// On a CPU: cuts a short body's loop into *blocks* of a constant number of items, and prefetches
/// the inputs of a later block at the start of each.
///
///   for i in begin..end { BODY }           for block in begin..whole step 64 {
///                                            prefetch(&x[block + 512]);
///                                            for place in 0..64 { BODY(block + place) }
///                                          }
///                                          for i in whole..end { BODY }
Pass block_items;

/// Applies `Fission` to the blocks that have enough arithmetic to pay for it, or whose cells are to
/// be prefetched.
Pass split_scatters;

/// Has the compiler unroll the blocks that are left, if their body is small.
Pass unroll_blocks;

/// On a CPU: tickets by bin make as many streams of stores as there are bins, which no hardware
/// follows. So each such store prefetches the next cache line.
///
///   sorted[ticket] = x;                    sorted[ticket] = x; prefetch(&sorted[ticket + 16]);
Pass prefetch_stores;

}  // namespace fetchop
