#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "fetchop/expr/term.hpp"

/// The compiled half of the typed handles. Templates only check types and forward to it.
namespace fetchop::detail {

/// A value or place, and the kernel that it belongs to.
struct Handle {
  std::shared_ptr<IrBuilder> ir;
  Term term;
};

/// An argument of a builder call: a handle, which is read if it is a place, or host numbers. It
/// lives no longer than the call.
struct Input {
  Input(const Handle& device, Here here) : handle{&device}, where{here} {}
  template <ElementType T>
  Input(const T& host, Here here) : literals{literals_of(host)}, type{type_of<T>}, where{here} {}

  const Handle* handle = nullptr;
  std::vector<Literal> literals;
  Type type;
  Here where;
};

using Inputs = std::initializer_list<Input>;
using Lazy = std::function<Handle()>;

/// The input as a value of `ir`, where host numbers take the type `wish`.
Term resolve(IrBuilder& ir, const Input& input, Scalar wish);
Id resolve_index(IrBuilder& ir, const Input& input);
/// The same as a handle, broadcast to `type`.
Handle value_of(const std::shared_ptr<IrBuilder>& ir, const Input& input, Type type);

Handle apply(Op operation, Scalar working, Inputs inputs);
Handle convert(Scalar to, const Input& input);
Handle bitcast(Scalar to, const Input& input);
Handle compose(Type type, Inputs inputs);
Handle swizzle(const Handle& whole, std::string_view letters, Here where);
Handle entry(const Handle& whole, Inputs indices);

Handle address(const std::shared_ptr<IrBuilder>& ir, SymbolId array, Inputs indices);
Handle load(const Handle& place, Here where);
void retract(const Handle& loaded, Here where);
void store(const Handle& place, const Input& value);
void store_entry(const Handle& place, Inputs indices, const Input& value);
void compound(Op operation, const Handle& place, const Input& value);
Handle atomic(AtomicOp op, const Handle& place, Inputs values, Here where);
void atomic_reduce(const Handle& place, const std::shared_ptr<const Monoid>& monoid,
                   const Input& value);
Handle atomic_load(const Handle& place, Here where);
void atomic_store(const Handle& place, const Input& value);
/// `test` is empty for `atomic_update`.
Handle update(const Handle& place, const std::function<Handle(Handle)>& function,
              const std::function<Handle(Handle)>& test, Here where);

Handle choose(const Input& condition, const Lazy& then, const Lazy& otherwise);
Handle short_circuit(Op operation, const Input& left, const Lazy& right);

/// The size of one dimension, or of all together.
Handle extent_of(const std::shared_ptr<IrBuilder>& ir, SymbolId array,
                 std::optional<std::size_t> dimension, Here where);
Handle row_length(const std::shared_ptr<IrBuilder>& ir, SymbolId array, const Input& row);

}  // namespace fetchop::detail
