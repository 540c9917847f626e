#include "emit/grid.hpp"

namespace fetchop {

namespace {

/// Visits the points of one row, whose last index runs from `begin` to `end`.
using VisitRun =
    std::function<void(std::vector<IrValue> outer_indices, IrValue begin, IrValue end)>;

/// Visits the parts of rows that make up one group's chunk.
void sweep_runs(IrValue group, IrValue groups, std::span<const IrValue> bounds,
                const VisitRun& visit) {
  const IrValue total = product(bounds);
  IrValue begin = total.like(0);
  IrValue end = total;
  if (groups.fixed() != 1) {
    const IrValue chunk = total.ceil_div(groups).named("chunk");
    begin = (group * chunk).at_most(total).named("begin");
    end = (begin + chunk).at_most(total).named("end");
  }
  if (bounds.size() == 1) return visit({}, begin, end);
  const IrValue width = bounds.back();
  const IrValue divisor = width.at_least(1);
  const IrValue first_row = begin / divisor;
  const IrValue end_row = end.ceil_div(divisor).named("end_row");
  count("row", first_row, end_row, total.like(1), [&](IrValue row) {
    const IrValue row_start = row * width;
    const IrValue first = (begin - row_start).at_least(0);
    const IrValue last = (end - row_start).at_most(width).named("row_end");
    visit(unravel(row, bounds.first(bounds.size() - 1)), first, last);
  });
}

}  // namespace

void Grid::sweep(std::span<const IrValue> bounds, const Visit& visit, std::string_view name,
                 Hint innermost) const {
  if (mapping == Mapping::chunks) {
    sweep_runs(group, groups, bounds,
               [&](std::vector<IrValue> indices, IrValue begin, IrValue end) {
                 count(
                     name, begin, end, end.like(1),
                     [&](IrValue last) {
                       indices.push_back(last);
                       visit(indices);
                     },
                     innermost);
               });
    return;
  }
  const std::string_view counter = bounds.size() == 1 ? name : "point";
  const IrValue total = product(bounds);
  const IrValue first = work_item();
  if (mapping == Mapping::one_each) {
    when(first.named(counter) < total, [&] { visit(unravel(first, bounds)); });
  } else {
    count(counter, first, total, groups * lanes,
          [&](IrValue point) { visit(unravel(point, bounds)); });
  }
}

void Grid::sweep_columns(std::span<const IrValue> bounds, i64 grain, const Visit& visit,
                         std::string_view name) const {
  const IrValue width = bounds.back();
  const IrValue columns = width.ceil_div(groups).round_up(grain).named("columns");
  const IrValue begin = (group * columns).at_most(width).named("begin");
  const IrValue end = (begin + columns).at_most(width).named("end");
  const std::span outer = bounds.first(bounds.size() - 1);
  count("row", product(outer), [&](IrValue row) {
    std::vector<IrValue> indices = unravel(row, outer);
    count(name, begin, end, end.like(1), [&](IrValue column) {
      indices.push_back(column);
      visit(indices);
    });
  });
}

void Grid::share(std::string_view name, IrValue end,
                 const std::function<void(IrValue)>& visit) const {
  count(name, lane, end, end.like(lanes), visit);
}

}  // namespace fetchop
