#pragma once

#include <starpu_mpi.h>

#include "fetchop/starpu.hpp"

namespace fetchop {

/// As `Codelet::task`, for your own `starpu_mpi_task_insert` of a task that runs on `rank`. Every
/// rank makes this call.
inline Codelet::Task task_on_rank(Codelet& codelet, MPI_Comm communicator, int rank,
                                  const std::vector<StarpuData>& arrays,
                                  const std::vector<Argument>& scalars = {}) {
  int own = 0;
  starpu_mpi_comm_rank(communicator, &own);
  const auto owns = [own](starpu_data_handle_t handle) {
    const int owner = starpu_mpi_data_get_rank(handle);
    return owner == own || owner == STARPU_MPI_PER_NODE;
  };
  Codelet::Task task = codelet.task(arrays, scalars, Codelet::Rank{own == rank, owns});
  // StarPU-MPI would drop a cached copy only after the task, and the task's result with it.
  for (const starpu_data_descr& data : task.data) {
    if (data.mode == STARPU_REDUX) starpu_mpi_cached_receive_clear(data.handle);
  }
  return task;
}

/// Every rank makes this call, and the task runs on `rank`. `Codelet::wait` throws a fault on the
/// rank that had it.
inline void submit_on_rank(Codelet& codelet, MPI_Comm communicator, int rank,
                           const std::vector<StarpuData>& arrays,
                           const std::vector<Argument>& scalars = {}) {
  Codelet::Task task = task_on_rank(codelet, communicator, rank, arrays, scalars);
  codelet.check_submission(
      task,
      starpu_mpi_task_insert(communicator, task.codelet, STARPU_DATA_MODE_ARRAY, task.data.data(),
                             static_cast<int>(task.data.size()), STARPU_VALUE, &task.job,
                             sizeof task.job, STARPU_EXECUTE_ON_NODE, rank, 0));
}

/// Merges the ranks' parts on the handle's owner, and ends the reduction. Every rank makes this
/// call, after the last task that reduces into the handle and before any other use of it.
inline void end_reduction(MPI_Comm communicator, starpu_data_handle_t handle) {
  starpu_mpi_redux_data(communicator, handle);
  end_reduction(handle);
}

}  // namespace fetchop
