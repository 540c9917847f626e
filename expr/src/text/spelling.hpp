#pragma once

#include <map>
#include <set>

#include "fetchop/compiler/listing.hpp"
#include "fetchop/expr/monoid.hpp"

/// What `.fop` text and lowered text have in common.
namespace fetchop::syntax {

/// A constant as a literal, where the context gives the type.
Phrase untyped(Constant value);
/// A constant that shows its type, as in `u8(3)`.
Phrase typed(Constant value);

/// How tightly an infix operator binds.
Precedence precedence_of(std::string_view sign);

/// The users' monoids of a kernel in the order of their arrays, each with a name that no other has
/// and that hides no built-in function.
class MonoidNames {
 public:
  struct Entry {
    const Monoid* monoid;
    const KernelData& function;
    std::string name;
  };

  explicit MonoidNames(const KernelData& kernel);

  [[nodiscard]] const std::string& of(const Monoid* monoid) const;
  [[nodiscard]] auto begin() const { return entries_.begin(); }
  [[nodiscard]] auto end() const { return entries_.end(); }

 private:
  std::vector<Entry> entries_;
};

/// A `reduction` as `.fop` text, after its tables. Their names avoid `table_names`, and join them.
std::string print_reduction(const MonoidNames::Entry& reduction,
                            std::set<std::string>& table_names);

using Reductions = std::map<std::string, std::shared_ptr<const Monoid>, std::less<>>;

/// The reductions in `.fop` text that need hold no kernel.
Reductions parse_reductions(std::string_view text, std::string_view file);

}  // namespace fetchop::syntax
