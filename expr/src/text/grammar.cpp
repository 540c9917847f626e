// The grammar of `.fop`, on Boost.Spirit X3.
//
// Rules have no attributes. Each `node(kind)[...]` instead gathers the nodes that its subject left
// on a stack into one, which keeps the tree uniform and this file quick to compile.

#include <fmt/format.h>

#include <boost/spirit/home/x3.hpp>

#include "fetchop/expr/ir_builder.hpp"
#include "spelling.hpp"
#include "syntax.hpp"

namespace fetchop::syntax {
namespace {

namespace x3 = boost::spirit::x3;

/// The parser recurses on brackets and blocks. A block costs two levels in `else { if`.
constexpr std::size_t max_depth = max_nesting + 56;

struct State {
  const Source& source;
  Tree tree{};
  std::vector<Ref> stack{};
  std::size_t depth = 0;

  /// Replaces the stack above `base` by one node, which ends at `last`.
  void gather(Kind kind, std::size_t base, const char* first, const char* last) {
    const auto children = stack.begin() + static_cast<std::ptrdiff_t>(base);
    Node node{kind, {first, last}, {children, stack.end()}};
    stack.erase(children, stack.end());
    stack.push_back(tree.nodes.add(std::move(node)));
  }
};

template <class Context>
State& state_of(const Context& context) {
  return x3::get<State>(context);
}

/// A directive whose behaviour is `run(state, position, parse the subject)`.
template <class Subject, class Run>
struct Directive : x3::unary_parser<Subject, Directive<Subject, Run>> {
  using attribute_type = x3::unused_type;
  static constexpr bool has_attribute = false;

  constexpr Directive(const Subject& inner, Run behaviour)
      : x3::unary_parser<Subject, Directive>{inner}, run{behaviour} {}

  template <class Context, class RuleContext, class Attribute>
  bool parse(const char*& first, const char* const& last, const Context& context, RuleContext& rule,
             Attribute& /*unused*/) const {
    return run(
        state_of(context), first, [&] { x3::skip_over(first, last, context); },
        [&] { return this->subject.parse(first, last, context, rule, x3::unused); });
  }

  Run run;
};

template <class Run>
struct DirectiveMaker {
  Run run;
  template <class Subject>
  constexpr auto operator[](const Subject& subject) const {
    return Directive<typename x3::extension::as_parser<Subject>::value_type, Run>{
        x3::as_parser(subject), run};
  }
};
template <class Run>
DirectiveMaker(Run) -> DirectiveMaker<Run>;

/// Makes a node of what the subject parses. With `adopted`, that many nodes from before it become
/// its first children.
constexpr auto node(Kind kind, std::size_t adopted = 0) {
  return DirectiveMaker{[=](State& state, const char*& at, auto skip, auto subject) {
    const char* const before = at;
    skip();
    const std::size_t base = state.stack.size();
    const char* const first =
        adopted == 0 ? at : state.tree[state.stack[base - adopted]].text.data();
    if (!subject()) {
      state.stack.resize(base);
      at = before;
      return false;
    }
    state.gather(kind, base - adopted, first, at);
    return true;
  }};
}

/// Fails the whole parse where the subject does not match.
constexpr auto need(std::string_view what) {
  return DirectiveMaker{[=](State& state, const char*& at, auto skip, auto subject) {
    const char* const before = at;
    if (subject()) return true;
    skip();
    const std::string_view rest =
        state.source.text().substr(static_cast<std::size_t>(at - state.source.text().data()));
    if (rest.starts_with("/*")) state.source.refuse(at, "this comment is never closed");
    const std::string found =
        rest.empty()
            ? "the end of the file"
            : fmt::format("{:?}",
                          rest.substr(0, std::min<std::size_t>(rest.find_first_of(" \t\r\n"), 20)));
    // A missing semicolon belongs to the line that lacks it.
    state.source.refuse(what == "';'" ? before : at,
                        fmt::format("expected {}, but found {}", what, found));
  }};
}

constexpr auto nested =
    DirectiveMaker{[](State& state, const char*& at, auto /*skip*/, auto subject) {
      if (++state.depth > max_depth)
        state.source.refuse(
            at, fmt::format("brackets and blocks may nest at most {} deep", max_nesting));
      const bool matched = subject();
      --state.depth;
      return matched;
    }};

/// Turns the subject's `operand (sign operand)*` into a tree, without recursion.
constexpr auto by_precedence = DirectiveMaker{[](State& state, const char*& /*at*/, auto /*skip*/,
                                                 auto subject) {
  auto& stack = state.stack;
  const std::size_t base = stack.size();
  if (!subject()) return false;
  const std::vector<Ref> flat(stack.begin() + static_cast<std::ptrdiff_t>(base) + 1, stack.end());
  stack.resize(base + 1);
  const auto reduce_down_to = [&](Precedence level) {
    while (stack.size() > base + 1 &&
           precedence_of(state.tree[stack[stack.size() - 2]].text) >= level) {
      const std::string_view right = state.tree[stack.back()].text;
      state.gather(Kind::binary, stack.size() - 3, state.tree[stack[stack.size() - 3]].text.data(),
                   right.data() + right.size());
    }
  };
  for (std::size_t at = 0; at < flat.size(); at += 2) {
    reduce_down_to(precedence_of(state.tree[flat[at]].text));
    stack.insert(stack.end(), {flat[at], flat[at + 1]});
  }
  reduce_down_to(Precedence::conditional);
  return true;
}};

// clang-format off
using x3::lit;
const auto any_byte   = x3::standard::char_;
const auto digit      = any_byte('0', '9');
const auto hex_digit  = any_byte("0-9a-fA-F");
const auto word_part  = any_byte("a-zA-Z0-9_");
const auto blank      = any_byte(" \t\r\n\f\v") | "//" >> *(any_byte - any_byte("\r\n")) | "/*" >> *(any_byte - "*/") >> "*/";
const auto absent     = node(Kind::absent)[x3::eps];
const auto bare_word  = x3::lexeme[any_byte("a-zA-Z_") >> *word_part];
const auto word       = node(Kind::word)[bare_word];
const auto name       = need("a name")[word];
const auto semicolon  = need("';'")[';'];

auto key(const char* text)  { return x3::lexeme[lit(text) >> !word_part]; }
auto kept(const char* text) { return node(Kind::word)[key(text)]; }

const x3::rule<class Expression>  expression;
const x3::rule<class Operand>     operand;
const x3::rule<class Primary>     primary;
const x3::rule<class TypeName>    type;
const x3::rule<class Initialiser> initialiser;
const x3::rule<class Declared>    declared;
const x3::rule<class Block>       block;
const x3::rule<class Branch>      branch;
const x3::rule<class Statement>   statement;
const x3::rule<class Item>        item;

const auto value = need("an expression")[expression];
const auto values = value >> *(',' >> value);

const auto number = node(Kind::number)[x3::lexeme[
    ( '0' >> any_byte("xX") >> +hex_digit
    | (+digit >> -('.' >> !lit('.') >> *digit) | '.' >> +digit) >> -(any_byte("eE") >> -any_byte("-+") >> +digit)
    ) >> *word_part]];
const auto shape = x3::lexeme[("vec" >> digit | "mat" >> digit >> 'x' >> digit) >> !word_part];
const auto type_def = node(Kind::type)[&(shape >> '<' >> bare_word >> '>') >> word >> '<' >> word >> '>' | word >> absent];

const auto lambda = node(Kind::lambda)[word >> "=>" >> (block | value)];
const auto argument = lambda | value;
const auto primary_def =
      number
    | '(' >> value >> need("')'")[')']
    | node(Kind::call)[type >> '(' >> (')' | argument >> *(',' >> argument) >> need("',' or ')'")[')'])]
    | word;
const auto operand_def =
      node(Kind::prefix)[node(Kind::sign)[any_byte("-+!~&")] >> nested[need("an expression")[operand]]]
    | primary >> *( node(Kind::subscript, 1)['[' >> values >> need("',' or ']'")[']']]
                  | node(Kind::member, 1)[x3::lexeme['.' >> !lit('.')] >> name]);
const auto infix = node(Kind::sign)[x3::lexeme[
      lit("||") | "&&" | "==" | "!=" | (lit("<<") | ">>") >> !lit('=') | "<=" | ">="
    | !(lit("<<") | ">>" | "/*") >> any_byte("-+*/%&|^<>") >> !lit('=')]];
const auto expression_def = nested[
    by_precedence[operand >> *(infix >> need("an expression")[operand])]
    >> -node(Kind::conditional, 1)['?' >> value >> need("':'")[':'] >> value]];

const auto initialiser_def = nested[
    node(Kind::list)['[' >> -(initialiser % ',') >> -lit(',') >> need("',' or ']'")[']']] | expression];
const auto extents = node(Kind::list)['[' >> values >> need("',' or ']'")[']']];
const auto declared_def = name
    >> (':' >> need("a type")[type] >> (extents | absent) | absent >> absent)
    >> ('=' >> need("an expression")[initialiser] | absent);

const auto body = need("'{'")[block];
const auto block_def = node(Kind::block)['{' >> nested[*statement] >> need("a statement or '}'")['}']];
const auto branch_def = node(Kind::if_)[key("if") >> value >> body >> (key("else") >> nested[branch | body] | absent)];
const auto assigning = node(Kind::sign)[x3::lexeme[-(lit("<<") | ">>" | any_byte("-+*/%&|^")) >> '=']];
const auto statement_def =
      node(Kind::declaration)[(kept("let") | kept("var") | (kept("local") | kept("const")) >> &bare_word) >> declared >> semicolon]
    | branch
    | node(Kind::while_)[key("while") >> value >> body]
    | node(Kind::for_)[key("for") >> name >> need("'in'")[key("in")] >> value >> need("'..'")[".."] >> value
                       >> (key("step") >> value | absent) >> body]
    | node(Kind::labelled)[key("block") >> word >> body]
    | node(Kind::simple)[(kept("break") | kept("continue") | kept("barrier")) >> absent >> semicolon]
    | node(Kind::simple)[(kept("return") >> (expression | absent) | kept("leave") >> word) >> semicolon]
    | expression >> -node(Kind::assignment, 1)[assigning >> value] >> semicolon;

const auto parameter = node(Kind::declaration)[
    &bare_word >> (&(bare_word >> bare_word) >> word | absent) >> declared];
const auto parameters = node(Kind::list)[
    need("'('")['('] >> -(parameter % ',') >> -lit(',') >> need("a parameter or ')'")[')']];
const auto axes = node(Kind::list)[node(Kind::axis)[name >> need("'<'")['<'] >> value] % ','];
const auto reduction = key("reduction") >> name >> parameters >> need("'->' and a type")["->"] >> need("a type")[type]
    >> need("'=' and the identity")['='] >> value >> body;
const auto item_def =
      node(Kind::declaration)[kept("const") >> declared >> semicolon]
    | node(Kind::function)[key("fn") >> name >> parameters >> ("->" >> need("a type")[type] | absent) >> absent >> body]
    | node(Kind::reduction)[reduction]
    | node(Kind::exact_reduction)[key("exact") >> need("'reduction'")[reduction]]
    | node(Kind::kernel)[key("kernel") >> name >> parameters >> need("'{'")['{']
        >> need("'parallel' or 'groups'")[ kept("parallel") >> axes >> absent
                                         | kept("groups") >> axes >> need("'lanes'")[key("lanes")] >> axes]
        >> body >> need("'}' after the kernel's one launch block")['}']];
const auto file = *item >> need("'kernel', 'fn', 'reduction' or 'const'")[x3::eoi];
// clang-format on

BOOST_SPIRIT_DEFINE(expression, operand, primary, type, initialiser, declared, block, branch,
                    statement, item)

}  // namespace

Tree parse(const Source& source) {
  State state{source};
  const char* first = source.text().data();
  const char* const last = first + source.text().size();
  x3::phrase_parse(first, last, x3::with<State>(state)[file], blank);
  state.tree.items = std::move(state.stack);
  return std::move(state.tree);
}

}  // namespace fetchop::syntax
