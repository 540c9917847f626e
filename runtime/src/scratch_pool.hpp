#pragma once

#include <condition_variable>

#include "buffer.hpp"

namespace fetchop::detail {

/// The buffers of all temporaries on one queue: a strategy's scratch, the arrays between an
/// operator's steps, and what a tape saves. Many threads may use it at once.
class ScratchPool {
 public:
  /// How long a lease lasts.
  enum class Term : u8 {
    launch,   ///< while the steps of one kernel's plan are enqueued
    program,  ///< while the steps of a program of source kernels are enqueued
    tape,     ///< for as long as a tape lives; meanwhile its buffers count against no budget
  };

  /// Has the buffers that it takes to itself until it ends. Commands that use them may still be
  /// running then, and the pool sees to it that the next user comes after those.
  class Lease {
   public:
    /// To stay within `budget`, the pool lets go of buffers that nobody holds. Leases for one
    /// `program` take turns with the same buffers, so that its replays allocate nothing.
    Lease(ScratchPool& pool, Term term, i64 budget, const Program* program = nullptr)
        : pool_{pool}, term_{term}, budget_{budget}, program_{program} {}
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() { end({}); }

    /// A buffer of at least `bytes`, with any contents.
    std::shared_ptr<const Buffer> take(i64 bytes);
    /// Ends it early, with buffers that are busy until `last`. That is needed for commands which
    /// use a buffer as no array, since its history then does not know of them.
    void end(const cl::Event& last);

   private:
    friend ScratchPool;

    ScratchPool& pool_;
    Term term_;
    i64 budget_;
    const Program* program_;
    bool holds_any_ = false;
  };

  ScratchPool(const Context& context, bool in_order) : context_{context}, in_order_{in_order} {}

  struct Statistics {
    /// For leases of the term `launch`.
    u64 scratch_allocations = 0;
    /// For the others.
    u64 array_allocations = 0;
    i64 bytes = 0;
  };
  [[nodiscard]] Statistics statistics() const;

 private:
  struct Block {
    std::shared_ptr<const Buffer> buffer;
    i64 bytes;
    const Lease* holder = nullptr;
    /// That of the latest lease. It is only compared, and may be gone.
    const Program* program = nullptr;
    /// Null on an in-order queue, where the next launch cannot start sooner anyway.
    cl::Event busy_until{};
  };

  // The caller of these holds the lock.
  [[nodiscard]] bool is_free_for(const Lease& lease, const Block& block) const;
  [[nodiscard]] i64 bytes() const;
  Block& find_or_allocate(const Lease& lease, i64 wanted);

  const Context& context_;
  bool in_order_;
  mutable std::mutex mutex_;
  std::condition_variable lease_has_ended_;
  /// Sorted by size.
  std::vector<Block> blocks_;
  u64 scratch_allocations_ = 0;
  u64 array_allocations_ = 0;
};

}  // namespace fetchop::detail
