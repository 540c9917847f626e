#pragma once

#include "context.hpp"

namespace fetchop::detail {

/// The scratch buffers of one queue. The caller holds the queue's lock.
class ScratchPool {
 public:
  ScratchPool(const Context& context, bool in_order) : context_{context}, in_order_{in_order} {}

  /// A buffer of at least `bytes` for the launch that is being enqueued. To stay within `budget`,
  /// the pool lets go of buffers that this launch does not use.
  cl_mem take(i64 bytes, i64 budget);
  /// Ends the launch. What it took is busy until `last`, if any of it was enqueued.
  void finish_launch(const cl::Event& last);

  [[nodiscard]] u64 allocations() const { return allocations_; }
  [[nodiscard]] i64 bytes() const;

 private:
  struct Block {
    cl::Buffer buffer;
    i64 bytes;
    bool taken = true;
    /// Null on an in-order queue, where the next launch cannot start sooner anyway.
    cl::Event busy_until{};
  };

  const Context& context_;
  bool in_order_;
  std::vector<Block> blocks_;
  u64 allocations_ = 0;
};

}  // namespace fetchop::detail
