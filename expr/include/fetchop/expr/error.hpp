#pragma once

#include <cstdint>
#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>

namespace fetchop {

/// The call site of a builder function; always a defaulted last argument.
using Here = std::source_location;

/// A place in the user's C++ or `.fop` source. It does not own the file name.
struct Location {
  std::string_view file;
  std::uint32_t line = 0;
  std::uint32_t column = 0;

  constexpr Location() = default;
  constexpr Location(std::string_view file_name, std::uint32_t at_line, std::uint32_t at_column)
      : file{file_name}, line{at_line}, column{at_column} {}
  constexpr Location(const Here& here) : Location{here.file_name(), here.line(), here.column()} {}
};

/// `file:line`, or "built in" for code that is fetchop's own and has no line.
std::string line_of(Location where);

/// The base of everything that fetchop throws.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& cause) : std::runtime_error{cause} {}

  /// Reads `file:line:column: error: cause`, with `excerpt` on the lines below.
  Error(Location where, std::string_view cause, std::string_view excerpt = {});

  /// The line of the user's source, or 0 where the error has none.
  [[nodiscard]] std::uint32_t line() const noexcept { return line_; }
  [[nodiscard]] std::uint32_t column() const noexcept { return column_; }

  /// The message without its place and excerpt.
  [[nodiscard]] std::string_view cause() const noexcept {
    return std::string_view{what()}.substr(cause_begin_, cause_size_);
  }

 private:
  std::uint32_t line_ = 0;
  std::uint32_t column_ = 0;
  std::size_t cause_begin_ = 0;
  std::size_t cause_size_ = std::string_view::npos;
};

/// A kernel breaks a rule of the language, or its text does not parse.
class KernelError : public Error {
 public:
  using Error::Error;
};

/// Arrays, scalars or options do not fit the call. Nothing has run.
class ArgumentError : public Error {
 public:
  using Error::Error;
};

/// A valid kernel needs something that the target lacks.
class CapabilityError : public Error {
 public:
  using Error::Error;
};

}  // namespace fetchop
