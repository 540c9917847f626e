#pragma once

#include "context.hpp"
#include "history.hpp"

namespace fetchop::detail {

/// A buffer, and where its bytes lie among those of others.
class Buffer {
 public:
  enum class Source : u8 { allocated, adopted, borrowed };

  /// `lender` is given for borrowed memory.
  static std::shared_ptr<const Buffer> make(cl::Buffer memory, Source source,
                                            std::shared_ptr<const Context> lender = nullptr);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  /// Of borrowed memory, waits for the launches that use it, and leaves their results there.
  ~Buffer();

  /// Brings the host memory under the buffer up to date.
  void publish(const Context& owner) const;

  cl::Buffer handle;
  cl_context context;
  Source source;
  i64 bytes;
  bool readable;
  bool writable;
  /// Buffers can overlap only if this is the same: the parent of a sub-buffer, or null for all
  /// that use host memory.
  cl_mem space;
  /// Where the buffer starts in that space.
  i64 origin = 0;
  /// Shared with all that were adopted from the same memory object.
  std::shared_ptr<History> history;

 private:
  Buffer(cl::Buffer memory, Source from, std::shared_ptr<const Context> lender);

  std::shared_ptr<const Context> lender_;
};

}  // namespace fetchop::detail
