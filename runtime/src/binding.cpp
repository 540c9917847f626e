#include "binding.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "fetchop/runtime/arguments.hpp"

namespace fetchop::detail {
namespace {

void check_array(const Generator& generator, SymbolId id, const View& view, cl_context context) {
  const KernelData& kernel = generator.kernel();
  const Symbol& symbol = kernel[id];
  const Buffer& buffer = *view.buffer;
  if (buffer.context != context)
    refuse_arguments(
        kernel, fmt::format("'{}' belongs to another OpenCL context than the queue", symbol.name));
  if (!symbol.is_read_only() && !buffer.writable)
    refuse_arguments(kernel,
                     fmt::format("'{}' may be written, but its buffer is read-only", symbol.name));
  const ArrayEffects& effects = generator.effects(id);
  if (!buffer.readable && (effects.load != Id::none || effects.atomic != Id::none))
    refuse_arguments(
        kernel, fmt::format("'{}' is read or updated, but its buffer is write-only", symbol.name));
  if (symbol.jagged != (view.layout.storage == Storage::jagged)) {
    refuse_arguments(
        kernel,
        symbol.jagged
            ? fmt::format("'{}' has jagged rows, but is given a rectangular array; make one with "
                          "Queue::jagged",
                          symbol.name)
            : fmt::format(
                  "'{0}' is rectangular, but is given a jagged array; declare it as {0}: T[n, _]",
                  symbol.name));
  }
  const bool fits_words =
      buffer.origin % 4 == 0 && (view.span.end * view.scalar_bytes() + 3) / 4 * 4 <= buffer.bytes;
  if (is_short(view.type.scalar) && effects.atomic != Id::none && !fits_words) {
    refuse_arguments(kernel,
                     fmt::format("atomics on '{}' work on whole 4-byte words, so its buffer must "
                                 "start on one and be padded to one; it has {} bytes",
                                 symbol.name, buffer.bytes));
  }
}

Usage usage_of(const Generator& generator, SymbolId array, const LaunchOptions& options) {
  const Symbol& symbol = generator.kernel()[array];
  if (symbol.role == Role::out && (symbol.is_always_set || !options.keep_outputs))
    return Usage::overwrite;
  return generator.effects(array).is_written() ? Usage::update : Usage::read;
}

void check_overlaps(const Generator& generator, Binding& binding) {
  const KernelData& kernel = generator.kernel();
  for (const SymbolId written : kernel.symbols.keys()) {
    const View* const target = binding.views[written];
    if (target == nullptr ||
        (kernel[written].role != Role::out && !generator.effects(written).is_written()))
      continue;
    const std::string& name = kernel[written].name;
    for (const SymbolId other : kernel.symbols.keys()) {
      const View* const view = binding.views[other];
      if (view == nullptr) continue;
      if (std::ranges::any_of(
              view->lists, [&](const auto& list) { return list && may_overlap(*target, *list); })) {
        refuse_arguments(kernel, fmt::format("'{}' is written, but overlaps an index list of '{}'",
                                             name, kernel[other].name));
      }
      if (other == written || !may_overlap(*target, *view)) continue;
      if (kernel[written].role == Role::out || kernel[other].role == Role::out) {
        refuse_arguments(
            kernel,
            fmt::format("'{}' overlaps '{}', but an out array is set before the body runs and "
                        "must overlap nothing; to work in place, declare it inout",
                        name, kernel[other].name));
      }
      if (!is_same_view(*target, *view) || !view->layout.distinct ||
          !generator.items_own_both(written, other)) {
        refuse_arguments(kernel,
                         fmt::format("'{}' is written and overlaps '{}', where another item may "
                                     "touch the same cell; pass separate arrays",
                                     name, kernel[other].name));
      }
      binding.launch_arguments.layouts[written].overlaps =
          binding.launch_arguments.layouts[other].overlaps = true;
    }
  }
}

}  // namespace

Binding::Binding(const Generator& generator, const PerSymbol<const Argument*>& matched,
                 cl_context context, const LaunchOptions& options)
    : views(generator.kernel().symbols.size()) {
  const KernelData& kernel = generator.kernel();
  launch_arguments.layouts = PerSymbol<Layout>(kernel.symbols.size());
  SizeBinder sizes{kernel};
  for (const SymbolId id : kernel.symbols.keys()) {
    if (matched[id] == nullptr) continue;
    bind_argument(sizes, id, *matched[id]);
    const auto* const array = std::get_if<AnyArray>(&matched[id]->value);
    if (array == nullptr) continue;
    const View& view = array->details();
    check_array(generator, id, view, context);
    views[id] = &view;
    uses.add(view, usage_of(generator, id, options));
    launch_arguments.layouts[id] = view.layout;
    if (!view.layout.distinct || kernel[id].jagged)
      launch_arguments.spans[id] = view.span.end - view.span.begin;
    // Under an index list, or with a stride of 0, the base may be larger than what it reaches.
    launch_arguments.reach = std::max({launch_arguments.reach, view.span.end,
                                       bytes_for(view.type, view.base) / view.scalar_bytes(),
                                       view.rows ? 3 * view.base.front() : 0});
    for (const auto& list : view.lists)
      launch_arguments.reach = std::max(launch_arguments.reach, list ? list->span.end : 0);
  }
  sizes.finish();
  launch_arguments.scalars = std::move(sizes.scalars());
  check_overlaps(generator, *this);
}

}  // namespace fetchop::detail
