#include <fmt/format.h>

#include <algorithm>

#include "translator.hpp"

namespace fetchop::syntax {

void Translator::statements(Ref block) {
  scopes_.emplace_back();
  for (const Ref child : tree_[block].children) statement(child);
  scopes_.pop_back();
}

void Translator::statement(Ref ref) {
  const Descent descent{*this, ref};
  const Node& node = tree_[ref];
  switch (node.kind) {
    case Kind::block: return statements(ref);
    case Kind::declaration: return declaration(ref);
    case Kind::assignment: return assignment(node);
    case Kind::for_: return for_loop(node);
    case Kind::simple: return simple_statement(ref);
    case Kind::if_: {
      const Id test = condition(node[0]);
      at(node[0]).begin_if(test);
      statements(node[1]);
      if (tree_.has(node[2])) {
        ir_.begin_else();
        statement(node[2]);
      }
      return ir_.end();
    }
    case Kind::while_: {
      at(ref).begin_loop();
      const Id test = condition(node[0]);
      at(node[0]).break_unless(test);
      statements(node[1]);
      return ir_.end();
    }
    case Kind::labelled:
      scopes_.emplace_back();
      bind(node[0], Label{ir_.name(at(ref).begin_block(), text(node[0]))});
      statements(node[1]);
      scopes_.pop_back();
      return ir_.end();
    default:
      if (node.kind != Kind::call ||
          !(text(node[0]).starts_with("atomic_") || functions_.contains(text(node[0])))) {
        value(ref);
        at(ref).refuse("this value is not used; assign it, or name it with 'let'");
      }
      call(ref, {});
  }
}

void Translator::assignment(const Node& node) {
  const Node& target = tree_[node[0]];
  const std::string_view sign = text(node[1]);
  const auto operation = operator_spelled(sign.substr(0, sign.size() - 1), 2);

  // A variable's component at a computed index is no place of its own.
  const bool picks_component = target.kind == Kind::subscript && !array_named(target[0]);
  Term place = reference(picks_component ? target[0] : node[0]);
  std::vector<Id> component = picks_component ? indices(target) : std::vector<Id>{};
  if (picks_component && ir_.kernel()[place[0]].op != Op::variable)
    place = term::entry(at(node[0]), place, std::exchange(component, {}));

  const bool counts = operation == Op::shl || operation == Op::shr;
  Term operand = value(node[2], counts ? TypeHint{} : place.type.scalar);
  at(node[0]);
  if (!component.empty()) {
    if (operation)
      operand = term::apply(ir_, *operation,
                            {term::load(ir_, term::entry(ir_, place, component)), operand});
    term::store_entry(ir_, place, component, operand);
  } else if (operation) {
    term::compound(ir_, *operation, place, operand);
  } else {
    term::store(ir_, place, operand);
  }
}

void Translator::for_loop(const Node& node) {
  const bool stepped = tree_.has(node[3]);
  const auto bounds = std::span{node.children}.subspan(1, stepped ? 3 : 2);
  const Scalar counter = shared_type(bounds, {});
  std::vector<Id> ids;
  for (const Ref bound : bounds) {
    const Term limit = value(bound, counter);
    ids.push_back(term::scalar(at(bound), limit, "a loop's bound"));
  }
  if (!stepped) ids.push_back(ir_.constant(Constant::from_bits(ir_.type(ids[1]), 1)));
  const Id loop = at(node[1]).begin_for(ids[0], ids[1], ids[2]);
  scopes_.emplace_back();
  bind(node[0], term::of(ir_, at(node[0]).name(loop, text(node[0]))));
  statements(node[4]);
  scopes_.pop_back();
  ir_.end();
}

void Translator::simple_statement(Ref ref) {
  const Node& node = tree_[ref];
  const std::string_view keyword = text(node[0]);
  if (keyword == "return") return return_statement(ref);
  if (keyword == "barrier") return at(ref).barrier();
  if (keyword == "leave") {
    const auto* label = std::get_if<Label>(&lookup(node[1]));
    if (label == nullptr) at(node[1]).refuse("'leave' needs the name of a block around it");
    return at(ref).leave(label->block);
  }
  at(ref).jump(keyword == "break" ? Op::break_ : Op::continue_);
  const KernelData& kernel = ir_.kernel();
  if (!calls_.empty() &&
      kernel.loop_around(previous(kernel.nodes.next_key())) < calls_.back().first_node) {
    ir_.refuse(fmt::format("'{}' must be inside a loop of the same function", keyword));
  }
}

void Translator::return_statement(Ref ref) {
  const Ref result = tree_[ref][1];
  const std::optional<Type> wanted = calls_.empty() ? std::nullopt : calls_.back().result_type;
  if (tree_.has(result) != wanted.has_value()) {
    at(ref).refuse(
        wanted ? fmt::format("this must return {}", to_string(*wanted))
               : "there is no result to return here; a function declares one with '-> type'");
  }
  if (calls_.empty()) return at(ref).jump(Op::return_);
  const std::optional<Term> returned =
      wanted ? std::optional{value_as(result, *wanted, "the result")} : std::nullopt;
  Call& call = calls_.back();
  if (call.block == Id::none) {
    call.result = returned;
    return;
  }
  if (call.result && returned) term::store(at(ref), *call.result, *returned);
  at(ref).leave(call.block);
}

bool Translator::returns_early(Ref ref, bool is_last) const {
  const Node& node = tree_[ref];
  if (node.kind == Kind::simple) return text(node[0]) == "return" && !is_last;
  const bool has_statements =
      node.kind == Kind::block || (node.kind >= Kind::if_ && node.kind <= Kind::labelled);
  return has_statements && std::ranges::any_of(node.children, [&](Ref child) {
           return returns_early(
               child, is_last && node.kind == Kind::block && child == node.children.back());
         });
}

bool Translator::breaks_out(Ref ref) const {
  const Node& node = tree_[ref];
  if (node.kind == Kind::simple) return text(node[0]) == "break";
  const bool is_same_loop =
      node.kind == Kind::block || node.kind == Kind::if_ || node.kind == Kind::labelled;
  return is_same_loop &&
         std::ranges::any_of(node.children, [this](Ref child) { return breaks_out(child); });
}

bool Translator::always_returns(Ref ref) const {
  const Node& node = tree_[ref];
  switch (node.kind) {
    case Kind::simple: return text(node[0]) == "return";
    case Kind::while_: return text(node[0]) == "true" && !breaks_out(node[1]);
    case Kind::if_: return always_returns(node[1]) && always_returns(node[2]);
    case Kind::block: return !node.children.empty() && always_returns(node.children.back());
    default: return false;
  }
}

std::optional<Term> Translator::inline_body(Ref body, std::optional<Type> result_type,
                                            Scope arguments) {
  scopes_.push_back(std::move(arguments));
  Call call{.body = body, .result_type = result_type, .first_node = ir_.kernel().nodes.next_key()};
  if (result_type && tree_[body].kind != Kind::block) {
    call.result = value_as(body, *result_type, "the result");
  } else {
    if (result_type && !always_returns(body))
      at(body).refuse(fmt::format("this must end by returning {}", to_string(*result_type)));
    if (returns_early(body, true)) {
      if (result_type) call.result = term::variable(at(body), term::zero(ir_, *result_type));
      call.block = at(body).begin_block();
    }
    calls_.push_back(call);
    statements(body);
    call = calls_.back();
    calls_.pop_back();
    if (call.block != Id::none) ir_.end();
  }
  scopes_.pop_back();
  return call.result ? std::optional{term::load(ir_, *call.result)} : std::nullopt;
}

}  // namespace fetchop::syntax
