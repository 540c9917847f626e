#include "fetchop/tools/host_array.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "fetchop/tools/commands.hpp"

namespace fetchop::tools {
namespace {

/// An array of more scalars than this is abridged, to the ends of each dimension.
constexpr std::size_t max_printed = 1000;
constexpr i64 printed_at_each_end = 4;

class ListParser {
 public:
  ListParser(std::string_view text, Scalar type, bool jagged) : rest_{text}, array_{type} {
    if (jagged) array_.row_lengths.emplace();
  }

  HostArray parse() {
    item(0);
    if (!take("") || !rest_.empty()) refuse("the end");
    return std::move(array_);
  }

 private:
  [[noreturn]] void refuse(std::string_view expected) const {
    throw UsageError{
        fmt::format("expected {}, but found {}", expected,
                    rest_.empty() ? "the end" : fmt::format("{:?}", rest_.substr(0, 20)))};
  }

  bool take(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void number(std::size_t depth) {
    const std::string_view text = rest_.substr(0, rest_.find_first_of(",] \t\r\n"));
    const auto literal = Literal::parse(text);
    if (!literal || depth != array_.shape.size())
      refuse(depth == array_.shape.size() ? "a number" : "'['");
    const auto value = literal->as(array_.type);
    if (!value) throw ArgumentError{literal->misfit(array_.type)};
    const auto size = static_cast<std::size_t>(bytes_of(array_.type));
    array_.bytes.append(size, '\0');
    value->to_memory(&array_.bytes[array_.bytes.size() - size]);
    rest_.remove_prefix(text.size());
  }

  void item(std::size_t depth) {
    const bool may_nest =
        depth < max_operands && (depth < array_.shape.size() || array_.bytes.empty());
    if (!may_nest || !take("[")) {
      take("");
      return number(depth);
    }
    if (depth == array_.shape.size()) array_.shape.push_back(-1);
    i64 count = 0;
    for (; !take("]"); ++count) {
      item(depth + 1);
      if (!take(",") && !rest_.starts_with(']')) refuse("',' or ']'");
    }
    i64& extent = array_.shape[depth];
    if (array_.row_lengths && depth == 1) {
      array_.row_lengths->push_back(count);
    } else if (extent >= 0 && extent != count) {
      throw ArgumentError{
          fmt::format("its lists must be equally long, but have {} and {} entries", extent, count)};
    }
    extent = std::max(extent, count);
  }

  std::string_view rest_;
  HostArray array_;
};

/// Prints the block of the dimensions in `shape` that starts at scalar number `first`.
std::string block_text(const HostArray& array, std::span<const i64> shape, std::size_t first,
                       const i64* row_lengths = nullptr) {
  if (shape.empty()) return fetchop::to_string(array.at(first));
  // As in NumPy. An array without elements may still have a great many rows.
  if (array.bytes.empty() && !array.row_lengths) return "[]";
  const bool abridged =
      array.bytes.size() > max_printed * static_cast<std::size_t>(bytes_of(array.type));
  Shape inner(shape.begin() + 1, shape.end());
  std::vector<std::string> parts;
  for (i64 at = 0; at < shape.front(); ++at) {
    if (row_lengths != nullptr) inner.front() = row_lengths[at];
    if (!abridged || at < printed_at_each_end || at >= shape.front() - printed_at_each_end) {
      parts.push_back(block_text(array, inner, first));
    } else if (at == printed_at_each_end) {
      parts.emplace_back("...");
    }
    first += static_cast<std::size_t>(
        std::accumulate(inner.begin(), inner.end(), i64{1}, std::multiplies{}));
  }
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

}  // namespace

HostArray parse_list(std::string_view text, Scalar type, bool jagged) {
  return ListParser{text, type, jagged}.parse();
}

std::string to_string(const HostArray& array) {
  return block_text(array, array.shape, 0, array.row_lengths ? array.row_lengths->data() : nullptr);
}

}  // namespace fetchop::tools
