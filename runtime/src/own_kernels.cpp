#include "own_kernels.hpp"

#include <map>
#include <mutex>

namespace fetchop::detail {

Kernel own_kernel(const std::string& key, const std::function<Kernel()>& make) {
  static std::mutex mutex;
  static std::map<std::string, Kernel> known;
  const std::scoped_lock lock{mutex};
  auto found = known.find(key);
  if (found == known.end()) found = known.emplace(key, make()).first;
  return found->second;
}

}  // namespace fetchop::detail
