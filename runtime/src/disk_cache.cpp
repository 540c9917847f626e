#include "disk_cache.hpp"

#include <fmt/format.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#ifndef _WIN32
#include <sys/stat.h>
#include <unistd.h>
#endif

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <random>

namespace fetchop::detail {

namespace fs = std::filesystem;

namespace {

constexpr std::uintmax_t max_bytes = 256 << 20;
constexpr std::string_view extension = ".fopbin";
constexpr std::size_t digest_size = 32;

/// A variable that names one of the user's folders, and the cache's place below that.
struct Home {
  const char* variable;
  const char* below;
};

#ifdef _WIN32

constexpr std::array homes{Home{"LOCALAPPDATA", "fetchop"}};

fs::path variable(const char* name) {
  const wchar_t* const value = _wgetenv(fs::path{name}.c_str());
  return value == nullptr ? fs::path{} : fs::path{value};
}

/// Permission bits say nothing here, but Windows keeps others out of the user's own data.
bool is_private(const fs::path& folder) {
  const fs::path own = variable("LOCALAPPDATA");
  std::error_code error;
  const fs::path below = fs::relative(folder, own, error);
  return own.is_absolute() && !below.empty() && *below.begin() != ".." &&
         fs::is_directory(folder, error);
}

#else

constexpr std::array homes{Home{"XDG_CACHE_HOME", "fetchop"}, Home{"HOME", ".cache/fetchop"}};

fs::path variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? fs::path{} : fs::path{value};
}

bool is_private(const fs::path& folder) {
  struct stat status{};
  return stat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

#endif

fs::path configured_folder() {
  if (fs::path chosen = variable("FETCHOP_CACHE"); !chosen.empty())
    return chosen == "off" ? fs::path{} : chosen;
  for (const auto& [name, below] : homes) {
    if (const fs::path base = variable(name); base.is_absolute()) return base / below;
  }
  return {};
}

/// Covers the key too, so that an entry under the wrong name is as bad as a damaged one.
std::string checksum(std::string_view key, std::span<const unsigned char> content) {
  return digest(digest(key) +
                digest({reinterpret_cast<const char*>(content.data()), content.size()}));
}

}  // namespace

std::string digest(std::string_view text) {
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::optional<DiskCache> DiskCache::open() {
  const fs::path folder = configured_folder();
  if (folder.empty()) return std::nullopt;
  std::error_code error;
  if (fs::create_directories(folder, error)) fs::permissions(folder, fs::perms::owner_all, error);
  // Entries are machine code, so nobody else may be able to plant one.
  return is_private(folder) ? std::optional{DiskCache{folder}} : std::nullopt;
}

fs::path DiskCache::entry(std::string_view key) const {
  return folder_ / (digest(key) + std::string{extension});
}

std::optional<std::vector<unsigned char>> DiskCache::load(std::string_view key) const {
  const fs::path path = entry(key);
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  if (error || size < digest_size || size > max_bytes) return std::nullopt;
  std::string stored(digest_size, '\0');
  std::vector<unsigned char> content(size - digest_size);
  std::ifstream file{path, std::ios::binary};
  file.read(stored.data(), digest_size)
      .read(reinterpret_cast<char*>(content.data()), std::ssize(content));
  if (!file || stored != checksum(key, content)) return std::nullopt;
  fs::last_write_time(path, fs::file_time_type::clock::now(), error);
  return content;
}

void DiskCache::store(std::string_view key, std::span<const unsigned char> content) const {
  const fs::path draft =
      folder_ / fmt::format("{}-{:08x}{}", digest(key), std::random_device{}(), extension);
  std::error_code error;
  std::ofstream file{draft, std::ios::binary};
  fs::permissions(draft, fs::perms::owner_read | fs::perms::owner_write, error);
  file << checksum(key, content);
  file.write(reinterpret_cast<const char*>(content.data()), std::ssize(content));
  file.close();
  if (file) fs::rename(draft, entry(key), error);
  fs::remove(draft, error);
  trim();
}

/// Removes the entries that were used longest ago.
void DiskCache::trim() const {
  std::vector<std::tuple<fs::file_time_type, std::uintmax_t, fs::path>> entries;
  std::error_code error;
  for (fs::directory_iterator at{folder_, error}; at != fs::directory_iterator{};
       at.increment(error)) {
    const std::uintmax_t size = at->file_size(error);
    if (!error && at->path().extension() == extension)
      entries.emplace_back(at->last_write_time(error), size, at->path());
  }
  std::ranges::sort(entries, std::greater{});
  std::uintmax_t kept = 0;
  for (const auto& [time, size, path] : entries) {
    kept += size;
    if (kept > max_bytes) fs::remove(path, error);
  }
}

}  // namespace fetchop::detail
