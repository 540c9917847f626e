// Generating and explaining without arguments.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "fetchop/compiler/generator.hpp"
#include "fetchop/expr/sizes.hpp"

namespace fetchop {
namespace {

/// The scalars and extents that the nodes in `roots` are computed from.
PerSymbol<bool> sources_of(const KernelData& kernel, const std::vector<Id>& roots) {
  PerNode<bool> needed(kernel.prelude().size());
  for (const Id root : roots) needed[root] = true;
  PerSymbol<bool> sources(kernel.symbols.size());
  for (const Id id : kernel.prelude().reversed()) {
    if (!needed[id]) continue;
    if (kernel[id].op == Op::parameter) sources[kernel[id].symbol] = true;
    for (const Id operand : kernel[id].operands()) needed[operand] = true;
  }
  return sources;
}

struct Assumed {
  LaunchArguments arguments;
  /// The sizes that had to be made up.
  std::vector<std::string> guesses{};

  [[nodiscard]] std::string caveat() const {
    return fmt::format("assuming {}; give the real sizes for the real choice",
                       fmt::join(guesses, " "));
  }

  /// Sizes that were made up may not suit the kernel, and an error must then own up to them.
  template <class Use>
  auto with_caveat(Use use) const try {
    return use(arguments);
  } catch (const ArgumentError& error) {
    if (guesses.empty()) throw;
    throw ArgumentError{fmt::format("{}\n{}", error.what(), caveat())};
  }
};

Assumed assume(const KernelData& kernel, const Assumptions& assumptions) {
  std::vector<Id> bounds;
  std::vector<Id> extents;
  for (const Id axis : kernel.axes) {
    if (!kernel.integer(kernel[axis][1])) bounds.push_back(kernel[axis][1]);
  }
  std::size_t written_rank = 1;
  for (const Symbol& symbol : kernel.symbols) {
    extents.insert(extents.end(), symbol.extents.begin(), symbol.extents.end());
    if (symbol.is_array_parameter() && !symbol.is_read_only())
      written_rank = std::max(written_rank, symbol.rank());
  }
  const PerSymbol<bool> sizes_domain = sources_of(kernel, bounds);
  const PerSymbol<bool> sizes_array = sources_of(kernel, extents);

  SizeBinder binder{kernel};
  for (const auto& [name, size] : assumptions.sizes)
    binder.bind_scalar(parameter_named(kernel, name), size.components);
  Assumed assumed{{std::move(binder.scalars()), PerSymbol<Layout>(kernel.symbols.size())}};
  LaunchArguments& arguments = assumed.arguments;
  for (const SymbolId id : kernel.symbols.keys()) {
    const Symbol& symbol = kernel[id];
    if (symbol.jagged) arguments.layouts[id].storage = Storage::jagged;
    const bool is_size = sizes_domain[id] || sizes_array[id] || symbol.role == Role::extent;
    if (!symbol.is_scalar() || !is_size || assumptions.sizes.contains(symbol.name)) continue;
    // About 2^24 items, and about 2^8 cells. Scalars stay small, as they often divide or shift.
    const std::size_t exponent =
        sizes_domain[id] && (symbol.role == Role::extent || symbol.type.scalar == Scalar::i64)
            ? 24 / bounds.size()
            : std::min<std::size_t>(8 / written_rank, symbol.role == Role::extent ? 8 : 4);
    const Constant guess = Constant::from_bits(symbol.type.scalar, u64{1} << exponent);
    std::fill_n(arguments.scalars.begin() + static_cast<std::ptrdiff_t>(symbol.slot),
                symbol.type.components(), guess);
    assumed.guesses.push_back(fmt::format("{}={}", symbol.name, to_string(guess)));
  }
  for (auto [name, layout] : assumptions.layouts) {
    const SymbolId array = parameter_named(kernel, name);
    if (kernel[array].is_scalar())
      throw ArgumentError{fmt::format("'{}' is not an array, and so has no layout", name)};
    if (kernel[array].jagged) layout.storage = Storage::jagged;
    for (std::size_t dimension = layout.storage >= Storage::bucketed ? 1 : kernel[array].rank();
         dimension < max_rank; ++dimension)
      layout.lists[dimension] = Scalar::none;
    if (layout.is_indexed() && layout.storage < Storage::strided) layout.storage = Storage::strided;
    layout.distinct = layout.distinct && !layout.is_indexed();
    arguments.layouts[array] = layout;
  }
  return assumed;
}

}  // namespace

LaunchArguments assumed_arguments(const KernelData& kernel, const Assumptions& assumptions) {
  return assume(kernel, assumptions).arguments;
}

Plan generate(const Kernel& kernel, const Target& target, const CompileOptions& options,
              const Assumptions& assumptions) {
  const Generator generator{kernel, target, options};
  return generator.plan(
      assume(*kernel, assumptions).with_caveat([&](const LaunchArguments& arguments) {
        return generator.choose(arguments);
      }));
}

std::string explain(const Kernel& kernel, const Target& target, const CompileOptions& options,
                    const Assumptions& assumptions) {
  const Assumed assumed = assume(*kernel, assumptions);
  const std::string text = assumed.with_caveat([&](const LaunchArguments& arguments) {
    return Generator{kernel, target, options}.explain(arguments);
  });
  return assumed.guesses.empty() ? text : fmt::format("{}\n{}\n", text, assumed.caveat());
}

}  // namespace fetchop
