#pragma once

#include "outcome.hpp"
#include "workload.hpp"

namespace fetchop::bench {

/// The size that the goals are set for.
inline constexpr i64 full_size = 1 << 24;

struct Row {
  std::string name;
  i64 items;
  Outcomes outcomes;
  Goal goal{};
  bool reproducible = false;
  /// As `Trial` counts them.
  double bytes = 0;
  double scratch_bytes = 0;

  /// Whether fetchop has a time, and nothing that it generated has gone wrong.
  [[nodiscard]] bool is_right() const;
};

/// Prints rows as Markdown, in a new table whenever the size changes.
class Table {
 public:
  /// `bandwidth` is in bytes a millisecond, or 0 if it is not known.
  Table(bool on_gpu, double bandwidth) : on_gpu_{on_gpu}, bandwidth_{bandwidth} {}

  void print(const Row& row);
  /// Makes way for other text.
  void close();

 private:
  bool on_gpu_;
  double bandwidth_;
  std::optional<i64> items_;
};

}  // namespace fetchop::bench
