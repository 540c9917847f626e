#include "grid.hpp"

namespace fetchop {

void Grid::sweep_runs(std::span<const Val> bounds, const VisitRun& visit) const {
  const Val total = product(bounds);
  Val begin = total.like(0);
  Val end = total;
  if (groups.fixed() != 1) {
    const Val chunk = total.ceil_div(groups).named("chunk");
    begin = (group * chunk).at_most(total).named("begin");
    end = (begin + chunk).at_most(total).named("end");
  }
  if (bounds.size() == 1) return visit({}, begin, end);
  const Val width = bounds.back();
  const Val divisor = width.at_least(1);
  const Val first_row = begin / divisor;
  const Val end_row = end.ceil_div(divisor).named("end_row");
  count("row", first_row, end_row, total.like(1), [&](Val row) {
    const Val row_start = row * width;
    const Val first = (begin - row_start).at_least(0);
    const Val last = (end - row_start).at_most(width).named("row_end");
    visit(unravel(row, bounds.first(bounds.size() - 1)), first, last);
  });
}

void Grid::sweep(std::span<const Val> bounds, const Visit& visit, std::string_view name) const {
  if (mapping == Mapping::chunks) {
    sweep_runs(bounds, [&](std::vector<Val> indices, Val begin, Val end) {
      count(name, begin, end, end.like(1), [&](Val last) {
        indices.push_back(last);
        visit(indices);
      });
    });
    return;
  }
  const std::string_view counter = bounds.size() == 1 ? name : "point";
  const Val total = product(bounds);
  const Val first = group * lanes + lane;
  if (mapping == Mapping::one_each) {
    when(first.named(counter) < total, [&] { visit(unravel(first, bounds)); });
  } else {
    count(counter, first, total, groups * lanes, [&](Val point) { visit(unravel(point, bounds)); });
  }
}

void Grid::sweep_columns(std::span<const Val> bounds, i64 grain, const Visit& visit,
                         std::string_view name) const {
  const Val width = bounds.back();
  const Val columns = width.ceil_div(groups).round_up(grain).named("columns");
  const Val begin = (group * columns).at_most(width).named("begin");
  const Val end = (begin + columns).at_most(width).named("end");
  const std::span outer = bounds.first(bounds.size() - 1);
  count("row", product(outer), [&](Val row) {
    std::vector<Val> indices = unravel(row, outer);
    count(name, begin, end, end.like(1), [&](Val column) {
      indices.push_back(column);
      visit(indices);
    });
  });
}

void Grid::share(std::string_view name, Val end, const std::function<void(Val)>& visit) const {
  count(name, lane, end, end.like(lanes), visit);
}

}  // namespace fetchop
