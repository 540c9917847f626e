#include "inputs.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "fetchop/expr/text.hpp"
#include "fetchop/tools/conversion.hpp"
#include "fetchop/tools/files.hpp"
#include "fetchop/tools/npy.hpp"

namespace fetchop::tools {
namespace {

Kernel load_kernel(const Request& request) {
  const std::vector<Kernel> kernels =
      parse_kernels(read_file(request.file, max_source_bytes), request.file);
  std::vector<std::string_view> names;
  for (const Kernel& kernel : kernels) {
    if (kernel.name() == request.kernel || (request.kernel.empty() && kernels.size() == 1))
      return kernel;
    names.push_back(kernel.name());
  }
  const std::string problem = request.kernel.empty()
                                  ? "has several kernels"
                                  : fmt::format("has no kernel named '{}'", request.kernel);
  throw UsageError{fmt::format("'{}' {}; choose one of {} with --kernel", request.file, problem,
                               fmt::join(names, ", "))};
}

/// The dimensions of an element's components.
Shape component_shape(Type type) {
  const Shape both{type.rows, type.columns};
  return {both.begin(), both.begin() + static_cast<std::ptrdiff_t>(type.rank())};
}

HostArray read_raw(const Symbol& symbol, const std::string& path) {
  HostArray array{symbol.type.scalar, component_shape(symbol.type), read_file(path)};
  if (is_npy(array.bytes)) {
    throw UsageError{
        fmt::format("'{0}' is a .npy file, and --raw would take its header for data; pass {1}={0} "
                    "without --raw",
                    path, symbol.name)};
  }
  if (array.bytes.size() % symbol.type.bytes() != 0) {
    throw ArgumentError{fmt::format("'{}' has {} bytes, which is no whole number of {}", path,
                                    array.bytes.size(), to_string(symbol.type))};
  }
  array.shape.insert(array.shape.begin(),
                     static_cast<i64>(array.bytes.size() / symbol.type.bytes()));
  return array;
}

HostArray read_value(const KernelData& kernel, const Symbol& symbol, const std::string& text) {
  const bool is_path = !text.starts_with('[') && !Literal::parse(text) &&
                       (!symbol.is_scalar() || text.ends_with(".npy"));
  std::error_code ignored;
  if (is_path && !std::filesystem::exists(text, ignored)) {
    if (symbol.role == Role::out)
      throw UsageError{fmt::format(
          "there is no file '{0}' to read; to write it, use --save {1}={0}", text, symbol.name)};
    if (Literal::parse(text.substr(0, text.find(','))))
      throw UsageError{fmt::format("a list needs brackets, as in '{}=[{}]'", symbol.name, text)};
  }
  if (is_path) return converted(read_npy(text), symbol.type.scalar);
  HostArray array = parse_list(text, symbol.type.scalar, symbol.jagged);
  // An empty list does not show its inner dimensions.
  while (array.bytes.empty() && array.shape.size() < symbol.extents.size()) {
    array.shape.push_back(kernel.integer(symbol.extents[array.shape.size()]).value_or(0));
  }
  return array;
}

/// The array's shape in elements of the parameter's type.
Shape element_shape(const Symbol& symbol, const HostArray& array) {
  const Shape components = component_shape(symbol.type);
  if (symbol.is_scalar() && array.shape.empty()) return {};
  if (!symbol.is_scalar() && array.shape.empty())
    throw ArgumentError{
        "it is an array, but is given a single number; write a list such as [1,2,3]"};
  if (array.shape.size() < components.size() ||
      !std::equal(components.rbegin(), components.rend(), array.shape.rbegin())) {
    throw ArgumentError{fmt::format(
        "its elements are {}, so the shape must end in {}, but it is {}", to_string(symbol.type),
        fetchop::to_string(components), fetchop::to_string(array.shape))};
  }
  return {array.shape.begin(), array.shape.end() - std::ssize(components)};
}

/// A rectangular array serves for jagged rows too.
void give_row_lengths(const Symbol& symbol, const Shape& shape, HostArray& array) {
  if (symbol.jagged && !array.row_lengths && shape.size() == 2)
    array.row_lengths.emplace(static_cast<std::size_t>(shape[0]), shape[1]);
}

/// Names the argument in whatever `read` throws.
template <class Read>
void reading(const Symbol& symbol, Read read) {
  const auto message = [&](const Error& error) {
    return fmt::format("the argument '{}': {}", symbol.name, error.what());
  };
  try {
    read();
  } catch (const UsageError& error) {
    throw UsageError{message(error)};
  } catch (const Error& error) {
    throw ArgumentError{message(error)};
  }
}

}  // namespace

std::pair<SymbolId, std::string> split_assignment(const KernelData& kernel,
                                                  const std::string& text) {
  const std::size_t sign = text.find('=');
  if (sign == std::string::npos || sign == 0 || sign + 1 == text.size())
    throw UsageError{fmt::format("expected name=VALUE, but found '{}'", text)};
  try {
    return {parameter_named(kernel, text.substr(0, sign)), text.substr(sign + 1)};
  } catch (const ArgumentError& error) {
    throw UsageError{error.what()};
  }
}

Inputs::Inputs(const Request& request) : kernel{load_kernel(request)} {
  for (const bool is_raw : {false, true}) {
    for (const std::string& text : is_raw ? request.raw : request.arguments) {
      const auto assignment = split_assignment(*kernel, text);
      const SymbolId id = assignment.first;
      const Symbol& symbol = (*kernel)[id];
      reading(symbol, [&] {
        if (arrays.contains(id) || scalars.contains(id)) throw UsageError{"it is given twice"};
        HostArray array = is_raw ? read_raw(symbol, assignment.second)
                                 : read_value(*kernel, symbol, assignment.second);
        const Shape shape = element_shape(symbol, array);
        if (symbol.is_scalar() && shape.empty()) {
          for (std::size_t at = 0; at < (array.shape.empty() ? 1 : symbol.type.components()); ++at)
            scalars[id].emplace_back(array.at(at));
          return;
        }
        give_row_lengths(symbol, shape, array);
        shapes[id] = shape;
        arrays[id] = std::move(array);
      });
    }
  }
  for (const std::string& text : request.seeds) {
    const auto assignment = split_assignment(*kernel, text);
    const SymbolId id = assignment.first;
    const Symbol& symbol = (*kernel)[id];
    if (!symbol.is_array_parameter() || symbol.is_read_only() || !is_float(symbol.type.scalar)) {
      throw UsageError{fmt::format("--grad needs an out or inout array of floats, and '{}' is not",
                                   symbol.name)};
    }
    reading(symbol, [&] {
      if (seeds.contains(id)) throw UsageError{"its gradient is given twice"};
      HostArray& seed = seeds[id] = read_value(*kernel, symbol, assignment.second);
      const Shape shape = element_shape(symbol, seed);
      give_row_lengths(symbol, shape, seed);
      // The gradient of an `out` array gives its extents, as the array itself would.
      const bool has_other_rows = arrays.contains(id) && arrays[id].row_lengths != seed.row_lengths;
      if (shapes.try_emplace(id, shape).first->second != shape || has_other_rows)
        throw ArgumentError{"its gradient has another shape"};
    });
  }
}

SizeBinder Inputs::sizes() const {
  SizeBinder binder{*kernel};
  for (const auto& [id, components] : scalars) binder.bind_scalar(id, components);
  for (const auto& [id, shape] : shapes) binder.bind_array(id, (*kernel)[id].type, shape);
  return binder;
}

bool Inputs::has_unbound(SizeBinder& binder) const {
  return std::ranges::any_of(kernel->symbols, [&](const Symbol& symbol) {
    return symbol.is_scalar() && binder.scalars()[symbol.slot].type() == Scalar::none;
  });
}

Device device_of(const Request& request) {
  return request.device.empty() ? Device::best() : Device::find(request.device);
}

Target target_of(const Request& request, const Device& device) {
  return with_knobs(
      request,
      device.target(architecture_named(request.target).value_or(device.limits().architecture)));
}

Target with_knobs(const Request& request, Target target) try {
  for (const std::string& knob : request.knobs) target.model.set(knob);
  return target;
} catch (const ArgumentError& error) {
  throw UsageError{error.what()};
}

CompileOptions options_of(const Request& request) {
  return {.strategy = strategy_named(request.strategy),
          .unchecked = request.unchecked,
          .reproducible = request.reproducible,
          .schedule = request.schedule};
}

}  // namespace fetchop::tools
