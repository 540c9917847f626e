#include "progress.hpp"

#include <map>
#include <mutex>

namespace fetchop::detail {
namespace {

std::mutex mutex;

/// Nothing tells us when a handle goes, so none owns memory. Those in one state share its token,
/// and user data is the token's address.
std::map<Progress, std::byte>& tokens() {
  static std::map<Progress, std::byte> all;
  return all;
}

}  // namespace

std::optional<Progress> progress_of(starpu_data_handle_t handle) {
  const void* const kept = starpu_data_get_user_data(handle);
  if (kept == nullptr) return Progress{};
  const std::scoped_lock lock{mutex};
  for (const auto& [progress, token] : tokens()) {
    if (&token == kept) return progress;
  }
  return std::nullopt;
}

void set_progress(starpu_data_handle_t handle, const Progress& progress) {
  const std::scoped_lock lock{mutex};
  starpu_data_set_user_data(handle, &tokens()[progress]);
}

}  // namespace fetchop::detail
