#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "fetchop/expr/atomic_operations.hpp"
#include "fetchop/expr/constant.hpp"
#include "fetchop/expr/error.hpp"
#include "fetchop/expr/table.hpp"

namespace fetchop {

struct Monoid;

inline constexpr std::size_t max_rank = 4;
/// An address has an index for each dimension, and up to two more for the component.
inline constexpr std::size_t max_operands = max_rank + 2;
/// Launches refuse larger extents and domains, so index arithmetic cannot overflow.
inline constexpr i64 max_extent = i64{1} << 48;

/// A `Location` whose file name is kept by the kernel.
struct Position {
  u32 line = 0;
  u16 column = 0;
  u16 file = 0;
};

enum class Axis : u8 { item, group, lane };

/// The `detail` of a `subgroup` node.
enum class Collective : u8 { first, all, add, min, max, is_leader };

inline constexpr std::array<std::string_view, 6> collective_names{"first", "all", "add",
                                                                  "min",   "max", "is_leader"};

/// The `detail` of loops, blocks and declarations.
enum class Hint : u8 {
  none,
  unroll,          ///< a loop of few, constant trips
  no_unroll,       ///< a loop that must stay one, to be vectorised or to keep the code small
  catches_faults,  ///< a block that a faulting lane leaves, in place of the kernel
  uninitialised,   ///< an array that is written before it is read
  // What the loops and blocks that passes make are for. Later passes find them by these.
  items,     ///< a CPU core's loop over neighbouring items
  strips,    ///< the loop over strips of those, which stay in cache
  blocks,    ///< the loop over blocks of a constant number of items
  places,    ///< the loop over the items of one block
  one_item,  ///< the block in which a GPU's lane runs one item, after which the lanes meet
};

/// How lowered text spells each `Hint`, in the same order.
inline constexpr auto hint_names = std::to_array<std::string_view>(
    {"none", "unroll", "no_unroll", "catches_faults", "uninitialised", "items", "strips", "blocks",
     "places", "one_item"});

/// One step of a kernel. All values are scalars: the builder splits vectors and matrices.
struct Node {
  Op op = Op::erased;
  Scalar type = Scalar::none;
  u8 detail = 0;
  /// Known not to overflow, so C's own arithmetic gives the right value. On an atomic, it says
  /// that no other work-item touches the cell meanwhile.
  bool exact = false;
  std::array<Id, max_operands> slots{Id::none, Id::none, Id::none, Id::none, Id::none, Id::none};
  SymbolId symbol = SymbolId::none;
  u64 bits = 0;

  /// The marker of the innermost scope around the node. A closing node lies outside its scope.
  Id scope = Id::none;
  /// For a marker, the node that closes its scope.
  Id end = Id::none;
  /// Indexes `KernelData::names`; 0 is no name.
  u32 name = 0;
  Position position{};

  static Node make(Op op, Scalar type, std::span<const Id> operands);
  static Node make(Op op, Scalar type = Scalar::none, std::initializer_list<Id> operands = {}) {
    return make(op, type, std::span{operands});
  }

  [[nodiscard]] std::span<const Id> operands() const {
    std::size_t count = 0;
    while (count < max_operands && slots[count] != Id::none) ++count;
    return {slots.data(), count};
  }
  Id operator[](std::size_t operand) const { return slots[operand]; }

  [[nodiscard]] Constant constant() const { return Constant::from_bits(type, bits); }
  [[nodiscard]] AtomicOp atomic() const { return static_cast<AtomicOp>(detail); }
  [[nodiscard]] Axis axis() const { return static_cast<Axis>(detail); }
  [[nodiscard]] Hint hint() const { return static_cast<Hint>(detail); }
  [[nodiscard]] bool is_atomic_reduce() const {
    return op == Op::atomic && atomic() == AtomicOp::reduce;
  }
  /// Whether a load or store is an `atomic_load` or `atomic_store`.
  [[nodiscard]] bool is_meant_race() const { return detail == meant_race; }
};

enum class Role : u8 {
  // What callers pass by position.
  in,
  out,
  inout,
  scalar,
  extent,  ///< bound by an array's shape, or by name
  // Arrays that the kernel declares.
  local,
  private_,
  table,
  // What passes add.
  derived,   ///< a scalar that the host computes from `value`
  supplied,  ///< a scalar that the runtime knows, such as a stride
  lookup,    ///< a read-only array that the runtime knows, such as an index list
  scratch,
};

/// How text spells each `Role`, in the same order.
inline constexpr auto role_names =
    std::to_array<std::string_view>({"in", "out", "inout", "scalar", "extent", "local", "private",
                                     "table", "derived", "supplied", "lookup", "scratch"});

/// A named array or scalar.
struct Symbol {
  std::string name;
  Role role = Role::scalar;
  Type type{};
  /// One for each dimension, then the element type's rows and columns: to the IR, an array of
  /// vectors is an array of scalars with one more dimension.
  std::vector<Id> extents{};
  /// Rows have lengths of their own, and the second extent is that of the longest.
  bool jagged = false;
  /// An `out` array that is set even where a launch keeps its outputs.
  bool is_always_set = false;
  /// An `out` array that a launch need not set, unless it is reproducible.
  bool may_stay_unset = false;
  /// Each item adds at most one to it, so a launch may have no more items than its type can count.
  bool counts_items = false;
  /// It takes an array of the other signedness too. An index means the same in both, or is out of
  /// range.
  bool holds_indices = false;
  /// What faults call it, if not `name`.
  std::string label{};
  /// One element for an `out` array, or a whole table, by component.
  std::vector<Constant> contents{};
  /// The reduction with which `atomic_reduce` updates the array.
  std::shared_ptr<const Monoid> monoid{};
  Id value = Id::none;
  /// Where a scalar's first component lies among the values of a launch.
  std::size_t slot = 0;
  Position position{};

  [[nodiscard]] std::size_t rank() const { return extents.size() - type.rank(); }
  [[nodiscard]] const std::string& shown_name() const { return label.empty() ? name : label; }
  [[nodiscard]] bool is_positional() const { return role <= Role::scalar; }
  /// A parameter or an extent, which a launch may bind by name.
  [[nodiscard]] bool is_bindable() const { return role <= Role::extent; }
  [[nodiscard]] bool is_array_parameter() const { return role <= Role::inout; }
  [[nodiscard]] bool is_scalar() const {
    return role == Role::scalar || role == Role::extent || role == Role::derived ||
           role == Role::supplied;
  }
  [[nodiscard]] bool is_read_only() const {
    return role == Role::in || role == Role::table || role == Role::lookup;
  }
  [[nodiscard]] bool is_global() const {
    return is_array_parameter() || role == Role::lookup || role == Role::scratch;
  }
};

/// The IR: nodes in program order, so analyses are loops and need no recursion.
struct KernelData {
  std::string name;
  Position position;
  PerSymbol<Symbol> symbols;
  PerNode<Node> nodes;
  std::vector<std::string> names{""};
  std::vector<std::string> files{""};
  /// The `launch` node.
  Id launch = Id::none;
  /// The `index` nodes, which follow it: groups before lanes, slowest first.
  std::vector<Id> axes;
  /// How many scalar components a launch binds.
  std::size_t slots = 0;
  /// Passes have made faults explicit, so unused loads and divisions mean nothing.
  bool lowered = false;
  /// The race for which it is refused, where that must not keep the rest of its file from use.
  std::optional<KernelError> refusal{};

  const Node& operator[](Id id) const { return nodes[id]; }
  const Symbol& operator[](SymbolId id) const { return symbols[id]; }

  [[nodiscard]] Keys<Id> prelude() const { return {Id{}, launch}; }
  /// What each item runs, without the axes and the closing `end`.
  [[nodiscard]] Keys<Id> body() const { return {next(axes.back()), nodes[launch].end}; }
  [[nodiscard]] Keys<Id> inside(Id marker) const { return {next(marker), nodes[marker].end}; }
  [[nodiscard]] bool has_groups() const { return nodes[axes.front()].axis() == Axis::group; }
  /// The work-group size of a `groups` kernel.
  [[nodiscard]] i64 lanes() const;

  [[nodiscard]] Location locate(Position at) const { return {files[at.file], at.line, at.column}; }
  [[nodiscard]] Location locate(Id id) const { return locate(nodes[id].position); }
  [[nodiscard]] std::optional<SymbolId> find(std::string_view symbol_name) const;
  /// The array that an access reads or writes.
  [[nodiscard]] SymbolId array_of(Id access) const { return nodes[nodes[access][0]].symbol; }
  /// Whether two accesses have the same indices. In different branches, their addresses are
  /// different nodes all the same.
  [[nodiscard]] bool index_alike(Id one, Id other) const {
    return nodes[nodes[one][0]].slots == nodes[nodes[other][0]].slots;
  }
  /// What an `atomic` node combines by, or null if its updates cannot be regrouped.
  [[nodiscard]] const Monoid* monoid_of(Id atomic) const;
  /// The scalars of a tuple in order, or else the value itself.
  [[nodiscard]] std::vector<Id> components_of(Id value) const;
  /// The value of an integer constant that fits `i64`.
  [[nodiscard]] std::optional<i64> integer(Id id) const;
  /// The scalars in an array whose extents are constants.
  [[nodiscard]] i64 fixed_size(SymbolId array) const;
  /// The innermost loop around a node.
  [[nodiscard]] Id loop_around(Id id) const;
  /// The `update_end` of the custom atomic that `update` opens.
  [[nodiscard]] Id update_result(Id update) const;
  /// The last node of the statement that starts at `first`: itself, or what closes its last scope.
  [[nodiscard]] Id statement_end(Id first) const;

  /// Whether a pure node or load can fault, which makes it count even when unused.
  [[nodiscard]] bool may_fault(const Node& node) const;
  /// Throws `refusal`, if there is one.
  void require_accepted() const;
};

/// A finished kernel. It is immutable, cheap to copy and safe to share between threads.
class Kernel {
 public:
  explicit Kernel(KernelData data) : data_{std::make_shared<const KernelData>(std::move(data))} {}

  [[nodiscard]] const std::string& name() const { return data_->name; }

  const KernelData& operator*() const { return *data_; }
  const KernelData* operator->() const { return data_.get(); }

  /// Equal for copies of one kernel; lets a cache notice that the kernel is gone.
  [[nodiscard]] std::weak_ptr<const KernelData> identity() const { return data_; }

 private:
  std::shared_ptr<const KernelData> data_;
};

}  // namespace fetchop
