#pragma once

#include <starpu_mpi.h>

#include "fetchop/starpu.hpp"

namespace fetchop {

/// Every rank makes this call, and the task runs on `rank`. Once all tasks are submitted,
/// `starpu_mpi_redux_data` merges a reduced array on the rank that owns it. `Codelet::wait` throws
/// a fault on the rank that had it.
inline void submit_on_rank(Codelet& codelet, MPI_Comm communicator, int rank,
                           const std::vector<StarpuData>& arrays,
                           const std::vector<Argument>& scalars = {}) {
  int own = 0;
  starpu_mpi_comm_rank(communicator, &own);
  Codelet::Task task = codelet.task(arrays, scalars, own == rank);
  codelet.check_submission(
      task,
      starpu_mpi_task_insert(communicator, task.codelet, STARPU_DATA_MODE_ARRAY, task.data.data(),
                             static_cast<int>(task.data.size()), STARPU_VALUE, &task.job,
                             sizeof task.job, STARPU_EXECUTE_ON_NODE, rank, 0));
}

}  // namespace fetchop
