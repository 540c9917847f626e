// A shared library with fetchop inside, as a Python module or a host application's plugin is.

#include "fetchop/expr/text.hpp"
#include "fetchop/runtime/queue.hpp"

extern "C" [[gnu::visibility("default")]] void start_launch() {
  using namespace fetchop;
  static Queue queue;
  static const auto cells = queue.allocate<f32>(1 << 20);
  queue.launch(
      parse_kernel("kernel k(inout a: f32[n]) { parallel i < n { a[i / 3] += cos(f32(i)); } }"),
      cells);
}
