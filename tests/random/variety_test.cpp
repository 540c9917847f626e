// A form that the random kernels never take is one that they do not test.

#include "fetchop/compiler/analysis/effects.hpp"
#include "fetchop/expr/monoid.hpp"
#include "random_kernel.hpp"
#include "support/expect.hpp"

namespace fetchop::test {
namespace {

using Forms = std::set<std::string>;

void note_function(const Monoid& monoid, Forms& forms) {
  const std::array<std::string, 3> kinds{"scalar", "vector", "matrix"};
  forms.insert(kinds.at(monoid.type.rank()) + " of " + std::to_string(monoid.type.bytes()));
  const KernelData& function = *monoid.function.value();
  for (const Id id : function.body()) {
    if (function[id].op == Op::if_) forms.insert("function with a branch");
    if (is_loop(function[id].op)) forms.insert("function with a loop");
  }
  for (const Symbol& symbol : function.symbols) {
    if (symbol.role == Role::private_) forms.insert("function with an array");
    if (symbol.role == Role::table) forms.insert("function with a table");
  }
}

void note_reduction(const KernelData& kernel, Id atomic, const ArrayEffects& effects,
                    Forms& forms) {
  const Symbol& array = kernel[kernel.array_of(atomic)];
  note_function(*array.monoid, forms);
  if (array.monoid->type != array.type) forms.insert("by component");
  if (kernel[kernel[atomic].scope].op == Op::if_) forms.insert("in a branch");
  if (kernel.loop_around(atomic) != Id::none) forms.insert("in a loop");
  forms.insert(effects.fixed_cells ? "into fixed cells" : "by key");
  forms.insert(kernel.has_groups() ? "in groups" : "in parallel");
}

bool has_constant_trips(const KernelData& kernel, Id loop) {
  return kernel[loop].op == Op::for_ && std::ranges::all_of(kernel[loop].operands(), [&](Id bound) {
           return kernel[bound].op == Op::constant;
         });
}

void note_forms(const RandomKernel& random, Forms& forms) {
  const KernelData& kernel = *random.kernel;
  const PerSymbol<ArrayEffects> effects = analyse_effects(Ranges{kernel});
  for (const Id id : kernel.body()) {
    const Op op = kernel[id].op;
    if (kernel[id].is_atomic_reduce())
      note_reduction(kernel, id, effects[kernel.array_of(id)], forms);
    if ((op == Op::break_ || op == Op::continue_) &&
        has_constant_trips(kernel, kernel.loop_around(id)))
      forms.insert(op == Op::break_ ? "constant loop with break" : "constant loop with continue");
  }
  const auto is_sum_by_key = [](const ArrayEffects& array) {
    return array.is_reduction() && array.combines_by(AtomicOp::add) && !array.fixed_cells;
  };
  const auto is_filled = [&](SymbolId list) { return effects[list].is_written(); };
  if (std::ranges::any_of(effects, is_sum_by_key) &&
      std::ranges::any_of(random.unordered, is_filled))
    forms.insert("sum by key with a compaction");
}

TEST(RandomKernels, TakeEachFormThatMatters) {
  Forms forms;
  for (u64 seed = 0; seed < 1000; ++seed) note_forms(random_kernel(seed), forms);
  EXPECT_THAT(forms, testing::IsSupersetOf({"scalar of 1",
                                            "scalar of 2",
                                            "scalar of 4",
                                            "scalar of 8",
                                            "vector of 2",
                                            "vector of 4",
                                            "vector of 8",
                                            "vector of 24",
                                            "matrix of 48",
                                            "function with a branch",
                                            "function with a loop",
                                            "function with an array",
                                            "function with a table",
                                            "by component",
                                            "in a branch",
                                            "in a loop",
                                            "into fixed cells",
                                            "by key",
                                            "in groups",
                                            "in parallel",
                                            "constant loop with break",
                                            "constant loop with continue",
                                            "sum by key with a compaction"}));
}

}  // namespace
}  // namespace fetchop::test
