// Making arrays: on new buffers, on host memory, and on the caller's buffers.

#include <fmt/format.h>

#include "queue_state.hpp"

namespace fetchop {

using namespace detail;

namespace {

/// A new buffer that starts with `content` and is zero after it.
std::shared_ptr<const Buffer> new_buffer(QueueState& state, i64 bytes,
                                         std::span<const std::byte> content) {
  auto buffer = Buffer::make(state.allocate_array(bytes), Buffer::Source::allocated);
  const cl::CommandQueue& queue = state.context()->side_queue();
  const std::size_t whole_words = content.size() / 4 * 4;
  const std::size_t rest = static_cast<std::size_t>(buffer->bytes) - whole_words;
  if (rest > 0)
    check(queue.enqueueFillBuffer(buffer->handle, u32{0}, whole_words, rest), "fill a new buffer");
  if (!content.empty())
    check(queue.enqueueWriteBuffer(buffer->handle, CL_TRUE, 0, content.size(), content.data()),
          "upload");
  check(queue.finish(), "fill a new buffer");
  return buffer;
}

AnyArray new_array(QueueState& state, Type element, const Shape& shape,
                   std::span<const std::byte> content) {
  return dense_view(new_buffer(state, bytes_for(element, shape), content), element, shape);
}

}  // namespace

AnyArray Queue::allocate(Type element, const Shape& shape) {
  return new_array(*state_, element, shape, {});
}

AnyArray Queue::allocate_like(const AnyArray& model, Scalar components) {
  state_->require_own(model);
  return mirror_of(model.details(), components,
                   [this](i64 bytes) { return new_buffer(*state_, bytes, {}); });
}

AnyArray Queue::upload(Type element, std::span<const std::byte> bytes, const Shape& shape) {
  return new_array(*state_, element, shape_for(element, bytes.size(), shape), bytes);
}

AnyArray Queue::borrow(Type element, std::span<const std::byte> bytes, bool writable,
                       const Shape& shape) {
  require_own_driver();
  if (bytes.empty()) return upload(element, bytes, shape);
  const cl_mem_flags flags =
      CL_MEM_USE_HOST_PTR | (writable ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY);
  auto buffer = create<cl::Buffer>("borrow host memory", state_->context()->handle(), flags,
                                   bytes.size(), const_cast<std::byte*>(bytes.data()));
  return dense_view(Buffer::make(std::move(buffer), Buffer::Source::borrowed, state_->context()),
                    element, shape_for(element, bytes.size(), shape));
}

AnyArray Queue::adopt(Type element, cl_mem buffer, const Shape& shape, i64 byte_offset) {
  if (buffer == nullptr) throw ArgumentError{"the buffer to adopt is null"};
  const i64 unit = bytes_of(element.scalar);
  if (byte_offset < 0 || byte_offset > max_extent || byte_offset % unit != 0) {
    throw ArgumentError{fmt::format(
        "an array of {} must start at a multiple of {} bytes into its buffer, not at {}",
        to_string(element), unit, byte_offset)};
  }
  AnyArray array = dense_view(Buffer::make(cl::Buffer{buffer, true}, Buffer::Source::adopted),
                              element, shape, byte_offset / unit);
  state_->require_own(array);
  return array;
}

}  // namespace fetchop
