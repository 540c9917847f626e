#pragma once

#include <ranges>

#include "fetchop/expr/program.hpp"
#include "fetchop/runtime/device.hpp"
#include "fetchop/runtime/launch.hpp"

namespace fetchop {

/// Host elements that lie next to each other, as in a `std::vector`.
template <class R>
concept HostRange = std::ranges::contiguous_range<R> && ElementType<std::ranges::range_value_t<R>>;

/// Counts since the queue was made.
struct QueueStatistics {
  /// Programs that the driver compiled from source for this queue.
  u64 compiles = 0;
  /// Buffers for arrays, with those between the steps of a program and those that a tape saves to.
  u64 array_allocations = 0;
  /// Buffers for the scratch of strategies.
  u64 scratch_allocations = 0;
  /// What the pool of temporaries holds now, without what tapes have taken from it.
  i64 scratch_bytes = 0;
};

/// Whether events can give `milliseconds`, which costs a little at each launch.
enum class Profiling : bool { off, on };

/// Runs kernels on one device. Copies share the queue, and many threads may use it at once. The
/// last copy to go waits for the launches that are still running.
class Queue {
 public:
  /// An in-order queue. All such queues of one device share a context, and so their arrays.
  explicit Queue(const Device& device = Device::best(), Profiling profiling = Profiling::off);
  /// Works on the caller's queue, in order or not, and in its context. Both are retained.
  explicit Queue(cl_command_queue queue);

  [[nodiscard]] const Device& device() const;
  [[nodiscard]] cl_context context() const;
  [[nodiscard]] cl_command_queue handle() const;
  [[nodiscard]] QueueStatistics statistics() const;
  /// The most scratch that a launch with these options may use, in bytes.
  [[nodiscard]] i64 scratch_budget(const LaunchOptions& options) const;

  // Arrays.

  /// A new array of zeros.
  template <ElementType T>
  Array<T> allocate(const Shape& shape) {
    return Array<T>{allocate(type_of<T>, shape)};
  }
  template <ElementType T>
  Array<T> allocate(std::integral auto size) {
    return allocate<T>(Shape{static_cast<i64>(size)});
  }
  AnyArray allocate(Type element, const Shape& shape);

  /// A new array of zeros with the shape of `model`, in which two indices are one cell wherever
  /// they are in `model`. Gradients and their seeds need such an array.
  template <ElementType T>
  Array<T> allocate_like(const Array<T>& model) {
    return Array<T>{allocate_like(model, scalar_of<T>)};
  }
  AnyArray allocate_like(const AnyArray& model, Scalar components);

  /// A new array with a copy of `elements`, one-dimensional unless a shape is given.
  template <HostRange R>
  auto upload(const R& elements, const Shape& shape = {}) {
    using T = std::ranges::range_value_t<R>;
    return Array<T>{upload(type_of<T>, std::as_bytes(std::span{elements}), shape)};
  }
  template <ElementType T>
  Array<T> upload(std::initializer_list<T> elements, const Shape& shape = {}) {
    return upload(std::span{elements}, shape);
  }
  AnyArray upload(Type element, std::span<const std::byte> bytes, const Shape& shape = {});

  /// An array on the caller's host memory, which is not copied where the device shares it. The
  /// memory must outlive the array. When the array's last view goes, it waits for the launches that
  /// use it, and leaves their results there. Constant memory is read-only.
  template <HostRange R>
  auto borrow(R&& elements, const Shape& shape = {}) {
    static_assert(std::ranges::borrowed_range<R>,
                  "a temporary would be gone before its launches; upload it, or borrow a variable");
    using T = std::ranges::range_value_t<R>;
    constexpr bool writable =
        !std::is_const_v<std::remove_reference_t<std::ranges::range_reference_t<R>>>;
    return Array<T>{borrow(type_of<T>, std::as_bytes(std::span{elements}), writable, shape)};
  }
  AnyArray borrow(Type element, std::span<const std::byte> bytes, bool writable,
                  const Shape& shape = {});
  /// Waits and throws as `download` does, then brings a borrowed array's host memory up to date.
  void publish(const AnyArray& borrowed);

  /// A dense array on the caller's buffer, which is retained.
  template <ElementType T>
  Array<T> adopt(cl_mem buffer, const Shape& shape, i64 byte_offset = 0) {
    return Array<T>{adopt(type_of<T>, buffer, shape, byte_offset)};
  }
  AnyArray adopt(Type element, cl_mem buffer, const Shape& shape, i64 byte_offset = 0);

  /// A view of contiguous `storage` whose first dimension runs through the buckets in turn.
  /// `row_shape` gives the further dimensions.
  template <ElementType T>
  Array<T> bucketed(const Array<T>& storage, const std::vector<Bucket>& buckets,
                    const Shape& row_shape = {}) {
    return Array<T>{bucketed(static_cast<const AnyArray&>(storage), buckets, row_shape)};
  }
  AnyArray bucketed(const AnyArray& storage, const std::vector<Bucket>& buckets,
                    const Shape& row_shape = {});
  /// A view of contiguous `storage` as rows with a length each, for a parameter `a[n, _]`.
  template <ElementType T>
  Array<T> jagged(const Array<T>& storage, const std::vector<Bucket>& rows) {
    return Array<T>{jagged(static_cast<const AnyArray&>(storage), rows)};
  }
  AnyArray jagged(const AnyArray& storage, const std::vector<Bucket>& rows);

  /// Returns the elements of any view in row-major order. It waits for this queue, and for the
  /// launches of others that write the array. It throws the `Fault` of a launch that has had a part
  /// in the elements.
  template <ElementType T>
  std::vector<T> download(const Array<T>& array) {
    // `std::vector<bool>` has no bytes to write to.
    std::vector<std::conditional_t<std::same_as<T, bool>, u8, T>> elements;
    download(array, [&elements](std::size_t count) {
      elements.resize(count);
      return static_cast<void*>(elements.data());
    });
    if constexpr (std::same_as<T, bool>) {
      return {elements.begin(), elements.end()};
    } else {
      return elements;
    }
  }
  /// `make_room` is told the number of elements, and returns where they go.
  void download(const AnyArray& array, const std::function<void*(std::size_t)>& make_room);

  /// Waits for this queue and for all launches that use the array, which must be contiguous, and
  /// then overwrites it.
  template <HostRange R>
  void write(const Array<std::ranges::range_value_t<R>>& array, const R& elements) {
    write_bytes(array, std::as_bytes(std::span{elements}));
  }
  void write_bytes(const AnyArray& array, std::span<const std::byte> bytes);

  // Launches.

  /// Enqueues a kernel, and blocks only to compile it. Arguments bind by position, or by name
  /// through `named`; a `LaunchOptions` may stand among them.
  template <class... Given>
    requires((std::constructible_from<Argument, const Given&> ||
              std::same_as<Given, LaunchOptions>) &&
             ...)
  Event launch(const Kernel& kernel, const Given&... given) {
    const LaunchOptions defaults;
    const LaunchOptions* options = &defaults;
    std::vector<Argument> arguments;
    arguments.reserve(sizeof...(given));
    [[maybe_unused]] const auto take = [&]<class One>(const One& one) {
      if constexpr (std::same_as<One, LaunchOptions>) {
        options = &one;
      } else {
        arguments.emplace_back(one);
      }
    };
    (take(given), ...);
    return launch(kernel, arguments, *options);
  }
  Event launch(const Kernel& kernel, const std::vector<Argument>& arguments,
               const LaunchOptions& options = {});
  /// Compiles what that launch would run, ahead of it.
  void prepare(const Kernel& kernel, const std::vector<Argument>& arguments,
               const LaunchOptions& options = {});
  /// Throws what that launch would for its arguments, and compiles nothing.
  void validate(const Kernel& kernel, const std::vector<Argument>& arguments,
                const LaunchOptions& options = {});
  /// The strategies that that launch would use, and why.
  std::string explain(const Kernel& kernel, const std::vector<Argument>& arguments,
                      const LaunchOptions& options = {});

  /// The schedules that are legal for that launch, as `LaunchOptions::schedule` takes them. The
  /// first is the one that it would use.
  std::vector<std::string> schedules(const Kernel& kernel, const std::vector<Argument>& arguments,
                                     const LaunchOptions& options = {});

  // The same for all steps of a program of source kernels, whose temporaries come from the queue's
  // pool. No step runs if any is refused. A fault names `where` if its check has no line of its
  // own.
  Event launch(const Program& program, const std::vector<Argument>& arguments,
               const LaunchOptions& options = {}, Here where = Here::current());
  void prepare(const Program& program, const std::vector<Argument>& arguments,
               const LaunchOptions& options = {});
  std::string explain(const Program& program, const std::vector<Argument>& arguments,
                      const LaunchOptions& options = {});

  /// Has `commands` enqueue OpenCL commands of the caller's own, which start after `wait_for`. The
  /// event ends when they all have. The arrays in `uses` order them, and pass faults through them,
  /// as they would for a launch.
  Event enqueue(const std::function<void(cl_command_queue)>& commands,
                const std::vector<cl_event>& wait_for = {}, const std::vector<ArrayUse>& uses = {});

  // Exact sums.
  /// Adds each accumulator of `from` to that of `into`, without rounding.
  Event merge(const AnyArray& into, const AnyArray& from, const LaunchOptions& options = {});
  /// Sets each element of `rounded` to the float nearest to its accumulator, ties to even.
  Event round(const AnyArray& sums, const AnyArray& rounded, const LaunchOptions& options = {});

  /// Waits for everything enqueued so far, and throws the first `Fault` that has not been cleared.
  void wait();
  /// Waits, and forgets the faults that have been reported. The calling thread, and no other, may
  /// then read the arrays that were spoilt by those that it has been told of.
  void clear_fault();

  [[nodiscard]] detail::QueueState& details() const { return *state_; }

 private:
  std::shared_ptr<detail::QueueState> state_;
};

}  // namespace fetchop
