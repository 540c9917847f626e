#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "support/expect.hpp"

namespace fetchop::test {

inline const std::filesystem::path source_root = FETCHOP_SOURCE_DIR;

inline std::string content_of(const std::filesystem::path& path) {
  std::ostringstream content;
  content << std::ifstream{path}.rdbuf();
  return content.str();
}

/// Compares text with a file under `tests/codegen`. FETCHOP_UPDATE_GOLDEN=1 rewrites the file.
inline void expect_golden(const std::string& file, const std::string& text) {
  const std::filesystem::path path = source_root / "tests/codegen" / file;
  if (std::getenv("FETCHOP_UPDATE_GOLDEN") != nullptr) std::ofstream{path} << text;
  EXPECT_EQ(text, content_of(path)) << file;
}

}  // namespace fetchop::test
