#include "fetchop/expr/error.hpp"

#include <fmt/format.h>

namespace fetchop {
namespace {

std::string prefix(Location where) {
  if (where.line == 0) return {};
  return fmt::format("{}:{}:{}: error: ", where.file, where.line, where.column);
}

}  // namespace

Error::Error(Location where, std::string_view cause, std::string_view excerpt)
    : std::runtime_error{
          fmt::format("{}{}{}{}", prefix(where), cause, excerpt.empty() ? "" : "\n", excerpt)},
      line_{where.line},
      column_{where.column},
      cause_begin_{prefix(where).size()},
      cause_size_{cause.size()} {}

std::string line_of(Location where) {
  return where.line == 0 ? "built in" : fmt::format("{}:{}", where.file, where.line);
}

}  // namespace fetchop
