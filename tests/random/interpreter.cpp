#include "interpreter.hpp"

#include <algorithm>

#include "fetchop/compiler/evaluate.hpp"
#include "fetchop/expr/host_arithmetic.hpp"
#include "fetchop/expr/monoid.hpp"

namespace fetchop::test {
namespace {

struct Faulted : std::exception {};

using Memory = std::map<SymbolId, std::vector<Constant>>;

Constant must(std::optional<Constant> value) {
  if (!value) throw Faulted{};
  return *value;
}

i64 index_below(Constant index, i64 extent) {
  if (index.is_negative() || index.bits() >= static_cast<u64>(extent)) throw Faulted{};
  return index.integer();
}

/// One item, which can stop at a barrier and go on later.
class Item {
 public:
  Item(const KernelData& kernel, const std::vector<Constant>& scalars,
       std::map<SymbolId, HostView>& arrays)
      : kernel_{kernel}, scalars_{scalars}, arrays_{arrays}, values_(kernel.nodes.size()) {
    while (at_ != kernel.launch) step();
  }

  [[nodiscard]] Constant value(Id id) const { return values_[id]; }

  void start(const Shape& indices, Memory& local) {
    for (std::size_t axis = 0; axis < indices.size(); ++axis)
      values_[kernel_.axes[axis]] = Constant::of(indices[axis]);
    local_ = &local;
    at_ = kernel_.body().first;
  }

  /// Returns whether it stopped at a barrier.
  bool resume() {
    while (at_ != kernel_.body().last) {
      const bool waits = kernel_[at_].op == Op::barrier;
      step();
      if (waits) return true;
    }
    return false;
  }

 private:
  [[nodiscard]] bool is_true(Id id) const { return values_[id].bits() != 0; }

  Constant& cell(Id address) {
    const Node& node = kernel_[address];
    const Symbol& array = kernel_[node.symbol];
    i64 number = 0;
    for (std::size_t at = 0; at < array.extents.size(); ++at) {
      const i64 extent = values_[array.extents[at]].integer();
      number = number * extent + index_below(values_[node[at]], extent);
    }
    const auto components = static_cast<i64>(array.type.components());
    if (array.is_array_parameter()) {
      HostView& view = arrays_.at(node.symbol);
      const i64 start = view.starts[static_cast<std::size_t>(number / components)];
      if (start < 0) throw Faulted{};
      return view.storage[static_cast<std::size_t>(start + number % components)];
    }
    std::vector<Constant>& cells = (array.role == Role::local ? *local_ : private_)[node.symbol];
    if (cells.empty()) cells = array.contents;
    cells.resize(static_cast<std::size_t>(kernel_.fixed_size(node.symbol)),
                 Constant::zero(array.type.scalar));
    return cells[static_cast<std::size_t>(number)];
  }

  Constant row_length(const Node& node) {
    const HostView& view = arrays_.at(node.symbol);
    const auto row =
        view.starts.begin() + index_below(values_[node[0]], view.shape[0]) * view.shape[1];
    return Constant::of(static_cast<i64>(
        std::count_if(row, row + view.shape[1], [](i64 start) { return start >= 0; })));
  }

  Constant atomic(const Node& node) {
    Constant& target = cell(node[0]);
    const auto operand = [&](std::size_t at) {
      return node[at] == Id::none ? target : values_[node[at]];
    };
    if (node.atomic() == AtomicOp::div && is_integer(node.type) && operand(1).bits() == 0)
      throw Faulted{};
    return std::exchange(
        target, with_host_type(node.type, [&]<class T>(T) {
          return Constant::of(host::result_of(node.atomic(), target.as<T>(), operand(1).as<T>(),
                                              operand(2).as<T>()));
        }));
  }

  /// The monoid's function is a kernel, and is interpreted as one.
  void atomic_reduce(const Node& node) {
    const KernelData& function = *kernel_[kernel_[node[0]].symbol].monoid->function.value();
    const std::vector<Id> components = kernel_.components_of(node[1]);
    const std::span target{&cell(node[0]), components.size()};
    std::vector<Constant> operands{target.begin(), target.end()};
    for (const Id component : components) operands.push_back(values_[component]);
    constexpr SymbolId result{2};
    std::map<SymbolId, HostView> arrays{{result, {{target.begin(), target.end()}, {1}, {0}}}};
    if (!interpret(function, operands, arrays)) throw Faulted{};
    std::ranges::copy(arrays[result].storage, target.begin());
  }

  Constant end_update(const Node& node) {
    Constant& target = cell(kernel_[update_][0]);
    if (node.type != Scalar::boolean) return std::exchange(target, values_[node[0]]);
    if (is_true(node[0])) target = values_[kernel_[update_].end];
    return values_[node[0]];
  }

  /// Whether the loop's counter, in unbounded arithmetic, has not yet reached its end.
  bool counts_on(Id loop, bool is_first) {
    const Node& node = kernel_[loop];
    const Constant step = values_[node[2]];
    if (step.bits() == 0) throw Faulted{};
    const auto is_before = [&](Constant a, Constant b) {
      return must(evaluate(step.is_negative() ? Op::gt : Op::lt, Scalar::boolean, std::array{a, b}))
                 .bits() != 0;
    };
    const Constant counter =
        is_first ? values_[node[0]]
                 : must(evaluate(Op::add, node.type, std::array{values_[loop], step}));
    const bool has_wrapped = !is_first && !is_before(values_[loop], counter);
    values_[loop] = counter;
    return !has_wrapped && is_before(counter, values_[node[1]]);
  }

  void go_round(Id loop) {
    at_ = next(kernel_[loop].op == Op::loop || counts_on(loop, false) ? loop : kernel_[loop].end);
  }
  void skip(Id marker) { at_ = next(kernel_[marker].end); }

  void step() {
    const Id id = std::exchange(at_, next(at_));
    const Node& node = kernel_[id];
    Constant& result = values_[id];
    switch (node.op) {
      case Op::constant: result = node.constant(); break;
      case Op::parameter: result = scalars_[kernel_[node.symbol].slot + node.detail]; break;
      case Op::row_length: result = row_length(node); break;
      case Op::load: result = cell(node[0]); break;
      case Op::store: cell(node[0]) = values_[node[1]]; break;
      case Op::atomic:
        if (node.is_atomic_reduce()) return atomic_reduce(node);
        result = atomic(node);
        break;
      case Op::variable:
        result = node[0] == Id::none ? Constant::zero(node.type) : values_[node[0]];
        break;
      case Op::read:
      case Op::update_test: result = values_[node[0]]; break;
      case Op::assign: values_[node[0]] = values_[node[1]]; break;
      case Op::declare: private_.erase(node.symbol); break;
      case Op::update:
        result = cell(node[0]);
        update_ = id;
        break;
      case Op::update_end: result = end_update(node); break;
      case Op::if_:
        if (!is_true(node[0])) skip(id);
        break;
      case Op::else_: skip(id); break;
      case Op::for_:
        if (!counts_on(id, true)) skip(id);
        break;
      case Op::end:
        if (const Id loop = loop_closed_by(id); loop != Id::none) go_round(loop);
        break;
      case Op::break_unless:
        if (!is_true(node[0])) skip(kernel_.loop_around(id));
        break;
      case Op::break_: skip(kernel_.loop_around(id)); break;
      case Op::continue_: go_round(kernel_.loop_around(id)); break;
      case Op::leave: skip(node[0]); break;
      case Op::return_: at_ = kernel_.body().last; break;
      case Op::address:
      case Op::tuple:
      case Op::barrier:
      case Op::loop:
      case Op::block: break;
      default: {
        std::vector<Constant> operands;
        for (const Id operand : node.operands()) operands.push_back(values_[operand]);
        result = must(evaluate(node.op, node.type, operands));
      }
    }
  }

  [[nodiscard]] Id loop_closed_by(Id end) const {
    const Id last = previous(end);
    const Id marker = kernel_[last].end == end ? last : kernel_[last].scope;
    return is_loop(kernel_[marker].op) ? marker : Id::none;
  }

  const KernelData& kernel_;
  const std::vector<Constant>& scalars_;
  std::map<SymbolId, HostView>& arrays_;
  PerNode<Constant> values_;
  Memory private_;
  Memory* local_ = nullptr;
  Id at_{};
  Id update_ = Id::none;
};

void fill_outputs(const KernelData& kernel, std::map<SymbolId, HostView>& arrays) {
  for (auto& [id, view] : arrays) {
    for (const i64 start : view.starts) {
      if (kernel[id].role == Role::out && start >= 0)
        std::ranges::copy(kernel[id].contents, view.storage.begin() + start);
    }
  }
}

}  // namespace

bool interpret(const KernelData& kernel, const std::vector<Constant>& scalars,
               std::map<SymbolId, HostView>& arrays) try {
  fill_outputs(kernel, arrays);
  const Item before_launch{kernel, scalars, arrays};
  Shape bounds;
  i64 items = 1;
  for (const Id axis : kernel.axes) {
    items *= bounds.emplace_back(before_launch.value(kernel[axis][0]).integer());
    if (bounds.back() < 0) throw Faulted{};
  }
  for (i64 first = 0; first < items; first += kernel.lanes()) {
    Memory local;
    std::vector<Item> lanes(static_cast<std::size_t>(kernel.lanes()), before_launch);
    i64 item = first;
    for (Item& lane : lanes) {
      Shape indices(bounds.size());
      i64 rest = item++;
      for (std::size_t axis = bounds.size(); axis-- > 0; rest /= bounds[axis])
        indices[axis] = rest % bounds[axis];
      lane.start(indices, local);
    }
    while (std::ranges::count_if(lanes, &Item::resume) > 0) {
    }
  }
  return true;
} catch (const Faulted&) {
  return false;
}

}  // namespace fetchop::test
