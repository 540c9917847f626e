#include "table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "journal.hpp"

namespace fetchop::bench {
namespace {

constexpr std::array<std::string_view, 9> all_peers{"global", "local",   "Boost", "Warp", "Dr.Jit",
                                                    "Taichi", "PyTorch", "CUDA",  "CUB"};
/// The last three run only on a GPU.
constexpr std::size_t cpu_peers = 6;

/// 0 where the contender has none.
double time_of(const Row& row, std::string_view contender) {
  const auto found = row.outcomes.find(contender);
  const auto* const time =
      found == row.outcomes.end() ? nullptr : std::get_if<double>(&found->second);
  return time != nullptr ? *time : 0;
}

std::string cell(const Row& row, std::string_view contender) {
  const auto found = row.outcomes.find(contender);
  if (found == row.outcomes.end()) return {};
  if (const auto* const mishap = std::get_if<Mishap>(&found->second))
    return std::string{name_of(*mishap)};
  const double time = std::get<double>(found->second);
  return fmt::format("{:.{}f}", time, time < 1 ? 3 : time < 100 ? 1 : 0);
}

std::string title(const Row& row) {
  const double ours = time_of(row, "fetchop");
  if (!row.reproducible || ours == 0 || time_of(row, "default") == 0) return row.name;
  return fmt::format("{} ({:.1f}x default, {:.0f} MiB)", row.name, ours / time_of(row, "default"),
                     row.scratch_bytes / 0x1p20);
}

std::vector<std::string> misses(const Row& row, const Goal& goal, double peer,
                                double of_bandwidth) {
  if (row.outcomes.contains(Journal::setup))
    return {fmt::format("{} {}", Journal::setup, cell(row, Journal::setup))};
  const double ours = time_of(row, "fetchop");
  if (ours == 0) return {};
  std::vector<std::string> missed;
  if (!row.reproducible && time_of(row, "direct") > 0 && ours > 1.05 * time_of(row, "direct"))
    missed.emplace_back("slower than direct");
  if (goal.against == "global" && ours > 4 * time_of(row, "default"))
    missed.emplace_back("over 4x default");
  if (peer > 0 && peer / ours < goal.over_peers &&
      (goal.of_bandwidth == 0 || of_bandwidth < goal.of_bandwidth))
    missed.push_back(fmt::format("under {}x peer", goal.over_peers));
  if (time_of(row, "OpenMP") > 0 && time_of(row, "OpenMP") / ours < goal.over_openmp)
    missed.push_back(fmt::format("under {}x OpenMP", goal.over_openmp));
  return missed;
}

}  // namespace

bool Row::is_right() const {
  const auto direct = outcomes.find("direct");
  return time_of(*this, "fetchop") > 0 &&
         (direct == outcomes.end() || direct->second != Outcome{Mishap::wrong});
}

void Table::print(const Row& row) {
  const auto peers = std::span{all_peers}.first(on_gpu_ ? all_peers.size() : cpu_peers);
  if (std::exchange(items_, row.items) != row.items) {
    fmt::print(
        "\nMilliseconds for {} items:\n\n| Workload | fetchop | direct | {} | OpenMP | Over "
        "fastest peer | Over OpenMP | Of bandwidth | Misses |\n|---|{}|---|\n",
        row.items, fmt::join(peers, " | "),
        fmt::join(std::vector<std::string>(peers.size() + 6, "--:"), "|"));
  }
  const Goal goal = row.items >= full_size && !on_gpu_ ? row.goal : Goal{};
  const double ours = time_of(row, "fetchop");
  const auto ratio = [&](double time) {
    return time > 0 && ours > 0 ? fmt::format("{:.1f}x", time / ours) : "";
  };
  std::vector cells{title(row), cell(row, "fetchop"), cell(row, "direct")};
  double fastest = 0;
  for (const std::string_view peer : peers) {
    const double time = time_of(row, peer);
    if (time > 0 && (fastest == 0 || time < fastest)) fastest = time;
    cells.push_back(cell(row, peer));
  }
  if (!goal.against.empty()) fastest = time_of(row, goal.against);
  const double of_bandwidth = ours > 0 && bandwidth_ > 0 ? row.bytes / ours / bandwidth_ : 0;
  fmt::print("| {} | {} | {} | {} | {} | {} |\n", fmt::join(cells, " | "), cell(row, "OpenMP"),
             ratio(fastest), ratio(time_of(row, "OpenMP")),
             of_bandwidth > 0 ? fmt::format("{:.0f}%", 100 * of_bandwidth) : "",
             fmt::join(misses(row, goal, fastest, of_bandwidth), ", "));
}

void Table::close() {
  items_.reset();
  fmt::print("\n");
}

}  // namespace fetchop::bench
