#include "fetchop/expr/handle.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fetchop::detail {
namespace {

/// A call that has no place of its own keeps that of the call before.
IrBuilder& at(IrBuilder& ir, Here where) {
  return ir.at(where.line() != 0 ? Location{where} : ir.location());
}

/// The kernel of the first device value.
const std::shared_ptr<IrBuilder>& builder_of(Inputs inputs) {
  const auto* const found =
      std::ranges::find_if(inputs, [](const Input& input) { return input.handle != nullptr; });
  if (found == inputs.end())
    throw KernelError{inputs.begin()->where, "at least one operand must be a device value"};
  return found->handle->ir;
}

std::vector<Term> resolve_all(IrBuilder& ir, Inputs inputs, Scalar wish) {
  std::vector<Term> terms;
  for (const Input& input : inputs) terms.push_back(resolve(ir, input, wish));
  return terms;
}

std::vector<Id> resolve_indices(IrBuilder& ir, Inputs inputs) {
  std::vector<Id> ids;
  for (const Input& input : inputs) ids.push_back(resolve_index(ir, input));
  return ids;
}

}  // namespace

Term resolve(IrBuilder& ir, const Input& input, Scalar wish) {
  at(ir, input.where);
  if (input.handle != nullptr) {
    if (input.handle->ir.get() != &ir)
      ir.refuse(fmt::format("this value belongs to another kernel, '{}'",
                            input.handle->ir->kernel().name));
    return term::load(ir, input.handle->term);
  }
  Term result{input.type.with(wish)};
  std::ranges::transform(input.literals, result.parts.begin(),
                         [&](const Literal& literal) { return ir.literal(literal, wish); });
  return result;
}

Id resolve_index(IrBuilder& ir, const Input& input) {
  return term::scalar(ir, resolve(ir, input, Scalar::i64), "an index or size");
}

Handle value_of(const std::shared_ptr<IrBuilder>& ir, const Input& input, Type type) {
  return {ir, term::fit(*ir, resolve(*ir, input, type.scalar), type, "the value")};
}

Handle apply(Op operation, Scalar working, Inputs inputs) {
  const auto& ir = builder_of(inputs);
  std::vector<Term> operands;
  for (const Input& input : inputs) {
    const Scalar type = operand_type(operation, operands.size(), working);
    operands.push_back(resolve(*ir, input, type == Scalar::none ? input.type.scalar : type));
  }
  return {ir, term::apply(*ir, operation, operands)};
}

Handle convert(Scalar to, const Input& input) {
  const auto& ir = input.handle->ir;
  return {ir, term::convert(*ir, to, resolve(*ir, input, to))};
}

Handle bitcast(Scalar to, const Input& input) {
  const auto& ir = input.handle->ir;
  return {ir, term::bitcast(*ir, to, resolve(*ir, input, to))};
}

Handle compose(Type type, Inputs inputs) {
  const auto& ir = builder_of(inputs);
  return {ir, term::compose(*ir, type, resolve_all(*ir, inputs, type.scalar))};
}

Handle swizzle(const Handle& whole, std::string_view letters, Here where) {
  return {whole.ir, term::swizzle(at(*whole.ir, where), whole.term, letters)};
}

Handle entry(const Handle& whole, Inputs indices) {
  return {whole.ir, term::entry(*whole.ir, whole.term, resolve_indices(*whole.ir, indices))};
}

Handle address(const std::shared_ptr<IrBuilder>& ir, SymbolId array, Inputs indices) {
  return {ir, term::address(*ir, array, resolve_indices(*ir, indices))};
}

Handle load(const Handle& place, Here where) {
  return {place.ir, term::load(at(*place.ir, where), place.term)};
}

void retract(const Handle& loaded, Here where) {
  for (const Id part : loaded.term.ids()) at(*loaded.ir, where).retract(part);
}

void store(const Handle& place, const Input& value) {
  term::store(*place.ir, place.term, resolve(*place.ir, value, place.term.type.scalar));
}

void store_entry(const Handle& place, Inputs indices, const Input& value) {
  const std::vector<Id> ids = resolve_indices(*place.ir, indices);
  term::store_entry(*place.ir, place.term, ids, resolve(*place.ir, value, place.term.type.scalar));
}

void compound(Op operation, const Handle& place, const Input& value) {
  const Scalar type = operand_type(operation, 1, place.term.type.scalar);
  term::compound(*place.ir, operation, place.term,
                 resolve(*place.ir, value, type == Scalar::none ? value.type.scalar : type));
}

Handle atomic(AtomicOp op, const Handle& place, Inputs values, Here where) {
  IrBuilder& ir = at(*place.ir, where);
  return {place.ir,
          term::atomic(ir, op, place.term, resolve_all(ir, values, place.term.type.scalar))};
}

void atomic_reduce(const Handle& place, const std::shared_ptr<const Monoid>& monoid,
                   const Input& value) {
  term::atomic_reduce(*place.ir, place.term, monoid,
                      resolve(*place.ir, value, place.term.type.scalar));
}

Handle atomic_load(const Handle& place, Here where) {
  return {place.ir, term::atomic_load(at(*place.ir, where), place.term)};
}

void atomic_store(const Handle& place, const Input& value) {
  term::atomic_store(*place.ir, place.term, resolve(*place.ir, value, place.term.type.scalar));
}

Handle update(const Handle& place, const std::function<Handle(Handle)>& function,
              const std::function<Handle(Handle)>& test, Here where) {
  IrBuilder& ir = at(*place.ir, where);
  const auto handle = [&](Id id) { return Handle{place.ir, term::of(ir, id)}; };
  Id result = function(handle(ir.begin_update(place.term[0]))).term[0];
  if (test) result = test(handle(ir.begin_update_test(result))).term[0];
  return handle(ir.end_update(result));
}

Handle choose(const Input& condition, const Lazy& then, const Lazy& otherwise) {
  const auto& ir = condition.handle->ir;
  return {ir, term::choose(
                  *ir, resolve(*ir, condition, Scalar::boolean), [&] { return then().term; },
                  [&] { return otherwise().term; })};
}

Handle short_circuit(Op operation, const Input& left, const Lazy& right) {
  const auto& ir = left.handle->ir;
  return {ir, term::short_circuit(*ir, operation, resolve(*ir, left, Scalar::boolean),
                                  [&] { return right().term; })};
}

Handle extent_of(const std::shared_ptr<IrBuilder>& ir, SymbolId array,
                 std::optional<std::size_t> dimension, Here where) {
  const Symbol symbol = at(*ir, where).kernel()[array];
  if (symbol.jagged && dimension != 0)
    ir->refuse(fmt::format("the rows of '{}' have lengths of their own; use extent(0) and len(i)",
                           symbol.name));
  if (dimension >= symbol.rank())
    ir->refuse(
        fmt::format("'{}' has {} dimensions, which count from 0", symbol.name, symbol.rank()));
  Id size = symbol.extents[dimension.value_or(0)];
  for (std::size_t further = 1; !dimension && further < symbol.rank(); ++further)
    size = ir->apply(Op::mul, {size, symbol.extents[further]});
  return {ir, term::of(*ir, size)};
}

Handle row_length(const std::shared_ptr<IrBuilder>& ir, SymbolId array, const Input& row) {
  return {ir, term::of(*ir, ir->row_length(array, resolve_index(*ir, row)))};
}

}  // namespace fetchop::detail
