#pragma once

#include <filesystem>
#include <set>

#include "outcome.hpp"

namespace fetchop::bench {

/// Lets a run go on after a contender has crashed or hung.
///
/// A running kernel cannot be cancelled, and an error may leave its context unusable, so either
/// ends the process. The journal says who was running. A process that is started with it again
/// skips the rows that are finished, and repeats the last one without that contender.
class Journal {
 public:
  /// Stands for the row's own work, such as making its data.
  static constexpr std::string_view setup = "setup";

  /// A process has one. With an empty path it does nothing. A contender's turn may take `patience`
  /// seconds.
  Journal(const std::filesystem::path& path, unsigned patience);

  [[nodiscard]] bool is_resumed() const { return is_resumed_; }
  [[nodiscard]] bool is_finished(const std::string& row) const { return finished_.contains(row); }

  /// Returns the contenders that must be left out of the row.
  [[nodiscard]] Outcomes begin(std::string row);
  /// Until the next call, a crash or a hang is this contender's.
  void blame(std::string_view contender);
  void finish();
  /// Tells whoever restarts the process that nothing is left.
  void end();

 private:
  void read(const std::filesystem::path& path);

  unsigned patience_;
  bool is_resumed_ = false;
  std::string row_;
  std::set<std::string> finished_;
  std::map<std::string, Outcomes> losses_by_row_;
  std::map<std::string, int> losses_by_contender_;
};

}  // namespace fetchop::bench
