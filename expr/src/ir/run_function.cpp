#include "run_function.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "fetchop/compiler/evaluate.hpp"
#include "splice.hpp"

namespace fetchop {
namespace {

using Outcome = FunctionResult::Outcome;

/// A value outside the operator's domain may send it into a loop that never ends.
constexpr int max_steps = 10'000;

/// The float functions that reductions are likely to call, and that `evaluate` leaves to devices.
std::optional<double> float_function(Op op, double x, double y, double z) {
  switch (op) {
    case Op::copysign: return std::copysign(x, y);
    case Op::fdim: return std::fdim(x, y);
    case Op::fma: return std::fma(x, y, z);
    case Op::hypot: return std::hypot(x, y);
    case Op::sqrt: return std::sqrt(x);
    case Op::rsqrt: return 1 / std::sqrt(x);
    case Op::cbrt: return std::cbrt(x);
    case Op::pow:
    case Op::powr: return std::pow(x, y);
    case Op::exp: return std::exp(x);
    case Op::exp2: return std::exp2(x);
    case Op::exp10: return std::pow(10, x);
    case Op::expm1: return std::expm1(x);
    case Op::log: return std::log(x);
    case Op::log2: return std::log2(x);
    case Op::log10: return std::log10(x);
    case Op::log1p: return std::log1p(x);
    case Op::atan2: return std::atan2(x, y);
    case Op::round: return std::round(x);
    case Op::rint: return std::rint(x);
    default: return std::nullopt;
  }
}

std::optional<Constant> library_function(Op op, std::span<const Constant> operands) {
  const Scalar type = operands.front().type();
  if (operands.back().type() != type || !is_float(type)) return std::nullopt;
  const auto result = float_function(op, operands.front().real(),
                                     operands[operands.size() / 2].real(), operands.back().real());
  return result ? std::optional{Constant::from_real(type, *result)} : std::nullopt;
}

class Run {
 public:
  Run(const KernelData& function, const HostValue& a, const HostValue& b)
      : function_{function}, a_{a}, b_{b}, values_(function.nodes.size()), result_(a.size()) {}

  FunctionResult finish() {
    for (int steps = 0; steps < max_steps && !failure_; ++steps) {
      if (at_ == function_.body().last) return {Outcome::returned, result_};
      step(std::exchange(at_, next(at_)));
    }
    return {failure_.value_or(Outcome::unknown)};
  }

 private:
  [[nodiscard]] bool is_true(Id id) const { return values_[id].bits() != 0; }

  Constant computed(Op op, Scalar type, std::span<const Constant> operands) {
    if (const auto value = evaluate(op, type, operands)) return *value;
    const bool is_library = is_library_function(op);
    if (const auto value = is_library ? library_function(op, operands) : std::nullopt)
      return *value;
    failure_ = is_library ? Outcome::unknown : Outcome::faulted;
    return {};
  }

  /// A scalar of a table or a private array.
  Constant& cell(Id address) {
    const Node& node = function_[address];
    const Symbol& array = function_[node.symbol];
    u64 number = 0;
    for (std::size_t at = 0; at < array.extents.size(); ++at) {
      const u64 extent = function_[array.extents[at]].bits;
      if (values_[node[at]].bits() >= extent) failure_ = Outcome::faulted;
      number = number * extent + values_[node[at]].bits();
    }
    const Constant initial =
        number < array.contents.size() ? array.contents[number] : Constant::zero(node.type);
    return arrays_[node.symbol].try_emplace(number, initial).first->second;
  }

  void skip(Id marker) { at_ = next(function_[marker].end); }

  /// Starts a trip of a `for` with this counter, unless the loop is over.
  void start_trip(Id loop, Constant counter, bool is_first) {
    const Node& node = function_[loop];
    const Op before = values_[node[2]].is_negative() ? Op::gt : Op::lt;
    const auto is_before = [&](Constant x, Constant y) {
      return computed(before, Scalar::boolean, std::array{x, y}).bits() != 0;
    };
    const bool has_wrapped = !is_first && !is_before(values_[loop], counter);
    values_[loop] = counter;
    at_ = next(has_wrapped || !is_before(counter, values_[node[1]]) ? node.end : loop);
  }

  void go_round(Id loop) {
    const Node& node = function_[loop];
    at_ = next(loop);
    if (node.op == Op::for_)
      start_trip(loop, computed(Op::add, node.type, std::array{values_[loop], values_[node[2]]}),
                 false);
  }

  void step(Id id) {
    const Node& node = function_[id];
    Constant& value = values_[id];
    switch (node.op) {
      case Op::constant: value = node.constant(); break;
      case Op::parameter: value = (node.symbol == left_of_function ? a_ : b_)[node.detail]; break;
      case Op::load: value = cell(node[0]); break;
      case Op::store:
        (function_.array_of(id) == result_of_function ? result_[stored_component(function_, id)]
                                                      : cell(node[0])) = values_[node[1]];
        break;
      case Op::declare: arrays_.erase(node.symbol); break;
      case Op::variable:
      case Op::read:
        value = node[0] == Id::none ? Constant::zero(node.type) : values_[node[0]];
        break;
      case Op::assign: values_[node[0]] = values_[node[1]]; break;
      case Op::if_:
        if (!is_true(node[0])) skip(id);
        break;
      case Op::else_: skip(id); break;
      case Op::for_: start_trip(id, values_[node[0]], true); break;
      case Op::break_unless:
        if (!is_true(node[0])) skip(function_.loop_around(id));
        break;
      case Op::break_: skip(function_.loop_around(id)); break;
      case Op::continue_: go_round(function_.loop_around(id)); break;
      case Op::leave: skip(node[0]); break;
      case Op::end: {
        const Id last = previous(id);
        const Id marker = function_[last].end == id ? last : function_[last].scope;
        if (is_loop(function_[marker].op)) go_round(marker);
        break;
      }
      default:
        if (!is_computed(node.op)) break;
        HostValue operands;
        for (const Id operand : node.operands()) operands.push_back(values_[operand]);
        value = computed(node.op, node.type, operands);
    }
  }

  const KernelData& function_;
  const HostValue& a_;
  const HostValue& b_;
  PerNode<Constant> values_;
  std::map<SymbolId, std::map<u64, Constant>> arrays_;
  HostValue result_;
  Id at_{};
  std::optional<Outcome> failure_;
};

}  // namespace

FunctionResult run_function(const KernelData& function, const HostValue& a, const HostValue& b) {
  return Run{function, a, b}.finish();
}

}  // namespace fetchop
