#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fetchop/expr/kernel.hpp"

namespace fetchop {

/// Branches and loops may nest this deep. OpenCL compilers stop at 256.
inline constexpr std::size_t max_nesting = 200;
/// A gigabyte of nodes, which no driver would compile.
inline constexpr std::size_t max_nodes = std::size_t{1} << 24;
/// Parameters, extents and declared arrays together. Devices take about a hundred arguments.
inline constexpr std::size_t max_symbols = 8192;

/// The untyped builder: the one place that enforces the rules of the language. The typed handles,
/// the parser and the passes all go through it. It works on scalars; `term.hpp` adds vectors.
///
/// Pure nodes are folded and numbered by value. Effects are recorded where they are written.
/// A broken rule throws a `KernelError` at the place last given to `at`.
class IrBuilder {
 public:
  IrBuilder(std::string_view name, Location where);

  /// Starts a pass's output: the symbols and names of `source`, and no nodes yet.
  static IrBuilder successor(const KernelData& source);

  /// The kernel so far. References into it last until the next node is added.
  [[nodiscard]] const KernelData& kernel() const { return kernel_; }
  [[nodiscard]] Scalar type(Id id) const { return kernel_[id].type; }

  IrBuilder& at(Location where);
  void at(Position position) { position_ = position; }
  [[nodiscard]] Position position() const { return position_; }
  [[nodiscard]] Location location() const { return kernel_.locate(position_); }
  [[noreturn]] void refuse(std::string_view cause) const;

  // Symbols.
  SymbolId add_symbol(std::string_view name, Role role, Type type);
  void rename(SymbolId parameter, std::string_view name);
  /// Gives an array its dimensions. `Id::none` as the second of two makes the rows jagged.
  void set_extents(SymbolId array, std::span<const Id> extents);
  void set_contents(SymbolId array, std::span<const Literal> components);
  /// Names the reduction that `atomic_reduce` applies to an array, which can have only one.
  void set_monoid(SymbolId array, std::shared_ptr<const Monoid> monoid);
  /// The integer scalar or extent with this name, as `i64`. A new name makes a new extent.
  Id extent(std::string_view name);
  /// Brings a local or private array into scope, zeroed unless the hint says otherwise.
  void declare(SymbolId array, Hint hint = Hint::none);
  /// For passes, which may change a symbol freely.
  Symbol& edit(SymbolId symbol) { return kernel_.symbols[symbol]; }

  // Values.
  Id constant(Constant value);
  Id literal(const Literal& value, Scalar type);
  Id parameter(SymbolId scalar, std::size_t component = 0);
  Id apply(Op operation, std::span<const Id> operands, bool exact = false);
  Id apply(Op operation, std::initializer_list<Id> operands, bool exact = false) {
    return apply(operation, std::span{operands}, exact);
  }
  Id convert(Scalar to, Id value);
  Id bitcast(Scalar to, Id value);
  Id row_length(SymbolId array, Id row);
  /// One operand that stands for all components; of just one, that component itself.
  Id tuple(std::span<const Id> components);
  /// Shows `name` for the node in printed text, unless it has one already.
  Id name(Id id, std::string_view name);

  // Memory.
  Id address(SymbolId array, std::span<const Id> indices);
  Id load(Id address);
  Id atomic_load(Id address);
  void atomic_store(Id address, Id value);
  /// Takes back a load whose value was never used; `a[i]` in C++ loads before `&` or `=` is seen.
  void retract(Id load);
  void store(Id address, Id value);
  /// Returns the old value. For `reduce`, it is `atomic_reduce` and returns `Id::none`.
  Id atomic(AtomicOp op, Id address, std::span<const Id> values);
  /// Combines one value of the array's monoid into the element whose component 0 is at `address`.
  void atomic_reduce(Id address, std::span<const Id> components);
  Id variable(Id initial);
  Id read(Id variable);
  void assign(Id variable, Id value);
  void barrier();

  // Structure. Each `begin_` is closed by `end`, but for updates.
  /// Both return the axes' indices.
  std::vector<Id> begin_parallel(std::span<const Id> bounds);
  std::vector<Id> begin_groups(std::span<const Id> groups, std::span<const Id> lanes);
  Id begin_if(Id condition);
  Id begin_else();
  Id begin_for(Id begin, Id end, Id step, Hint hint = Hint::none);
  Id begin_loop();
  Id begin_block(Hint hint = Hint::none);
  void end();
  Id begin_update(Id address);
  Id begin_update_test(Id new_value);
  Id end_update(Id result);
  /// `break_`, `continue_` or `return_`.
  void jump(Op op);
  void break_unless(Id condition);
  void leave(Id block);

  // For lazy operators, whose result type is known only inside their branches.
  /// Leaves room for `count` variables, and returns the first place.
  Id reserve(std::size_t count);
  void declare_reserved(Id place, Scalar type);
  /// Erases the finished `if` at `marker`, and its assignments to the places in `results`,
  /// provided that running both branches can do no harm.
  bool flatten(Id marker, Keys<Id> results);

  /// Adds a node without checking its types; for copies and the nodes that only passes make.
  Id append(Node node);

  /// Checks the rules that concern the whole kernel. The builder is spent afterwards.
  Kernel finish();
  /// The same, but a race is left in `KernelData::refusal` for the caller to throw.
  Kernel finish_with_refusal();
  /// The same for a pass whose output is an ordinary kernel again, with its faults implicit. Its
  /// sources have been searched for races, so it is not.
  Kernel finish_as_source(std::string_view name);

 private:
  /// What the builder knows of a node beyond the IR.
  struct Notes {
    bool used = false;
    /// 8- or 16-bit arithmetic went into the value.
    bool may_have_wrapped = false;
  };

  IrBuilder() = default;

  const Node& use_any(Id id);
  const Node& use(Id value);
  void expect(Id value, Scalar type, std::string_view what);
  Id index(Id value);

  Id size(Id value, std::string_view what);
  Id host_cap(Id bound);
  const Symbol& accessed(Id address);
  const Symbol& updated(Id address, std::string_view operation, Kinds kinds);
  void check_name(std::string_view name) const;
  void check_parameter_name(std::string_view name) const;
  void check_placement(const Node& node) const;
  void open_launch();
  Id add_axis(Axis axis, Id bound, Id cap);

  [[nodiscard]] bool is_visible(Id id) const;
  [[nodiscard]] Id innermost(bool (*matches)(Op)) const;
  Id simplified(Node& node);
  Id& numbering_slot(const Node& node);
  Id push(Node node);
  KernelData take_kernel();

  KernelData kernel_;
  PerNode<Notes> notes_;
  PerSymbol<Id> declarations_;
  std::vector<Id> open_;
  /// An open-addressing hash set of the pure nodes.
  std::vector<Id> numbering_;
  std::size_t numbered_ = 0;
  Position position_;
  bool finished_ = false;
};

/// Words of `.fop` that cannot be names.
bool is_reserved_word(std::string_view word);

}  // namespace fetchop
