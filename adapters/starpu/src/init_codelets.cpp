// A worker calls an init codelet outside any task and with no argument, so there is a function for
// each operation and type.

#include "init_codelets.hpp"

#include <bit>

#include "fetchop/expr/constant.hpp"
#include "fetchop/runtime/errors.hpp"

namespace fetchop::detail {
namespace {

constexpr std::size_t types = scalar_table.size();
constexpr std::size_t rows = atomic_table.size() * types;

thread_local cl_int first_failure = CL_SUCCESS;

void fill(void* buffer, Constant identity) {
  cl_command_queue queue = nullptr;
  starpu_opencl_get_current_queue(&queue);
  u64 pattern = 0;
  identity.to_memory(&pattern);
  const auto note = [](cl_int status) {
    first_failure = first_failure != CL_SUCCESS ? first_failure : status;
  };
  const auto fill_run = [&](std::uintptr_t memory, std::size_t offset, std::size_t bytes) {
    if (bytes == 0) return;
    note(clEnqueueFillBuffer(queue, std::bit_cast<cl_mem>(memory), &pattern,
                             static_cast<std::size_t>(bytes_of(identity.type())), offset, bytes, 0,
                             nullptr, nullptr));
  };
  if (*static_cast<const starpu_data_interface_id*>(buffer) == STARPU_VECTOR_INTERFACE_ID) {
    const auto& vector = *static_cast<const starpu_vector_interface*>(buffer);
    fill_run(vector.dev_handle, vector.offset, vector.nx * vector.elemsize);
  } else {
    const auto& matrix = *static_cast<const starpu_matrix_interface*>(buffer);
    const std::size_t run = matrix.ld == matrix.nx ? matrix.ny : 1;
    for (std::size_t row = 0; row < matrix.ny; row += run)
      fill_run(matrix.dev_handle, matrix.offset + row * matrix.ld * matrix.elemsize,
               run * matrix.nx * matrix.elemsize);
  }
  note(clFinish(queue));
}

template <std::size_t Row>
void fill_for_row(void** buffers, void* /*argument*/) {
  fill(buffers[0],
       identity_of(static_cast<AtomicOp>(Row / types), static_cast<Scalar>(Row % types)));
}

starpu_codelet codelet_of(starpu_opencl_func_t function) {
  starpu_codelet codelet;
  starpu_codelet_init(&codelet);
  codelet.name = "fetchop_init";
  codelet.where = STARPU_OPENCL;
  codelet.opencl_funcs[0] = function;
  codelet.nbuffers = 1;
  codelet.modes[0] = STARPU_W;
  return codelet;
}

}  // namespace

starpu_codelet* init_codelet(AtomicOp merge, Scalar scalar) {
  static std::array codelets = []<std::size_t... Row>(std::index_sequence<Row...>) {
    return std::array{codelet_of(fill_for_row<Row>)...};
  }(std::make_index_sequence<rows>{});
  return &codelets[static_cast<std::size_t>(merge) * types + static_cast<std::size_t>(scalar)];
}

void check_init_codelets() {
  if (const cl_int status = std::exchange(first_failure, CL_SUCCESS); status != CL_SUCCESS)
    throw DeviceError{"OpenCL failed to fill a StarPU buffer: error " + std::to_string(status),
                      status};
}

}  // namespace fetchop::detail
