#pragma once

#include <string_view>

#include "fetchop/expr/program.hpp"
#include "fetchop/expr/text.hpp"

namespace fetchop {

/// Reads what `to_text` prints for a lowered kernel, and verifies it. That text looks like `.fop`,
/// but says all that the IR holds, and nothing in it is implicit: no check, no zeroing, no
/// short-circuit.
///
///     lowered kernel count {
///       in keys: i32[n];                       // Each symbol with its role, in order.
///       out counts: u32[256];
///       extent n: i64;
///       let $1 = n - 1;                        // The prelude. `$1` is a value without a name.
///       parallel i < n {
///         let key = keys[$1 - i];
///         check(u32(key) < 256, key, i64(256)) @of(counts);
///         atomic_add(&counts[key], 1) @exclusive;
///       }
///     }
///
/// - `+ - * / %` on integers are known not to overflow; `+% -% *% /% %%` may wrap.
/// - `sum'2` is a second value that is named `sum`.
/// - An address lists its operands as they are, and `as_u32(a)[i]` has another type than its array.
/// - `@` gives a field that the form of a node or symbol does not: a hint such as `@unroll`,
///   `@exact`, `@exclusive`, `@may_wrap`, `@type(t)`, `@of(symbol)`, `@detail(n)` or `@bits(n)`.
/// - Only checks keep their source positions, as `@at("file", line, column)`.
/// - Reductions come first, as `.fop` text or, once lowered, as `lowered reduction name { ... }`.
///
/// Throws a `KernelError` with the line where the text does not parse, and `verify`'s `Error`.
Kernel parse_lowered(std::string_view text);
/// The same for what `to_text` prints for a lowered program.
Program parse_lowered_program(std::string_view text);

}  // namespace fetchop
