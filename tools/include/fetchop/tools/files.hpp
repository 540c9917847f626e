#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace fetchop::tools {

/// Stops soon after `enough` bytes, so that a caller can refuse what is longer.
std::string read_file(const std::filesystem::path& path, std::size_t enough = std::string::npos);

/// Writes several files so that none is ever half-written, and none changes if one cannot be.
class FileBatch {
 public:
  FileBatch() = default;
  FileBatch(const FileBatch&) = delete;
  FileBatch& operator=(const FileBatch&) = delete;
  /// Removes what was not committed.
  ~FileBatch();

  /// Writes the parts to a draft beside `path`.
  void add(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);
  void commit();

 private:
  struct Pending {
    std::filesystem::path draft;
    std::filesystem::path target;
  };
  std::vector<Pending> pending_;
};

}  // namespace fetchop::tools
