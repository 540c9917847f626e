// Reads lowered text, whose form is shown in `lowered_text.hpp`. Each form stands for one node, so
// there is no syntax tree: nodes go straight to the builder, and `verify` checks them at the end.

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <variant>

#include "../ir/node_forms.hpp"
#include "fetchop/compiler/lowered_text.hpp"
#include "fetchop/compiler/verify.hpp"
#include "fetchop/expr/ir_builder.hpp"
#include "lowered_rules.hpp"
#include "spelling.hpp"
#include "tokens.hpp"

namespace fetchop::lowered {
namespace {

using syntax::Reductions;
using syntax::Tokens;

constexpr std::string_view file_name = "<lowered>";

/// `sum'2` stands for `sum`.
std::string_view without_number(std::string_view name) { return name.substr(0, name.find('\'')); }

template <class Names>
std::optional<u8> position_in(const Names& names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<u8>(found - names.begin());
}

/// The operation of an infix sign, which may be a wrapping one.
std::optional<Op> infix_operation(std::string_view sign) {
  if (sign == "&&" || sign == "||" || (sign.size() == 2 && sign[1] == '%')) sign.remove_suffix(1);
  return operator_spelled(sign, 2);
}

class LoweredParser {
 public:
  /// Reads the symbols of the kernel that starts at the next token.
  LoweredParser(Tokens& tokens, const Reductions& reductions)
      : tokens_{tokens}, reductions_{reductions}, ir_{IrBuilder::successor(read_symbols())} {}

  Kernel parse() {
    while (!starts_launch()) statement();
    const std::size_t header = tokens_.place();
    for (const SymbolId id : definitions_.keys()) define_symbol(id);
    tokens_.go_to(header);
    launch();
    while (depth_ > 0) statement();
    tokens_.expect("}");
    return ir_.finish();
  }

 private:
  /// An expression that may still be a literal without a type, or a node that has not been added,
  /// because attributes may follow or because it turns out to be the target of an assignment.
  using Operand = std::variant<Id, Literal, Node>;

  // Symbols.

  Scalar scalar() {
    const std::string_view name = tokens_.take_word();
    const auto known = scalar_named(name);
    if (!known) tokens_.refuse(fmt::format("'{}' is not a scalar type", name));
    return *known;
  }

  Type type() {
    if (tokens_.peek(1) != "<") return Type{scalar()};
    const std::string shape{tokens_.take_word()};
    const auto count_after = [&](std::size_t at) {
      const u64 count = std::strtoull(shape.c_str() + std::min(at + 1, shape.size()), nullptr, 10);
      if (count == 0 || count > 255) tokens_.refuse(fmt::format("'{}' is not a shape", shape));
      return static_cast<u8>(count);
    };
    const u8 rows = count_after(2);
    const u8 columns = shape.starts_with("mat") ? count_after(shape.find('x')) : 1;
    tokens_.expect("<");
    const Type result{scalar(), rows, columns};
    tokens_.expect(">");
    return result;
  }

  SymbolId symbol() {
    const std::string_view name = tokens_.take_word();
    const auto found = symbols_.find(name);
    if (found == symbols_.end()) tokens_.refuse(fmt::format("there is no symbol '{}'", name));
    return found->second;
  }

  void symbol_attribute(Symbol& symbol) {
    const std::string_view name = tokens_.take_word();
    for (const auto& [attribute, field] : symbol_flags) {
      if (name != attribute) continue;
      symbol.*field = true;
      return;
    }
    if (tokens_.peek() != "(") tokens_.refuse(fmt::format("a symbol has no attribute '{}'", name));
    tokens_.take();
    if (name == "sum_of") {
      symbol.type.sum_of = scalar();
    } else if (name == "label") {
      symbol.label = tokens_.take_string();
    } else if (name == "slot") {
      symbol.slot = tokens_.take_count();
    } else if (name == "reduction") {
      const auto found = reductions_.find(tokens_.take_word());
      if (found == reductions_.end()) tokens_.refuse("there is no such reduction");
      symbol.monoid = found->second;
    } else {
      tokens_.refuse(fmt::format("a symbol has no attribute '{}'", name));
    }
    tokens_.expect(")");
  }

  /// Extents and values may use later symbols and the prelude, so they are skipped for now.
  KernelData read_symbols() {
    KernelData kernel{};
    kernel.name = tokens_.take_word();
    tokens_.expect("{");
    std::size_t next_slot = 0;
    while (const auto role =
               tokens_.peek(2) == ":" ? position_in(role_names, tokens_.peek()) : std::nullopt) {
      tokens_.take();
      const std::string_view name = tokens_.take_word();
      if (!symbols_.emplace(name, kernel.symbols.next_key()).second)
        tokens_.refuse(fmt::format("there is already a symbol '{}'", name));
      tokens_.expect(":");
      Symbol symbol{.name = std::string{without_number(name)},
                    .role = static_cast<Role>(*role),
                    .type = type(),
                    .slot = next_slot};
      symbol.contents = implied_contents(symbol);
      definitions_.add(tokens_.place());
      for (int brackets = 0; brackets > 0 || (tokens_.peek() != "@" && tokens_.peek() != ";");) {
        const std::string_view token = tokens_.take();
        brackets += token == "[" ? 1 : token == "]" ? -1 : 0;
      }
      while (tokens_.accept("@")) symbol_attribute(symbol);
      tokens_.expect(";");
      if (symbol.is_scalar()) next_slot = symbol.slot + symbol.type.components();
      kernel.slots = std::max(kernel.slots, next_slot);
      kernel.symbols.add(std::move(symbol));
    }
    return kernel;
  }

  void define_symbol(SymbolId id) {
    tokens_.go_to(definitions_[id]);
    Symbol& symbol = ir_.edit(id);
    if (tokens_.accept("[")) {
      for (const Operand& extent : list("]")) symbol.extents.push_back(value(extent, Scalar::i64));
      tokens_.expect("]");
    }
    while (tokens_.accept("=")) {
      if (!tokens_.accept("[")) {
        symbol.value = value(expression(), symbol.type.scalar);
        continue;
      }
      symbol.contents.clear();
      for (const Operand& part : list("]")) {
        const Id constant = value(part, symbol.type.scalar);
        if (ir_.kernel()[constant].op != Op::constant) tokens_.refuse("contents must be constants");
        symbol.contents.push_back(ir_.kernel()[constant].constant());
      }
      tokens_.expect("]");
    }
    if (tokens_.peek() != "@") tokens_.expect(";");
  }

  // Expressions.

  Id value(const Operand& operand, Scalar context = Scalar::none) {
    if (const auto* const node = std::get_if<Node>(&operand)) return ir_.append(*node);
    const auto* const literal = std::get_if<Literal>(&operand);
    if (literal == nullptr) return std::get<Id>(operand);
    if (context == Scalar::none) context = default_type(literal->value().type());
    const auto typed = literal->as(context);
    if (!typed) tokens_.refuse(literal->misfit(context));
    return ir_.constant(*typed);
  }

  /// Adds a node that is waiting, so that it comes before whatever is read next.
  Operand settled(const Operand& operand) {
    return std::holds_alternative<Node>(operand) ? Operand{value(operand)} : operand;
  }

  /// Gives a node its operands, and the type and exactness that they imply.
  Node completed(Node node, std::vector<Operand> operands) {
    const auto form = form_of(node.op);
    if (!form || operands.size() < form->least_operands || operands.size() > form->most_operands)
      tokens_.refuse(fmt::format("'{}' cannot have {} operands", name_of(node), operands.size()));
    std::vector<Scalar> known;
    for (Operand& operand : operands) {
      operand = settled(operand);
      const auto* const id = std::get_if<Id>(&operand);
      known.push_back(id != nullptr ? ir_.type(*id) : Scalar::none);
    }
    for (std::size_t at = 0; at < operands.size(); ++at)
      node.slots[at] = value(operands[at], context_of_literal(node, known, at));
    node.type = implied_type(ir_.kernel(), node);
    node.exact = is_exact_by_default(node.op);
    return node;
  }

  /// Expressions between commas, up to but without `closer` or an attribute.
  std::vector<Operand> list(std::string_view closer) {
    std::vector<Operand> operands;
    if (tokens_.peek() == closer || tokens_.peek() == "@") return operands;
    operands.push_back(settled(expression()));
    while (tokens_.accept(",")) operands.push_back(settled(expression()));
    return operands;
  }

  Operand expression(Precedence loosest = Precedence::logical_or) {
    Operand left = prefixed();
    while (const auto op = infix_operation(tokens_.peek())) {
      const bool wraps = tokens_.peek().size() == 2 && tokens_.peek().back() == '%';
      const Precedence level = wraps ? info(*op).precedence : syntax::precedence_of(tokens_.peek());
      if (level < loosest) break;
      tokens_.take();
      left = settled(left);
      const Operand right = expression(static_cast<Precedence>(static_cast<u8>(level) + 1));
      Node node = completed({.op = *op}, {left, right});
      node.exact = has_wrapping_sign(node) && !wraps;
      left = node;
    }
    return left;
  }

  Operand prefixed() {
    const bool is_negative = tokens_.peek() == "-";
    const std::string digits{tokens_.peek(is_negative ? 1 : 0)};
    const bool is_number = digits.find_first_of("0123456789") == 0 || is_reserved_word(digits);
    if (const auto literal =
            is_number ? Literal::parse(is_negative ? "-" + digits : digits) : std::nullopt) {
      tokens_.go_to(tokens_.place() + (is_negative ? 2 : 1));
      return *literal;
    }
    if (tokens_.accept("&")) return place_of(primary(), Op::load);
    if (const auto op = operator_spelled(tokens_.peek(), 1)) {
      tokens_.take();
      return completed({.op = *op}, {prefixed()});
    }
    return primary();
  }

  /// The address or variable that a `load` or `read` would have read.
  Id place_of(const Operand& operand, Op reading) {
    const auto* const node = std::get_if<Node>(&operand);
    if (node == nullptr || node->op != reading)
      tokens_.refuse("a variable or an array's element is needed here");
    return (*node)[0];
  }

  Operand primary() {
    if (tokens_.accept("(")) {
      std::vector<Operand> parts = list(")");
      tokens_.expect(")");
      return parts.size() == 1 ? parts.front() : completed({.op = Op::tuple}, std::move(parts));
    }
    const std::string_view name = tokens_.take_word();
    if (tokens_.peek() == "(" || is_reserved_word(name)) return call(name);
    if (const auto found = values_.find(name); found != values_.end()) {
      const Id id = found->second;
      return ir_.kernel()[id].op == Op::variable ? Operand{completed({.op = Op::read}, {id})} : id;
    }
    const auto found = symbols_.find(name);
    if (found == symbols_.end()) tokens_.refuse(fmt::format("unknown name '{}'", name));
    const Symbol& symbol = ir_.kernel()[found->second];
    if (!symbol.is_scalar()) return element(found->second, symbol.type.scalar);
    if (!tokens_.accept("[")) return ir_.parameter(found->second);
    const u64 component = tokens_.take_count();
    tokens_.expect("]");
    return ir_.parameter(found->second, component);
  }

  Node element(SymbolId array, Scalar type) {
    tokens_.expect("[");
    Node address = completed({.op = Op::address, .type = type, .symbol = array}, list("]"));
    attributes(address);
    tokens_.expect("]");
    return completed({.op = Op::load}, {address});
  }

  Operand call(std::string_view name) {
    if (name == "len") {
      tokens_.expect("(");
      const SymbolId array = symbol();
      tokens_.expect("[");
      const Node length = completed({.op = Op::row_length, .symbol = array}, list("]"));
      tokens_.expect("]");
      tokens_.expect(")");
      return length;
    }
    const bool keeps_bits = name.starts_with("as_");
    const auto target = scalar_named(name.substr(keeps_bits ? 3 : 0));
    if (target && keeps_bits && tokens_.peek(2) == ")" && tokens_.peek(3) == "[") {
      tokens_.expect("(");
      const SymbolId array = symbol();
      tokens_.expect(")");
      return element(array, *target);
    }
    const auto node = target ? Node{.op = keeps_bits ? Op::bitcast : Op::convert, .type = *target}
                             : node_named(name);
    if (!node || !is_called(node->op)) tokens_.refuse(fmt::format("unknown operation '{}'", name));
    std::vector<Operand> operands;
    if (tokens_.accept("(")) {
      operands = list(")");
      tokens_.expect(")");
    }
    if (node->op == Op::convert && operands.size() == 1 &&
        std::holds_alternative<Literal>(operands.front()))
      return value(operands.front(), node->type);
    return completed(*node, std::move(operands));
  }

  /// The rest have forms of their own, which give them their symbols and scopes.
  static bool is_called(Op op) {
    return !is_leaf(op) && op != Op::address && op != Op::row_length && op != Op::declare &&
           op != Op::launch && op != Op::index && op != Op::end;
  }

  void attribute_with_value(Node& node, std::string_view name) {
    if (name == "type") {
      node.type = tokens_.peek() == ")" ? Scalar::none : scalar();
    } else if (name == "of") {
      node.symbol = symbol();
    } else if (name == "detail") {
      node.detail = static_cast<u8>(tokens_.take_count());
    } else if (name == "bits") {
      node.bits = tokens_.take_count();
    } else if (name == "at") {
      const std::string file = tokens_.take_string();
      tokens_.expect(",");
      const auto line = static_cast<u32>(tokens_.take_count());
      tokens_.expect(",");
      ir_.at(Location{file, line, static_cast<u32>(tokens_.take_count())});
    } else {
      tokens_.refuse(fmt::format("'{}' has no attribute '{}'", name_of(node), name));
    }
  }

  void attributes(Node& node) {
    while (tokens_.accept("@")) {
      const std::string_view name = tokens_.take_word();
      if (const auto detail = position_in(detail_attributes(node.op), name)) {
        node.detail = *detail;
      } else if (name == exactness_attribute(node.op)) {
        node.exact = !is_exact_by_default(node.op);
      } else if (tokens_.accept("(")) {
        attribute_with_value(node, name);
        tokens_.expect(")");
      } else {
        tokens_.refuse(fmt::format("'{}' has no attribute '{}'", name_of(node), name));
      }
    }
  }

  // Statements.

  /// Keywords are not reserved, so one that is assigned or indexed is a name.
  [[nodiscard]] bool is_keyword(std::string_view word) const {
    return tokens_.peek() == word && tokens_.peek(1) != "=" && tokens_.peek(1) != "[";
  }
  bool accept_keyword(std::string_view word) { return is_keyword(word) && tokens_.accept(word); }

  [[nodiscard]] bool starts_launch() const {
    return depth_ == 0 &&
           std::ranges::any_of(axis_keywords, [this](auto word) { return is_keyword(word); });
  }

  void bind(std::string_view name, Id id) {
    if (name.empty()) return;
    values_[name] = id;
    if (!name.starts_with('$')) ir_.name(id, without_number(name));
  }

  void launch() {
    std::vector<std::pair<std::string_view, Node>> axes;
    while (const auto section = position_in(axis_keywords, tokens_.peek())) {
      for (bool more = !tokens_.take().empty(); more; more = tokens_.accept(",")) {
        const std::string_view name = tokens_.take_word();
        tokens_.expect("<");
        const Operand bound = settled(expression());
        const Operand cap = tokens_.accept("at_most") ? expression() : bound;
        attributes(
            axes.emplace_back(name, completed({.op = Op::index, .detail = *section}, {bound, cap}))
                .second);
      }
    }
    tokens_.expect("{");
    ir_.append(Node::make(Op::launch));
    for (const auto& [name, axis] : axes) bind(name, ir_.append(axis));
    ++depth_;
  }

  /// The name and type of a variable or a loop's counter.
  Node declared(Op op, std::string_view& name) {
    name = tokens_.take_word();
    tokens_.expect(":");
    return {.op = op, .type = scalar()};
  }

  Node for_loop(std::string_view& name) {
    const Node loop = declared(Op::for_, name);
    tokens_.expect("in");
    const Operand begin = settled(expression());
    tokens_.expect("..");
    const Operand end = settled(expression());
    return completed(loop, {begin, end, tokens_.accept("step") ? expression() : Literal{1}});
  }

  /// A statement up to its attributes. `name` receives the name that it declares, if any.
  Operand head(std::string_view& name) {
    if (accept_keyword("let")) {
      name = tokens_.take_word();
      tokens_.expect("=");
    }
    if (accept_keyword("var")) {
      const Node variable = declared(Op::variable, name);
      return completed(variable, tokens_.accept("=") ? list(";") : std::vector<Operand>{});
    }
    if (accept_keyword("for")) return for_loop(name);
    if (accept_keyword("if")) return completed({.op = Op::if_}, {expression()});
    if (name.empty() && accept_keyword("declare"))
      return Node{.op = Op::declare, .symbol = symbol()};
    if (name.empty() && accept_keyword("loop")) return Node{.op = Op::loop};
    if (name.empty() && accept_keyword("block")) {
      name = tokens_.take_word();
      return Node{.op = Op::block};
    }
    const Operand first = expression();
    if (!tokens_.accept("=")) return first;
    const auto* const target = std::get_if<Node>(&first);
    const bool stores = target != nullptr && target->op == Op::load;
    const Id place = place_of(first, stores ? Op::load : Op::read);
    return completed({.op = stores ? Op::store : Op::assign}, {place, expression()});
  }

  /// Whether the statement after a `}` is itself what closes the scope.
  [[nodiscard]] bool continues_scope() const {
    const std::size_t at = tokens_.peek() == "let" ? 3 : 0;
    const auto node = node_named(tokens_.peek(at));
    return node &&
           (node->op == Op::else_ || (closes_scope(node->op) && tokens_.peek(at + 1) == "("));
  }

  void statement() {
    const bool closes = tokens_.accept("}");
    if (closes && depth_-- == 0) tokens_.refuse("a kernel needs a 'parallel' or 'groups' block");
    if (closes && !continues_scope()) {
      ir_.append(Node::make(Op::end));
      return;
    }
    std::string_view name;
    Operand operand = head(name);
    auto* const node = std::get_if<Node>(&operand);
    if (node != nullptr) attributes(*node);
    if (node != nullptr && closes_scope(node->op) && !closes)
      tokens_.refuse("a '}' must come first");
    const bool opens = node != nullptr && opens_scope(node->op);
    bind(name, value(operand));
    ir_.at(Position{});
    tokens_.expect(opens ? "{" : ";");
    if (opens) ++depth_;
  }

  Tokens& tokens_;
  const Reductions& reductions_;
  std::unordered_map<std::string_view, SymbolId> symbols_;
  /// Where the extents and the value of each symbol stand among the tokens.
  PerSymbol<std::size_t> definitions_;
  IrBuilder ir_;
  /// The latest node with each name. `verify` finds one that is used outside its scope.
  std::unordered_map<std::string_view, Id> values_;
  std::size_t depth_ = 0;
};

/// Where the first line that starts with `lowered` begins. Before it, the text is `.fop`.
std::size_t start_of_lowered(std::string_view text) {
  for (std::size_t at = 0; at < text.size(); at = std::min(text.find('\n', at), text.size())) {
    at = std::min(text.find_first_not_of(" \t\r\n", at), text.size());
    if (text.substr(at).starts_with("lowered ")) return at;
  }
  return 0;
}

Kernel read_kernel(Tokens& tokens, const Reductions& reductions) {
  Kernel kernel = LoweredParser{tokens, reductions}.parse();
  verify(*kernel);
  return kernel;
}

}  // namespace
}  // namespace fetchop::lowered

namespace fetchop {

Kernel parse_lowered(std::string_view text) {
  using namespace lowered;
  const syntax::Source source{text, file_name};
  const std::size_t start = start_of_lowered(source.text());
  Reductions reductions = syntax::parse_reductions(source.text().substr(0, start), file_name);
  try {
    Tokens tokens{source, source.text().substr(start)};
    for (tokens.expect("lowered"); !tokens.accept("kernel"); tokens.expect("lowered")) {
      const bool is_exact = tokens.accept("exact");
      tokens.expect("reduction");
      const Kernel function = read_kernel(tokens, reductions);
      reductions[function.name()] = Monoid::define(function, is_exact);
    }
    Kernel kernel = read_kernel(tokens, reductions);
    if (!tokens.peek().empty()) tokens.refuse_next("the end of the text");
    return kernel;
  } catch (const KernelError& error) {
    if (error.line() == 0) throw;
    source.rethrow(error);
  }
}

}  // namespace fetchop
