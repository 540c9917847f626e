#pragma once

#include <memory>

/// What the end of the process, and `fork`, mean for launches in flight.
namespace fetchop::detail {

/// Throws a `DeviceError` in a child that was forked after its parent had started a driver. The
/// driver's threads are missing there, so anything that waited for them would hang.
void require_own_driver();
bool is_forked_child();

/// A forked child must neither wait for its parent's launches nor release what they use.
struct DeleteUnlessForked {
  template <class T>
  void operator()(T* object) const {
    if (!is_forked_child()) std::default_delete<T>{}(object);
  }
};

/// What must be finished before static destructors run. Drivers such as PoCL compile on their own
/// threads, and crash if theirs run meanwhile.
class Drainable {
 public:
  virtual void drain() noexcept = 0;

 protected:
  ~Drainable() = default;
};

void drain_at_exit(const std::shared_ptr<Drainable>& queue);

/// Call when a driver may have begun to compile in the background. Returns whether the process is
/// sure to wait for that before the compiler's static objects are destroyed.
bool guard_exit();

}  // namespace fetchop::detail
