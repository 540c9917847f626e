#include "fetchop/tools/files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <random>

#include "fetchop/expr/error.hpp"

namespace fetchop::tools {

namespace fs = std::filesystem;

namespace {

[[noreturn]] void fail(std::string_view action, const fs::path& path,
                       std::error_code why = {errno, std::generic_category()}) {
  throw Error{fmt::format("cannot {} '{}': {}", action, path.string(), why.message())};
}

}  // namespace

std::string read_file(const fs::path& path, std::size_t enough) {
  constexpr std::size_t step = 1 << 20;
  std::ifstream file{path, std::ios::binary};
  if (!file) fail("read", path);
  std::string content;
  // A pipe has no size, and a file's may change, so this is only a hint.
  std::error_code error;
  if (const std::uintmax_t size = fs::file_size(path, error); !error && size <= enough)
    content.reserve(size + step);
  while (file && content.size() <= enough) {
    const std::size_t size = content.size();
    content.resize(size + step);
    content.resize(size + static_cast<std::size_t>(file.read(&content[size], step).gcount()));
  }
  if (file.bad()) fail("read", path);
  return content;
}

FileBatch::~FileBatch() {
  std::error_code ignored;
  for (const Pending& file : pending_) fs::remove(file.draft, ignored);
}

void FileBatch::add(const fs::path& path, std::initializer_list<std::string_view> parts) {
  // Renaming over a link or a device would replace it, and not what it stands for.
  std::error_code error;
  const fs::path target = fs::weakly_canonical(fs::absolute(path), error);
  if (error) fail("write", path, error);
  const fs::file_status old = fs::status(target, error);
  if (fs::exists(old) && !fs::is_regular_file(old))
    throw Error{fmt::format("cannot write '{}': it is not a regular file", path.string())};
  if (std::ranges::count(pending_, target, &Pending::target) > 0)
    throw Error{fmt::format("'{}' is to be written twice", path.string())};

  pending_.push_back(
      {target.parent_path() / fmt::format(".fetchop-{:08x}", std::random_device{}()), target});
  std::ofstream file{pending_.back().draft, std::ios::binary};
  if (file && fs::exists(old)) fs::permissions(pending_.back().draft, old.permissions(), error);
  for (const std::string_view part : parts) file << part;
  file.close();
  if (!file) fail("write", path);
}

void FileBatch::commit() {
  for (const Pending& file : pending_) {
    std::error_code error;
    fs::rename(file.draft, file.target, error);
    if (error) fail("write", file.target, error);
  }
  pending_.clear();
}

}  // namespace fetchop::tools
