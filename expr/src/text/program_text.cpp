// The text of a program is that of its kernels, with a line that starts with `step` before each
// step. No line of a kernel's text starts so.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "fetchop/compiler/lowered_text.hpp"
#include "fetchop/compiler/rewriter.hpp"
#include "fetchop/expr/program.hpp"

namespace fetchop {
namespace {

constexpr std::string_view step_mark = "\nstep ";

/// The symbols that a step's kernel calls by another name than the signature does.
std::vector<std::string> renamings(const Program::Step& step, const KernelData& signature) {
  std::vector<std::string> pairs;
  for (const SymbolId own : step.bindings.keys()) {
    const SymbolId id = step.bindings[own];
    const std::string& name = (*step.kernel)[own].name;
    if (id != SymbolId::none && signature[id].name != name)
      pairs.push_back(fmt::format("{} = {}", name, signature[id].name));
  }
  return pairs;
}

std::string call_text(const LibraryCall& call) {
  std::vector<std::string> operands;
  for (const LibraryCall::Operand& operand : call.operands) {
    const auto* const name = std::get_if<std::string>(&operand);
    operands.push_back(name != nullptr ? *name : to_string(std::get<Constant>(operand)));
  }
  return fmt::format("{}({})", call.library, fmt::join(operands, ", "));
}

/// The signature of an operator of one kernel is that kernel, whose body would show twice.
std::string signature_text(const Kernel& signature) {
  Rewriter rewriter{*signature};
  rewriter.replay_prelude();
  IrBuilder& ir = rewriter.ir();
  ir.begin_parallel(std::array{ir.literal(0, Scalar::i64)});
  ir.end();
  return to_text(ir.finish_as_source(signature.name()));
}

}  // namespace

std::string to_text(const Program& program) {
  const Kernel& signature = program.signature;
  std::string text = signature->lowered ? to_text(signature) : signature_text(signature);
  for (const Program::Step& step : program.steps) {
    text += fmt::format("{}{}\n", step_mark, step.name);
    if (const auto pairs = renamings(step, *signature); !pairs.empty())
      text += fmt::format("  with {}\n", fmt::join(pairs, ", "));
    if (step.ordering != Ordering::as_launched)
      text += step.ordering == Ordering::by_index ? "  ordered by index\n" : "  in any order\n";
    if (step.call) text += fmt::format("  calls {}\n", call_text(*step.call));
    text += to_text(step.kernel);
  }
  return text;
}

Program parse_lowered_program(std::string_view text) {
  // Blank lines take the place of what comes before a kernel, so that errors name the right line.
  const auto kernel_in = [text](std::size_t begin, std::size_t end) {
    const auto lines = static_cast<std::size_t>(std::ranges::count(text.substr(0, begin), '\n'));
    return parse_lowered(std::string(lines, '\n').append(text.substr(begin, end - begin)));
  };
  std::size_t mark = text.find(step_mark);
  Program program{kernel_in(0, mark)};
  while (mark != std::string_view::npos) {
    const std::size_t name = mark + step_mark.size();
    const std::size_t body = std::min(text.find('\n', name), text.size());
    mark = text.find(step_mark, body);
    program.steps.push_back({std::string{text.substr(name, body - name)}, kernel_in(body, mark)});
  }
  return program;
}

}  // namespace fetchop
