// Any text is refused with an `Error`, or gives kernels that print, parse again and generate.

#include <functional>

#include "fetchop/codegen/generate.hpp"
#include "fetchop/codegen/grad.hpp"
#include "fetchop/expr/text.hpp"

using namespace fetchop;

namespace {

void unless_refused(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.cause().empty()) std::abort();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const u8* bytes, std::size_t size) {
  std::vector<Kernel> kernels;
  unless_refused([&] { kernels = parse_kernels({reinterpret_cast<const char*>(bytes), size}); });
  for (const Kernel& kernel : kernels) {
    parse_kernel(to_text(kernel));
    unless_refused([&] {
      generate(kernel, size % 2 == 0 ? Target::cpu() : Target::nvidia(),
               {.reproducible = size % 4 < 2});
    });
    unless_refused([&] { grad(kernel); });
  }
  return 0;
}
