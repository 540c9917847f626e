#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "syntax.hpp"

namespace fetchop::syntax {

/// Lowered text as words, numbers, strings and signs, with a place from which to read on.
class Tokens {
 public:
  /// Splits `text`, which is a part of the source's.
  Tokens(const Source& source, std::string_view text);

  /// Empty beyond the end.
  [[nodiscard]] std::string_view peek(std::size_t ahead = 0) const;
  std::string_view take();
  /// Takes the next token if it is `wanted`.
  bool accept(std::string_view wanted);
  void expect(std::string_view wanted);

  std::string_view take_word();
  u64 take_count();
  /// The text between quotation marks, without its escapes.
  std::string take_string();

  [[nodiscard]] std::size_t place() const { return place_; }
  void go_to(std::size_t place) { place_ = place; }

  /// Throws a `KernelError` at the token that was taken last.
  [[noreturn]] void refuse(std::string_view cause) const;
  /// Throws a `KernelError` at the next token.
  [[noreturn]] void refuse_next(std::string_view expected) const;

 private:
  const Source& source_;
  /// The last is empty, and lies at the end of the text.
  std::vector<std::string_view> tokens_;
  std::size_t place_ = 0;
};

}  // namespace fetchop::syntax
