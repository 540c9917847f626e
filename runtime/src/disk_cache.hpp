#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fetchop::detail {

/// 32 hexadecimal digits that stand for `text`.
std::string digest(std::string_view text);

/// Compiled programs, kept between runs. It is only ever a shortcut: whatever cannot be read or
/// written is treated as absent.
class DiskCache {
 public:
  /// The folder that `FETCHOP_CACHE` names, else `fetchop` in the user's cache folder. There is no
  /// cache if that variable is `off`, or if others can write to the folder. On Windows it must lie
  /// in `LOCALAPPDATA`.
  static std::optional<DiskCache> open();

  [[nodiscard]] std::optional<std::vector<unsigned char>> load(std::string_view key) const;
  void store(std::string_view key, std::span<const unsigned char> content) const;

 private:
  explicit DiskCache(std::filesystem::path folder) : folder_{std::move(folder)} {}

  [[nodiscard]] std::filesystem::path entry(std::string_view key) const;
  void trim() const;

  std::filesystem::path folder_;
};

}  // namespace fetchop::detail
