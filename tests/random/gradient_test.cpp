// Gradients of random kernels against central differences in f64.

#include <gtest/gtest.h>

#include <cmath>
#include <map>

#include "dice.hpp"
#include "fetchop/fetchop.hpp"
#include "seeds.hpp"

namespace fetchop::test {
namespace {

using Text = std::string;

constexpr i64 items = 9;
constexpr i64 bins = 4;

Text kernel_around(const Text& body) {
  return R"(fn capped(v: f64) -> f64 { if v > 0.7 { return v * v; } return sin(v); }
kernel random(in keys: i32[n], in x: f64[n], in table: f64[m], in v: vec3<f64>[n], s: f64,
              inout sums: f64[m], inout least: f64[m], out most: f64[m] = 0.25, inout own: f64[n],
              out rows: vec2<f64>[n, 2], out count: i32[1], inout kept: f64[n * 4]) {
  parallel i < n {
    let k = keys[i];
    var a = x[i];
    var b = s;
    var cells: f64[3];
)" + body +
         "\n} }";
}

/// Writes bodies whose values stay moderate, so that differences are accurate.
class SmoothAuthor {
 public:
  explicit SmoothAuthor(Dice& dice) : dice_{dice} {}

  Text body() {
    const Text first = block(0, false);
    return first + block(0, false) + "sums[k] += a * b + cells[k % 3];";
  }

 private:
  /// Puts a new expression in the place of each `$`.
  Text fill(Text form, int depth) {
    for (auto at = form.find('$'); at != Text::npos; at = form.find('$', at))
      form.replace(at, 1, value(depth + 1));
    return form;
  }

  Text value(int depth) {
    if (depth > 2 || dice_.one_in(4)) {
      return dice_.pick({"a", "a", "b", "x[i]", "s", "table[k]", "table[(k + 1) % 4]", "v[i].y",
                         "cells[k % 3]", "cells[1]", "f64(0.3)"});
    }
    return fill(dice_.pick({"($ + $)", "($ - $)", "sin($ * $)", "($ / (2 + cos($)))", "tanh($)",
                            "capped(sin($))", "(x[i] > 0.1 ? $ : $)", "length(v[i] + $)",
                            "dot(normalize(v[i]), cross(v[0], vec3<f64>($, 1, $)))",
                            "matmul(mat2x2<f64>(0.5, cos($), $, 0.25), v[i].xz).y",
                            "min($, table[k] + 0.01)", "abs($ - 0.123)"}),
                depth);
  }

  Text condition() { return fill(dice_.pick({"$ > 0.21", "k != 1 && $ < 0.43", "k % 2 == 0"}), 1); }

  Text loop(int depth) {
    const Text j = "j" + std::to_string(++names_);
    const Text head =
        dice_.pick<Text>({"for " + j + " in 0..3 {", "for " + j + " in 1..k + 1 {",
                          "for " + j + " in k..-2 step -2 {", "for " + j + " in u8(2)..u8(4) {",
                          "var " + j + " = 0; while " + j + " < k { " + j + " += 1;"});
    return head + "\na = a * 0.5 + f64(" + j + ") * 0.1;\n" + block(depth + 1, true) + "}";
  }

  Text statement(int depth, bool in_loop) {
    const i64 choice = dice_.between(depth < 3 ? 0 : 4, 12);
    if (choice <= 1) return loop(depth);
    if (choice <= 3) {
      const Text head = "if " + condition() + " {\n";
      Text then = block(depth + 1, in_loop);
      if (dice_.one_in(2))
        then += in_loop ? dice_.pick({"break;", "continue;", "return;"}) : "return;";
      return head + then + "}" +
             (dice_.one_in(2) ? " else {\n" + block(depth + 1, in_loop) + "}" : "");
    }
    if (choice <= 7)
      return fill(dice_.pick({"a = sin($);", "b = b * cos($);", "b += 0.2 * sin($);",
                              "cells[k % 3] = sin($);", "cells[1] *= cos($);"}),
                  0);
    if (choice <= 10 || in_loop) {
      return fill(
          dice_.pick({"sums[k] += $;", "sums[0] -= $;", "atomic_min(&least[k], $ + x[i]);",
                      "atomic_max(&most[k], $ + x[i]);", "own[i] = sin($);", "own[i] += sin($);",
                      "rows[i, k % 2].y = $;", "rows[i, 1] = vec2<f64>($, $);"}),
          0);
    }
    // Their values are recorded, which a loop of unknown length would not allow.
    if (choice == 12 && tickets_left_-- > 0) return fill("kept[atomic_inc(&count[0])] = $;", 0);
    // A ticket cannot go by index after a read of written memory.
    tickets_left_ = 0;
    return fill(dice_.pick({"a = sin(own[i] * $);", "own[i] *= cos($);",
                            "b = sin(atomic_xchg(&own[i], $));"}),
                0);
  }

  Text block(int depth, bool in_loop) {
    Text text;
    for (i64 count = dice_.between(1, 3); count > 0; --count)
      text += statement(depth, in_loop) + "\n";
    return text;
  }

  Dice& dice_;
  int names_ = 0;
  int tickets_left_ = 4;
};

/// Compares the gradient of a random weighting of all outputs, along a random direction.
class Comparison {
 public:
  Comparison(Queue& queue, Dice& dice, Kernel kernel, LaunchOptions options)
      : queue_{queue}, kernel_{std::move(kernel)}, options_{std::move(options)} {
    std::vector<i32> keys;
    for (i64 at = 0; at < items; ++at) keys.push_back(static_cast<i32>(dice.between(0, bins - 1)));
    integers_ = {named("keys", queue.upload(keys)), named("count", queue.allocate<i32>(1))};
    SizeBinder sizes{*kernel_};
    for (const auto& [name, value] : {std::pair{"n", items}, {"m", bins}, {"s", 0}})
      sizes.bind_scalar(parameter_named(*kernel_, name), std::array{Literal{value}});
    for (const SymbolId id : kernel_->symbols.keys()) {
      const Symbol& symbol = (*kernel_)[id];
      if (!is_float(symbol.type.scalar) || !symbol.is_positional()) continue;
      Parameter& parameter = parameters_.emplace_back(
          Parameter{&symbol, symbol.is_scalar() ? Shape{1} : sizes.shape_of(id)});
      i64 scalars = static_cast<i64>(symbol.type.components());
      for (const i64 extent : parameter.shape) scalars *= extent;
      for (auto* numbers : {&parameter.values, &parameter.direction, &parameter.weights}) {
        for (i64 at = 0; at < scalars; ++at)
          numbers->push_back(static_cast<f64>(dice.between(-1'000'000, 1'000'000)) / 1'000'003);
      }
    }
  }

  void check() {
    constexpr f64 step = 1e-6;
    const f64 ahead = objective(step);
    const f64 difference = (ahead - objective(-step)) / (2 * step);
    EXPECT_NEAR(slope(), difference, 1e-6 * (1 + std::abs(difference)));
  }

 private:
  struct Parameter {
    const Symbol* symbol;
    Shape shape;
    std::vector<f64> values{};
    std::vector<f64> direction{};
    std::vector<f64> weights{};

    [[nodiscard]] bool is_written() const {
      return symbol->role == Role::out || symbol->role == Role::inout;
    }
  };

  Argument upload(const Parameter& parameter, const std::vector<f64>& numbers) {
    return named(
        parameter.symbol->name,
        queue_.upload(parameter.symbol->type, std::as_bytes(std::span{numbers}), parameter.shape));
  }

  f64 dot(const Argument& array, const std::vector<f64>& other) {
    std::vector<f64> numbers(other.size());
    queue_.download(std::get<AnyArray>(array.value), [&](std::size_t) { return numbers.data(); });
    return std::inner_product(numbers.begin(), numbers.end(), other.begin(), 0.0);
  }

  std::vector<Argument> arguments_at(f64 distance) {
    std::vector<Argument> arguments;
    for (const Parameter& parameter : parameters_) {
      std::vector<f64> moved = parameter.values;
      for (std::size_t at = 0; at < moved.size(); ++at)
        moved[at] += distance * parameter.direction[at];
      arguments.push_back(parameter.symbol->is_scalar() ? named(parameter.symbol->name, moved[0])
                                                        : upload(parameter, moved));
    }
    arguments.insert(arguments.end(), integers_.begin(), integers_.end());
    return arguments;
  }

  f64 objective(f64 distance) {
    const std::vector<Argument> arguments = arguments_at(distance);
    queue_.launch(kernel_, arguments, options_);
    f64 total = 0;
    for (std::size_t at = 0; at < parameters_.size(); ++at)
      total += parameters_[at].is_written() ? dot(arguments[at], parameters_[at].weights) : 0;
    return total;
  }

  f64 slope() {
    std::vector<Argument> weights;
    std::vector<Argument> gradients;
    std::vector<const Parameter*> inputs;
    for (const Parameter& parameter : parameters_) {
      if (parameter.is_written()) weights.push_back(upload(parameter, parameter.weights));
      if (parameter.symbol->role == Role::out) continue;
      gradients.push_back(upload(parameter, std::vector<f64>(parameter.values.size())));
      inputs.push_back(&parameter);
    }
    const Gradient gradient = grad(kernel_);
    for (const Kernel& step : gradient.adjoint)
      EXPECT_NO_THROW(parse_kernel(to_text(step))) << to_text(step);
    Tape tape{queue_, gradient, arguments_at(0)};
    tape.forward(options_);
    tape.backward(weights, gradients, options_);
    f64 total = 0;
    for (std::size_t at = 0; at < inputs.size(); ++at)
      total += dot(gradients[at], inputs[at]->direction);
    return total;
  }

  Queue& queue_;
  Kernel kernel_;
  LaunchOptions options_;
  std::vector<Argument> integers_;
  std::vector<Parameter> parameters_;
};

TEST(RandomGradients, AgreeWithCentralDifferences) {
  Queue queue;
  for (const u64 seed : seeds(queue.device().platform() == "Oclgrind" ? 30 : 2)) {
    Dice dice{seed};
    const Text text = kernel_around(SmoothAuthor{dice}.body());
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + text);
    Target target = queue.device().target(dice.pick({Architecture::cpu, Architecture::gpu}));
    target.max_lanes = 4;
    const LaunchOptions options{
        .reproducible = dice.one_in(4), .ordered_tickets = true, .target = target};
    ASSERT_NO_THROW(Comparison(queue, dice, parse_kernel(text), options).check());
    ASSERT_FALSE(HasFailure());
  }
}

TEST(RandomGradients, OfEveryFunctionMatchCentralDifferences) {
  Text body;
  for (std::size_t at = 0; at < operation_table.size(); ++at) {
    const auto op = static_cast<Op>(at);
    const OpInfo& row = info(op);
    const bool takes_scalars =
        row.signature == Signature::same || row.signature == Signature::scaled;
    if (!row.symbol.empty() || !includes(row.kinds, Scalar::f64) || !takes_scalars ||
        op == Op::stop_grad || op == Op::bitselect || op == Op::cross)
      continue;
    const Text first = op == Op::acosh    ? "1.5 + a * 0.4"
                       : op == Op::lgamma ? "a * 3"
                                          : "0.5 + a * 0.4";
    const Text second = row.signature == Signature::scaled ? ", 3" : ", 0.4 + table[k] * 0.3";
    body += "sums[" + std::to_string(at % bins) + "] += " + Text{row.name} + "(" + first +
            (row.arity > 1 ? second : "") + (row.arity > 2 ? ", 0.75 + v[i].x * 0.02" : "") +
            ");\n";
  }
  Queue queue;
  Dice dice{1};
  Comparison(queue, dice,
             parse_kernel(kernel_around(body + "sums[k] += a % (table[k] + 1.1) + a % b;")), {})
      .check();
}

}  // namespace
}  // namespace fetchop::test
