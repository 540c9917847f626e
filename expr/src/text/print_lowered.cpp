// Prints a lowered kernel so that it parses to the same nodes in the same order; the form is shown
// in `lowered_text.hpp`.
//
// A *run* is the values between two effects. Finishing a kernel sorts each run, so a value may be
// written inside its one user if that is in the same run or ends it. Any other value gets a line.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_set>

#include "../ir/node_forms.hpp"
#include "fetchop/expr/ir_builder.hpp"
#include "lowered_rules.hpp"
#include "print_lowered.hpp"
#include "spelling.hpp"

namespace fetchop::lowered {
namespace {

using syntax::MonoidNames;
using syntax::typed;
using syntax::untyped;

/// An expression of more nodes than this is split over lines.
constexpr u32 max_inline_nodes = 12;

bool is_effect(Op op) { return !is_pure(op) && !is_read(op); }

/// These are spelled out at each use.
bool is_repeated(Op op) { return is_leaf(op) || op == Op::address || op == Op::tuple; }

std::string spelled(Type type) {
  const std::string_view scalar = name_of(type.scalar);
  if (type.columns > 1) return fmt::format("mat{}x{}<{}>", type.rows, type.columns, scalar);
  return type.rows > 1 ? fmt::format("vec{}<{}>", type.rows, scalar) : std::string{scalar};
}

Phrase literal(Constant value, Scalar context) {
  if (context == Scalar::none) context = default_type(value.type());
  return value.type() == context ? untyped(value) : typed(value);
}

class LoweredPrinter {
 public:
  explicit LoweredPrinter(const KernelData& kernel)
      : kernel_{kernel},
        monoids_{kernel},
        is_used_(kernel.nodes.size()),
        has_line_(kernel.nodes.size()),
        names_(kernel.nodes.size()) {
    for (const Symbol& symbol : kernel.symbols) symbol_names_.add(claim(symbol.name));
    plan_lines();
  }

  std::string text(std::string_view title) {
    // The symbols come first, but their extents may use the names that the prelude gives.
    for (const Id id : kernel_.prelude()) print(id);
    const std::string prelude = std::exchange(text_, {});
    for (const SymbolId id : kernel_.symbols.keys()) print_symbol(id);
    text_ += prelude;
    print_launch();
    for (const Id id : Keys<Id>{kernel_.body().first, kernel_.nodes.next_key()}) print(id);
    return fmt::format("{}lowered {} {{\n{}}}\n", reductions(), title, text_);
  }

 private:
  [[nodiscard]] std::string reductions() const {
    std::string sources;
    std::string lowered;
    std::set<std::string> table_names;
    for (const MonoidNames::Entry& entry : monoids_) {
      if (entry.function.lowered) {
        lowered += LoweredPrinter{entry.function}.text(fmt::format(
                       "{}reduction {}", entry.monoid->is_exact ? "exact " : "", entry.name)) +
                   "\n";
      } else {
        sources += syntax::print_reduction(entry, table_names) + "\n";
      }
    }
    return sources + lowered;
  }

  void plan_lines() {
    const auto ids = kernel_.nodes.keys();
    // How often each value is spelled, and the effect that ends the run of its last use.
    PerNode<u32> uses(ids.size());
    PerNode<Id> used_by(ids.size(), Id{});
    const auto note_use = [&](Id value, u32 times, Id effect) {
      uses[value] += times;
      used_by[value] = std::max(used_by[value], effect);
    };
    for (const Symbol& symbol : kernel_.symbols) {
      for (const Id extent : symbol.extents) note_use(extent, 1, kernel_.launch);
      if (symbol.value != Id::none) note_use(symbol.value, 1, kernel_.launch);
    }
    Id end_of_run = Id::none;
    for (const Id id : ids.reversed()) {
      const Node& node = kernel_[id];
      if (is_effect(node.op)) end_of_run = node.op == Op::index ? kernel_.launch : id;
      is_used_[id] = uses[id] > 0;
      const bool repeats = is_repeated(node.op);
      has_line_[id] = !repeats && (is_effect(node.op) || node.name != 0 || uses[id] != 1 ||
                                   used_by[id] != end_of_run || !attributes(node).empty());
      const bool has_one_bound = node.op == Op::index && node[0] == node[1];
      for (const Id operand : node.operands().subspan(has_one_bound ? 1 : 0))
        note_use(operand, repeats ? uses[id] : 1, repeats ? used_by[id] : end_of_run);
    }
    PerNode<u32> size(ids.size());
    for (const Id id : ids) {
      if (is_leaf(kernel_[id].op)) continue;
      size[id] = 1;
      for (const Id operand : kernel_[id].operands())
        size[id] += has_line_[operand] ? 0 : size[operand];
      if (size[id] > max_inline_nodes && !is_repeated(kernel_[id].op)) has_line_[id] = true;
    }
  }

  // Names and lines.

  std::string claim(const std::string& wanted) {
    std::string name = wanted;
    for (int number = 2; is_reserved_word(name) || !taken_.insert(name).second; ++number)
      name = fmt::format("{}'{}", wanted, number);
    scopes_.back().push_back(name);
    return name;
  }

  const std::string& give_name(Id id) {
    const u32 name = kernel_[id].name;
    return names_[id] = name != 0 ? claim(kernel_.names[name]) : fmt::format("${}", ++unnamed_);
  }

  void line(std::string_view text, std::size_t depth) {
    text_.append(2 * depth, ' ').append(text).push_back('\n');
  }

  void close_scope() {
    for (const std::string& name : scopes_.back()) taken_.erase(name);
    scopes_.pop_back();
  }

  // Expressions.

  Phrase phrase(Id value, Scalar context = Scalar::none) {
    if (has_line_[value]) return {names_[value]};
    const Node& node = kernel_[value];
    if (node.op == Op::constant) return literal(node.constant(), context);
    return node.op == Op::address ? Phrase{"&" + cell(value), Precedence::prefix} : spell(node);
  }

  std::vector<Phrase> operands(const Node& node) {
    std::vector<Scalar> known;
    for (const Id operand : node.operands())
      known.push_back(kernel_[operand].op == Op::constant ? Scalar::none : kernel_[operand].type);
    std::vector<Phrase> phrases;
    for (const Id operand : node.operands())
      phrases.push_back(phrase(operand, context_of_literal(node, known, phrases.size())));
    return phrases;
  }

  std::string list(const Node& node) {
    std::vector<std::string> texts;
    for (Phrase& operand : operands(node)) texts.push_back(std::move(operand.text));
    return fmt::to_string(fmt::join(texts, ", "));
  }

  std::string cell(Id address) {
    const Node& node = kernel_[address];
    std::string array = symbol_names_[node.symbol];
    if (node.type != kernel_[node.symbol].type.scalar)
      array = fmt::format("as_{}({})", name_of(node.type), array);
    return fmt::format("{}[{}{}]", array, list(node), attributes(node));
  }

  Phrase spell(const Node& node) {
    if (is_operation(node.op) && !info(node.op).symbol.empty())
      return with_operator(node, operands(node), has_wrapping_sign(node) && !node.exact ? "%" : "");
    switch (node.op) {
      case Op::parameter:
        if (kernel_[node.symbol].type.rank() == 0) return {symbol_names_[node.symbol]};
        return {fmt::format("{}[{}]", symbol_names_[node.symbol], node.detail)};
      case Op::convert:
      case Op::bitcast: {
        const Node& from = kernel_[node[0]];
        return {fmt::format("{}{}({})", node.op == Op::bitcast ? "as_" : "", name_of(node.type),
                            from.op == Op::constant ? typed(from.constant()).text : list(node))};
      }
      case Op::row_length:
        return {fmt::format("len({}[{}])", symbol_names_[node.symbol], list(node))};
      case Op::tuple: return {fmt::format("({})", list(node))};
      case Op::load: return {cell(node[0])};
      case Op::read: return {names_[node[0]]};
      default: {
        const std::string name = name_of(node);
        return {is_reserved_word(name) ? name : fmt::format("{}({})", name, list(node))};
      }
    }
  }

  /// The fields that the node's form does not show, each after a space.
  [[nodiscard]] std::string attributes(const Node& node) const {
    const Op op = node.op;
    std::string text;
    const bool spells_detail = op == Op::atomic || op == Op::subgroup || op == Op::index;
    if (node.detail != 0 && !spells_detail) {
      const auto names = detail_attributes(op);
      text += node.detail < names.size() ? fmt::format(" @{}", names[node.detail])
                                         : fmt::format(" @detail({})", node.detail);
    }
    if (!has_wrapping_sign(node) && node.exact != is_exact_by_default(op))
      text += fmt::format(" @{}", exactness_attribute(op));
    if (node.type != implied_type(kernel_, node))
      text += fmt::format(" @type({})", node.type == Scalar::none ? "" : name_of(node.type));
    const bool spells_symbol = op == Op::address || op == Op::row_length || op == Op::declare;
    if (node.symbol != SymbolId::none && !spells_symbol)
      text += fmt::format(" @of({})", symbol_names_[node.symbol]);
    if (node.bits != 0) text += fmt::format(" @bits({})", node.bits);
    if (op == Op::check && node.position.line != 0) {
      const Location where = kernel_.locate(node.position);
      text += fmt::format(" @at({}, {}, {})", quoted(where.file), where.line, where.column);
    }
    return text;
  }

  static std::string quoted(std::string_view text) {
    std::string result = "\"";
    for (const char c : text) result.append(c == '"' || c == '\\' ? 1 : 0, '\\').push_back(c);
    return result + '"';
  }

  // Statements.

  void print_symbol(SymbolId id) {
    const Symbol& symbol = kernel_[id];
    std::string text =
        fmt::format("{} {}: {}", role_names.at(static_cast<std::size_t>(symbol.role)),
                    symbol_names_[id], spelled(symbol.type));
    std::vector<std::string> parts;
    for (const Id extent : symbol.extents) parts.push_back(phrase(extent, Scalar::i64).text);
    if (!symbol.is_scalar()) text += fmt::format("[{}]", fmt::join(parts, ", "));
    if (symbol.value != Id::none) text += " = " + phrase(symbol.value, symbol.type.scalar).text;
    if (symbol.contents != implied_contents(symbol)) {
      parts.clear();
      for (const Constant part : symbol.contents)
        parts.push_back(literal(part, symbol.type.scalar).text);
      text += fmt::format(" = [{}]", fmt::join(parts, ", "));
    }
    for (const auto& [attribute, field] : symbol_flags) {
      if (symbol.*field) text += fmt::format(" @{}", attribute);
    }
    if (symbol.type.is_exact()) text += fmt::format(" @sum_of({})", name_of(symbol.type.sum_of));
    if (!symbol.label.empty()) text += fmt::format(" @label({})", quoted(symbol.label));
    if (symbol.monoid) text += fmt::format(" @reduction({})", monoids_.of(symbol.monoid.get()));
    if (symbol.is_scalar()) {
      if (symbol.slot != next_slot_) text += fmt::format(" @slot({})", symbol.slot);
      next_slot_ = symbol.slot + symbol.type.components();
    }
    line(text + ";", 1);
  }

  void print_launch() {
    std::string text;
    std::optional<Axis> section;
    scopes_.emplace_back();
    for (const Id axis : kernel_.axes) {
      const Node& node = kernel_[axis];
      const std::vector<Phrase> bounds = operands(node);
      text += node.axis() == section
                  ? ","
                  : fmt::format("{}{}", section ? " " : "", axis_keywords.at(node.detail));
      section = node.axis();
      text += fmt::format(" {} < {}", give_name(axis), bounds[0].text);
      if (node[0] != node[1]) text += " at_most " + bounds[1].text;
      text += attributes(node);
    }
    line(text + " {", 1);
  }

  /// The text of a statement after the name that it may declare. It is spelled before the scopes
  /// change, since its operands may lie in one that it closes.
  std::string statement(const Node& node) {
    switch (node.op) {
      case Op::store: return fmt::format("{} = {}", cell(node[0]), operands(node)[1].text);
      case Op::assign: return fmt::format("{} = {}", names_[node[0]], operands(node)[1].text);
      case Op::variable:
        return fmt::format(": {}{}{}", name_of(node.type), node[0] == Id::none ? "" : " = ",
                           list(node));
      case Op::declare: return "declare " + symbol_names_[node.symbol];
      case Op::if_: return "if " + list(node);
      case Op::for_: {
        const std::vector<Phrase> bounds = operands(node);
        return fmt::format(": {} in {}..{}{}", name_of(node.type), bounds[0].text, bounds[1].text,
                           kernel_.integer(node[2]) == 1 ? "" : " step " + bounds[2].text);
      }
      case Op::loop: return "loop";
      case Op::block: return {};
      default: return spell(node).text;
    }
  }

  std::string declared_name(Id id) {
    switch (kernel_[id].op) {
      case Op::variable: return "var " + give_name(id);
      case Op::for_: return "for " + give_name(id);
      case Op::block: return "block " + give_name(id);
      default:
        return is_used_[id] || kernel_[id].name != 0 ? fmt::format("let {} = ", give_name(id)) : "";
    }
  }

  void print(Id id) {
    if (!has_line_[id]) return;
    const Node& node = kernel_[id];
    const std::string rest = node.op == Op::end ? "" : statement(node) + attributes(node);
    if (closes_scope(node.op)) close_scope();
    const std::size_t depth = scopes_.size();
    if (node.op == Op::end) return line("}", depth);
    if (opens_scope(node.op)) scopes_.emplace_back();
    const std::string name = declared_name(id);
    line(fmt::format("{}{}{}{}", closes_scope(node.op) ? "} " : "", name, rest,
                     opens_scope(node.op) ? " {" : ";"),
         depth);
  }

  const KernelData& kernel_;
  MonoidNames monoids_;
  PerNode<bool> is_used_;
  PerNode<bool> has_line_;
  PerNode<std::string> names_;
  PerSymbol<std::string> symbol_names_;
  /// The names that each open scope has taken.
  std::vector<std::vector<std::string>> scopes_{1};
  std::unordered_set<std::string> taken_;
  int unnamed_ = 0;
  std::size_t next_slot_ = 0;
  std::string text_;
};

}  // namespace

std::string print(const KernelData& kernel) {
  return LoweredPrinter{kernel}.text("kernel " + kernel.name);
}

}  // namespace fetchop::lowered
