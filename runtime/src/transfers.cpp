// Moving the elements of arrays between the host and the device.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "fetchop/expr/text.hpp"
#include "own_kernels.hpp"
#include "queue_state.hpp"

namespace fetchop {

using namespace detail;

namespace {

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

}  // namespace

void Queue::publish(const AnyArray& borrowed) {
  state_->require_own(borrowed);
  await_results(*state_, borrowed);
  borrowed.details().buffer->publish(*state_->context());
}

void Queue::download(const AnyArray& array, const std::function<void*(std::size_t)>& make_room) {
  state_->require_own(array);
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
  state_->require_own(array);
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
