#include "fetchop/tools/conversion.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <utility>

namespace fetchop::tools {
namespace {

template <class T>
concept Integer = is_integer(scalar_of<T>);
template <class T>
concept Float = is_float(scalar_of<T>);

template <Integer To, Integer From>
std::optional<To> fitted(From value) {
  return std::in_range<To>(value) ? std::optional{static_cast<To>(value)} : std::nullopt;
}

/// A `double` holds every float exactly, so this rounds once.
template <Float To, Float From>
std::optional<To> fitted(From value) {
  const auto exact = static_cast<double>(value);
  const auto rounded = static_cast<To>(exact);
  if (std::isinf(static_cast<double>(rounded)) && std::isfinite(exact)) return std::nullopt;
  return rounded;
}

[[noreturn]] void refuse_value(const HostArray& array, std::size_t scalar, Scalar type) {
  Shape index(array.shape.size());
  auto rest = static_cast<i64>(scalar);
  for (std::size_t axis = index.size(); axis-- > 0; rest /= array.shape[axis])
    index[axis] = rest % array.shape[axis];
  throw ArgumentError{
      fmt::format("the file's {} value {}{} does not fit the parameter's {}; widen that type",
                  name_of(array.type), fetchop::to_string(array.at(scalar)),
                  index.empty() ? "" : " at " + fetchop::to_string(index), name_of(type))};
}

template <class To, class From>
std::string converted_bytes(const HostArray& array) {
  if constexpr (requires { fitted<To>(From{}); }) {
    const std::size_t count = array.bytes.size() / sizeof(From);
    std::string bytes(count * sizeof(To), '\0');
    for (std::size_t at = 0; at < count; ++at) {
      From value{};
      std::memcpy(static_cast<void*>(&value), &array.bytes[at * sizeof(From)], sizeof(From));
      const std::optional<To> result = fitted<To>(value);
      if (!result) refuse_value(array, at, scalar_of<To>);
      std::memcpy(&bytes[at * sizeof(To)], &*result, sizeof(To));
    }
    return bytes;
  } else {
    throw ArgumentError{fmt::format(
        "the parameter holds {}, but the file holds {}; only integers convert to integers and "
        "floats to floats, so convert it with astype, or change the parameter's type",
        name_of(scalar_of<To>), name_of(array.type))};
  }
}

}  // namespace

HostArray converted(HostArray array, Scalar type) {
  if (array.type == type) return array;
  array.bytes = with_host_type(array.type, [&]<class From>(From) {
    return with_host_type(type, [&]<class To>(To) { return converted_bytes<To, From>(array); });
  });
  array.type = type;
  return array;
}

}  // namespace fetchop::tools
