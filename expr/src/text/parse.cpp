#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "fetchop/expr/text.hpp"
#include "translator.hpp"

namespace fetchop {
namespace syntax {
namespace {

/// Each is translated once, used or not, and all the file's kernels share it.
Reductions translate_reductions(const Source& source, const Tree& tree) {
  Reductions reductions;
  for (const Ref item : tree.items) {
    if (tree[item].kind != Kind::reduction && tree[item].kind != Kind::exact_reduction) continue;
    auto monoid = Translator{source, tree, reductions, item}.reduction();
    reductions.emplace(tree[tree[item][0]].text, std::move(monoid));
  }
  return reductions;
}

}  // namespace

Reductions parse_reductions(std::string_view text, std::string_view file) {
  const Source source{text, file};
  try {
    return translate_reductions(source, parse(source));
  } catch (const KernelError& error) {
    source.rethrow(error);
  }
}

}  // namespace syntax

std::vector<Kernel> parse_kernels(std::string_view text, std::string_view file) {
  const syntax::Source source{text, file};
  try {
    const syntax::Tree tree = syntax::parse(source);
    const syntax::Reductions reductions = syntax::translate_reductions(source, tree);
    std::vector<Kernel> kernels;
    std::unordered_set<std::string_view> names;
    for (const syntax::Ref item : tree.items) {
      if (tree[item].kind != syntax::Kind::kernel) continue;
      const std::string_view name = tree[tree[item][0]].text;
      if (!names.insert(name).second)
        source.refuse(name.data(), fmt::format("there is already a kernel named '{}'", name));
      kernels.push_back(syntax::Translator{source, tree, reductions, item}.kernel());
    }
    if (kernels.empty()) source.refuse(source.text().data(), "there is no kernel in this text");
    if (std::ranges::all_of(kernels,
                            [](const Kernel& kernel) { return kernel->refusal.has_value(); }))
      kernels.front()->require_accepted();
    return kernels;
  } catch (const KernelError& error) {
    source.rethrow(error);
  }
}

Kernel parse_kernel(std::string_view text, std::string_view file) {
  const std::vector<Kernel> kernels = parse_kernels(text, file);
  if (kernels.size() > 1) {
    throw KernelError{kernels[1]->locate(kernels[1]->position),
                      "this text holds several kernels; use parse_kernels"};
  }
  return kernels.front();
}

}  // namespace fetchop
