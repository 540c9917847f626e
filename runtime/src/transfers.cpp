// Making arrays, and moving their elements between the host and the device.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "fetchop/expr/text.hpp"
#include "own_kernels.hpp"
#include "queue_state.hpp"

namespace fetchop {

using namespace detail;

namespace {

/// The shape that was given, or else one dimension; either must account for all the bytes.
Shape shape_for(Type element, std::size_t bytes, const Shape& given) {
  const auto elements = static_cast<i64>(bytes / element.bytes());
  Shape shape = given.empty() ? Shape{elements} : given;
  if (bytes_for(element, shape) != static_cast<i64>(bytes)) {
    throw ArgumentError{fmt::format("the shape {} of {} needs {} bytes, but {} are given",
                                    to_string(shape), to_string(element), bytes_for(element, shape),
                                    bytes)};
  }
  return shape;
}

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

/// The same cells as unsigned integers, which every device can copy.
AnyArray as_bits(const AnyArray& array) {
  View view = array.details();
  view.type.scalar = unsigned_of(view.type.scalar);
  return finish(std::move(view));
}

Kernel kernel_for(const std::string& text) {
  return own_kernel(text, [&] { return parse_kernel(text, "<download>"); });
}

/// A dense copy of a view. Kernels make it, so that only generated code has to know layouts.
AnyArray gather(Queue& queue, const AnyArray& view) {
  if (view.type().is_exact()) {
    AnyArray copy = queue.allocate(view.type(), view.shape());
    queue.merge(copy, view).wait();
    return copy;
  }
  const AnyArray from = as_bits(view);
  const std::string type = to_string(from.type());
  if (view.layout().storage != Storage::jagged) {
    const std::size_t rank = view.shape().size();
    const auto first = [rank](std::array<std::string_view, max_rank> words) {
      return fmt::to_string(fmt::join(std::span{words}.first(rank), ", "));
    };
    const std::string text = fmt::format(
        "kernel download(in array: {0}[{1}], out copy: {0}[{1}]) {{ parallel {2} {{ copy[{3}] = "
        "array[{3}]; }} }}",
        type, first({"a", "b", "c", "d"}), first({"i < a", "j < b", "k < c", "l < d"}),
        first({"i", "j", "k", "l"}));
    AnyArray copy = queue.allocate(from.type(), view.shape());
    queue.launch(kernel_for(text), from, copy).wait();
    return copy;
  }
  const auto lengths = queue.allocate<i64>(view.shape().front());
  queue.launch(kernel_for(fmt::format("kernel download(in array: {}[n, _], out lengths: i64[n]) {{ "
                                      "parallel i < n {{ lengths[i] = len(array[i]); }} }}",
                                      type)),
               from, lengths);
  std::vector<i64> starts = queue.download(lengths);
  AnyArray copy = queue.allocate(from.type(), {std::reduce(starts.begin(), starts.end())});
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), i64{0});
  const std::string text = fmt::format(
      "kernel download(in array: {0}[n, _], in starts: i64[n], inout copy: {0}[m]) {{ parallel i < "
      "n {{ for j in 0..len(array[i]) {{ copy[starts[i] + j] = array[i, j]; }} }} }}",
      type);
  queue.launch(kernel_for(text), from, queue.upload(starts), copy).wait();
  return copy;
}

/// Waits for the queue, which may hold the caller's own commands, and for the array's writers on
/// other queues. Throws a fault that has had a part in the array.
void await_results(QueueState& state, const AnyArray& array) {
  state.finish();
  ArrayUses uses;
  uses.add(array.details(), Usage::read);
  const Outcomes writers = ArrayUses::Claim{uses, 0}.dependences().sources;
  Outcome::resolve(writers);
  // The newest comes first, and may only have tripped over what an older one left.
  for (const auto& writer : std::views::reverse(writers)) {
    if (auto fault = writer->report_unaccepted(Witness::this_thread())) throw std::move(*fault);
  }
}

void require_own(const Queue& queue, const AnyArray& array) {
  if (array.details().buffer->context != queue.context())
    throw ArgumentError{"the array belongs to another OpenCL context than the queue"};
}

}  // namespace

AnyArray Queue::allocate(Type element, const Shape& shape) {
  return new_array(*state_, element, shape, {});
}

AnyArray Queue::allocate_like(const AnyArray& model, Scalar components) {
  require_own(*this, model);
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

void Queue::publish(const AnyArray& borrowed) {
  require_own(*this, borrowed);
  await_results(*state_, borrowed);
  borrowed.details().buffer->publish(*state_->context());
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
  require_own(*this, array);
  return array;
}

void Queue::download(const AnyArray& array, const std::function<void*(std::size_t)>& make_room) {
  require_own(*this, array);
  await_results(*state_, array);
  const AnyArray source = array.layout().is_contiguous() ? array : gather(*this, array);
  const auto count = static_cast<std::size_t>(source.size());
  void* const destination = make_room(count);
  if (count == 0) return;
  check(
      state_->context()->side_queue().enqueueReadBuffer(
          source.details().buffer->handle, CL_TRUE, static_cast<std::size_t>(source.byte_offset()),
          count * source.type().bytes(), destination),
      "download");
}

void Queue::write_bytes(const AnyArray& array, std::span<const std::byte> bytes) {
  require_own(*this, array);
  if (!array.layout().is_contiguous())
    throw ArgumentError{
        "only a contiguous array can be written from the host; upload the elements and copy them "
        "with a kernel"};
  if (!array.details().buffer->writable) throw ArgumentError{"the array is read-only"};
  shape_for(array.type(), bytes.size(), array.shape());
  state_->finish();
  ArrayUses uses;
  uses.add(array.details(), Usage::overwrite);
  const Outcomes users = ArrayUses::Claim{uses, 0}.dependences().predecessors;
  Outcome::resolve(users);
  if (bytes.empty()) return;
  const cl::CommandQueue& queue = state_->context()->side_queue();
  check(queue.enqueueWriteBuffer(array.details().buffer->handle, CL_TRUE,
                                 static_cast<std::size_t>(array.byte_offset()), bytes.size(),
                                 bytes.data()),
        "upload");
  check(queue.finish(), "upload");
  ArrayUses::Claim{uses, 0}.record(nullptr);
}

}  // namespace fetchop
