#include "printer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "fetchop/compiler/listing.hpp"
#include "names.hpp"

namespace fetchop {
namespace {

Phrase signed_text(std::string text) {
  const bool negative = text.starts_with('-');
  return {std::move(text), negative ? Precedence::prefix : Precedence::primary};
}

Phrase cast(Scalar to, const Phrase& value) {
  return {fmt::format("({}){}", c_type(to), value.within(Precedence::prefix)), Precedence::prefix};
}

Phrase float_literal(Constant value) {
  const bool single = value.type() == Scalar::f32;
  if (is_short(value.type())) return cast(Scalar::u16, {fmt::format("{:#06x}", value.bits())});
  if (std::isnan(value.real()))
    return {fmt::format("as_{}({:#x}{})", c_type(value.type()), value.bits(), single ? "u" : "ul")};
  if (!std::isinf(value.real())) return signed_text(to_string(value) + (single ? "f" : ""));
  const Phrase infinity = signed_text(value.real() < 0 ? "-INFINITY" : "INFINITY");
  return single ? infinity : cast(Scalar::f64, infinity);
}

/// With `loosely`, a small integer drops its suffix, since its neighbour gives it the type.
Phrase literal(Constant value, bool loosely = false) {
  const Scalar type = value.type();
  if (type == Scalar::boolean) return {to_string(value)};
  if (is_float(type)) return float_literal(value);
  // C has no negative literals, and the lowest value has no positive twin.
  if (is_signed(type) && !is_short(type) && value == Constant::lowest(type))
    return {type == Scalar::i32 ? "INT_MIN" : "LONG_MIN"};
  const bool is_small = value.integer() > std::numeric_limits<i32>::min() &&
                        value.integer() <= std::numeric_limits<i32>::max() &&
                        (is_signed(type) || value.integer() >= 0);
  if (type == Scalar::i32 || (loosely && is_small)) return signed_text(to_string(value));
  if (is_short(type)) return cast(type, signed_text(to_string(value)));
  const std::string digits = !is_signed(type) && value.bits() > 0xffffff
                                 ? fmt::format("{:#x}", value.bits())
                                 : to_string(value);
  return signed_text(digits + (type == Scalar::u32 ? "u" : type == Scalar::i64 ? "L" : "ul"));
}

std::string table_name(const Symbol& table, SymbolId id) {
  return fmt::format("fetchop_table{}_{}", static_cast<u32>(id),
                     table.name.ends_with('_') ? table.name + "0" : table.name);
}

/// No constant expression gives a NaN on every driver, so a table with one is stored as integers.
bool holds_bits(const Symbol& array) {
  return array.role == Role::table && is_float(array.type.scalar) &&
         std::ranges::any_of(array.contents,
                             [](Constant value) { return std::isnan(value.real()); });
}

class CPrinter final : public Listing {
 public:
  CPrinter(const KernelData& kernel, Helpers& helpers)
      : Listing{kernel, Dialect::c}, helpers_{helpers}, names_(kernel.symbols.size()) {}

  std::string step_text(const Program::Step& step, std::vector<SymbolId>& arguments,
                        const Plan& plan, const Analysis& analysis, const Schedule& schedule) {
    const KernelData& k = kernel();
    PerSymbol<bool> used(k.symbols.size());
    for (const Id id : k.nodes.keys()) {
      if (is_used(id) && k[id].symbol != SymbolId::none) used[k[id].symbol] = true;
      if (k[id].op == Op::leave) left_.insert(k[id][0]);
    }
    std::vector<std::string> parameters;
    std::vector<std::string> unpacked;
    arguments.clear();
    for (const SymbolId id : k.symbols.keys()) {
      if (k[id].role == Role::table) names_[id] = table_name(k[id], id);
      if (!used[id] || !(k[id].is_global() || k[id].is_scalar())) continue;
      // Across a barrier, other lanes change what `restrict` would let the compiler keep.
      const bool is_shared = schedule.arrays.keys().contains(id) &&
                             (schedule.arrays[id].layout.overlaps ||
                              (analysis.lanes_cooperate && !k[id].is_read_only()));
      const std::vector<std::string> declarations = declare_argument(id, !is_shared);
      for (std::size_t at = 0; at < declarations.size(); ++at) {
        if (!plan.is_packed(id)) parameters.push_back(declarations[at]);
        if (plan.is_packed(id))
          unpacked.push_back(
              fmt::format("{} = {};", declarations[at], unpack(k[id], plan.packed_place(id) + at)));
      }
      arguments.push_back(id);
    }
    if (plan.packs_arguments)
      parameters.insert(parameters.end(), {"__global const ulong *fetchop_values",
                                           "__global uchar *fetchop_scratch"});
    syncs_global_ = analysis.lanes_cooperate;
    is_lone_lane_ = k.lanes() == 1;
    line(fmt::format("__kernel __attribute__((reqd_work_group_size({}, 1, 1)))", k.lanes()));
    const std::string head = fmt::format("void {}(", step.name);
    open(fmt::format("{}{})", head,
                     parameters.empty() ? "void"
                                        : fmt::to_string(fmt::join(
                                              parameters, ",\n" + std::string(head.size(), ' ')))));
    // PoCL 7 puts barriers into loops that it takes for uniform. In a group of one lane, it then
    // runs twice whatever leads to a barrier under a condition.
    if (is_lone_lane_) line("if (get_local_id(0) != 0) return;  // never, but PoCL 7 needs it");
    for (const std::string& definition : unpacked) line(definition);
    const auto is_real = [](const Node& node) { return is_float(node.type); };
    if (analysis.runs_in_chunks() && std::ranges::any_of(k.nodes, is_real))
      line(helpers_.map_constants() + "();");
    print();
    return take_text();
  }

  std::string formula(Id id) {
    for (const SymbolId symbol : kernel().symbols.keys().reversed()) {
      names_[symbol] = kernel()[symbol].name;
      const Id value = kernel()[symbol].value;
      if (value != Id::none && value < id && !is_leaf(kernel()[value].op))
        set_phrase(value, {names_[symbol]});
    }
    in_comment_ = true;
    return loose(id).text;
  }

 private:
  [[nodiscard]] std::string permitted(std::string wanted) const override {
    return c_identifier(std::move(wanted));
  }

  /// A vector or matrix is one argument a component.
  std::vector<std::string> declare_argument(SymbolId id, bool restricted) {
    const Symbol& symbol = kernel()[id];
    const std::string_view type = c_storage_type(symbol.type.scalar);
    note_type(symbol.type.scalar);
    if (symbol.is_global()) {
      names_[id] = claim(symbol.name);
      return {fmt::format("__global {}{} *{}{}", symbol.is_read_only() ? "const " : "", type,
                          restricted ? "restrict " : "", names_[id])};
    }
    std::vector<std::string> declarations;
    for (std::size_t at = 0; at < symbol.type.components(); ++at) {
      const std::string name =
          claim(symbol.type.rank() == 0 ? symbol.name : fmt::format("{}_{}", symbol.name, at));
      components_[{id, at}] = name;
      declarations.push_back(fmt::format("const {} {}", type, name));
    }
    return declarations;
  }

  static std::string unpack(const Symbol& symbol, std::size_t place) {
    const std::string_view type = c_storage_type(symbol.type.scalar);
    if (symbol.is_global())
      return fmt::format("(__global {} *)(fetchop_scratch + fetchop_values[{}])", type, place);
    return fmt::format("as_{}(({})fetchop_values[{}])", type,
                       c_type(unsigned_of(symbol.type.scalar)), place);
  }

  std::string_view note_type(Scalar type) {
    if (type == Scalar::f64) helpers_.enable("cl_khr_fp64");
    return c_type(type);
  }

  /// Where C converts the value to the right type by itself.
  Phrase loose(Id id) {
    const Node& node = kernel()[id];
    return node.op == Op::constant ? literal(node.constant(), true) : phrase(id);
  }

  std::string call(std::string_view function, std::span<const Id> arguments) {
    std::vector<std::string> texts;
    for (const Id argument : arguments)
      texts.push_back((in_comment_ ? loose(argument) : phrase(argument)).text);
    return fmt::format("{}({})", function, fmt::join(texts, ", "));
  }

  [[nodiscard]] std::string_view space_of(const Node& address) const {
    return kernel()[address.symbol].role == Role::local ? "__local" : "__global";
  }

  Phrase spell_address(const Node& node) {
    const Symbol& array = kernel()[node.symbol];
    // C takes an index of any type, so a cast that changes no value is noise.
    const Node& given = kernel()[node[0]];
    const bool widens = given.op == Op::convert && given.name == 0 &&
                        is_integer(kernel()[given[0]].type) &&
                        Interval::of(kernel()[given[0]].type).fits(given.type);
    const std::string index = loose(widens ? given[0] : node[0]).text;
    if (node[1] != Id::none)
      return {fmt::format("({} + {})[{}]", names_[node.symbol], loose(node[1]).text, index)};
    if (node.type == array.type.scalar) return {fmt::format("{}[{}]", names_[node.symbol], index)};
    return {fmt::format("(({} {} *){})[{}]", space_of(node), c_type(node.type), names_[node.symbol],
                        index)};
  }

  Phrase as_volatile(Id address) {
    const Node& node = kernel()[address];
    return {fmt::format("*(volatile {} {} *)&{}", space_of(node), c_storage_type(node.type),
                        phrase(address).text),
            Precedence::prefix};
  }

  Phrase spell_conversion(const Node& node) {
    const Scalar from = kernel()[node[0]].type;
    if (in_comment_) return phrase(node[0]);
    if (node.detail == round_to_odd) return {call(helpers_.odd_float(from), node.operands())};
    if (is_float(from) && is_short(from)) return {call(helpers_.widen(from), node.operands())};
    if (is_float(node.type) && is_short(node.type))
      return {call(helpers_.shorten(node.type), node.operands())};
    if (kernel()[node[0]].op == Op::index && node.name != 0)
      return cast(node.type, axis_call(kernel()[node[0]]));
    return cast(node.type, phrase(node[0]));
  }

  static Phrase axis_call(const Node& axis) {
    return {axis.axis() == Axis::group ? "get_group_id(0)" : "get_local_id(0)"};
  }

  Phrase spell_operation(const Node& node) {
    const OpInfo& row = info(node.op);
    const Scalar working = kernel()[node[leading_operand(node.op)]].type;
    if (node.op == Op::select) {
      const std::string condition = phrase(node[0]).within(Precedence::bit_or);
      const std::string chosen =
          (in_comment_ ? loose(node[1]) : phrase(node[1])).within(Precedence::bit_or);
      const Phrase choice{fmt::format("{} ? {} : {}", condition, chosen, loose(node[2]).text),
                          Precedence::conditional};
      return is_short(working) ? cast(working, choice) : choice;
    }
    if (is_float(working)) {
      if (node.op == Op::min || node.op == Op::max)
        return {call(helpers_.extremum(node.op == Op::max, working), node.operands())};
      if (node.op == Op::abs || node.op == Op::rem)
        return {call(node.op == Op::abs ? "fabs" : "fmod", node.operands())};
    }
    if (row.symbol.empty()) return {call(row.name, node.operands())};
    std::vector<Phrase> operands;
    for (const Id operand : node.operands())
      operands.push_back(operands.empty() && row.signature == Signature::counted ? phrase(operand)
                                                                                 : loose(operand));
    return with_operator(node, operands);
  }

  Phrase spell(Id value) override {
    const Node& node = kernel()[value];
    note_type(node.type);
    const auto as_value = [&](const Phrase& stored) {
      return node.type == Scalar::boolean ? Phrase{stored.text + " != 0", Precedence::equality}
                                          : stored;
    };
    switch (node.op) {
      case Op::constant: return literal(node.constant());
      case Op::parameter:
        return as_value(
            {in_comment_ ? names_[node.symbol] : components_.at({node.symbol, node.detail})});
      case Op::index: return cast(Scalar::i64, axis_call(node));
      case Op::address: return spell_address(node);
      case Op::convert: return spell_conversion(node);
      case Op::bitcast:
        if (c_type(node.type) == c_type(kernel()[node[0]].type)) return phrase(node[0]);
        return {call(fmt::format("as_{}", c_type(node.type)), node.operands())};
      case Op::load:
        if (holds_bits(kernel()[kernel().array_of(value)]))
          return {call(fmt::format("as_{}", c_type(node.type)), node.operands())};
        return as_value(phrase(node[0]));
      case Op::peek: return as_value(as_volatile(node[0]));
      case Op::read: return phrase(node[0]);
      default: return spell_operation(node);
    }
  }

  void define(Id value, const std::string& name, const Phrase& text) override {
    line(fmt::format("const {} {} = {};", c_type(kernel()[value].type), name, text.text));
  }

  void print_atomic(Id id) {
    const Node& node = kernel()[id];
    const AtomicInfo& row = info(node.atomic());
    std::string function{row.name};
    if (is_float(node.type)) {
      function = helpers_.float_add(node.type, space_of(kernel()[node[0]]));
    } else if (bytes_of(node.type) == 8) {
      function.replace(0, std::string_view{"atomic"}.size(), "atom");
      helpers_.enable(row.combiner == AtomicOp::add || !row.combiner
                          ? "cl_khr_int64_base_atomics"
                          : "cl_khr_int64_extended_atomics");
    }
    const std::string text = call(function, node.operands()).insert(function.size() + 1, "&");
    if (is_used(id)) return define(id, give_name(id, "old"), {text});
    line(text + ";");
  }

  void print_declaration(const Node& node) {
    const Symbol& array = kernel()[node.symbol];
    const bool is_local = array.role == Role::local;
    // Atomics on short cells work on whole words.
    const bool is_padded = is_local && is_short(array.type.scalar);
    const i64 size = kernel().fixed_size(node.symbol);
    note_type(array.type.scalar);
    names_[node.symbol] = claim(array.name);
    line(fmt::format("{}{} {}[{}]{}{};", is_local ? "__local " : "",
                     c_storage_type(array.type.scalar), names_[node.symbol],
                     is_padded ? (size + 3) / 4 * 4 : size,
                     is_padded ? " __attribute__((aligned(4)))" : "",
                     node.hint() == Hint::uninitialised ? "" : " = {0}"));
  }

  void print_for(Id id) {
    const Node& node = kernel()[id];
    const std::string begin = loose(node[0]).text;
    const std::string end = loose(node[1]).within(Precedence::sum);
    const i64 step = kernel().integer(node[2]).value_or(0);
    const std::string stride = loose(node[2]).text;
    const std::string name = give_name(id, "j");
    if (node.hint() == Hint::unroll) line("#pragma unroll");
    if (node.hint() == Hint::no_unroll) line("#pragma unroll 1");
    open(fmt::format("for ({} {} = {}; {} {} {}; {})", c_type(node.type), name, begin, name,
                     step < 0 ? '>' : '<', end,
                     step == 1 ? "++" + name : fmt::format("{} += {}", name, stride)));
    adopt_last_name();
  }

  void print_store(Id id) {
    const Node& node = kernel()[id];
    const Node* update = compound_assignment(id);
    const std::string target = (node.is_meant_race() ? as_volatile(node[0]) : phrase(node[0])).text;
    if (update != nullptr)
      return line(
          fmt::format("{} {}= {};", target, info(update->op).symbol, loose((*update)[1]).text));
    line(fmt::format("{} = {};", target, loose(node[1]).text));
  }

  void print_end(Id id) {
    const auto block =
        std::ranges::find_if(blocks_, [&](Id marker) { return kernel()[marker].end == id; });
    close();
    if (block == blocks_.end()) return;
    if (left_.contains(*block)) line(phrase(*block).text + ":;");
    blocks_.erase(block);
  }

  void statement(Id id) override {
    const Node& node = kernel()[id];
    switch (node.op) {
      case Op::launch: return;
      case Op::index:
        if (is_used(id) && node.name != 0) define(id, give_name(id, {}), spell(id));
        return;
      case Op::store:
      case Op::assign: return print_store(id);
      case Op::atomic: return print_atomic(id);
      case Op::subgroup: {
        const Scalar type = node[0] == Id::none ? Scalar::none : kernel()[node[0]].type;
        const std::string text =
            call(helpers_.subgroup(static_cast<Collective>(node.detail), type), node.operands());
        return define(id, give_name(id, collective_names[node.detail]), {text});
      }
      case Op::variable: {
        const std::string initial = node[0] == Id::none ? "0" : loose(node[0]).text;
        return line(fmt::format("{} {} = {};", note_type(node.type), give_name(id, "v"), initial));
      }
      case Op::declare: return print_declaration(node);
      case Op::barrier:
        if (is_lone_lane_) return;
        return line(syncs_global_ ? "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);"
                                  : "barrier(CLK_LOCAL_MEM_FENCE);");
      case Op::for_: return print_for(id);
      case Op::block: {
        // A label's scope is the whole function.
        const std::string label = c_identifier(node.name != 0 ? kernel().names[node.name] : "done");
        set_phrase(id, {labels_.insert(label).second
                            ? label
                            : fmt::format("fetchop_done{}", static_cast<u32>(id))});
        blocks_.push_back(id);
        return open("");
      }
      case Op::leave: return line(fmt::format("goto {};", phrase(node[0]).text));
      case Op::prefetch:
        return line(fmt::format("{}(&{});", helpers_.prefetch(), phrase(node[0]).text));
      case Op::report: {
        std::vector<std::string> fields;
        for (const Id operand : node.operands()) fields.push_back(loose(operand).text);
        const std::string helper =
            node.detail == notes_failure ? helpers_.note_failure() : helpers_.report_fault();
        return line(fmt::format("{}(&{});", helper, fmt::join(fields, ", ")));
      }
      default: return print_end(id);
    }
  }

  Helpers& helpers_;
  PerSymbol<std::string> names_;
  std::map<std::pair<SymbolId, std::size_t>, std::string> components_;
  std::vector<Id> blocks_;
  std::set<Id> left_;
  std::set<std::string> labels_;
  bool syncs_global_ = false;
  bool is_lone_lane_ = false;
  bool in_comment_ = false;
};

}  // namespace

std::string print_step(const Program::Step& step, std::vector<SymbolId>& arguments,
                       const Plan& plan, const Analysis& analysis, const Schedule& schedule,
                       Helpers& helpers) {
  return CPrinter{*step.kernel, helpers}.step_text(step, arguments, plan, analysis, schedule);
}

std::string print_table(const Symbol& table, SymbolId id) {
  const Scalar type = holds_bits(table) ? unsigned_of(table.type.scalar) : table.type.scalar;
  std::string text = fmt::format("__constant {} {}[{}] = {{", c_storage_type(type),
                                 table_name(table, id), table.contents.size());
  for (std::size_t at = 0; at < table.contents.size(); ++at) {
    text += fmt::format("{}{},", at % 8 == 0 ? "\n  " : " ",
                        literal(Constant::from_bits(type, table.contents[at].bits()), true).text);
  }
  return text + "\n};\n";
}

std::string print_formula(const KernelData& recipe, Id formula) {
  Helpers unused{Target{}};
  return CPrinter{recipe, unused}.formula(formula);
}

}  // namespace fetchop
