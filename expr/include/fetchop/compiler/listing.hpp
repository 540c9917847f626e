#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "fetchop/expr/kernel.hpp"

namespace fetchop {

/// The text of an expression, and how tightly it binds.
struct Phrase {
  std::string text;
  Precedence precedence = Precedence::primary;

  /// In parentheses if it binds more loosely than `context`.
  [[nodiscard]] std::string within(Precedence context) const;
};

/// `a + b` or `-a`, with the parentheses that C needs and those that readers like. `mark` follows
/// an infix sign.
Phrase with_operator(const Node& node, std::span<const Phrase> operands,
                     std::string_view mark = {});

/// What the printers of `.fop` and OpenCL C share: which values get a line of their own, unique
/// names, operators, and the control flow that both write as C does.
class Listing {
 public:
  Listing(const Listing&) = delete;
  Listing& operator=(const Listing&) = delete;
  virtual ~Listing() = default;

 protected:
  enum class Dialect : u8 {
    /// Keeps every named or faulting value, so that the text parses to the same kernel.
    fop,
    /// Keeps only what is used.
    c,
  };

  Listing(const KernelData& kernel, Dialect dialect);

  /// The expression that computes a value from its operands.
  virtual Phrase spell(Id value) = 0;
  /// Prints the line that gives a value a name.
  virtual void define(Id value, const std::string& name, const Phrase& phrase) = 0;
  /// Prints an effect or marker that `print` leaves to the dialect.
  virtual void statement(Id id) = 0;
  /// A name like `wanted` that the dialect permits.
  [[nodiscard]] virtual std::string permitted(std::string wanted) const { return wanted; }

  /// Prints the kernel's nodes.
  void print();

  [[nodiscard]] const KernelData& kernel() const { return kernel_; }
  [[nodiscard]] bool is_used(Id id) const { return uses_[id] > 0; }
  /// Whether nothing inside the marker's scope prints a line.
  [[nodiscard]] bool is_silent(Id marker) const;

  /// How a use of the value reads.
  Phrase phrase(Id value);
  void set_phrase(Id value, Phrase phrase) { phrases_[value] = std::move(phrase); }
  /// The `x + v` of an assignment or store that can be written `x += v`, or null.
  [[nodiscard]] const Node* compound_assignment(Id assignment) const;

  /// A name that is free until the current scope closes.
  std::string claim(std::string wanted);
  /// Claims a name for a node, and makes it the node's phrase.
  std::string give_name(Id id, std::string_view fallback);
  /// Moves the name claimed last into the scope that has just opened, as for a loop's counter.
  void adopt_last_name();

  void line(std::string_view text);
  void open(std::string_view header);
  void close(std::string_view footer = "}");
  /// Closes a scope and opens the next on one line.
  void reopen(std::string_view text);
  std::string take_text() { return std::move(text_); }

 private:
  struct Scope {
    std::vector<std::string> names;
    /// How many `end` nodes this scope's brace stands for, through `else if`.
    int spare_ends = 0;
  };

  void plan_lines();
  [[nodiscard]] bool is_repeated(const Node& node) const;
  [[nodiscard]] bool updates_in_place(Id load) const;
  void print_marker(Id id);
  [[nodiscard]] Id first_line_in(Id marker) const;
  [[nodiscard]] std::string header(std::string_view keyword, const Phrase& condition) const;
  [[nodiscard]] std::string default_name(Id value) const;

  const KernelData& kernel_;
  Dialect dialect_;
  PerNode<u32> uses_;
  PerNode<bool> own_line_;
  PerNode<Phrase> phrases_;
  std::vector<Scope> scopes_{1};
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, int> next_suffix_;
  /// The `if` or `break_unless` whose header continues an `else` or a loop.
  Id merged_header_ = Id::none;
  std::string text_;
};

}  // namespace fetchop
