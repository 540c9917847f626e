#include "scratch_pool.hpp"

#include <algorithm>
#include <numeric>

namespace fetchop::detail {

i64 ScratchPool::bytes() const {
  return std::transform_reduce(blocks_.begin(), blocks_.end(), i64{0}, std::plus{},
                               [](const Block& block) { return block.bytes; });
}

cl_mem ScratchPool::take(i64 bytes, i64 budget) {
  const auto is_free = [](const Block& block) {
    return !block.taken && (block.busy_until() == nullptr || has_ended(block.busy_until));
  };
  // Blocks are sorted by size, so the first that fits is the tightest.
  auto found = std::ranges::find_if(
      blocks_, [&](const Block& block) { return block.bytes >= bytes && is_free(block); });
  if (found == blocks_.end()) {
    // The new block outgrows the largest free one, which would only pile up as sizes grow.
    const auto outgrown = std::find_if(blocks_.rbegin(), blocks_.rend(), is_free);
    if (outgrown != blocks_.rend()) blocks_.erase(std::next(outgrown).base());
    // OpenCL keeps a released buffer until the commands that use it have ended.
    if (this->bytes() + bytes > budget)
      std::erase_if(blocks_, [](const Block& block) { return !block.taken; });
    found = blocks_.insert(std::ranges::lower_bound(blocks_, bytes, {}, &Block::bytes),
                           {context_.allocate(bytes), bytes});
    ++allocations_;
  }
  found->taken = true;
  return found->buffer();
}

void ScratchPool::finish_launch(const cl::Event& last) {
  for (Block& block : blocks_) {
    if (std::exchange(block.taken, false) && !in_order_) block.busy_until = last;
  }
}

}  // namespace fetchop::detail
