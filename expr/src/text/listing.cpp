#include "fetchop/compiler/listing.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fetchop {
namespace {

/// An expression of more nodes than this is split over lines.
constexpr u32 max_inline_nodes = 12;

bool is_value(Op op) { return is_pure(op) || is_read(op); }

bool is_logical(const Node& node) {
  return node.type == Scalar::boolean && (node.op == Op::bit_and || node.op == Op::bit_or);
}

Precedence tighter(Precedence level) { return static_cast<Precedence>(static_cast<u8>(level) + 1); }

/// Nodes that can change what a load gives, or whether it runs.
bool is_fence(const Node& node) { return !is_value(node.op) && node.op != Op::variable; }

}  // namespace

std::string Phrase::within(Precedence context) const {
  return precedence < context ? "(" + text + ")" : text;
}

Listing::Listing(const KernelData& kernel, Dialect dialect)
    : kernel_{kernel},
      dialect_{dialect},
      uses_(kernel.nodes.size()),
      own_line_(kernel.nodes.size()),
      phrases_(kernel.nodes.size()) {
  plan_lines();
}

/// Addresses, tuples, and in C the casts of integers, are so short that each use spells them out.
bool Listing::is_repeated(const Node& node) const {
  const bool is_cast = node.op == Op::convert && node.name == 0 && is_integer(node.type) &&
                       is_integer(kernel_[node[0]].type);
  return node.op == Op::address || node.op == Op::tuple || (dialect_ == Dialect::c && is_cast);
}

/// Whether a load is the first half of a store that C writes as a compound assignment.
bool Listing::updates_in_place(Id load) const {
  if (dialect_ != Dialect::c || uses_[load] != 1 || own_line_[load]) return false;
  Id store = load;
  for (u32 looked = 0; looked < max_inline_nodes / 2 && !is_fence(kernel_[store]); ++looked)
    store = next(store);
  if (kernel_[store].op != Op::store || uses_[kernel_[store][1]] != 1) return false;
  const Node* const update = compound_assignment(store);
  return update != nullptr && (*update)[0] == load;
}

/// A value is written where it is used if that is once, and moving it there changes nothing.
void Listing::plan_lines() {
  const auto ids = kernel_.nodes.keys();
  const bool keeps_all = dialect_ == Dialect::fop;
  const auto is_pinned = [&](const Node& node) {
    return is_read(node.op) || kernel_.may_fault(node);
  };

  // The header prints the axes' bounds, which therefore are no uses, but need no line either.
  PerNode<bool> in_header(ids.size());
  for (const Symbol& symbol : kernel_.symbols) {
    for (const Id extent : symbol.extents) in_header[extent] = true;
  }
  for (const Id id : ids.reversed()) {
    const Node& node = kernel_[id];
    for (const Id operand : node.operands()) {
      if (node.op == Op::index || in_header[id]) in_header[operand] = true;
    }
    const bool kept = keeps_all && (node.name != 0 ||
                                    (uses_[id] == 0 && !in_header[id] && kernel_.may_fault(node)));
    own_line_[id] = node.op == Op::index;
    if (node.op == Op::index || (is_value(node.op) && uses_[id] == 0 && !kept)) continue;
    own_line_[id] = !is_value(node.op) || kept || node.name != 0;
    for (const Id operand : node.operands())
      uses_[operand] += is_repeated(node) ? std::max(uses_[id], 1U) : 1;
    // `a[i] += v` shows its address once.
    if (node.op == Op::load && updates_in_place(id)) --uses_[node[0]];
  }

  PerNode<u32> size(ids.size());
  for (const Id id : ids) {
    const Node& node = kernel_[id];
    if (!is_value(node.op) || is_leaf(node.op) || uses_[id] == 0) continue;
    size[id] = 1;
    for (const Id operand : node.operands()) size[id] += own_line_[operand] ? 0 : size[operand];
    if (!is_repeated(node) && node.op != Op::read && (uses_[id] > 1 || size[id] > max_inline_nodes))
      own_line_[id] = true;
  }

  // Going backwards, `printed_at` is the last line that would hold the value, and `lazy` says
  // that it would sit where the language may skip it.
  PerNode<Id> printed_at(ids.size(), Id{});
  PerNode<bool> lazy(ids.size());
  PerNode<Id> next_assignment(ids.size(), Id::none);
  Id next_fence = Id::none;
  for (const Id id : ids.reversed()) {
    const Node& node = kernel_[id];
    if (uses_[id] > 0 && !own_line_[id] && is_value(node.op) && !is_leaf(node.op) &&
        node.op != Op::address && node.op != Op::tuple) {
      // A use inside a later loop lasts as long as that loop.
      Id last = printed_at[id];
      for (Id scope = kernel_[last].scope; scope != Id::none && scope > id;
           scope = kernel_[scope].scope) {
        if (is_loop(kernel_[scope].op)) last = kernel_[scope].end;
      }
      if (node.op == Op::read) {
        own_line_[id] = last > next_assignment[node[0]];
      } else if (is_pinned(node)) {
        own_line_[id] = lazy[id] || last > next_fence;
      } else {
        own_line_[id] = last != printed_at[id] && size[id] > 1;
      }
    }
    if (node.op == Op::assign) next_assignment[node[0]] = id;
    if (is_fence(node) && node.op != Op::launch && node.op != Op::index) next_fence = id;
    if (node.op == Op::index || (!own_line_[id] && uses_[id] == 0)) continue;
    const Id line = own_line_[id] ? id : printed_at[id];
    for (std::size_t at = 0; at < node.operands().size(); ++at) {
      // A C loop evaluates its end and step again on every trip.
      const bool repeats = dialect_ == Dialect::c && node.op == Op::for_ && at > 0;
      printed_at[node[at]] = std::max(printed_at[node[at]], repeats ? previous(node.end) : line);
      if ((!own_line_[id] && lazy[id]) || (keeps_all && is_logical(node) && at == 1))
        lazy[node[at]] = true;
    }
  }
}

Id Listing::first_line_in(Id marker) const {
  for (const Id id : kernel_.inside(marker)) {
    if (own_line_[id]) return id;
  }
  return Id::none;
}

bool Listing::is_silent(Id marker) const { return first_line_in(marker) == Id::none; }

Phrase Listing::phrase(Id value) {
  if (phrases_[value].text.empty()) return spell(value);
  return phrases_[value];
}

Phrase with_operator(const Node& node, std::span<const Phrase> operands, std::string_view mark) {
  const OpInfo& row = info(node.op);
  if (row.arity == 1) {
    const bool would_fuse = operands[0].text.starts_with('-');
    return {fmt::format("{}{}", row.symbol,
                        operands[0].within(would_fuse ? Precedence::primary : Precedence::prefix)),
            Precedence::prefix};
  }
  Precedence level = row.precedence;
  if (is_logical(node))
    level = node.op == Op::bit_and ? Precedence::logical_and : Precedence::logical_or;
  // Few readers know how the bitwise operators rank, or `&&` against `||`.
  Precedence least = tighter(level);
  if (level == Precedence::logical_or || level == Precedence::logical_and)
    least = Precedence::equality;
  if (level == Precedence::shift || (level >= Precedence::bit_or && level <= Precedence::bit_and))
    least = Precedence::prefix;
  if (row.signature == Signature::test) least = Precedence::sum;
  const bool chains = operands[0].precedence == level && row.signature != Signature::test;
  return {fmt::format("{} {}{} {}", chains ? operands[0].text : operands[0].within(least),
                      row.symbol, is_logical(node) ? row.symbol : mark, operands[1].within(least)),
          level};
}

const Node* Listing::compound_assignment(Id assignment) const {
  const Id place = kernel_[assignment][0];
  const Id value = kernel_[assignment][1];
  const Node& node = kernel_[value];
  if (own_line_[value] || kernel_[assignment].is_meant_race() || !is_operation(node.op) ||
      !compound_atomic(node.op) || info(node.op).symbol.empty() || node.type == Scalar::boolean)
    return nullptr;
  const bool reads_itself = !own_line_[node[0]] && !kernel_[node[0]].is_meant_race() &&
                            (kernel_[node[0]].op == Op::read || kernel_[node[0]].op == Op::load) &&
                            kernel_[node[0]][0] == place;
  return reads_itself ? &node : nullptr;
}

std::string Listing::claim(std::string wanted) {
  const std::string base = permitted(std::move(wanted));
  std::string name = base;
  while (!taken_.insert(name).second)
    name =
        permitted(fmt::format("{}{}{}", base, base.size() == 1 ? "" : "_", ++next_suffix_[base]));
  scopes_.back().names.push_back(name);
  return name;
}

std::string Listing::give_name(Id id, std::string_view fallback) {
  const u32 given = kernel_[id].name;
  std::string name = claim(given != 0 ? kernel_.names[given] : std::string{fallback});
  phrases_[id] = {name};
  return name;
}

void Listing::adopt_last_name() {
  auto& outer = scopes_[scopes_.size() - 2].names;
  scopes_.back().names.push_back(std::move(outer.back()));
  outer.pop_back();
}

/// `keys_i` for `keys[i]`.
std::string Listing::default_name(Id value) const {
  const Node& node = kernel_[value];
  if (node.op != Op::load) return "t";
  const Id index = kernel_[node[0]].slots.front();
  const bool named = index != Id::none && own_line_[index] && kernel_[index].name != 0;
  const std::string name = fmt::format("{}_{}", kernel_[kernel_.array_of(value)].name,
                                       named ? kernel_.names[kernel_[index].name] : "at");
  return name.size() <= 32 ? name : "t";
}

void Listing::line(std::string_view text) {
  if (!text.empty()) text_.append(2 * (scopes_.size() - 1), ' ');
  text_.append(text);
  text_.push_back('\n');
}

void Listing::open(std::string_view header) {
  line(header.empty() ? "{" : fmt::format("{} {{", header));
  scopes_.emplace_back();
}

void Listing::close(std::string_view footer) {
  for (const std::string& name : scopes_.back().names) taken_.erase(name);
  scopes_.pop_back();
  if (!footer.empty()) line(footer);
}

void Listing::reopen(std::string_view text) {
  const int spare_ends = scopes_.back().spare_ends;
  close({});
  open(text);
  scopes_.back().spare_ends = spare_ends;
}

std::string Listing::header(std::string_view keyword, const Phrase& condition) const {
  return dialect_ == Dialect::c ? fmt::format("{} ({})", keyword, condition.text)
                                : fmt::format("{} {}", keyword, condition.text);
}

void Listing::print_marker(Id id) {
  const Node& node = kernel_[id];
  const bool merged = id == merged_header_;
  switch (node.op) {
    case Op::if_:
      if (!merged) return open(header("if", phrase(node[0])));
      reopen(header("} else if", phrase(node[0])));
      ++scopes_.back().spare_ends;
      return;
    case Op::else_: {
      const Id first = first_line_in(id);
      if (first == Id::none) return;
      if (kernel_[first].op == Op::if_) {
        const Id middle = kernel_[first].end;
        const Id last = kernel_[middle].op == Op::else_ ? kernel_[middle].end : middle;
        if (next(last) == node.end) merged_header_ = first;
      }
      if (merged_header_ != first) reopen("} else");
      return;
    }
    case Op::loop: {
      const Id first = first_line_in(id);
      if (first == Id::none || kernel_[first].op != Op::break_unless)
        return open(header("while", {"true"}));
      merged_header_ = first;
      return;
    }
    case Op::break_unless:
      if (merged) return open(header("while", phrase(node[0])));
      open(header("if", with_operator(Node::make(Op::logical_not), std::array{phrase(node[0])})));
      line("break;");
      return close();
    case Op::end:
      if (scopes_.back().spare_ends == 0) return statement(id);
      --scopes_.back().spare_ends;
      return;
    case Op::break_: return line("break;");
    case Op::continue_: return line("continue;");
    case Op::return_: return line("return;");
    default: return statement(id);
  }
}

void Listing::print() {
  for (const Id id : kernel_.nodes.keys()) {
    if (!own_line_[id]) continue;
    if (!is_value(kernel_[id].op)) {
      print_marker(id);
      continue;
    }
    const Phrase value = spell(id);
    define(id, give_name(id, default_name(id)), value);
  }
}

}  // namespace fetchop
