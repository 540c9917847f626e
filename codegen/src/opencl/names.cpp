#include "names.hpp"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "fetchop/expr/operations.hpp"

namespace fetchop {
namespace {

constexpr std::array<std::string_view, 13> c_types{"bool",   "char",   "short", "int",   "long",
                                                   "uchar",  "ushort", "uint",  "ulong", "ushort",
                                                   "ushort", "float",  "double"};

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// `float`, `float4` and `float4x4` alike.
bool is_type_name(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_first_of("0123456789"));
  const bool is_shape =
      std::ranges::all_of(name.substr(stem.size()), [](char c) { return is_digit(c) || c == 'x'; });
  return is_shape &&
         (std::ranges::find(c_types, stem) != c_types.end() || stem == "half" || stem == "quad");
}

bool is_taken(std::string_view name) {
  static const std::unordered_set<std::string_view> words{
      "alignas",    "alignof",    "and",      "asm",      "auto",        "barrier",  "bitand",
      "bitor",      "break",      "case",     "class",    "complex",     "compl",    "const",
      "constant",   "continue",   "default",  "defined",  "do",          "else",     "enum",
      "extern",     "false",      "for",      "generic",  "global",      "goto",     "i386",
      "if",         "imaginary",  "inline",   "kernel",   "kernel_exec", "linux",    "local",
      "main",       "not",        "nullptr",  "or",       "pipe",        "printf",   "private",
      "read_only",  "read_write", "register", "restrict", "return",      "signed",   "sizeof",
      "static",     "struct",     "switch",   "true",     "typedef",     "typeof",   "uniform",
      "union",      "unix",       "unsigned", "vec_step", "void",        "volatile", "while",
      "write_only", "xor"};
  constexpr std::array<std::string_view, 13> prefixes{
      "as_",  "atom_",   "atomic_", "cl_",        "cles_", "convert_", "fetchop_",
      "get_", "memory_", "pocl_",   "sub_group_", "vload", "vstore"};
  // Drivers' macros start with a capital, and their types end in `_t`.
  return (name.front() >= 'A' && name.front() <= 'Z') || name.ends_with("_t") ||
         words.contains(name) || is_type_name(name) || function_named(name) ||
         std::ranges::any_of(prefixes,
                             [name](std::string_view prefix) { return name.starts_with(prefix); });
}

}  // namespace

std::string_view c_type(Scalar type) { return c_types[static_cast<u8>(type)]; }

std::string_view c_storage_type(Scalar type) {
  return c_type(type == Scalar::boolean ? Scalar::u8 : type);
}

std::string c_identifier(std::string name) {
  if (name.front() == '_') name.insert(0, "v");
  // Nothing that a driver or the generator defines ends in an underscore.
  if (name.back() != '_' && is_taken(name)) name += '_';
  return name;
}

}  // namespace fetchop
