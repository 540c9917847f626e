#pragma once

#include <list>
#include <mutex>

#include "fetchop/runtime/queue.hpp"

namespace fetchop::detail {

/// The buffers of one operator's intermediate arrays on one queue. A launch holds `mutex` while it
/// enqueues.
class Workspace {
 public:
  /// Makes buffer number `buffer` hold at least this much. Call it for all before `array`.
  void reserve(Queue& queue, std::size_t buffer, Type element, const Shape& shape);
  [[nodiscard]] AnyArray array(std::size_t buffer, Type element, const Shape& shape) const;

  std::mutex mutex;

 private:
  std::vector<std::optional<AnyArray>> buffers_;
};

/// Keeps a workspace for each of the queues that an operator has run on most recently.
class Workspaces {
 public:
  std::shared_ptr<Workspace> of(const Queue& queue);

 private:
  using Key = std::pair<cl_context, cl_command_queue>;

  std::mutex mutex_;
  std::list<std::pair<Key, std::shared_ptr<Workspace>>> recent_;
};

}  // namespace fetchop::detail
