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
class Outcome;
class QueueState;
}  // namespace detail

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

/// What a launch does with an array.
enum class Usage : u8 {
  read,
  update,
  overwrite,  ///< nothing of the earlier contents has a part in the result
};

struct ArrayUse {
  AnyArray array;
  Usage usage;
};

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
  /// As in `CompileOptions`. `Queue::schedules` lists the legal ones.
  std::string schedule{};
};

/// The end of a launch.
class Event {
 public:
  /// A program's event has the launches of all its steps. It takes over the caller's reference to
  /// `first`, their first command if they are timed.
  Event(std::shared_ptr<detail::QueueState> queue,
        std::vector<std::shared_ptr<detail::Outcome>> earlier_launches,
        std::shared_ptr<detail::Outcome> launch, cl_event first);

  /// Waits for the launch, and throws its `Fault`, or that of a launch whose results it has read.
  void wait() const;
  /// The same, but returns the fault.
  [[nodiscard]] std::optional<Fault> fault() const;
  /// Calls `callback` once the launch has ended, with null, that `Fault` or a `DeviceError`. All
  /// callbacks share one thread, so it should not block, and it must not throw.
  void on_completion(std::function<void(std::exception_ptr)> callback) const;

  /// Waits, and gives the device's time from the start of the launch's first step to the end of
  /// its last. The queue must have been made with `Profiling::on`, or OpenCL's flag for it.
  [[nodiscard]] double milliseconds() const;

  /// It never has an error status on account of a fault. Retain it to keep it longer than this.
  [[nodiscard]] cl_event handle() const;
  operator cl_event() const { return handle(); }

 private:
  std::shared_ptr<detail::QueueState> queue_;
  std::shared_ptr<detail::Outcome> launch_;
  std::vector<std::shared_ptr<detail::Outcome>> earlier_launches_;
  std::shared_ptr<_cl_event> first_;
};

}  // namespace fetchop
