#pragma once

#include <variant>

#include "fetchop/expr/atomics.hpp"
#include "fetchop/expr/functions.hpp"

namespace fetchop {

/// An integer in a braced list. A number takes no source location, since GCC 16 fails to evaluate
/// that default argument in a list of nothing but numbers, and the program then does not link.
struct Bound : AnyInteger {
  Bound(const AnyInteger& given) : AnyInteger{given} {}
  Bound(std::integral auto number) : AnyInteger{number, Here{}} {}
  template <DeviceValue E>
  Bound(const E& value, Here here = Here::current()) : AnyInteger{value, here} {}
};

/// One dimension of an array: a name that the launch binds, a number, or an expression of extents
/// and scalars. `"_"` as the second of two marks jagged rows.
struct Extent {
  Extent(const char* name) : size{std::string_view{name}} {}
  Extent(std::string_view name) : size{name} {}
  Extent(const std::string& name) : size{std::string_view{name}} {}
  Extent(std::integral auto number) : size{Bound{number}} {}
  template <DeviceValue E>
  Extent(const E& value, Here where = Here::current()) : size{Bound{value, where}} {}

  std::variant<std::string_view, Bound> size;
};

using Extents = std::initializer_list<Extent>;
using Bounds = std::initializer_list<Bound>;

namespace detail {
SymbolId declare_array(IrBuilder& ir, std::string_view name, Role role, Type type,
                       std::span<const Extent> extents, Here where);
}

/// Builds one kernel: declare its parameters, give it a launch block, then `finish`.
class Builder {
 public:
  explicit Builder(std::string_view name, Here where = Here::current());

  // Parameters, in the order in which a launch takes them.
  template <ElementType T>
  InputArray<T> in(std::string_view name, Extents extents, Here where = Here::current()) {
    return {ir_, array(name, Role::in, type_of<T>, extents, {}, where)};
  }
  /// Each launch first sets every element to `initial`.
  template <ElementType T, ElementType Initial = T>
  GlobalArray<T> out(std::string_view name, Extents extents, const Initial& initial = {},
                     Here where = Here::current()) {
    return {ir_, array(name, Role::out, type_of<T>, extents, literals_of(initial), where)};
  }
  /// An `out` array whose elements are unspecified until they are stored, which saves setting them.
  template <ElementType T>
  GlobalArray<T> unset_out(std::string_view name, Extents extents, Here where = Here::current()) {
    const SymbolId symbol = array(name, Role::out, type_of<T>, extents, literals_of(T{}), where);
    ir_->edit(symbol).may_stay_unset = true;
    return {ir_, symbol};
  }
  template <ElementType T>
  GlobalArray<T> inout(std::string_view name, Extents extents, Here where = Here::current()) {
    return {ir_, array(name, Role::inout, type_of<T>, extents, {}, where)};
  }
  template <ElementType T>
  Value<T> scalar(std::string_view name, Here where = Here::current()) {
    return Value<T>{
        {ir_, term::parameter(*ir_, ir_->at(where).add_symbol(name, Role::scalar, type_of<T>))}};
  }
  /// The extent with this name. One that no array's shape gives is passed by name.
  Index extent(std::string_view name, Here where = Here::current());

  /// A constant table, row-major, that is compiled into the kernel.
  template <ElementType T>
  InputArray<T> table(std::string_view name, Extents extents, const std::vector<T>& elements,
                      Here where = Here::current()) {
    std::vector<Literal> components;
    for (const T& element : elements) {
      for (const Literal& component : literals_of(element)) components.push_back(component);
    }
    return {ir_, array(name, Role::table, type_of<T>, extents, components, where)};
  }

  // The launch block. The body takes one `Index` for each bound; the last runs fastest.
  template <class Body>
  void parallel(Bounds bounds, Body body, Here where = Here::current()) {
    run_launch(open_launch(bounds, {}, where), body, where);
  }
  template <class Body>
  void parallel(const AnyInteger& bound, Body body) {
    parallel(Bounds{bound}, body, bound.where);
  }
  /// The body takes the group's indices, then the lane's.
  template <class Body>
  void groups(Bounds groups, Bounds lanes, Body body, Here where = Here::current()) {
    if (lanes.size() == 0) ir_->at(where).refuse("'groups' needs a lane count");
    run_launch(open_launch(groups, lanes, where), body, where);
  }
  template <class Body>
  void groups(const AnyInteger& count, const AnyInteger& lanes, Body body) {
    groups(Bounds{count}, Bounds{lanes}, body, count.where);
  }

  // Values and storage.
  template <ElementType T>
  Value<T> constant(const std::type_identity_t<Operand<T>>& value) {
    return Value<T>{detail::value_of(ir_, value, type_of<T>)};
  }
  /// Gives a value a name in printed code.
  template <class T>
  Value<T> let(std::string_view name, const Expression<T>& value, Here where = Here::current()) {
    return Value<T>{named(constant<T>({value, where}).handle(), name)};
  }
  template <ElementType T>
  Var<T> var(std::string_view name, const std::type_identity_t<Operand<T>>& initial) {
    return Var<T>{named({ir_, term::variable(*ir_, constant<T>(initial).handle().term)}, name)};
  }
  template <DeviceValue E>
  auto var(std::string_view name, const E& initial, Here where = Here::current()) {
    return var<typename E::value_type>(name, {initial, where});
  }
  /// An array of each item's own, zeroed.
  template <ElementType T>
  PrivateArray<T> array(std::string_view name, Extents extents, Here where = Here::current()) {
    return {ir_, array(name, Role::private_, type_of<T>, extents, {}, where)};
  }
  /// An array that the lanes of a group share, zeroed once for each group.
  template <ElementType T>
  LocalArray<T> local(std::string_view name, Extents extents, Here where = Here::current()) {
    return {ir_, array(name, Role::local, type_of<T>, extents, {}, where)};
  }
  template <ElementType T>
  Var<T, AddressSpace::local> local(std::string_view name, Here where = Here::current()) {
    return Var<T, AddressSpace::local>{
        detail::address(ir_, array(name, Role::local, type_of<T>, {}, {}, where), {})};
  }

  // Control flow.
  /// Runs once, on the host, to record a branch or the body of a loop.
  struct Block : std::function<void()> {
    Block() = default;
    template <std::invocable Body>
    Block(Body body) : function{std::move(body)} {
      static_assert(std::is_void_v<std::invoke_result_t<Body>>,
                    "a block returns no value; assign to a k.var, or use choose");
    }
  };
  void if_(const Operand<bool>& condition, const Block& then, const Block& otherwise = {});
  template <std::invocable Condition>
  void while_(Condition condition, const Block& body, Here where = Here::current()) {
    ir_->at(where).begin_loop();
    ir_->break_unless(constant<bool>({condition(), where}).handle().term[0]);
    body();
    ir_->end();
  }
  /// Counts from `begin` up to, but without, `end`. The counter has the type of the bounds.
  template <class Begin, class End, class Body>
  void for_(const Begin& begin, const End& end, Body body, Here where = Here::current()) {
    for_(begin, end, 1, body, where);
  }
  /// A negative step counts down.
  template <class Begin, class End, class Step, class Body>
    requires(detail::described<Step>().scalar != Scalar::none)
  void for_(const Begin& begin, const End& end, const Step& step, Body body,
            Here where = Here::current()) {
    using T = HostType<detail::working_type<Op::clamp, End, Begin, Step>().scalar>;
    static_assert(std::is_integral_v<T>, "a loop's bounds must be integers");
    body(Value<T>{open_for(scalar_of<T>, {begin, where}, {end, where}, {step, where})});
    ir_->end();
  }
  /// Runs the body, which is given a function that leaves the block early.
  void block(const std::function<void(const Block& leave)>& body, Here where = Here::current());
  void break_(Here where = Here::current()) { ir_->at(where).jump(Op::break_); }
  void continue_(Here where = Here::current()) { ir_->at(where).jump(Op::continue_); }
  /// Ends this item.
  void return_(Here where = Here::current()) { ir_->at(where).jump(Op::return_); }
  void barrier(Here where = Here::current()) { ir_->at(where).barrier(); }

  Kernel finish(Here where = Here::current()) { return ir_->at(where).finish(); }

 private:
  SymbolId array(std::string_view name, Role role, Type type, Extents extents,
                 std::span<const Literal> contents, Here where);
  static detail::Handle named(detail::Handle handle, std::string_view name);
  std::vector<Index> open_launch(Bounds groups, Bounds lanes, Here where);
  detail::Handle open_for(Scalar type, const AnyInteger& begin, const AnyInteger& end,
                          const AnyInteger& step);

  /// Passes one more index until the body can be called.
  template <class Body, class... Taken>
  void run_launch(const std::vector<Index>& axes, Body& body, Here where, const Taken&... taken) {
    if constexpr (std::invocable<Body&, const Taken&...>) {
      if (sizeof...(Taken) != axes.size())
        ir_->at(where).refuse("the body must take one Index for each bound");
      body(taken...);
      ir_->end();
    } else if constexpr (sizeof...(Taken) < 2 * max_rank) {
      run_launch(axes, body, where, taken..., axes[sizeof...(Taken) % axes.size()]);
    } else {
      static_assert(detail::never<Body>, "the body must take one Index for each bound");
    }
  }

  std::shared_ptr<IrBuilder> ir_;
};

}  // namespace fetchop
