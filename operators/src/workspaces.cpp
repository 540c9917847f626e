#include "workspaces.hpp"

#include <algorithm>
#include <numeric>

#include "definition.hpp"

namespace fetchop::detail {
namespace {

constexpr std::size_t max_workspaces = 16;

i64 elements_in(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), i64{1}, std::multiplies{});
}

}  // namespace

void Workspace::reserve(Queue& queue, std::size_t buffer, Type element, const Shape& shape) {
  buffers_.resize(std::max(buffers_.size(), buffer + 1));
  std::optional<AnyArray>& held = buffers_[buffer];
  if (held && bytes_in(held->type(), held->shape()) >= bytes_in(element, shape)) return;
  // Letting go first keeps the peak down. OpenCL keeps a buffer until its commands have ended.
  held.reset();
  held = queue.allocate(element, shape);
}

AnyArray Workspace::array(std::size_t buffer, Type element, const Shape& shape) const {
  return buffers_[buffer]
      .value()
      .view(element, {elements_in(shape)}, {static_cast<i64>(element.bytes())})
      .reshaped(shape);
}

std::shared_ptr<Workspace> Workspaces::of(const Queue& queue) {
  const Key key{queue.context(), queue.handle()};
  const std::scoped_lock lock{mutex_};
  const auto found =
      std::ranges::find_if(recent_, [&](const auto& entry) { return entry.first == key; });
  if (found != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, found);
  } else {
    recent_.emplace_front(key, std::make_shared<Workspace>());
    if (recent_.size() > max_workspaces) recent_.pop_back();
  }
  return recent_.front().second;
}

}  // namespace fetchop::detail
