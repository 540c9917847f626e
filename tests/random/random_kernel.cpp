#include "random_kernel.hpp"

#include <algorithm>
#include <map>

#include "fetchop/expr/term.hpp"
#include "random_reduction.hpp"

namespace fetchop::test {
namespace {

class Author {
 public:
  Author(u64 seed, const std::set<u64>& omitted)
      : dice_{seed},
        omitted_{omitted},
        ir_{"random", Here::current()},
        may_fault_{dice_.one_in(8)},
        has_groups_{dice_.one_in(6)},
        scatters_rows_{!has_groups_ && dice_.one_in(8)},
        sums_and_keeps_{!scatters_rows_ && dice_.one_in(8)} {}

  RandomKernel write() {
    declare_parameters();
    if (offsets_ != SymbolId::none) take_offset();
    for (i64 count = dice_.between(1, 5); count > 0; --count) statement(0);
    if (sums_and_keeps_) sum_and_keep();
    // A branch at the very end has a schedule of its own.
    if (!counters_.empty() && dice_.one_in(2)) omissible([this] { branch(0, true); });
    if (has_groups_) share_through_tile();
    ir_.end();
    return {ir_.finish(), distinct_, unordered_, exact_sums_, offsets_, statements_};
  }

 private:
  struct Target {
    SymbolId array;
    AtomicOp combiner;
    bool fixed_cell = false;
    /// The user's reduction, where the combiner is `reduce`.
    std::shared_ptr<const Monoid> monoid{};
  };
  struct Counter {
    SymbolId array;
    /// Takes each ticket, in a way that hides who got it.
    SymbolId receipts;
    bool is_list;
  };

  std::string fresh(const char* stem) { return stem + std::to_string(names_++); }
  Id number(i64 value, Scalar type = Scalar::i64) {
    return ir_.constant(Constant::from_bits(type, static_cast<u64>(value)));
  }
  Scalar any_type() {
    return dice_.one_in(2) ? dice_.pick({Scalar::i32, Scalar::u32, Scalar::f32})
                           : dice_.pick(numeric_scalars);
  }
  Scalar any_integer() { return dice_.pick(std::span{numeric_scalars}.first(8)); }
  Id bin_count() {
    return dice_.one_in(3) ? number(dice_.between(1, 9)) : ir_.extent(dice_.pick({"p", "q"}));
  }

  SymbolId array(Role role, Type type, const std::vector<Id>& extents) {
    const SymbolId symbol = ir_.add_symbol(fresh("a"), role, type);
    ir_.set_extents(symbol, extents);
    if (role == Role::out && dice_.one_in(2))
      ir_.set_contents(symbol, std::array{Literal{dice_.between(0, 5)}});
    return symbol;
  }
  SymbolId written(Type type, const std::vector<Id>& extents) {
    return array(dice_.pick({Role::out, Role::inout}), type, extents);
  }
  Type with_shape(Scalar scalar) {
    return dice_.one_in(6) ? Type{scalar, static_cast<u8>(dice_.between(2, 3)),
                                  static_cast<u8>(dice_.between(1, 2))}
                           : Type{scalar};
  }

  std::vector<Id> some_extents() {
    if (dice_.one_in(10)) return {ir_.extent("p"), Id::none};
    std::vector<Id> extents(static_cast<std::size_t>(dice_.pick({1, 1, 1, 2, 2, 3, 4})));
    for (Id& extent : extents)
      extent = extents.size() > 2 ? number(dice_.between(1, 3)) : bin_count();
    return extents;
  }

  SymbolId target_array(Type element) {
    return written(element,
                   scatters_rows_ ? std::vector{bin_count(), ir_.extent("w")} : some_extents());
  }

  Target built_in_target(AtomicOp combiner, bool fixed_cell) {
    // Float products, and sums of short floats, round differently in different orders.
    Scalar type = any_type();
    if (is_float(type) && combiner != AtomicOp::min && combiner != AtomicOp::max &&
        (combiner != AtomicOp::add || is_short(type)))
      type = any_integer();
    const SymbolId cells = target_array(with_shape(type));
    if (is_float(type) && combiner == AtomicOp::add) exact_sums_.insert(cells);
    return {cells, combiner, fixed_cell};
  }

  Target any_target() {
    const bool fixed_cell = dice_.one_in(4);
    if (!dice_.one_in(3))
      return built_in_target(dice_.pick(atomic_table).combiner.value_or(AtomicOp::add), fixed_cell);
    const std::shared_ptr<const Monoid> monoid = random_reduction(dice_);
    const Type element = monoid->type.rank() == 0 ? with_shape(monoid->type.scalar) : monoid->type;
    return {target_array(element), AtomicOp::reduce, fixed_cell, monoid};
  }

  void declare_counter(Id items, bool is_list) {
    const Id bins = is_list || dice_.one_in(3) ? number(1) : bin_count();
    const Scalar type =
        is_list ? dice_.pick({Scalar::i32, Scalar::u32, Scalar::i64}) : any_integer();
    const SymbolId counter =
        is_list ? ir_.add_symbol(fresh("a"), Role::out, Type{type}) : written(Type{type}, {bins});
    if (is_list) ir_.set_extents(counter, std::array{bins});
    const SymbolId receipts =
        is_list ? array(Role::out, Type{any_type()}, {ir_.apply(Op::mul, {items, number(3)})})
                : written(Type{Scalar::u32}, {bins});
    counters_.push_back({counter, receipts, is_list});
    distinct_.insert({counter, receipts});
    if (is_list) unordered_.insert(receipts);
  }

  void declare_parameters() {
    std::vector<Id> bounds{ir_.extent("n")};
    if (dice_.one_in(4))
      bounds.push_back(dice_.one_in(2) ? number(dice_.between(1, 3)) : ir_.extent("w"));
    if (bounds.size() == 2 && dice_.one_in(3)) bounds.push_back(number(2));
    if (scatters_rows_) bounds = {bounds[0], ir_.extent("w")};
    const std::vector<Id> lanes =
        has_groups_ ? std::vector{number(dice_.pick({1, 3, 8}))} : std::vector<Id>{};
    std::vector<Id> domain = bounds;
    domain.insert(domain.end(), lanes.begin(), lanes.end());
    Id items = number(1);
    for (const Id bound : domain) items = ir_.apply(Op::mul, {items, bound});

    values_.push_back(ir_.parameter(ir_.add_symbol(fresh("s"), Role::scalar, Type{any_type()})));
    for (i64 count = dice_.between(1, 3); count > 0; --count)
      streams_.push_back(array(Role::in, with_shape(any_type()), domain));

    if (dice_.one_in(3)) {
      streams_.push_back(updated_input_ = array(Role::inout, Type{any_type()}, domain));
      distinct_.insert(updated_input_);
    }
    if (dice_.one_in(4))
      distinct_.insert(offsets_ =
                           array(dice_.pick({Role::in, Role::inout}), Type{Scalar::i32}, domain));
    const Type looked_up = with_shape(any_type());
    lookups_.push_back(array(Role::in, looked_up, some_extents()));
    if (sums_and_keeps_) {
      targets_.push_back(built_in_target(AtomicOp::add, false));
      declare_counter(items, true);
    }
    for (i64 count = scatters_rows_ ? 1 : dice_.between(1, 3); count > 0; --count)
      targets_.push_back(any_target());
    for (i64 count = scatters_rows_ ? 0 : dice_.between(-1, 2); count > 0; --count)
      declare_counter(items, dice_.one_in(2));
    if (has_groups_ || dice_.one_in(2))
      distinct_.insert(own_ = written(with_shape(any_type()), domain));
    if (dice_.one_in(4)) {
      const SymbolId table = ir_.add_symbol(fresh("table"), Role::table, Type{any_type()});
      ir_.set_extents(table, std::array{number(3)});
      const Scalar type = ir_.kernel()[table].type.scalar;
      ir_.set_contents(table, std::array{Literal{dice_.value(type)}, Literal{dice_.value(type)},
                                         Literal{dice_.value(type)}});
      lookups_.push_back(table);
    }
    if (dice_.one_in(8) && !may_fault_) {
      const SymbolId count = array(Role::in, Type{Scalar::u8}, {number(1)});
      bounds[0] = ir_.apply(
          Op::min, {ir_.convert(Scalar::i64, ir_.load(ir_.address(count, std::array{number(0)}))),
                    bounds[0]});
    }
    axes_ = ir_.begin_groups(bounds, lanes);
    values_.insert(values_.end(), axes_.begin(), axes_.end());
    if (has_groups_) {
      ir_.set_extents(tile_ = ir_.add_symbol("tile", Role::local, Type{any_integer()}),
                      std::array{number(dice_.between(1, 5))});
      ir_.declare(tile_);
      targets_.push_back(
          {tile_, dice_.pick({AtomicOp::add, AtomicOp::max, AtomicOp::mul, AtomicOp::bit_xor})});
    }
  }

  /// An item that ran a second time would no longer find its bad offset.
  void take_offset() {
    const Id place = ir_.address(offsets_, axes_);
    offset_ = ir_.load(place);
    if (ir_.kernel()[offsets_].role == Role::inout) ir_.store(place, number(0, Scalar::i32));
  }

  Id as(Scalar type, Id value) {
    if (is_float(ir_.type(value)) && is_integer(type) && !(may_fault_ && dice_.one_in(10))) {
      const Id zero = ir_.literal(0, ir_.type(value));
      value = ir_.apply(Op::select, {ir_.apply(Op::isnan, {value}), zero, value});
    }
    return ir_.convert(type, value);
  }

  Id index_below(Id extent, int depth, bool fixed) {
    if (may_fault_ && !fixed && dice_.one_in(12)) {
      const Id item = ir_.convert(Scalar::i32, axes_.front());
      // The interpreter does not know that overflow in an index is a fault. Under `min`, it wraps.
      const Id shift =
          ir_.apply(Op::min, {expression(Scalar::i32, depth + 1), number(99, Scalar::i32)});
      return ir_.apply(Op::add, {item, shift});
    }
    Id raw = fixed ? number(dice_.between(0, 5)) : expression(Scalar::i64, depth + 1);
    // Small values alone would leave most of a large array untouched.
    if (!fixed && dice_.one_in(2))
      raw = ir_.apply(Op::add,
                      {raw, ir_.apply(Op::mul, {axes_.front(), number(dice_.pick({1, 7919}))})});
    const Id index = ir_.convert(dice_.pick({Scalar::i64, Scalar::i32, Scalar::u16}),
                                 ir_.apply(Op::mod, {raw, extent}));
    if (fixed || offset_ == Id::none || dice_.one_in(2)) return index;
    return ir_.apply(Op::add, {ir_.convert(Scalar::i32, index), offset_});
  }

  /// One scalar of an element of the array. Jagged rows are never empty in these tests.
  Id address(SymbolId symbol, std::vector<Id> indices, int depth, bool fixed = false) {
    const Symbol array = ir_.kernel()[symbol];
    while (indices.size() < array.extents.size()) {
      const Id extent = array.jagged && indices.size() == 1 ? ir_.row_length(symbol, indices[0])
                                                            : array.extents[indices.size()];
      indices.push_back(indices.size() >= array.rank() && !dice_.one_in(3)
                            ? index_below(extent, depth, true)
                            : index_below(extent, depth, fixed));
    }
    return ir_.address(symbol, indices);
  }

  Id leaf(Scalar type, int depth) {
    switch (dice_.between(0, depth > 2 ? 3 : 5)) {
      case 0: return ir_.constant(dice_.value(type));
      case 1: return as(type, dice_.pick(values_));
      case 2:
        return variables_.empty() ? leaf(type, depth) : as(type, ir_.read(dice_.pick(variables_)));
      case 5: return as(type, ir_.load(address(dice_.pick(lookups_), {}, depth + 1)));
      default: return as(type, ir_.load(address(dice_.pick(streams_), axes_, depth + 2)));
    }
  }

  Id condition(int depth) {
    const auto lazy = [&] { return term::of(ir_, condition(depth + 1)); };
    if (depth < 2 && dice_.one_in(4)) {
      const Term left = lazy();
      return term::short_circuit(ir_, dice_.pick({Op::bit_and, Op::bit_or}), left, lazy)[0];
    }
    const Scalar type = any_type();
    const Op op = dice_.pick({Op::lt, Op::le, Op::gt, Op::ge, Op::eq, Op::ne, Op::ne});
    return ir_.apply(op, {expression(type, depth + 1), expression(type, depth + 2)});
  }

  Id divisor(Scalar type, int depth) {
    const Id value = expression(type, depth);
    return is_float(type) || (may_fault_ && dice_.one_in(4))
               ? value
               : ir_.apply(Op::bit_or, {value, number(1, type)});
  }

  Id expression(Scalar type, int depth) {
    if (depth >= 3 || dice_.one_in(3)) return leaf(type, depth);
    if (dice_.one_in(6)) return as(type, expression(any_type(), depth + 1));
    if (dice_.one_in(10)) {
      const auto branch = [&] { return term::of(ir_, expression(type, depth + 1)); };
      return term::choose(ir_, term::of(ir_, condition(depth + 1)), branch, branch)[0];
    }
    Op op = dice_.pick({Op::add, Op::sub, Op::mul, Op::div, Op::rem, Op::mod, Op::min, Op::max,
                        Op::neg, Op::abs, Op::shl, Op::shr, Op::bit_and, Op::bit_or, Op::bit_xor,
                        Op::bit_not, Op::clz});
    // Not every device rounds a division correctly.
    if (is_float(type) && (op == Op::div || !includes(info(op).kinds, type)))
      op = dice_.pick({Op::add, Op::mul, Op::floor});
    const Id left = expression(type, depth + 1);
    if (info(op).arity == 1) return ir_.apply(op, {left});
    if (op == Op::div || op == Op::rem || op == Op::mod)
      return ir_.apply(op, {left, divisor(type, depth + 1)});
    return ir_.apply(
        op, {left, expression(info(op).signature == Signature::counted ? any_integer() : type,
                              depth + 1)});
  }

  void reduce(const Target& target) {
    std::vector<Id> indices;
    if (scatters_rows_)
      indices = {index_below(ir_.kernel()[target.array].extents[0], 0, target.fixed_cell),
                 axes_.back()};
    const Id place = address(target.array, indices, 0, target.fixed_cell);
    if (target.monoid) return reduce_by_function(place, target.monoid);
    const Scalar type = ir_.type(place);
    AtomicInfo row = dice_.pick(atomic_table);
    while (row.combiner != target.combiner || !includes(row.kinds, type))
      row = dice_.pick(atomic_table);
    std::vector<Id> operands;
    if (row.arity == 2)
      operands = {exact_sums_.contains(target.array)
                      ? ir_.convert(type, ir_.apply(Op::rem, {expression(Scalar::i32, 1),
                                                              number(5, Scalar::i32)}))
                      : expression(type, 0)};
    ir_.atomic(row.op, place, operands);
  }

  Term element_around(Id component) {
    const Node node = ir_.kernel()[component];
    return term::address(ir_, node.symbol, node.operands().first(ir_.kernel()[node.symbol].rank()));
  }

  /// A reduction of scalars may update one component, or each in turn.
  void reduce_by_function(Id component, const std::shared_ptr<const Monoid>& monoid) {
    const Term place = monoid->type.rank() == 0 && dice_.one_in(2) ? term::of(ir_, component)
                                                                   : element_around(component);
    Term operand{place.type};
    for (std::size_t at = 0; at < place.type.components(); ++at)
      operand.parts[at] = expression(place.type.scalar, at == 0 ? 0 : 2);
    term::atomic_reduce(ir_, place, monoid, operand);
  }

  /// A sum by key beside a compaction, whose strategies must then share one loop.
  void sum_and_keep() {
    omissible([this] { reduce(targets_.front()); });
    omissible([this] {
      ir_.begin_if(condition(0));
      take_ticket(counters_.front());
      ir_.end();
    });
  }

  void take_ticket() { take_ticket(dice_.pick(counters_)); }

  void take_ticket(const Counter& counter) {
    // A list has room for three entries an item.
    if (counter.is_list && (loops_ > 0 || ++list_entries_[counter.array] > 3)) return;
    const Id place = address(counter.array, {}, 1, counter.is_list || dice_.one_in(3));
    const Scalar type = ir_.type(place);
    const Id ticket = dice_.one_in(2)
                          ? ir_.atomic(AtomicOp::inc, place, {})
                          : ir_.atomic(AtomicOp::add, place, std::array{number(1, type)});
    if (counter.is_list) {
      const Id value = expression(ir_.kernel()[counter.receipts].type.scalar, 1);
      return ir_.store(ir_.address(counter.receipts, std::array{ticket}), value);
    }
    const Id wide = ir_.convert(Scalar::u32, ticket);
    const Id bin = ir_.kernel()[place][0];
    ir_.atomic(AtomicOp::add, ir_.address(counter.receipts, std::array{bin}),
               std::array{ir_.apply(Op::mul, {wide, wide})});
  }

  /// Anything goes on a cell that only this item touches.
  void use_own_cell() {
    const Id place = address(own_, axes_, 1);
    const Scalar type = ir_.type(place);
    const AtomicInfo row = dice_.pick(atomic_table);
    // Devices differ in the bits of a NaN, and in the rounding of a division.
    const bool is_usable =
        includes(row.kinds, type) &&
        (is_integer(type) || (row.op != AtomicOp::cmpxchg && row.op != AtomicOp::div));
    if (dice_.one_in(4)) return values_.push_back(ir_.load(place));
    if (!is_usable || dice_.one_in(4)) return ir_.store(place, expression(type, 0));
    if (dice_.one_in(4)) {
      const Id old = ir_.begin_update(place);
      Id result = ir_.apply(Op::sub, {old, expression(type, 1)});
      if (dice_.one_in(2))
        result = ir_.apply(Op::lt, {ir_.begin_update_test(result), expression(type, 2)});
      return values_.push_back(ir_.end_update(result));
    }
    std::vector<Id> operands(row.arity - 1);
    for (Id& operand : operands)
      operand = row.op == AtomicOp::div ? divisor(type, 1) : expression(type, 1);
    values_.push_back(ir_.atomic(row.op, place, operands));
    // Without a plain access the array could be a reduction, whose rounding may be regrouped.
    if (!is_integer(type)) ir_.store(place, ir_.load(place));
  }

  void block(int depth) {
    const std::size_t values = values_.size();
    const std::size_t variables = variables_.size();
    for (i64 count = dice_.between(1, 3); count > 0; --count) statement(depth + 1);
    values_.resize(values);
    variables_.resize(variables);
  }

  void while_loop(int depth) {
    const Id trips = ir_.variable(number(0, Scalar::i32));
    ir_.begin_loop();
    ir_.break_unless(ir_.apply(Op::lt, {ir_.read(trips), number(3, Scalar::i32)}));
    ir_.assign(trips, ir_.apply(Op::add, {ir_.read(trips), number(1, Scalar::i32)}));
    block(depth);
  }

  void for_loop(int depth) {
    // Near the top of its type, the counter could wrap.
    const Scalar type = any_integer();
    const Id base =
        dice_.one_in(4) ? number(Constant::highest(type).integer() - 3, type) : number(0, type);
    const auto near_base = [&] {
      return ir_.apply(
          Op::add,
          {base, dice_.one_in(2) ? number(dice_.between(0, 3), type)
                                 : ir_.apply(Op::bit_and, {expression(type, 2), number(3, type)})});
    };
    const Id begin = dice_.one_in(2) ? base : near_base();
    const Id end = near_base();
    const Id step = dice_.one_in(5) ? divisor(type, 2) : number(dice_.pick({1, 1, 2, -1}), type);
    values_.push_back(ir_.begin_for(begin, end, step));
    block(depth);
    values_.pop_back();
  }

  /// A loop that the compiler writes out, although the counter or the data may cut a trip short.
  void short_constant_loop(int depth) {
    const Scalar type = any_integer();
    const Id counter =
        ir_.begin_for(number(0, type), number(dice_.between(1, 4), type), number(1, type));
    values_.push_back(counter);
    for (i64 jumps = dice_.between(0, 2); jumps > 0; --jumps) {
      if (dice_.one_in(2)) reduce(dice_.pick(targets_));
      ir_.begin_if(dice_.one_in(3) ? ir_.apply(Op::eq, {counter, number(1, type)}) : condition(1));
      ir_.jump(dice_.pick({Op::break_, Op::continue_}));
      ir_.end();
    }
    block(depth);
    values_.pop_back();
  }

  void loop(int depth) {
    ++loops_;
    switch (dice_.between(0, 4)) {
      case 0: while_loop(depth); break;
      case 1:
      case 2: for_loop(depth); break;
      default: short_constant_loop(depth);
    }
    ir_.end();
    --loops_;
  }

  void use_private_array() {
    const SymbolId cells = ir_.add_symbol(fresh("own"), Role::private_, Type{any_type()});
    ir_.set_extents(cells, std::array{number(3)});
    ir_.declare(cells);
    const Id place = address(cells, {}, 1);
    ir_.store(place, expression(ir_.type(place), 1));
    values_.push_back(ir_.load(address(cells, {}, 1)));
  }

  void branch(int depth, bool with_tickets) {
    ir_.begin_if(condition(0));
    if (with_tickets) take_ticket();
    block(depth);
    if (dice_.one_in(3)) {
      ir_.begin_else();
      if (with_tickets) take_ticket();
      block(depth);
    } else if (dice_.one_in(4) && (loops_ > 0 || !has_groups_)) {
      ir_.jump(loops_ == 0 || (dice_.one_in(3) && !has_groups_)
                   ? Op::return_
                   : dice_.pick({Op::break_, Op::continue_}));
    }
    ir_.end();
  }

  /// A statement has dice of its own, so that leaving it out changes little else.
  void omissible(const std::function<void()>& write_statement) {
    const u64 seed = dice_.new_seed();
    if (omitted_.contains(seed)) return;
    statements_.push_back(seed);
    const Dice outer = std::exchange(dice_, Dice{seed});
    write_statement();
    dice_ = outer;
  }

  void statement(int depth) {
    omissible([&] { any_statement(depth); });
  }

  void any_statement(int depth) {
    const i64 choice = dice_.between(depth < 2 ? -1 : 3, 16);
    if (choice <= 0) return branch(depth, false);
    if (choice <= 2) return loop(depth);
    if (choice == 3) return variables_.push_back(ir_.variable(expression(any_type(), 1)));
    if (choice == 4 && !variables_.empty()) {
      const Id variable = dice_.pick(variables_);
      return ir_.assign(variable, expression(ir_.type(variable), 0));
    }
    if (choice == 5)
      return dice_.one_in(3) ? use_private_array()
                             : values_.push_back(ir_.name(expression(any_type(), 0), fresh("x")));
    if (choice >= 6 && choice <= 8 && !counters_.empty()) return take_ticket();
    if (choice >= 9 && choice <= 10 && own_ != SymbolId::none) return use_own_cell();
    if (choice >= 11 && choice <= 12 && updated_input_ != SymbolId::none) {
      const Id place = ir_.address(updated_input_, axes_);
      return ir_.store(place, expression(ir_.type(place), 1));
    }
    reduce(dice_.pick(targets_));
  }

  void share_through_tile() {
    // Some groups skip the barrier, by a branch or a return.
    const i64 skipping = dice_.between(0, 3);
    if (skipping < 2)
      ir_.begin_if(ir_.apply(skipping == 0 ? Op::ne : Op::eq, {axes_.front(), number(1)}));
    if (skipping == 1) {
      ir_.jump(Op::return_);
      ir_.end();
    }
    ir_.barrier();
    targets_.pop_back();
    lookups_.push_back(tile_);
    const Id shared = ir_.load(address(tile_, {}, 1));
    const Id place = address(own_, axes_, 1);
    ir_.store(place, ir_.convert(ir_.type(place), shared));
    statement(0);
    if (skipping == 0) ir_.end();
  }

  Dice dice_;
  const std::set<u64>& omitted_;
  std::vector<u64> statements_;
  IrBuilder ir_;
  bool may_fault_;
  bool has_groups_;
  /// There is one target, and its last index is the last axis.
  bool scatters_rows_;
  /// The first target is a sum by key, and the first counter a list.
  bool sums_and_keeps_;
  int names_ = 0;
  int loops_ = 0;
  std::vector<Id> axes_;
  std::vector<Id> values_;
  std::vector<Id> variables_;
  std::vector<SymbolId> streams_;
  std::vector<SymbolId> lookups_;
  std::vector<Target> targets_;
  std::vector<Counter> counters_;
  std::map<SymbolId, int> list_entries_;
  SymbolId own_ = SymbolId::none;
  SymbolId tile_ = SymbolId::none;

  /// One of the streams, which items also store to.
  SymbolId updated_input_ = SymbolId::none;
  SymbolId offsets_ = SymbolId::none;
  Id offset_ = Id::none;
  std::set<SymbolId> distinct_;
  std::set<SymbolId> unordered_;
  std::set<SymbolId> exact_sums_;
};

}  // namespace

RandomKernel random_kernel(u64 seed, const std::set<u64>& omitted_statements) {
  return Author{seed, omitted_statements}.write();
}

RandomKernel shrunk(u64 seed, const std::function<bool(const RandomKernel&)>& fails) {
  std::set<u64> omitted;
  // Outer statements come first, and take those inside them along.
  for (const u64 statement : random_kernel(seed).statements) {
    if (std::ranges::count(random_kernel(seed, omitted).statements, statement) == 0) continue;
    omitted.insert(statement);
    if (!fails(random_kernel(seed, omitted))) omitted.erase(statement);
  }
  return random_kernel(seed, omitted);
}

}  // namespace fetchop::test
