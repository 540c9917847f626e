#include "fetchop/compiler/verify.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "fetchop/expr/monoid.hpp"
#include "node_forms.hpp"

namespace fetchop {
namespace {

bool can_close(Op closer, Op marker) {
  switch (closer) {
    case Op::else_: return marker == Op::if_;
    case Op::update_test: return marker == Op::update;
    case Op::update_end: return marker == Op::update || marker == Op::update_test;
    default: return marker != Op::update && marker != Op::update_test;
  }
}

bool is_value(const Node& node) {
  return node.type != Scalar::none && node.op != Op::address && node.op != Op::variable &&
         node.op != Op::tuple && !node.is_atomic_reduce();
}

class Verifier {
 public:
  explicit Verifier(const KernelData& kernel)
      : kernel_{kernel},
        is_open_(kernel.nodes.size()),
        declarations_(kernel.symbols.size(), Id::none) {}

  void run() {
    for (const Id id : kernel_.nodes.keys()) {
      id_ = id;
      check_form();
      check_operands();
      check_scope();
      check_meaning();
    }
    if (!open_.empty()) {
      id_ = open_.back();
      fail("its scope is never closed");
    }
    check_launch();
    for (const Symbol& symbol : kernel_.symbols) check_symbol(symbol);
  }

 private:
  [[nodiscard]] const Node& node() const { return kernel_[id_]; }
  [[nodiscard]] const Node& operand(std::size_t at) const { return kernel_[node()[at]]; }

  [[nodiscard]] std::string described(Id id) const {
    const Node& shown = kernel_[id];
    std::string text = fmt::format("node {} ({}", static_cast<u32>(id), name_of(shown));
    if (shown.name != 0 && shown.name < kernel_.names.size())
      text += fmt::format(" '{}'", kernel_.names[shown.name]);
    if (shown.position.line != 0 && shown.position.file < kernel_.files.size())
      text += ", from " + line_of(kernel_.locate(id));
    return text + ")";
  }

  [[noreturn]] void fail_at(std::string_view subject, std::string_view cause) const {
    throw Error{fmt::format("kernel '{}' is malformed at {}: {}", kernel_.name, subject, cause)};
  }
  [[noreturn]] void fail(std::string_view cause) const { fail_at(described(id_), cause); }
  void require(bool holds, std::string_view cause) const {
    if (!holds) fail(cause);
  }

  // Structure.

  void check_form() const {
    const auto form = form_of(node().op);
    if (!form) fail("a finished kernel cannot hold this operation");
    require(kernel_.lowered || !form->is_lowered_only, "only a lowered kernel can hold it");
    const std::size_t count = node().operands().size();
    if (count < form->least_operands || count > form->most_operands)
      fail(fmt::format("it cannot have {} operands", count));
    require(count + static_cast<std::size_t>(std::ranges::count(node().slots, Id::none)) ==
                max_operands,
            "its operands have a gap");
    require(node().name < kernel_.names.size(), "its name does not exist");
    require(node().position.file < kernel_.files.size(), "its file does not exist");
    require(node().symbol == SymbolId::none || kernel_.symbols.keys().contains(node().symbol),
            "its symbol does not exist");
    require(!takes_hint(node().op) || node().detail < hint_names.size(),
            "its hint has no entry in hint_names");
  }

  [[nodiscard]] bool is_visible(Id id) const {
    const Id scope = opens_scope(kernel_[id].op) ? id : kernel_[id].scope;
    return scope == Id::none || is_open_[scope];
  }

  void check_operands() const {
    for (const Id used : node().operands()) {
      if (used >= id_)
        fail(fmt::format("it uses node {}, which does not precede it", static_cast<u32>(used)));
      if (!is_visible(used)) fail(fmt::format("it uses {} outside its scope", described(used)));
    }
  }

  void check_scope() {
    if (closes_scope(node().op)) {
      require(!open_.empty(), "there is no scope for it to close");
      closed_ = open_.back();
      if (!can_close(node().op, kernel_[closed_].op) || kernel_[closed_].end != id_)
        fail(fmt::format("it is not the end of {}", described(closed_)));
      is_open_[closed_] = false;
      open_.pop_back();
    }
    require(node().scope == (open_.empty() || is_leaf(node().op) ? Id::none : open_.back()),
            "it names another scope than the one around it");
    if (!opens_scope(node().op)) return;
    open_.push_back(id_);
    is_open_[id_] = true;
  }

  void check_launch() const {
    const Id launch = kernel_.launch;
    if (!kernel_.nodes.keys().contains(launch) || kernel_[launch].op != Op::launch ||
        kernel_[launch].scope != Id::none || next(kernel_[launch].end) != kernel_.nodes.next_key())
      fail_at("its launch", "there must be one, which lasts to the end of the kernel");
    Id expected = launch;
    const auto follows = [&](Id axis) {
      expected = next(expected);
      return axis == expected && kernel_[axis].op == Op::index;
    };
    if (kernel_.axes.empty() || !std::ranges::all_of(kernel_.axes, follows))
      fail_at("its launch", "its axes must follow it directly");
  }

  void check_symbol(const Symbol& symbol) const {
    const auto demand = [&](bool holds, std::string_view cause) {
      if (!holds) fail_at(fmt::format("symbol '{}'", symbol.name), cause);
    };
    const auto is_early = [&](Id id) { return id < kernel_.launch && is_value(kernel_[id]); };
    demand(static_cast<std::size_t>(symbol.role) < role_names.size(),
           "its role has no entry in role_names");
    for (const Id extent : symbol.extents)
      demand(is_early(extent) && is_integer(kernel_[extent].type),
             "its extents must be integers from before the launch");
    demand(symbol.value == Id::none ? symbol.role != Role::derived : is_early(symbol.value),
           "a derived scalar needs a value from before the launch");
    demand(!symbol.is_scalar() || symbol.slot + symbol.type.components() <= kernel_.slots,
           "its slot lies beyond those of the kernel");
    demand(!symbol.monoid || symbol.monoid->function.has_value(), "its monoid has no function");
  }

  // Types.

  /// `Scalar::none` admits any integer.
  void expect_value(std::size_t at, Scalar type) const {
    const Scalar given = value_type(at);
    if (type == Scalar::none ? is_integer(given) : given == type) return;
    fail(fmt::format("operand {} must be {}, not {}", at + 1,
                     type == Scalar::none ? "an integer" : name_of(type), name_of(given)));
  }
  void expect_values(std::size_t first, Scalar type) const {
    for (std::size_t at = first; at < node().operands().size(); ++at) expect_value(at, type);
  }
  Scalar value_type(std::size_t at) const {  // NOLINT(modernize-use-nodiscard): it also checks.
    if (!is_value(operand(at)))
      fail(fmt::format("operand {} must be a value, not {}", at + 1, described(node()[at])));
    return operand(at).type;
  }
  void expect_first(Op op, std::string_view what) const {
    if (operand(0).op != op)
      fail(fmt::format("operand 1 must be {}, not {}", what, described(node()[0])));
  }
  void expect_result(Scalar type) const {
    if (node().type != type)
      fail(fmt::format("it must yield {}, not {}", name_of(type), name_of(node().type)));
  }

  void check_operation() const {
    const Op op = node().op;
    const Scalar working = value_type(leading_operand(op));
    if (!includes(info(op).kinds, working))
      fail(fmt::format("it needs {}, not {}", describe(info(op).kinds), name_of(working)));
    for (std::size_t at = 0; at < info(op).arity; ++at)
      expect_value(at, operand_type(op, at, working));
    expect_result(result_type(op, working));
  }

  // Memory.

  [[nodiscard]] const Symbol& own_symbol() const {
    require(node().symbol != SymbolId::none, "it needs a symbol");
    return kernel_[node().symbol];
  }

  void check_address() const {
    const Symbol& array = own_symbol();
    require(!array.is_scalar(), "its symbol must be an array");
    expect_values(0, Scalar::none);
    // A pass may give a cell's number in place of its indices, and in its own arrays a start too.
    const std::size_t count = node().operands().size();
    const bool is_flat = count == 1 || (count == 2 && array.role > Role::lookup);
    if (count != array.extents.size() && !(kernel_.lowered && is_flat))
      fail(fmt::format("'{}' cannot take {} indices", array.name, count));
    if (!kernel_.lowered) expect_result(array.type.scalar);
  }

  /// Returns the type of the cell.
  Scalar check_access() const {  // NOLINT(modernize-use-nodiscard): some accesses have no type.
    expect_first(Op::address, "an address");
    const Symbol& array = kernel_[operand(0).symbol];
    const Id declaration = declarations_[operand(0).symbol];
    if ((array.role == Role::local || array.role == Role::private_) &&
        (declaration == Id::none || !is_visible(declaration)))
      fail(fmt::format("'{}' is not declared here", array.name));
    const Op op = node().op;
    if (array.is_read_only() && (op == Op::store || op == Op::atomic || op == Op::update))
      fail(fmt::format("'{}' is read-only", array.name));
    return operand(0).type;
  }

  void check_atomic() const {
    require(node().atomic() <= AtomicOp::reduce, "there is no such atomic");
    const AtomicInfo& row = info(node().atomic());
    expect_result(check_access());
    if (node().operands().size() != row.arity) fail(fmt::format("it needs {} operands", row.arity));
    if (!includes(row.kinds, node().type))
      fail(fmt::format("it needs {}, not {}", describe(row.kinds), name_of(node().type)));
    if (!node().is_atomic_reduce()) return expect_values(1, node().type);
    const Monoid* const monoid = kernel_.monoid_of(id_);
    require(monoid != nullptr, "its array has no monoid");
    expect_result(monoid->type.scalar);
    expect_component(1);
    if (kernel_.components_of(node()[1]).size() != monoid->type.components())
      fail(fmt::format("'{}' combines values of {}", monoid->name, to_string(monoid->type)));
  }

  void expect_component(std::size_t at) const {
    if (operand(at).op != Op::tuple) return expect_value(at, node().type);
    expect_result(operand(at).type);
  }

  void check_meaning() {
    const std::size_t count = node().operands().size();
    if (is_operation(node().op)) return check_operation();
    switch (node().op) {
      case Op::convert: value_type(0); break;
      case Op::bitcast:
        require(bytes_of(value_type(0)) == bytes_of(node().type), "it must keep the width");
        break;
      case Op::constant:
        require(node().type != Scalar::none && node().constant().bits() == node().bits,
                "its bits do not fit its type");
        break;
      case Op::parameter:
        require(own_symbol().is_scalar() && node().detail < own_symbol().type.components(),
                "it must be a component of a scalar symbol");
        return expect_result(own_symbol().type.scalar);
      case Op::address: return check_address();
      case Op::row_length:
        require(own_symbol().jagged, "its array must have jagged rows");
        return expect_value(0, Scalar::none);
      case Op::tuple:
        for (std::size_t at = 0; at < count; ++at) expect_component(at);
        break;
      case Op::load:
      case Op::peek:
      case Op::update: return expect_result(check_access());
      case Op::locate:
      case Op::touch:
      case Op::prefetch: check_access(); break;
      case Op::store: return expect_value(1, check_access());
      case Op::atomic: return check_atomic();
      case Op::variable:
        require(node().type != Scalar::none, "it needs a type");
        return expect_values(0, node().type);
      case Op::read:
        expect_first(Op::variable, "a variable");
        return expect_result(operand(0).type);
      case Op::assign:
        expect_first(Op::variable, "a variable");
        return expect_value(1, operand(0).type);
      case Op::declare:
        require(own_symbol().role == Role::local || own_symbol().role == Role::private_,
                "only local and private arrays are declared");
        declarations_[node().symbol] = id_;
        break;
      case Op::subgroup:
        require(node().detail < collective_names.size(), "there is no such collective");
        for (std::size_t at = 0; at < count; ++at) value_type(at);
        break;
      case Op::check: expect_value(0, Scalar::boolean); return expect_values(1, Scalar::none);
      case Op::report:
        check_access();
        for (std::size_t at = 1; at < count; ++at) value_type(at);
        break;
      case Op::item: return expect_values(0, Scalar::none);
      case Op::launch: return require(id_ == kernel_.launch, "a kernel has only one launch");
      case Op::index:
        require(std::ranges::count(kernel_.axes, id_) == 1, "it is not among the kernel's axes");
        return expect_values(0, Scalar::none);
      case Op::if_: return expect_value(0, Scalar::boolean);
      case Op::for_:
        require(is_integer(node().type), "its counter must be an integer");
        return expect_values(0, node().type);
      case Op::update_test:
        expect_value(0, kernel_[closed_].type);
        return expect_result(operand(0).type);
      case Op::update_end:
        expect_value(0,
                     kernel_[closed_].op == Op::update ? kernel_[closed_].type : Scalar::boolean);
        return expect_result(operand(0).type);
      case Op::break_unless: expect_value(0, Scalar::boolean); [[fallthrough]];
      case Op::break_:
      case Op::continue_: return require(kernel_.loop_around(id_) != Id::none, "it is in no loop");
      case Op::leave: return expect_first(Op::block, "a block");
      default: break;
    }
  }

  const KernelData& kernel_;
  /// The node being checked.
  Id id_ = Id::none;
  /// The markers around it, outermost first.
  std::vector<Id> open_;
  PerNode<bool> is_open_;
  /// The marker of the scope that closed last.
  Id closed_ = Id::none;
  PerSymbol<Id> declarations_;
};

}  // namespace

void verify(const KernelData& kernel) { Verifier{kernel}.run(); }

}  // namespace fetchop
