// Pitfall: exit and fork. A second thread loads the plugin, and `main` returns while a launch of
// its own is in flight.

#include <dlfcn.h>

#include <future>

int main() {
  void* const plugin = std::async(std::launch::async, dlopen, FETCHOP_PLUGIN, RTLD_NOW).get();
  if (plugin == nullptr) return 1;
  reinterpret_cast<void (*)()>(dlsym(plugin, "start_launch"))();
}
