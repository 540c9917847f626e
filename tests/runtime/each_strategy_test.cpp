// One kernel for each strategy, at a size where the automatic choice takes it. A strategy that sent
// updates to the wrong cell, or lost a fault, would fail here.

#include <random>

#include "support/modes.hpp"

namespace fetchop::test {
namespace {

constexpr i32 width = 64;

/// What a kernel does to `cells`, given each item's key.
enum class Form : u8 {
  count,
  runs,
  computed_cell,
  maximum,
  own_cell,
  rows,
  two_cells,
  tickets,
  one_counter
};

struct Case {
  std::string_view name;
  /// What `explain` calls the strategy.
  std::string_view title;
  Architecture architecture;
  Form form;
  i32 items;
  i32 cells;
};

void PrintTo(const Case& row, std::ostream* out) { *out << row.name; }

std::string text_of(Form form) {
  const std::string parameters = "in keys: i32[n], out cells: i32[m], out old: i32[n]";
  const auto with = [&](std::string_view body) { return over_n(parameters, body); };
  switch (form) {
    case Form::count:
    case Form::runs: return with("cells[keys[i]] += 1;");
    // A core computes such cells for a block of items at a time, in vector code.
    case Form::computed_cell:
      return with("let k = keys[i]; cells[min(k, (k | 1) * 3 + 9) ^ (k & 1) ^ (k & 1)] += 1;");
    case Form::maximum: return with("atomic_max(&cells[keys[i]], i32(i));");
    case Form::own_cell: return with("cells[i] += 1 + old[i64(keys[i])];");
    case Form::rows:
      return "kernel k(in keys: i32[n], out cells: i32[m, d], out old: i32[n]) { parallel i < n, j "
             "< d { cells[keys[i], j] += 1; } }";
    case Form::two_cells: return with("cells[1] += 1 + old[i64(keys[i])]; cells[2] += 2;");
    case Form::tickets: return with("old[i] = atomic_inc(&cells[keys[i]]);");
    default:
      return over_n("in keys: i32[n], out cells: i32[m], out old: i32[n]",
                    "if keys[i64(keys[i])] >= 0 { old[i] = atomic_inc(&cells[1]); }");
  }
}

std::vector<i32> expected_cells(const Case& row, const std::vector<i32>& keys) {
  const std::size_t columns = row.form == Form::rows ? width : 1;
  std::vector<i32> cells(static_cast<std::size_t>(row.cells) * columns);
  for (std::size_t item = 0; item < keys.size(); ++item) {
    const auto key = static_cast<std::size_t>(keys[item]);
    switch (row.form) {
      case Form::maximum: cells[key] = static_cast<i32>(item); break;
      case Form::own_cell: ++cells[item]; break;
      case Form::two_cells: cells[2] += 2; [[fallthrough]];
      case Form::one_counter: ++cells[1]; break;
      default:
        for (std::size_t column = 0; column < columns; ++column) ++cells[key * columns + column];
    }
  }
  return cells;
}

class RealDriverStrategy : public OnDevice, public testing::WithParamInterface<Case> {
 protected:
  /// Checks the cells of a launch, and that a bad key in the middle of a block faults.
  void check(const Case& row, const LaunchOptions& options) {
    std::minstd_rand random{3};
    std::vector<i32> keys(static_cast<std::size_t>(row.items));
    for (i32& key : keys)
      key = static_cast<i32>(random() % static_cast<u32>(std::min(row.cells, row.items)));
    for (std::size_t item = 0; row.form == Form::runs && item < keys.size(); ++item)
      keys[item] = keys[item - item % 100];
    const Kernel kernel = parse_kernel(text_of(row.form));
    const auto cells =
        queue.allocate<i32>(row.form == Form::rows ? Shape{row.cells, width} : Shape{row.cells});
    std::vector<Argument> arguments{queue.upload(keys), cells, queue.allocate<i32>(row.items)};
    ASSERT_THAT(queue.explain(kernel, arguments, options),
                testing::ContainsRegex("atomic_[a-z]+: " + std::string{row.title} + "[,\n]"));
    queue.launch(kernel, arguments, options);
    EXPECT_TRUE(queue.download(cells) == expected_cells(row, keys));

    const std::size_t bad = keys.size() / 2 + 5;
    keys[bad] = -3;
    arguments.front() = queue.upload(keys);
    EXPECT_THAT(message_of<Fault>([&] { queue.launch(kernel, arguments, options).wait(); }),
                AllOf(HasSubstr("index -3"), HasSubstr("(at i = " + std::to_string(bad))));
  }

  /// The choice depends on the number of cores, so they are the same on every machine.
  [[nodiscard]] LaunchOptions on(Architecture architecture) const {
    LaunchOptions options{.target = queue.device().target(architecture)};
    options.target->compute_units = architecture == Architecture::cpu ? 4 : 8;
    return options;
  }
};

TEST_P(RealDriverStrategy, IsChosenAndRight) {
  LaunchOptions options = on(GetParam().architecture);
  options.ordered_tickets = GetParam().form == Form::one_counter;
  check(GetParam(), options);
}

// Where a driver has no subgroups, `combined` cannot run; `probes_test.cpp` says which do.
TEST_F(RealDriverStrategy, CombinedIsRightWhereverThereAreSubgroups) {
  const Case row{"combined", "combined in subgroups", Architecture::intel, Form::runs, 1 << 18,
                 1 << 20};
  LaunchOptions options = on(row.architecture);
  if (options.target->subgroups == Extension::none) GTEST_SKIP() << "this driver has no subgroups";
  options.strategy = Strategy::combined;
  check(row, options);
}

constexpr Architecture cpu = Architecture::cpu;
constexpr Architecture gpu = Architecture::gpu;
constexpr i32 many = 1 << 20;

INSTANTIATE_TEST_SUITE_P(
    , RealDriverStrategy,
    testing::Values(Case{"direct", "direct", gpu, Form::count, many / 8, many},
                    Case{"filtered", "filtered", gpu, Form::maximum, 4 * many, many / 2},
                    Case{"serial", "serial", cpu, Form::count, 500, 16},
                    Case{"cpu_owned", "owned cells", cpu, Form::own_cell, many, many},
                    Case{"gpu_owned", "owned cells", gpu, Form::own_cell, many, many},
                    Case{"columns", "columns by core", cpu, Form::rows, many / 16, many / 16},
                    Case{"cpu_registers", "register accumulators", cpu, Form::two_cells, many, 3},
                    Case{"gpu_registers", "register accumulators", gpu, Form::two_cells, many, 3},
                    Case{"private", "private copies", cpu, Form::count, many, 100},

                    Case{"vectorised", "private copies", cpu, Form::computed_cell, many, 100},
                    Case{"local", "private copies in local memory", gpu, Form::count, many, 100},
                    Case{"partitioned", "partitioned", cpu, Form::count, 8 * many, 8 * many},
                    Case{"cpu_tickets", "reserved tickets", cpu, Form::tickets, many, 10},
                    Case{"gpu_tickets", "reserved tickets", gpu, Form::tickets, many, 10},
                    Case{"cpu_ordered", "ordered tickets", cpu, Form::one_counter, many, 2},
                    Case{"gpu_ordered", "ordered tickets", gpu, Form::one_counter, many, 2}),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace fetchop::test
