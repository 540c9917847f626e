#pragma once

#include <atomic>

#include "context.hpp"

namespace fetchop::detail {

/// A buffer with the fault records of many launches, so that one read serves them all.
class FaultPage {
 public:
  static constexpr std::size_t capacity = 256;
  using Records = std::array<FaultRecord, capacity>;

  explicit FaultPage(std::shared_ptr<const Context> context);

  [[nodiscard]] const cl::Buffer& buffer() const { return buffer_; }
  /// The records where the device writes straight to host memory, so that looking costs no command;
  /// else null.
  [[nodiscard]] const Records* shared() const { return shared_; }
  [[nodiscard]] Records download() const;

  /// A record in it is no longer zero, so it cannot be used again.
  std::atomic<bool> is_spoilt = false;

 private:
  std::shared_ptr<const Context> context_;
  cl::Buffer buffer_;
  const Records* shared_ = nullptr;
};

/// The record of one launch.
struct FaultSlot {
  std::shared_ptr<FaultPage> page;
  std::size_t place = 0;
};

/// Gives each launch of a queue a record of its own. The caller holds the queue's lock.
class FaultPages {
 public:
  explicit FaultPages(std::shared_ptr<const Context> context) : context_{std::move(context)} {}

  FaultSlot take();

 private:
  std::shared_ptr<const Context> context_;
  /// Records are taken from the last.
  std::vector<std::shared_ptr<FaultPage>> pages_;
  std::size_t taken_ = FaultPage::capacity;
};

}  // namespace fetchop::detail
