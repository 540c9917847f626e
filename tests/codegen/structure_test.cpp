// The rules that keep the passes independent of each other.

#include <map>
#include <regex>
#include <set>

#include "golden.hpp"

namespace fetchop::test {
namespace {

namespace fs = std::filesystem;

/// The text of each file under a folder, by its path from there.
std::map<std::string, std::string> sources_in(const fs::path& folder) {
  std::map<std::string, std::string> sources;
  for (const fs::directory_entry& file : fs::recursive_directory_iterator{source_root / folder}) {
    if (file.is_regular_file())
      sources[file.path().lexically_relative(source_root / folder).generic_string()] =
          content_of(file);
  }
  return sources;
}

TEST(Structure, AFolderIncludesOnlyThoseBelowIt) {
  const std::vector<std::string> bottom_up{"emit",    "analysis", "exact",   "opencl", "legalize",
                                           "program", "loops",    "atomics", "choose", "grad"};
  const auto level_of = [&](const std::string& path) {
    return std::ranges::find(bottom_up, path.substr(0, path.find('/'))) - bottom_up.begin();
  };
  const std::regex include{R"re(#include "([^"]+)")re"};
  for (const auto& [path, text] : sources_in("codegen/src")) {
    ASSERT_EQ(path.contains('/'), level_of(path) < std::ssize(bottom_up)) << path;
    for (std::sregex_iterator match{text.begin(), text.end(), include};
         match != std::sregex_iterator{}; ++match) {
      const std::string header = (*match)[1];
      const bool is_neighbour =
          fs::exists(source_root / "codegen/src" / fs::path{path}.parent_path() / header);
      if (header.starts_with("fetchop/") || is_neighbour) continue;
      EXPECT_LE(level_of(header), level_of(path)) << path << " includes " << header;
    }
  }
}

TEST(Structure, OnlyTheStrategiesAndTheChooserNameAStrategy) {
  const std::set<std::string> own_folders{"src/atomics", "src/choose"};
  for (const char* const layer : {"expr", "codegen", "runtime", "operators", "adapters"}) {
    for (const auto& [path, text] : sources_in(layer)) {
      const bool may_name = own_folders.contains(fs::path{path}.parent_path().generic_string()) ||
                            path == "include/fetchop/codegen/options.hpp";
      EXPECT_TRUE(may_name || !text.contains("Strategy::")) << layer << '/' << path;
    }
  }
}

}  // namespace
}  // namespace fetchop::test
