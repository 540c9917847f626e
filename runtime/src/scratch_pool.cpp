#include "scratch_pool.hpp"

#include <algorithm>

namespace fetchop::detail {

std::shared_ptr<const Buffer> ScratchPool::Lease::take(i64 bytes) {
  std::unique_lock lock{pool_.mutex_};
  const auto is_held_by_rival = [this](const Block& block) {
    return block.program == program_ && block.holder != nullptr && block.holder != this;
  };
  while (program_ != nullptr && std::ranges::any_of(pool_.blocks_, is_held_by_rival))
    pool_.lease_has_ended_.wait(lock);
  Block& block = pool_.find_or_allocate(*this, bytes);
  block.holder = this;
  block.program = program_;
  block.busy_until = nullptr;
  holds_any_ = true;
  return block.buffer;
}

void ScratchPool::Lease::end(const cl::Event& last) {
  if (!std::exchange(holds_any_, false)) return;
  const std::scoped_lock lock{pool_.mutex_};
  i64 held = 0;
  for (const Block& block : pool_.blocks_) held += block.holder == this ? block.bytes : 0;
  if (term_ == Term::tape && pool_.bytes() + held > budget_)
    std::erase_if(pool_.blocks_, [this](const Block& block) { return block.holder == this; });
  for (Block& block : pool_.blocks_) {
    if (block.holder != this) continue;
    block.holder = nullptr;
    if (!pool_.in_order_) block.busy_until = last;
  }
  if (program_ != nullptr) pool_.lease_has_ended_.notify_all();
}

ScratchPool::Statistics ScratchPool::statistics() const {
  const std::scoped_lock lock{mutex_};
  return {scratch_allocations_, array_allocations_, bytes()};
}

bool ScratchPool::is_free_for(const Lease& lease, const Block& block) const {
  if (block.holder != nullptr) return false;
  // The buffer's history orders a program's replays. Any other use must not be made to wait, since
  // the commands before it may be held back for as long as their caller likes.
  if (in_order_ || (lease.program_ != nullptr && lease.program_ == block.program)) return true;
  return (block.busy_until() == nullptr || has_ended(block.busy_until)) &&
         std::ranges::all_of(block.buffer->history->launches_in_flight(), has_ended);
}

i64 ScratchPool::bytes() const {
  i64 total = 0;
  for (const Block& block : blocks_) {
    if (block.holder == nullptr || block.holder->term_ != Term::tape) total += block.bytes;
  }
  return total;
}

ScratchPool::Block& ScratchPool::find_or_allocate(const Lease& lease, i64 wanted) {
  const auto is_free = [&](const Block& block) { return is_free_for(lease, block); };
  const auto large_enough = std::ranges::lower_bound(blocks_, wanted, {}, &Block::bytes);
  const auto tightest = std::find_if(large_enough, blocks_.end(), is_free);
  // A tape would keep a much larger buffer from the launches that need it.
  if (tightest != blocks_.end() && (lease.term_ != Term::tape || tightest->bytes <= 2 * wanted))
    return *tightest;

  // The new block outgrows the largest free one, which would only pile up as sizes grow.
  const auto outgrown = std::find_if(std::reverse_iterator{large_enough}, blocks_.rend(), is_free);
  const bool replaces =
      outgrown != blocks_.rend() && (lease.term_ != Term::tape || wanted <= 2 * outgrown->bytes);
  if (replaces) blocks_.erase(std::next(outgrown).base());
  // OpenCL keeps a released buffer until the commands that use it have ended.
  if (bytes() + wanted > lease.budget_)
    std::erase_if(blocks_, [](const Block& block) { return block.holder == nullptr; });
  Block block{Buffer::make(context_.allocate(wanted), Buffer::Source::allocated), wanted};
  ++(lease.term_ == Term::launch ? scratch_allocations_ : array_allocations_);
  return *blocks_.insert(std::ranges::lower_bound(blocks_, wanted, {}, &Block::bytes),
                         std::move(block));
}

}  // namespace fetchop::detail
