#include "agenda.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fetchop::bench {
namespace {

/// Between them they use each strategy of a GPU, and lie on both sides of where the choice changes.
constexpr auto telling_rows = std::to_array<std::string_view>({
    "count, 256 cells, uniform",
    "sum f32, 4096 cells, uniform",
    "sum f32, 2^20 cells, uniform",
    "one cell: sum f32",
    "count, 2^16 cells, uniform",
    "compaction, 50% kept",
    "sum f32, 2^16 cells, zipf",
    "sum f32, 2^20 cells, sorted",
    "rows, 8192 x 4",
    "rows, 8192 x 128",
    "max f32, 4096 cells, uniform",
    "sum f64, 256 cells, uniform",
    "no contention",
    "operator scan, i32",
    "counting sort, 256 bins",
    "exact f32, 256 cells, uniform",
    "deposit, 32^3 grid, shuffled",
});

std::vector<Entry> all_workloads(const std::string& key_file) {
  std::vector<Entry> entries = by_key_workloads(key_file);
  for (const auto more :
       {other_workloads, reduction_workloads, spelling_workloads, gradient_workloads})
    std::ranges::move(more(), std::back_inserter(entries));
  std::ranges::move(operator_workloads(entries), std::back_inserter(entries));
  return entries;
}

/// Moves the telling ones out of `entries`.
std::vector<Entry> take_telling(std::vector<Entry>& entries) {
  std::vector<Entry> telling;
  for (const std::string_view name : telling_rows) {
    const auto found = std::ranges::find(entries, name, &Entry::name);
    if (found == entries.end()) throw Error{fmt::format("no workload is named '{}'", name)};
    telling.push_back(*found);
    entries.erase(found);
  }
  return telling;
}

}  // namespace

std::vector<Job> agenda(const Selection& selection) {
  const auto is_selected = [&](std::string_view name) { return name.contains(selection.only); };
  std::vector<Job> jobs;
  const auto add = [&](const std::vector<Entry>& entries) {
    for (const i64 items : selection.sizes) {
      for (const Entry& entry : entries) {
        if (is_selected(entry.name)) jobs.emplace_back(WorkloadRow{entry, items});
      }
    }
  };
  std::vector<Entry> entries = all_workloads(selection.keys);
  add(selection.telling_first ? take_telling(entries) : std::exchange(entries, {}));
  if (selection.only.empty() || selection.only == "overheads") jobs.emplace_back(Overheads{});
  add(entries);
  if (selection.only.empty() || selection.only == name_of(RandomGraphs{}))
    jobs.emplace_back(RandomGraphs{});
  for (const int loads : {250, 500, 1000}) {
    if (is_selected(name_of(CompileRow{loads}))) jobs.emplace_back(CompileRow{loads});
  }
  if (jobs.empty())
    throw ArgumentError{fmt::format("no workload has '{}' in its name", selection.only)};
  return jobs;
}

std::string name_of(const Job& job) {
  if (const auto* const row = std::get_if<WorkloadRow>(&job))
    return fmt::format("{}, {} items", row->entry.name, row->items);
  if (const auto* const row = std::get_if<CompileRow>(&job))
    return fmt::format("{} checked loads", row->loads);
  return std::holds_alternative<Overheads>(job) ? "overheads" : "random graphs";
}

}  // namespace fetchop::bench
