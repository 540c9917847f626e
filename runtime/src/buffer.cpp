#include "buffer.hpp"

#include "process.hpp"

namespace fetchop::detail {

std::shared_ptr<const Buffer> Buffer::make(cl::Buffer memory, Source source,
                                           std::shared_ptr<const Context> lender) {
  return {new Buffer{std::move(memory), source, std::move(lender)}, DeleteUnlessForked{}};
}

Buffer::Buffer(cl::Buffer memory, Source from, std::shared_ptr<const Context> lender)
    : handle{std::move(memory)},
      context{query<CL_MEM_CONTEXT>(handle)()},
      source{from},
      bytes{static_cast<i64>(query<CL_MEM_SIZE>(handle))},
      readable{(query<CL_MEM_FLAGS>(handle) & CL_MEM_WRITE_ONLY) == 0},
      writable{(query<CL_MEM_FLAGS>(handle) & CL_MEM_READ_ONLY) == 0},
      space{handle()},
      lender_{std::move(lender)} {
  const cl::Memory parent = query<CL_MEM_ASSOCIATED_MEMOBJECT>(handle);
  const cl::Memory& whole = parent() != nullptr ? parent : handle;
  space = whole();
  history = source == Source::adopted ? History::of(space) : History::begin(space);
  origin = static_cast<i64>(query<CL_MEM_OFFSET>(handle));
  if ((query<CL_MEM_FLAGS>(whole) & CL_MEM_USE_HOST_PTR) != 0) {
    space = nullptr;
    origin += static_cast<i64>(reinterpret_cast<std::uintptr_t>(query<CL_MEM_HOST_PTR>(whole)) %
                               (u64{1} << 56));
  }
}

Buffer::~Buffer() {
  if (source != Source::borrowed) return;
  try {
    for (const cl::Event& event : history->launches_in_flight()) wait_until_ended(event);
    if (history->was_written()) publish(*lender_);
  } catch (const DeviceError& error) {
    print_unheard(error, "borrowed memory may lack its results");
  }
}

void Buffer::publish(const Context& owner) const {
  const cl::CommandQueue& queue = owner.side_queue();
  cl_int status = CL_SUCCESS;
  void* const mapped = queue.enqueueMapBuffer(
      handle, CL_TRUE, CL_MAP_READ, 0, static_cast<std::size_t>(bytes), nullptr, nullptr, &status);
  check(status, "map a buffer");
  check(queue.enqueueUnmapMemObject(handle, mapped), "unmap a buffer");
  check(queue.finish(), "unmap a buffer");
}

}  // namespace fetchop::detail
