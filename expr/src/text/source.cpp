#include <fmt/format.h>

#include <algorithm>

#include "fetchop/expr/text.hpp"
#include "syntax.hpp"

namespace fetchop::syntax {
namespace {

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
/// How much of a long line an error shows on either side of the caret.
constexpr std::size_t excerpt_reach = 100;

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80U; }

}  // namespace

Source::Source(std::string_view text, std::string_view file)
    : text_{text.starts_with(byte_order_mark) ? text.substr(byte_order_mark.size()) : text},
      file_{file},
      line_starts_{0} {
  if (text.size() > max_source_bytes)
    throw KernelError{{file, 1, 1},
                      fmt::format("a source may have at most {} MiB", max_source_bytes >> 20)};
  if (text_.contains('\0')) {
    throw KernelError{{file, 1, 1}, "this is not UTF-8 text; if it is UTF-16, save it as UTF-8"};
  }
  for (std::size_t at = 0; at < text_.size(); ++at) {
    if (text_[at] == '\n' || (text_[at] == '\r' && text_.substr(at, 2) != "\r\n"))
      line_starts_.push_back(at + 1);
  }
}

Location Source::locate(const char* at) const {
  const auto offset = static_cast<std::size_t>(at - text_.data());
  const auto after = std::ranges::upper_bound(line_starts_, offset);
  return {file_, static_cast<u32>(after - line_starts_.begin()),
          static_cast<u32>(offset - *(after - 1) + 1)};
}

void Source::refuse(const char* at, std::string_view cause) const {
  throw KernelError{locate(at), cause};
}

void Source::rethrow(const KernelError& error) const {
  std::string_view line = text_.substr(line_starts_[error.line() - 1]);
  line = line.substr(0, line.find_first_of("\r\n"));
  const std::size_t caret = std::min<std::size_t>(error.column() - 1, line.size());
  const std::size_t from = caret - std::min(caret, excerpt_reach);
  std::string margin;
  for (const char byte : line.substr(from, caret - from)) {
    if (!continues_character(byte)) margin += byte == '\t' ? '\t' : ' ';
  }
  throw KernelError{{file_, error.line(), error.column()},
                    error.cause(),
                    fmt::format("{}\n{}^", line.substr(from, 2 * excerpt_reach), margin)};
}

}  // namespace fetchop::syntax
