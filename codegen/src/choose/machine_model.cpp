#include "fetchop/codegen/machine_model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <sstream>
#include <variant>
#include <vector>

#include "fetchop/compiler/suggest.hpp"
#include "fetchop/expr/constant.hpp"
#include "fetchop/expr/error.hpp"

namespace fetchop {
namespace {

/// A knob, and the values with which generated code is right.
struct Knob {
  std::string_view name;
  std::variant<i64 MachineModel::*, double MachineModel::*> member;
  i64 least = 0;
  i64 most = i64{1} << 40;
  bool is_power_of_two = false;
};

#define KNOB(name) #name, &MachineModel::name
constexpr bool power_of_two = true;
constexpr auto all_knobs = std::to_array<Knob>({
    {KNOB(cache_line_bytes), 16, 1024, power_of_two},
    {KNOB(last_level_cache_bytes)},
    {KNOB(vector_bytes), 8, 256, power_of_two},
    {KNOB(core_cache_bytes)},
    {KNOB(usable_cache_share), 0, 1},
    {KNOB(padding_cells), 1, 1024, power_of_two},
    {KNOB(lines_fetched_ahead)},
    {KNOB(operation_cost)},
    {KNOB(missed_update_cost)},
    {KNOB(streamed_byte_cost)},
    {KNOB(row_cost)},
    {KNOB(native_atomic_cost)},
    {KNOB(looping_atomic_cost)},
    {KNOB(handover_cost)},
    {KNOB(filter_read_cost)},
    {KNOB(filtered_atomic_cost)},
    {KNOB(register_update_cost)},
    {KNOB(owned_update_cost)},
    {KNOB(append_cost)},
    {KNOB(page_cost)},
    {KNOB(ordered_ticket_cost)},
    {KNOB(cursor_ticket_cost)},
    {KNOB(split_row_cost)},
    {KNOB(shared_line_cost)},
    {KNOB(step_cost)},
    {KNOB(combined_share)},
    {KNOB(window_share)},
    {KNOB(window_update_cost)},
    {KNOB(slow_instruction_operations), 1, 1 << 16},
    {KNOB(library_function_operations), 1, 1 << 16},
    {KNOB(fill_operations)},
    {KNOB(guessed_trips), 1, 1 << 20},
    {KNOB(changes_per_cell)},
    {KNOB(max_serial_operations)},
    {KNOB(preferred_lanes), 1, 1024},
    {KNOB(workers_per_unit), 1, 64},
    {KNOB(min_items_per_lane), 1, 1024},
    {KNOB(chunks_per_core), 1, 256},
    {KNOB(max_groups), 1, 1 << 20},
    {KNOB(min_cells_per_core), 1, 1 << 24},
    {KNOB(max_unrolled_trips), 0, 256},
    {KNOB(max_unrolled_effects), 0, 4096},
    {KNOB(max_unrolled_loop_nodes), 0, 1 << 16},
    {KNOB(block_items), 1, 256, power_of_two},
    {KNOB(max_blocked_nodes)},
    {KNOB(unrolled_items), 1, 64, power_of_two},
    {KNOB(max_unrolled_nodes)},
    {KNOB(min_operations_per_buffered_update), 0, 1 << 16},
    {KNOB(stretch_items), 1, 8192, power_of_two},
    {KNOB(min_run), 0, 1 << 16},
    {KNOB(max_specialised_updates)},
    {KNOB(max_inlined_updates)},
    {KNOB(min_updates_to_test)},
    {KNOB(min_updates_a_bit_to_test)},
    {KNOB(strip_items), 64, 1 << 15, power_of_two},
    {KNOB(prefetch_items), 0, 1 << 20},
    {KNOB(max_prefetched_lines), 0, 256},
    {KNOB(max_register_cells), 0, 64},
    {KNOB(max_shared_counters), 8, 64},
    {KNOB(max_wide_cells), 0, 1 << 24},
    {KNOB(max_wide_cells_of_one_update), 0, 1 << 24},
    {KNOB(spill_interval), 1024, 4096, power_of_two},
    {KNOB(spill_entries_a_cell), 1, 64, power_of_two},
    {KNOB(bucket_cells), 1, 1 << 16, power_of_two},
    {KNOB(page_entries), 2, 2048, power_of_two},
    {KNOB(prefetched_entries), 0, 4096},
    {KNOB(batch_items), 1, 16},
    {KNOB(max_batched_streams)},
    {KNOB(max_batched_nodes)},
    {KNOB(segment_lanes), 1, 1024},
    {KNOB(max_local_bytes)},
    {KNOB(reserved_local_bytes), 4 << 10, 1 << 20},
    {KNOB(small_tile_cells), 1, 1 << 20},
    {KNOB(max_replicas), 1, 256, power_of_two},
    {KNOB(max_windows), 1, 256},
    {KNOB(min_checks_to_batch), 1},
    {KNOB(checks_in_batch), 1, 1 << 16},
    {KNOB(max_fused_nodes)},
});
#undef KNOB
static_assert(sizeof(MachineModel) == all_knobs.size() * sizeof(i64), "each knob needs a row");

[[noreturn]] void refuse(const Knob& knob, std::string_view given) {
  const std::string_view kind = knob.is_power_of_two       ? "a power of two"
                                : knob.member.index() == 0 ? "an integer"
                                                           : "a number";
  throw ArgumentError{fmt::format("the knob '{}' must be {} from {} to {}, but is '{}'", knob.name,
                                  kind, knob.least, knob.most, given)};
}

const Knob& knob_named(std::string_view name) {
  const auto found = std::ranges::find(all_knobs, name, &Knob::name);
  if (found != all_knobs.end()) return *found;
  std::vector<std::string_view> names;
  for (const Knob& knob : all_knobs) names.push_back(knob.name);
  throw ArgumentError{
      fmt::format("the machine model has no knob '{}'{}", name, suggestion(name, names))};
}

template <class Number>
void assign(Number& value, const Knob& knob, const std::string& text) {
  const std::optional<Literal> literal = Literal::parse(text);
  const std::optional<Constant> typed = literal ? literal->as(scalar_of<Number>) : std::nullopt;
  if (!typed) refuse(knob, text);
  value = typed->as<Number>();
}

}  // namespace

void MachineModel::set(std::string_view knobs) {
  MachineModel changed = *this;
  std::istringstream lines{std::string{knobs}};
  for (std::string line; std::getline(lines, line);) {
    std::istringstream settings{line.substr(0, line.find('#'))};
    for (std::string setting; std::getline(settings, setting, ',');) {
      std::erase_if(setting, [](char c) { return c == ' ' || c == '\t' || c == '\r'; });
      if (setting.empty()) continue;
      const std::size_t sign = setting.find('=');
      const Knob& knob = knob_named(setting.substr(0, sign));
      const std::string value = sign == std::string::npos ? "" : setting.substr(sign + 1);
      std::visit([&](auto member) { assign(changed.*member, knob, value); }, knob.member);
    }
  }
  changed.require_valid();
  *this = changed;
}

void MachineModel::require_valid() const {
  for (const Knob& knob : all_knobs) {
    const double value =
        std::visit([this](auto member) { return static_cast<double>(this->*member); }, knob.member);
    const bool is_in_range =
        value >= static_cast<double>(knob.least) && value <= static_cast<double>(knob.most);
    if (!is_in_range || (knob.is_power_of_two && !std::has_single_bit(static_cast<u64>(value))))
      refuse(knob, fmt::to_string(value));
  }
}

std::string to_string(const MachineModel& model) {
  std::string text;
  for (const Knob& knob : all_knobs)
    std::visit([&](auto member) { text += fmt::format("{} = {}\n", knob.name, model.*member); },
               knob.member);
  return text;
}

}  // namespace fetchop
