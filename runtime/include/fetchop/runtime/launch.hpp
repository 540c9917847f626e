#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>

#include "fetchop/codegen/options.hpp"
#include "fetchop/codegen/target.hpp"
#include "fetchop/runtime/array.hpp"
#include "fetchop/runtime/errors.hpp"

namespace fetchop {

namespace detail {
class QueueState;
}

/// An array, or the components of a scalar, for the next parameter or for the one that it names.
struct Argument {
  Argument(AnyArray array) : value{std::move(array)} {}
  template <ElementType T>
  Argument(const Array<T>& array) : value{AnyArray{array}} {}
  template <ElementType T>
  Argument(const T& scalar) : value{literals_of(scalar)} {}
  explicit Argument(std::vector<Literal> components) : value{std::move(components)} {}

  std::variant<AnyArray, std::vector<Literal>> value;
  std::string name;
};

/// Binds by name. Extents that no array's shape gives can only be passed so.
inline Argument named(std::string name, Argument argument) {
  argument.name = std::move(name);
  return argument;
}

struct LaunchOptions {
  // As in `CompileOptions`.
  std::optional<Strategy> strategy{};
  bool unchecked = false;
  bool keep_outputs = false;
  std::optional<i64> scratch_bytes{};
  bool reproducible = false;
  bool ordered_tickets = false;

  /// Generates for this, in place of the device's own; see `Device::target`.
  std::optional<Target> target{};
  /// The launch starts after these. An `Event` converts, and must live until the call returns.
  std::vector<cl_event> wait_for{};
};

/// The end of a launch.
class Event {
 public:
  /// Takes over the caller's references. `first` is the launch's first command, if it is timed.
  Event(std::shared_ptr<detail::QueueState> queue, cl_event handle, u64 serial,
        cl_event first = nullptr);

  /// Waits for the launch, and throws the queue's `Fault` if it has one.
  void wait() const;
  /// The same, but returns the fault.
  [[nodiscard]] std::optional<Fault> fault() const;

  /// Calls `callback` on a driver's thread once the launch has ended, with null, the queue's
  /// `Fault` or a `DeviceError`. The callback must not block or throw.
  void on_completion(std::function<void(std::exception_ptr)> callback) const;

  /// Waits, and gives the device's time from the start of the launch's first stage to the end of
  /// its last. The queue must have been made with `Profiling::on`, or OpenCL's flag for it.
  [[nodiscard]] double milliseconds() const;
  /// This event, timed from the start of an earlier launch.
  [[nodiscard]] Event since(const Event& earlier) const;

  /// It never has an error status on account of a fault. Retain it to keep it longer than this.
  [[nodiscard]] cl_event handle() const { return handle_.get(); }
  operator cl_event() const { return handle(); }

 private:
  std::shared_ptr<detail::QueueState> queue_;
  std::shared_ptr<_cl_event> handle_;
  std::shared_ptr<_cl_event> first_;
  u64 serial_;
};

}  // namespace fetchop
