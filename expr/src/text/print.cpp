#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "../ir/splice.hpp"
#include "fetchop/expr/text.hpp"
#include "print_lowered.hpp"
#include "spelling.hpp"

namespace fetchop {
namespace {

using syntax::MonoidNames;
using syntax::untyped;

constexpr std::size_t line_width = 100;

class FopPrinter final : public Listing {
 public:
  explicit FopPrinter(const KernelData& kernel)
      : Listing{kernel, Dialect::fop}, names_(kernel.symbols.size()), monoids_{kernel} {}

  std::string text() {
    const KernelData& k = kernel();
    // Parameters are bound by name, so they choose first.
    for (const bool tables : {false, true}) {
      for (const SymbolId id : k.symbols.keys()) {
        if (tables ? k[id].role == Role::table : k[id].is_global() || k[id].is_scalar())
          names_[id] = claim(k[id].name);
      }
    }
    std::set<std::string> table_names;
    for (const SymbolId id : k.symbols.keys()) {
      if (k[id].role == Role::table) table_names.insert(names_[id]);
    }
    std::string reductions;
    for (const MonoidNames::Entry& entry : monoids_)
      reductions += syntax::print_reduction(entry, table_names) + "\n";
    print_tables();
    print_signature();
    print_launch();
    print();
    close();
    return reductions + take_text();
  }

  /// Prints a `Monoid::function` as a `reduction`, whose stores to the result become a `return`.
  std::string reduction(const MonoidNames::Entry& entry, std::set<std::string>& table_names) {
    const KernelData& k = kernel();
    for (const std::string& name : table_names) claim(name);
    for (const SymbolId id : k.symbols.keys()) {
      if (k[id].is_scalar() || k[id].role == Role::table) names_[id] = claim(k[id].name);
      if (k[id].role == Role::table) table_names.insert(names_[id]);
    }
    print_tables();
    const Monoid& monoid = *entry.monoid;
    open(fmt::format("{}reduction {}({}, {}) -> {} = {}", monoid.is_exact ? "exact " : "",
                     entry.name, declarator(left_of_function), declarator(right_of_function),
                     to_string(monoid.type), element(monoid.type, monoid.identity)));
    result_.assign(monoid.type.components(), Id::none);
    print();
    return take_text();
  }

  std::vector<std::string> extents(const Symbol& array) {
    for (const SymbolId id : kernel().symbols.keys()) names_[id] = kernel()[id].name;
    std::vector<std::string> texts;
    for (std::size_t at = 0; at < array.rank(); ++at)
      texts.push_back(array.jagged && at == 1 ? "_" : in_context(array.extents[at]).text);
    return texts;
  }

 private:
  [[nodiscard]] bool is_constant(Id id) const { return kernel()[id].op == Op::constant; }

  /// Where the context gives a constant its type.
  Phrase in_context(Id id) {
    return is_constant(id) ? untyped(kernel()[id].constant()) : phrase(id);
  }

  std::string list(std::span<const Id> ids) {
    std::vector<std::string> texts;
    for (const Id id : ids) texts.push_back(in_context(id).text);
    return fmt::to_string(fmt::join(texts, ", "));
  }

  static std::string element(Type type, std::span<const Constant> components) {
    std::vector<std::string> texts;
    for (const Constant component : components) texts.push_back(untyped(component).text);
    return type.rank() == 0 ? texts.front()
                            : fmt::format("{}({})", to_string(type), fmt::join(texts, ", "));
  }

  std::string declarator(SymbolId id) {
    const Symbol& symbol = kernel()[id];
    std::string text = fmt::format("{}: {}", names_[id], to_string(symbol.type));
    if (symbol.is_scalar() || symbol.rank() == 0) return text;
    const std::span extents{symbol.extents.data(), symbol.jagged ? 1 : symbol.rank()};
    return fmt::format("{}[{}{}]", text, list(extents), symbol.jagged ? ", _" : "");
  }

  void print_tables() {
    for (const SymbolId id : kernel().symbols.keys()) {
      const Symbol& table = kernel()[id];
      if (table.role != Role::table) continue;
      std::vector<std::string> elements;
      const std::size_t size = table.type.components();
      for (std::size_t at = 0; at < table.contents.size(); at += size)
        elements.push_back(element(table.type, std::span{table.contents}.subspan(at, size)));
      line(fmt::format("const {} = [{}];", declarator(id), fmt::join(elements, ", ")));
      line("");
    }
  }

  void print_signature() {
    std::string text = fmt::format("kernel {}(", kernel().name);
    const std::string indent(text.size(), ' ');
    for (const SymbolId id : kernel().symbols.keys()) {
      const Symbol& symbol = kernel()[id];
      if (symbol.role == Role::extent ? !is_free_extent(id)
                                      : !symbol.is_global() && !symbol.is_scalar())
        continue;
      std::string entry = symbol.role == Role::extent ? names_[id] : declarator(id);
      if (symbol.role != Role::scalar)
        entry = fmt::format("{} {}", role_names[static_cast<u8>(symbol.role)], entry);
      if (std::ranges::any_of(symbol.contents, [](Constant value) { return value.bits() != 0; }))
        entry += " = " + element(symbol.type, symbol.contents);
      if (!text.ends_with('(')) {
        text += ", ";
        if (text.size() + entry.size() + 3 > line_width) {
          text.pop_back();
          line(std::exchange(text, indent));
        }
      }
      text += entry;
    }
    open(text + ")");
  }

  /// An extent that no array's shape mentions, and that must therefore be declared.
  [[nodiscard]] bool is_free_extent(SymbolId extent) const {
    const auto mentions = [&](const auto& self, Id id) -> bool {
      const Node& node = kernel()[id];
      return node.symbol == extent ||
             std::ranges::any_of(node.operands(), [&](Id operand) { return self(self, operand); });
    };
    return std::ranges::none_of(kernel().symbols, [&](const Symbol& symbol) {
      return std::ranges::any_of(symbol.extents, [&](Id id) { return mentions(mentions, id); });
    });
  }

  void print_launch() {
    std::string text = kernel().has_groups() ? "groups" : "parallel";
    Axis section = kernel()[kernel().axes.front()].axis();
    for (const Id axis : kernel().axes) {
      const Node& node = kernel()[axis];
      text += axis == kernel().axes.front() ? " " : node.axis() != section ? " lanes " : ", ";
      section = node.axis();
      const std::string bound = in_context(node[0]).within(Precedence::shift);
      text += fmt::format("{} < {}",
                          give_name(axis, section == Axis::item    ? "i"
                                          : section == Axis::group ? "g"
                                                                   : "lane"),
                          bound);
    }
    open(text);
  }

  std::string component(Type type, std::span<const Id> indices) {
    if (indices.empty()) return {};
    const auto fixed = kernel().integer(indices[0]);
    if (type.columns == 1 && fixed) return fmt::format(".{}", "xyzw"[*fixed]);
    return fmt::format("[{}]", list(indices));
  }

  Phrase spell_parameter(const Node& node) {
    const Type type = kernel()[node.symbol].type;
    const std::string& name = names_[node.symbol];
    if (type.rank() == 2)
      return {
          fmt::format("{}[{}, {}]", name, node.detail / type.columns, node.detail % type.columns)};
    return {type.rank() == 0 ? name : fmt::format("{}.{}", name, "xyzw"[node.detail])};
  }

  /// The element that an address lies in.
  std::string whole_element(const Node& address) {
    const auto indices = address.operands().first(kernel()[address.symbol].rank());
    const std::string& array = names_[address.symbol];
    return indices.empty() ? array : fmt::format("{}[{}]", array, list(indices));
  }

  Phrase spell_address(const Node& node) {
    const Symbol& array = kernel()[node.symbol];
    return {whole_element(node) + component(array.type, node.operands().subspan(array.rank()))};
  }

  std::string composed(Type type, std::span<const Id> components) {
    return type.rank() == 0 ? list(components)
                            : fmt::format("{}({})", to_string(type), list(components));
  }

  Phrase spell_operation(const Node& node) {
    // A bare literal needs a neighbour to take its type from.
    const auto shares_type = [&](std::size_t at) {
      return operand_type(node.op, at, Scalar::boolean) == Scalar::boolean &&
             at >= leading_operand(node.op);
    };
    bool anchored = false;
    for (std::size_t at = 0; at < node.operands().size(); ++at)
      anchored = anchored || (shares_type(at) && !is_constant(node[at]));
    std::vector<Phrase> operands;
    for (std::size_t at = 0; at < node.operands().size(); ++at) {
      const bool bare = shares_type(at) ? anchored : kernel()[node[at]].type == Scalar::i32;
      operands.push_back(bare ? in_context(node[at]) : phrase(node[at]));
    }
    if (!info(node.op).symbol.empty()) return with_operator(node, operands);
    std::vector<std::string> texts;
    for (Phrase& operand : operands) texts.push_back(std::move(operand.text));
    return {fmt::format("{}({})", info(node.op).name, fmt::join(texts, ", "))};
  }

  Phrase spell(Id value) override {
    const Node& node = kernel()[value];
    switch (node.op) {
      case Op::constant: return syntax::typed(node.constant());
      case Op::parameter: return spell_parameter(node);
      case Op::address: return spell_address(node);
      case Op::convert: return {fmt::format("{}({})", name_of(node.type), phrase(node[0]).text)};
      case Op::bitcast: return {fmt::format("as_{}({})", name_of(node.type), phrase(node[0]).text)};
      case Op::row_length:
        return {fmt::format("len({}[{}])", names_[node.symbol], list(node.operands()))};
      case Op::load:
        if (node.is_meant_race()) return {fmt::format("atomic_load(&{})", phrase(node[0]).text)};
        [[fallthrough]];
      case Op::read: return phrase(node[0]);
      default: return spell_operation(node);
    }
  }

  void define(Id /*value*/, const std::string& name, const Phrase& value) override {
    line(fmt::format("let {} = {};", name, value.text));
  }

  /// `let name = `, if the effect's result is wanted.
  std::string binding(Id effect) {
    return is_used(effect) || kernel()[effect].name != 0
               ? fmt::format("let {} = ", give_name(effect, "t"))
               : "";
  }

  void print_atomic_reduce(Id id) {
    const Node& node = kernel()[id];
    const Monoid* const monoid = kernel().monoid_of(id);
    const std::string cell =
        monoid->type.rank() == 0 ? phrase(node[0]).text : whole_element(kernel()[node[0]]);
    line(fmt::format("atomic_reduce(&{}, {}, {});", cell, monoids_.of(monoid),
                     composed(monoid->type, kernel().components_of(node[1]))));
  }

  void print_store(Id id) {
    const Node& node = kernel()[id];
    if (!result_.empty() && kernel().array_of(id) == result_of_function) {
      result_[stored_component(kernel(), id)] = node[1];
      if (std::ranges::count(result_, Id::none) == 0)
        line(fmt::format("return {};", composed(kernel()[result_of_function].type, result_)));
      return;
    }
    const std::string cell = phrase(node[0]).text;
    const std::string value = in_context(node[1]).text;
    line(node.is_meant_race() ? fmt::format("atomic_store(&{}, {});", cell, value)
                              : fmt::format("{} = {};", cell, value));
  }

  void print_atomic(Id id) {
    const Node& node = kernel()[id];
    const AtomicInfo& row = info(node.atomic());
    const std::string cell = phrase(node[0]).text;
    const std::string values = list(node.operands().subspan(1));
    const std::string result = binding(id);
    if (result.empty() && row.arity == 2 && is_operation(row.plain) &&
        !info(row.plain).symbol.empty()) {
      line(fmt::format("{} {}= {};", cell, info(row.plain).symbol, values));
    } else {
      line(fmt::format("{}{}(&{}{}{});", result, row.name, cell, values.empty() ? "" : ", ",
                       values));
    }
  }

  /// A function without statements stays on the line of its call, which `pending_` collects.
  void print_update_part(Id id) {
    const Node& node = kernel()[id];
    if (node.op == Op::update) {
      const Id result = kernel().update_result(id);
      const std::string cell = phrase(node[0]).text;
      pending_ = fmt::format("{}{}(&{}", binding(result),
                             result == node.end ? "atomic_update" : "atomic_if", cell);
    } else if (in_braces_) {
      line(fmt::format("return {};", in_context(node[0]).text));
      close({});
      pending_ = "}";
    } else {
      pending_ += " " + in_context(node[0]).text;
    }
    if (node.op == Op::update_end) return line(pending_ + ");");
    pending_ += fmt::format(", {} =>", give_name(id, node.op == Op::update ? "old" : "next"));
    in_braces_ = !is_silent(id);
    if (in_braces_) open(pending_);
  }

  void print_for(Id id) {
    const Node& node = kernel()[id];
    const std::string begin = in_context(node[0]).text;
    const std::string end =
        (is_constant(node[0]) && node.type != Scalar::i32 ? phrase(node[1]) : in_context(node[1]))
            .text;
    const std::string step =
        kernel().integer(node[2]) == 1 ? "" : " step " + in_context(node[2]).text;
    open(fmt::format("for {} in {}..{}{}", give_name(id, "j"), begin, end, step));
    adopt_last_name();
  }

  void statement(Id id) override {
    const Node& node = kernel()[id];
    switch (node.op) {
      case Op::assign:
        if (const Node* update = compound_assignment(id)) {
          return line(fmt::format("{} {}= {};", phrase(node[0]).text, info(update->op).symbol,
                                  in_context((*update)[1]).text));
        }
        return line(fmt::format("{} = {};", phrase(node[0]).text, in_context(node[1]).text));
      case Op::store: return print_store(id);
      case Op::atomic: return node.is_atomic_reduce() ? print_atomic_reduce(id) : print_atomic(id);
      case Op::variable: {
        const std::string initial =
            (node[0] == Id::none ? untyped(Constant::zero(node.type)) : in_context(node[0])).text;
        return line(
            fmt::format("var {}: {} = {};", give_name(id, "v"), name_of(node.type), initial));
      }
      case Op::declare:
        names_[node.symbol] = claim(kernel()[node.symbol].name);
        return line(fmt::format("{} {};",
                                kernel()[node.symbol].role == Role::local ? "local" : "var",
                                declarator(node.symbol)));
      case Op::barrier: return line("barrier;");
      case Op::for_: return print_for(id);
      case Op::block: return open("block " + give_name(id, "done"));
      case Op::leave: return line(fmt::format("leave {};", phrase(node[0]).text));
      case Op::update:
      case Op::update_test:
      case Op::update_end: return print_update_part(id);
      case Op::end: return close();
      default: return;
    }
  }

  PerSymbol<std::string> names_;
  MonoidNames monoids_;
  /// In a reduction, the components of the result that have been stored so far.
  std::vector<Id> result_;
  std::string pending_;
  bool in_braces_ = false;
};

}  // namespace

std::string syntax::print_reduction(const MonoidNames::Entry& reduction,
                                    std::set<std::string>& table_names) {
  return FopPrinter{reduction.function}.reduction(reduction, table_names);
}

std::string to_text(const Kernel& kernel) {
  return kernel->lowered ? lowered::print(*kernel) : FopPrinter{*kernel}.text();
}

std::vector<std::string> extents_as_text(const Kernel& kernel, SymbolId array) {
  return FopPrinter{*kernel}.extents((*kernel)[array]);
}

}  // namespace fetchop
