#include "fetchop/starpu.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <iostream>
#include <list>
#include <mutex>
#include <system_error>

#include "fetchop/expr/exact.hpp"
#include "init_codelets.hpp"
#include "progress.hpp"
#include "start_operator.hpp"

namespace fetchop {
namespace {

/// What a task needs beside its buffers.
struct Job {
  std::vector<Argument> scalars;
  std::vector<Type> types{};
  std::vector<Shape> shapes{};
};

/// A buffer as the worker's device has it: a handle and an offset.
AnyArray adopt(Queue& queue, void* buffer, Type element, const Shape& shape) {
  const auto as_memory = [](std::uintptr_t handle) { return std::bit_cast<cl_mem>(handle); };
  if (*static_cast<const starpu_data_interface_id*>(buffer) == STARPU_VECTOR_INTERFACE_ID) {
    const auto& vector = *static_cast<const starpu_vector_interface*>(buffer);
    // StarPU allocates nothing for an empty one.
    const AnyArray flat = vector.nx == 0
                              ? queue.allocate(element, {0})
                              : queue.adopt(element, as_memory(vector.dev_handle), {vector.nx},
                                            static_cast<i64>(vector.offset));
    return shape.empty() ? flat : flat.reshaped(shape);
  }
  const auto& matrix = *static_cast<const starpu_matrix_interface*>(buffer);
  const i64 rows = matrix.ny;
  const i64 width = matrix.nx;
  if (rows * width == 0) return queue.allocate(element, {rows, width});
  const auto bytes = static_cast<i64>(element.bytes());
  return queue
      .adopt(element, as_memory(matrix.dev_handle), {(rows - 1) * matrix.ld + width},
             static_cast<i64>(matrix.offset))
      .view(element, {rows, width}, {matrix.ld * bytes, bytes});
}

[[noreturn]] void refuse(const Port& port, std::string_view cause) {
  throw ArgumentError{fmt::format("the StarPU data for '{}' {}", port.name, cause)};
}

void check_status(std::string_view operator_name, int status) {
  if (status == 0) return;
  throw DeviceError{fmt::format(
      "StarPU did not take a task of '{}': {}", operator_name,
      status == -ENODEV
          ? "it has no OpenCL worker; to use a CPU device, set STARPU_OPENCL_ONLY_ON_CPUS=1"
          : std::generic_category().message(-status))};
}

/// The type and shape in which a handle stands for a port.
std::pair<Type, Shape> describe(const StarpuData& data, const Port& port) {
  const starpu_data_interface_id kind = starpu_data_get_interface_id(data.handle);
  const bool is_vector = kind == STARPU_VECTOR_INTERFACE_ID;
  if (!is_vector && kind != STARPU_MATRIX_INTERFACE_ID)
    refuse(port, "must be a vector or a matrix");
  const std::size_t size =
      is_vector ? starpu_vector_get_elemsize(data.handle) : starpu_matrix_get_elemsize(data.handle);
  const bool is_exact = is_float(port.type.scalar) && size == exact_type(port.type).bytes();
  if (size != port.type.bytes() && !is_exact)
    refuse(port, fmt::format("has elements of {} bytes, but {} has {}", size, to_string(port.type),
                             port.type.bytes()));
  const Type type = is_exact ? exact_type(port.type) : port.type;
  if (!is_vector)
    return {type, {starpu_matrix_get_ny(data.handle), starpu_matrix_get_nx(data.handle)}};
  return {type, data.shape.empty() ? Shape{starpu_vector_get_nx(data.handle)} : data.shape};
}

/// Records what a task that does not reduce into the handle means for a reduction that it is in.
void note_other_access(starpu_data_handle_t handle, Access access, bool gets_copy) {
  std::optional<detail::Progress> progress = detail::progress_of(handle);
  if (!progress || !progress->is_open) return;
  progress->is_open = access != Access::write;
  progress->holds_copy = progress->holds_copy || gets_copy;
  detail::set_progress(handle, *progress);
}

}  // namespace

class Codelet::State {
 public:
  State(const Operator& op, LaunchOptions options)
      : operator_{op},
        options_{std::move(options)},
        keeps_outputs_{std::exchange(options_.keep_outputs, true)} {
    for (const Port& port : op.ports()) {
      if (port.access != Access::scalar) ports_.push_back(&port);
    }
    main_ = &add_entry(op.name().c_str(), {}, [this](Queue& queue, void** buffers, void* packed) {
      run(queue, buffers, packed);
    });
  }

  ~State() {
    try {
      rethrow();
    } catch (const std::exception& error) {
      std::cerr << "fetchop: nobody waited for a task that failed: " << error.what() << '\n';
    }
  }

  Task task(const std::vector<StarpuData>& arrays, const std::vector<Argument>& scalars,
            const std::optional<Rank>& rank) {
    if (arrays.size() != ports_.size()) {
      throw ArgumentError{fmt::format("operator '{}' has {} arrays, but {} are given",
                                      operator_.name(), ports_.size(), arrays.size())};
    }
    Task made{&main_->codelet, {}, nullptr};
    auto job = std::make_unique<Job>(Job{scalars});
    Operator::Shapes shapes;
    for (std::size_t at = 0; at < arrays.size(); ++at) {
      const Port& port = *ports_[at];
      const auto [type, shape] = describe(arrays[at], port);
      job->shapes.push_back(shapes[port.name] = shape);
      job->types.push_back(type);
      if (port.reduction) check_reduction(arrays[at].handle, port, type, rank.has_value());
      made.data.push_back({arrays[at].handle, mode_of(port.access)});
    }
    std::ignore = operator_.infer_shapes(shapes, scalars);

    // Only now, so that a task that is refused has changed nothing.
    const bool runs_here = !rank || rank->runs_task;
    for (std::size_t at = 0; at < arrays.size(); ++at) {
      starpu_data_handle_t handle = arrays[at].handle;
      const bool is_owner = !rank || rank->owns(handle);
      if (ports_[at]->reduction) {
        join_reduction(handle, *ports_[at], job->types[at], is_owner);
      } else {
        note_other_access(handle, ports_[at]->access, runs_here && !is_owner);
      }
    }
    if (runs_here) made.job = job.release();
    return made;
  }

  void rethrow() {
    const std::scoped_lock lock{mutex_};
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  }

  [[nodiscard]] const std::string& name() const { return operator_.name(); }

 private:
  using Body = std::function<void(Queue&, void** buffers, void* packed)>;

  /// StarPU gives a codelet's function no context but the codelet's own address.
  struct Entry {
    starpu_codelet codelet;
    State* state;
    const Body* body;
  };

  struct ReductionCodelets {
    starpu_codelet* start;
    starpu_codelet* merge;
    starpu_codelet* identity;
  };

  static starpu_data_access_mode mode_of(Access access) {
    return access == Access::read     ? STARPU_R
           : access == Access::write  ? STARPU_W
           : access == Access::reduce ? STARPU_REDUX
                                      : STARPU_RW;
  }

  /// The device's worker has nothing else to do, so it waits, and can then see a fault.
  static void enter(void** buffers, void* packed) {
    const auto& entry = *reinterpret_cast<const Entry*>(starpu_task_get_current()->cl);
    State& state = *entry.state;
    try {
      Queue queue = state.current_queue();
      try {
        (*entry.body)(queue, buffers, packed);
      } catch (const Fault&) {
        // `wait` reports it from here on, and later tasks have no part in it.
        queue.clear_fault();
        throw;
      }
      detail::check_init_codelets();
    } catch (...) {
      const std::scoped_lock lock{state.mutex_};
      if (!state.error_) state.error_ = std::current_exception();
    }
  }

  /// Without `modes`, each task gives its own.
  Entry& add_entry(const char* name, std::initializer_list<starpu_data_access_mode> modes,
                   Body body) {
    Entry& entry = entries_.emplace_back(Entry{{}, this, &bodies_.emplace_back(std::move(body))});
    starpu_codelet_init(&entry.codelet);
    entry.codelet.name = name;
    entry.codelet.where = STARPU_OPENCL;
    entry.codelet.opencl_funcs[0] = enter;
    entry.codelet.nbuffers =
        modes.size() == 0 ? STARPU_VARIABLE_NBUFFERS : static_cast<int>(modes.size());
    std::ranges::copy(modes, std::begin(entry.codelet.modes));
    return entry;
  }

  Queue current_queue() {
    cl_command_queue handle = nullptr;
    starpu_opencl_get_current_queue(&handle);
    const std::scoped_lock lock{mutex_};
    return queues_.try_emplace(handle, handle).first->second;
  }

  void run(Queue& queue, void** buffers, void* packed) const {
    void* pointer = nullptr;
    starpu_codelet_unpack_args(packed, static_cast<void*>(&pointer));
    const std::unique_ptr<Job> job{static_cast<Job*>(pointer)};
    std::vector<Argument> arguments = job->scalars;
    for (std::size_t at = 0; at < ports_.size(); ++at)
      arguments.push_back(
          named(ports_[at]->name, adopt(queue, buffers[at], job->types[at], job->shapes[at])));
    operator_.launch(queue, arguments, options_).wait();
  }

  void check_reduction(starpu_data_handle_t handle, const Port& port, Type type,
                       bool spans_ranks) const {
    const AtomicOp merge = port.reduction.value().merge;
    if (options_.reproducible && is_float(type.scalar) &&
        (merge == AtomicOp::add || merge == AtomicOp::mul)) {
      throw ArgumentError{
          fmt::format("StarPU would round '{}' as it merges tasks, which is not reproducible; "
                      "for a sum, register an array of Exact accumulators",
                      port.name)};
    }
    const std::optional<detail::Progress> progress = detail::progress_of(handle);
    if (!progress)
      refuse(port, "has user data, where a reduction must keep its state; keep yours elsewhere");
    // Whether the ranks' parts have been merged yet is known only to StarPU-MPI.
    if (spans_ranks && progress->is_open && progress->merge != merge) {
      refuse(port, fmt::format("is being reduced by {} across ranks; call end_reduction before {}",
                               info(progress->merge.value()).name, info(merge).name));
    }
  }

  const ReductionCodelets& reduction_codelets(const Port& port, Type type, std::size_t rank) {
    const std::scoped_lock lock{mutex_};
    const std::tuple key{port.name, type.is_exact(), rank};
    if (reductions_.contains(key)) return reductions_.at(key);
    const auto codelet_of = [&](const char* name, const Operator& op,
                                std::initializer_list<starpu_data_access_mode> modes) {
      const auto body = [type, op, count = modes.size()](Queue& queue, void** buffers, void*) {
        std::vector<Argument> arrays;
        for (void* buffer : std::span{buffers, count})
          arrays.emplace_back(adopt(queue, buffer, type, {}));
        op.launch(queue, arrays).wait();
      };
      return &add_entry(name, modes, body).codelet;
    };
    const AtomicOp merge = port.reduction.value().merge;
    return reductions_[key] = {
               codelet_of("fetchop_start", detail::start_operator(operator_, port, type, rank),
                          {STARPU_W}),
               codelet_of("fetchop_merge", merge_operator(type, rank, merge),
                          {STARPU_RW, STARPU_R}),
               detail::init_codelet(merge, type.scalar)};
  }

  /// StarPU merges the tasks' results with whatever the handle holds, on every rank. So before the
  /// first, the owner's must hold the initial value, and each other rank's the identity.
  void join_reduction(starpu_data_handle_t handle, const Port& port, Type type, bool is_owner) {
    const bool is_matrix = starpu_data_get_interface_id(handle) == STARPU_MATRIX_INTERFACE_ID;
    const ReductionCodelets& codelets = reduction_codelets(port, type, is_matrix ? 2 : 1);
    const AtomicOp merge = port.reduction.value().merge;
    // StarPU looks the methods up only when it runs them.
    if (detail::progress_of(handle).value().merge.value_or(merge) != merge)
      wait_for_tasks_on(handle);
    starpu_data_set_reduction_methods(handle, codelets.merge, codelets.identity);

    // Of two threads that submit at once, only one may be the first.
    static std::mutex joining;
    const std::scoped_lock lock{joining};
    const detail::Progress progress = detail::progress_of(handle).value();
    const auto overwrite = [&](starpu_codelet* codelet) {
      check_status(name(), starpu_task_insert(codelet, STARPU_W, handle, 0));
    };
    if (!is_owner && (!progress.is_open || progress.holds_copy)) overwrite(codelets.identity);
    if (is_owner && !progress.is_open && port.is_output && !keeps_outputs_)
      overwrite(codelets.start);
    detail::set_progress(handle, {.merge = merge, .is_open = true});
  }

  void wait_for_tasks_on(starpu_data_handle_t handle) const {
    check_status(name(), starpu_data_acquire_on_node(handle, STARPU_ACQUIRE_NO_NODE, STARPU_RW));
    starpu_data_release_on_node(handle, STARPU_ACQUIRE_NO_NODE);
  }

  Operator operator_;
  /// Each task's launch keeps its outputs, since StarPU has it add to a worker's partial result.
  LaunchOptions options_;
  /// What the caller asked for.
  bool keeps_outputs_;
  std::vector<const Port*> ports_;
  Entry* main_;

  std::mutex mutex_;
  std::list<Entry> entries_;
  std::list<Body> bodies_;
  std::map<std::tuple<std::string, bool, std::size_t>, ReductionCodelets> reductions_;
  std::map<cl_command_queue, Queue> queues_;
  std::exception_ptr error_;
};

Codelet::Codelet(const Operator& op, LaunchOptions options)
    : state_{std::make_unique<State>(op, std::move(options))} {}

Codelet::~Codelet() = default;

Codelet::Task Codelet::task(const std::vector<StarpuData>& arrays,
                            const std::vector<Argument>& scalars, const std::optional<Rank>& rank) {
  // StarPU-MPI would drop the task and report success.
  if ((!rank || rank->runs_task) && starpu_opencl_worker_get_count() == 0)
    check_status(state_->name(), -ENODEV);
  return state_->task(arrays, scalars, rank);
}

void Codelet::check_submission(const Task& task, int status) const {
  const std::unique_ptr<Job> unused{status == 0 ? nullptr : static_cast<Job*>(task.job)};
  check_status(state_->name(), status);
}

void Codelet::submit(const std::vector<StarpuData>& arrays, const std::vector<Argument>& scalars) {
  Task made = task(arrays, scalars);
  check_submission(made, starpu_task_insert(made.codelet, STARPU_DATA_MODE_ARRAY, made.data.data(),
                                            static_cast<int>(made.data.size()), STARPU_VALUE,
                                            &made.job, sizeof made.job, 0));
}

void Codelet::wait() {
  starpu_task_wait_for_all();
  rethrow();
}

void Codelet::rethrow() { state_->rethrow(); }

void end_reduction(starpu_data_handle_t handle) {
  if (const auto progress = detail::progress_of(handle))
    detail::set_progress(handle, {.merge = progress->merge});
}

}  // namespace fetchop
