#include "tokens.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace fetchop::syntax {
namespace {

constexpr auto long_signs = std::to_array<std::string_view>(
    {"..", "&&", "||", "==", "!=", "<=", ">=", "<<", ">>", "+%", "-%", "*%", "/%", "%%"});

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool starts_word(char c) {
  return c == '_' || c == '$' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

std::size_t token_size(std::string_view text) {
  std::size_t size = 1;
  if (text[0] == '"') {
    while (size < text.size() && text[size] != '"') size += text[size] == '\\' ? 2U : 1U;
    return std::min(size + 1, text.size());
  }
  if (!starts_word(text[0]) && !is_digit(text[0]))
    return std::ranges::count(long_signs, text.substr(0, 2)) > 0 ? 2 : 1;
  for (; size < text.size(); ++size) {
    const char c = text[size];
    const bool continues_number =
        is_digit(text[0]) && ((c == '.' && text.substr(size, 2) != "..") ||
                              ((c == '-' || c == '+') && text[size - 1] == 'e'));
    if (!starts_word(c) && !is_digit(c) && c != '\'' && !continues_number) break;
  }
  return size;
}

}  // namespace

Tokens::Tokens(const Source& source, std::string_view text) : source_{source} {
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    if (text.empty()) break;
    const bool is_comment = text.starts_with("//");
    const std::size_t size = is_comment ? std::min(text.find('\n'), text.size()) : token_size(text);
    if (!is_comment) tokens_.push_back(text.substr(0, size));
    text.remove_prefix(size);
  }
  tokens_.push_back(text);
}

std::string_view Tokens::peek(std::size_t ahead) const {
  return tokens_[std::min(place_ + ahead, tokens_.size() - 1)];
}

std::string_view Tokens::take() {
  if (peek().empty()) refuse_next("more");
  return tokens_[place_++];
}

bool Tokens::accept(std::string_view wanted) {
  if (peek() != wanted) return false;
  ++place_;
  return true;
}

void Tokens::expect(std::string_view wanted) {
  if (!accept(wanted)) refuse_next(fmt::format("'{}'", wanted));
}

std::string_view Tokens::take_word() {
  if (peek().empty() || !starts_word(peek().front())) refuse_next("a name");
  return take();
}

u64 Tokens::take_count() {
  const std::string_view digits = peek();
  const char* const last = digits.data() + digits.size();
  u64 count = 0;
  const auto [end, error] = std::from_chars(digits.data(), last, count);
  if (error != std::errc{} || end != last) refuse_next("a count");
  take();
  return count;
}

std::string Tokens::take_string() {
  if (peek().size() < 2 || peek().front() != '"') refuse_next("a string");
  const std::string_view quoted = take();
  std::string text;
  for (std::size_t at = 1; at + 1 < quoted.size(); ++at) {
    if (quoted[at] == '\\') ++at;
    text += quoted[at];
  }
  return text;
}

void Tokens::refuse(std::string_view cause) const {
  source_.refuse(tokens_[std::max<std::size_t>(place_, 1) - 1].data(), cause);
}

void Tokens::refuse_next(std::string_view expected) const {
  source_.refuse(peek().data(),
                 fmt::format("expected {}, but found {}", expected,
                             peek().empty() ? "the end of the text" : fmt::format("'{}'", peek())));
}

}  // namespace fetchop::syntax
