#pragma once

#include <starpu.h>

#include "fetchop/operators/operator.hpp"

namespace fetchop {

/// A StarPU vector or matrix for one of an operator's arrays. Its elements have the size of the
/// port's type, or of that type's accumulators.
struct StarpuData {
  starpu_data_handle_t handle;
  /// Gives a vector several dimensions.
  Shape shape{};
};

/// An operator as an OpenCL codelet. Ports that it reduces into are accessed as `STARPU_REDUX`.
/// It must outlive its tasks, and the handles that it has been given to reduce into.
class Codelet {
 public:
  explicit Codelet(const Operator& op, LaunchOptions options = {});
  Codelet(const Codelet&) = delete;
  Codelet& operator=(const Codelet&) = delete;
  /// Prints an error that `wait` has not thrown.
  ~Codelet();

  /// `arrays` are in the order of the ports; `scalars` go by name. The first task that reduces into
  /// a handle through an `out` port gives it that port's initial value, unless the options say
  /// `keep_outputs`. All others combine with what it holds.
  void submit(const std::vector<StarpuData>& arrays, const std::vector<Argument>& scalars = {});

  /// Waits for all of StarPU's tasks. Throws the first error or `Fault` that one of this codelet's
  /// has had since the last call, as StarPU has no way to fail a task.
  void wait();
  /// Throws as `wait` does, without waiting.
  void rethrow();

  /// What `starpu_task_insert` and its kin take for one task.
  struct Task {
    starpu_codelet* codelet;
    std::vector<starpu_data_descr> data;
    /// For `STARPU_VALUE`. The task frees it when it runs.
    void* job;
  };
  /// This process's part in a task that several ranks submit.
  struct Rank {
    /// If not, the task gets no job.
    bool runs_task;
    std::function<bool(starpu_data_handle_t)> owns;
  };
  /// For submitting a task in another way, which must follow at once: this submits what has to come
  /// before it. Under MPI, use `task_on_rank`.
  Task task(const std::vector<StarpuData>& arrays, const std::vector<Argument>& scalars,
            const std::optional<Rank>& rank = {});
  /// Frees the job of a task that StarPU did not take, and throws, unless `status` is 0.
  void check_submission(const Task& task, int status) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// Makes the next task that reduces into `handle` the first of a new reduction. Until then the
/// handle holds the result. It does not wait.
void end_reduction(starpu_data_handle_t handle);

}  // namespace fetchop
