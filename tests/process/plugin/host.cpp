// Loads the plugin from a second thread, and returns from `main` while its launch is in flight.

#include <dlfcn.h>

#include <thread>

int main() {
  bool has_launched = false;
  std::jthread{[&has_launched] {
    void* const plugin = dlopen(FETCHOP_PLUGIN, RTLD_NOW);
    if (plugin == nullptr) return;
    reinterpret_cast<void (*)()>(dlsym(plugin, "start_launch"))();
    has_launched = true;
  }}.join();
  return has_launched ? 0 : 1;
}
