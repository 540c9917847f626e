#pragma once

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <random>
#include <string>

namespace fetchop::bench {

enum class DiskCache : bool { off, empty };

/// Replaces fetchop's disk cache while it lives.
class CacheSetting {
 public:
  explicit CacheSetting(DiskCache cache) {
    if (const char* const value = std::getenv(variable)) before_ = value;
    setenv(variable, cache == DiskCache::off ? "off" : folder_.c_str(), 1);
  }
  CacheSetting(const CacheSetting&) = delete;
  CacheSetting& operator=(const CacheSetting&) = delete;
  ~CacheSetting() {
    before_ ? setenv(variable, before_->c_str(), 1) : unsetenv(variable);
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

 private:
  static constexpr const char* variable = "FETCHOP_CACHE";

  std::optional<std::string> before_;
  std::filesystem::path folder_ = std::filesystem::temp_directory_path() /
                                  ("fetchop-bench-" + std::to_string(std::random_device{}()));
};

}  // namespace fetchop::bench
