#include "temporaries.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "view.hpp"

namespace fetchop::detail {
namespace {

struct Temporary {
  SymbolId symbol;
  std::size_t first_step;
  std::size_t last_step;
  Shape shape{};
  std::size_t buffer = 0;
};

/// In the order of their first uses.
std::vector<Temporary> temporaries_of(const Program& program) {
  std::vector<Temporary> found;
  for (std::size_t at = 0; at < program.steps.size(); ++at) {
    for (const SymbolId id : program.steps[at].bindings) {
      if (id == SymbolId::none || (*program.signature)[id].role != Role::scratch) continue;
      const auto known = std::ranges::find(found, id, &Temporary::symbol);
      (known != found.end() ? *known : found.emplace_back(Temporary{id, at, at})).last_step = at;
    }
  }
  return found;
}

struct SharedBuffer {
  std::size_t last_step = 0;
  double bytes = 0;
  std::shared_ptr<const Buffer> memory{};
};

}  // namespace

i64 take_temporaries(const Program& program, ScratchPool::Lease& lease, i64 budget,
                     BoundArguments& arguments) {
  const KernelData& signature = *program.signature;
  std::vector<Temporary> temporaries = temporaries_of(program);
  std::vector<SharedBuffer> buffers;
  for (Temporary& array : temporaries) {
    auto buffer = std::ranges::find_if(
        buffers, [&](const SharedBuffer& each) { return each.last_step < array.first_step; });
    if (buffer == buffers.end()) buffer = buffers.emplace(buffer);
    array.shape = arguments.shape_of(signature, array.symbol);
    array.buffer = static_cast<std::size_t>(buffer - buffers.begin());
    buffer->last_step = array.last_step;
    buffer->bytes = std::max(buffer->bytes, bytes_in(signature[array.symbol].type, array.shape));
  }
  double total = 0;
  for (const SharedBuffer& buffer : buffers) total += buffer.bytes;
  const i64 charged = charge_scratch(signature, total, budget);
  for (SharedBuffer& buffer : buffers) buffer.memory = lease.take(static_cast<i64>(buffer.bytes));
  for (const Temporary& array : temporaries) {
    arguments.set(array.symbol, dense_view(buffers[array.buffer].memory,
                                           signature[array.symbol].type, array.shape));
  }
  return charged;
}

double bytes_in(Type element, const Shape& shape) {
  return std::accumulate(
      shape.begin(), shape.end(), static_cast<double>(element.bytes()),
      [](double product, i64 extent) { return product * static_cast<double>(extent); });
}

i64 charge_scratch(const KernelData& signature, double bytes, i64 budget) {
  if (bytes == 0 || bytes <= static_cast<double>(budget)) return static_cast<i64>(bytes);
  throw CapabilityError{
      fmt::format("operator '{}': its intermediate arrays need {:.0f} bytes of scratch, but the "
                  "budget is {}; raise scratch_bytes",
                  signature.name, bytes, budget)};
}

}  // namespace fetchop::detail
