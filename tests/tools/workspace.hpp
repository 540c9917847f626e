#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <fstream>

#include "fetchop/tools/files.hpp"
#include "support/expect.hpp"

namespace fetchop::test {

/// Runs the real command in a folder of its own, whose name has a space.
class Workspace : public testing::Test {
 protected:
  struct Outcome {
    int status;
    std::string out;
    std::string err;
  };

  Workspace() {
    std::filesystem::create_directory(folder);
    std::filesystem::copy(FETCHOP_SOURCE_DIR "/examples", folder);
  }
  ~Workspace() override { std::filesystem::remove_all(folder); }

  void write(const std::string& name, const std::string& content) const {
    std::ofstream{folder / name, std::ios::binary} << content;
  }
  [[nodiscard]] std::string read(const std::string& name) const {
    return tools::read_file(folder / name);
  }

  /// `fetchop` in the script is the tool under test.
  [[nodiscard]] Outcome shell(const std::string& script) const {
    const std::string tool_folder = std::filesystem::path{FETCHOP_TOOL}.parent_path();
    const int status = std::system(("cd '" + folder.string() + "' && PATH='" + tool_folder +
                                    "':$PATH && { " + script + "\n} >.out 2>.err")
                                       .c_str());
    return {WEXITSTATUS(status), read(".out"), read(".err")};
  }

  const std::filesystem::path folder =
      std::filesystem::path{testing::TempDir()} / ("fetchop test " + std::to_string(getpid()));
};

}  // namespace fetchop::test
