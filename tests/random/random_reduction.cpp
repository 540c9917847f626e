#include "random_reduction.hpp"

#include <regex>

#include "fetchop/expr/text.hpp"

namespace fetchop::test {
namespace {

/// The text of a reduction of `a` and `b`, in which `T` stands for any one of `scalars`.
struct Recipe {
  std::string_view name;
  std::span<const Scalar> scalars;
  std::string_view type;
  std::string_view identity;
  std::string_view body;
};

constexpr auto integers = std::span{numeric_scalars}.first(8);
constexpr auto floats = std::span{numeric_scalars}.subspan(8);
constexpr std::array unsigned_integers{Scalar::u8, Scalar::u16, Scalar::u32, Scalar::u64};

/// Addition modulo 4, with the names of 1 and 2 exchanged.
constexpr std::string_view cayley_table =
    "const cayley: T[4, 4] = [0, 1, 2, 3,  1, 0, 3, 2,  2, 3, 1, 0,  3, 2, 0, 1];";

// Most are groups. In those, no later operand hides one that was lost or applied twice.
constexpr auto recipes = std::to_array<Recipe>({
    {"biased_sum", integers, "T", "5", "return a + b - 5;"},
    // The product of 2a + 1 and 2b + 1.
    {"odd_product", integers, "T", "0", "return a + b + 2 * a * b;"},
    {"saturating_sum", unsigned_integers, "T", "0", "return add_sat(a, b);"},
    {"checksum", unsigned_integers, "T", "0",
     "let sum = a + b; if sum < a { return sum + 1; } return sum;"},
    {"ripple_sum", integers, "T", "0",
     R"(var sum = a;
        var carry = b;
        while carry != 0 { let both = sum & carry; sum ^= carry; carry = both << 1; }
        return sum;)"},
    {"tabulated", integers, "T", "0", "return ((a ^ b) >> 2 << 2) | cayley[a & 3, b & 3];"},
    {"widest", floats, "T", "nan", "return maxmag(a, b);"},
    {"narrowest", floats, "T", "nan", "return minmag(a, b);"},
    {"max_or_nan", floats, "T", "-inf", "return isunordered(a, b) ? nan : max(a, b);"},
    {"long_sum", unsigned_integers, "vec2<T>", "0",
     "let sum = a + b; return vec2<T>(sum.x, sum.y + T(sum.x < a.x));"},
    {"least_and_count", unsigned_integers, "vec2<T>", "vec2<T>(~T(0), 0)",
     "if a.x == b.x { return vec2<T>(a.x, a.y + b.y); } return a.x < b.x ? a : b;"},
    {"extremes", floats, "vec3<T>", "nan", "return vec3<T>(min(a.xy, b.xy), max(a.z, b.z));"},
    // As `odd_product`, of polynomials modulo x^3 - 1.
    {"convolution", integers, "vec3<T>", "0",
     R"(var terms: T[3];
        for j in 0..3 { for k in 0..3 { terms[(j + k) % 3] += a[j] * b[k]; } }
        return a + b + 2 * vec3<T>(terms[0], terms[1], terms[2]);)"},
    {"mixed", integers, "vec4<T>", "vec4<T>(0, 0, ~T(0), 5)",
     "return vec4<T>(a.x + b.x + a.y * b.y, a.y + b.y, a.z & b.z, a.w + b.w - 5);"},
    // The second row also gathers the products of all pairs of first rows.
    {"pair_products", integers, "mat2x3<T>", "0",
     "var sum = a + b; for c in 0..3 { sum[1, c] += a[0, c] * b[0, c]; } return sum;"},
});

std::string declaration_of(const Recipe& recipe) {
  const std::string type{recipe.type};
  return "reduction " + std::string{recipe.name} + "(a: " + type + ", b: " + type + ") -> " + type +
         " = " + std::string{recipe.identity} + " { " + std::string{recipe.body} + " }";
}

/// Only a kernel gives access to a reduction that is written as text.
std::string user_of(const Recipe& recipe) {
  return "kernel user(out cell: " + std::string{recipe.type} +
         "[1]) { parallel i < 1 { atomic_reduce(&cell[0], " + std::string{recipe.name} +
         ", 0); } }";
}

}  // namespace

std::shared_ptr<const Monoid> random_reduction(Dice& dice) {
  const Recipe recipe = dice.pick(recipes);
  const std::string scalar{name_of(dice.pick(recipe.scalars))};
  // Reproducible mode takes another path for one that does not say that it is exact.
  const std::string promise = dice.one_in(4) ? "" : "exact ";
  const std::string text =
      std::string{cayley_table} + promise + declaration_of(recipe) + user_of(recipe);
  const Kernel user = parse_kernel(std::regex_replace(text, std::regex{R"(\bT\b)"}, scalar));
  return (*user)[user->find("cell").value()].monoid;
}

}  // namespace fetchop::test
