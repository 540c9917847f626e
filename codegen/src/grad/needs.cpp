#include "needs.hpp"

#include "slopes.hpp"

namespace fetchop {

Planner::Planner(const Problem& problem) : problem_{problem}, kernel_{problem.kernel} {
  u32 work = 0;
  for (const Id id : kernel_.nodes.keys()) {
    work_before_.add(work);
    if (is_work(id)) ++work;
    if (kernel_[id].op == Op::assign) assignments_.emplace(kernel_[id][0], id);
    if (opens_scope(kernel_[id].op)) openers_[kernel_[id].end] = id;
  }
  work_before_.add(work);
}

bool Planner::is_work(Id id) const {
  const Node& node = kernel_[id];
  if (node.op == Op::assign) return problem_.active[node[0]];
  const bool writes = node.op == Op::store || node.op == Op::atomic;
  return writes ? problem_.active[kernel_.array_of(id)] : problem_.active[id];
}

bool Planner::has_work(Id statement) const {
  return work_before_[next(kernel_.statement_end(statement))] > work_before_[statement];
}

Id Planner::exit_of(Id loop) const {
  for (const Id id : kernel_.inside(loop)) {
    if (kernel_[id].op == Op::break_unless) return id;
    if (!is_pure(kernel_[id].op) && !is_read(kernel_[id].op)) break;
  }
  return Id::none;
}

void Planner::add_reads(Id id, std::vector<Id>& values) const {
  const Node& node = kernel_[id];
  if (is_access(node.op)) {
    const auto indices = kernel_[node[0]].operands();
    values.insert(values.end(), indices.begin(), indices.end());
  }
  if (node.op == Op::atomic) {
    const Op plain = info(node.atomic()).plain;
    if (plain == Op::erased || plain == Op::add || plain == Op::sub) return;
    values.push_back(node[1]);
    if (plain != Op::min && plain != Op::max && problem_.active[node[1]]) values.push_back(id);
  }
  if (!is_operation(node.op)) return;
  for (std::size_t at = 0; at < node.operands().size(); ++at) {
    if (!problem_.active[node[at]] || !passes_gradient(node.op, at)) continue;
    for (std::size_t other = 0; other < node.operands().size(); ++other) {
      if (slope_reads(node.op, at, other)) values.push_back(node[other]);
    }
  }
}

void Planner::follow(Id id, std::vector<Id>& pending) const {
  const Node& node = kernel_[id];
  pending.push_back(node.scope);
  if (needs_record(kernel_, problem_.effects, id)) {
    const Id record = problem_.records.address_for(kernel_, id);
    if (record != Id::none && !records_operand(node)) return;
    throw KernelError{kernel_.locate(id),
                      "the gradient needs this value of written memory, which can be saved only "
                      "outside loops, or in those that count up between bounds that all items "
                      "share"};
  }
  const auto operands = node.operands();
  pending.insert(pending.end(), operands.begin(), operands.end());
  if (opens_scope(node.op)) pending.push_back(node.end);
  if (node.op == Op::else_) pending.push_back(openers_.at(id));
  if (is_loop(node.op)) pending.push_back(exit_of(id));
}

Needs Planner::of(Id marker, std::vector<Id> values) const {
  const Keys<Id> scope = marker == kernel_.launch ? kernel_.body() : kernel_.inside(marker);
  Needs needs;
  while (!values.empty()) {
    const Id id = values.back();
    values.pop_back();
    if (id == Id::none || id == marker) continue;
    if (!(scope.contains(id) ? needs.nodes : needs.outside).insert(id).second) continue;
    if (scope.contains(id)) follow(id, values);
    for (auto [at, end] = assignments_.equal_range(id); at != end; ++at) {
      if (!scope.contains(at->second)) continue;
      values.push_back(at->second);
      if (!scope.contains(id)) needs.changed.insert(id);
    }
  }
  return needs;
}

Needs Planner::of_exit(Id loop) const { return of(loop, {exit_of(loop)}); }

std::set<Id> Planner::outside_of(Id statement) {
  const auto operands = kernel_[statement].operands();
  std::set<Id> outside{operands.begin(), operands.end()};
  if (is_loop(kernel_[statement].op)) outside.merge(of_exit(statement).outside);
  for (Id marker = statement; opens_scope(kernel_[marker].op); marker = kernel_[marker].end) {
    const std::set<Id>& read = of_work(marker).outside;
    outside.insert(read.begin(), read.end());
  }
  return outside;
}

const Needs& Planner::of_work(Id marker) {
  if (const auto known = known_.find(marker); known != known_.end()) return known->second;
  const Keys<Id> scope = marker == kernel_.launch ? kernel_.body() : kernel_.inside(marker);
  std::vector<Id> values;
  for (Id id = scope.first; id != scope.last; id = next(kernel_.statement_end(id))) {
    if (!has_work(id)) continue;
    if (!opens_scope(kernel_[id].op)) {
      add_reads(id, values);
      continue;
    }
    const std::set<Id> outside = outside_of(id);
    values.insert(values.end(), outside.begin(), outside.end());
  }
  return known_[marker] = of(marker, std::move(values));
}

}  // namespace fetchop
