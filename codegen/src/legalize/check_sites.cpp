#include <algorithm>
#include <map>

#include "emit/check.hpp"
#include "fetchop/compiler/rewriter.hpp"
#include "legalize/legalize.hpp"

namespace fetchop {
namespace {

FaultSite site_of(const KernelData& kernel, Id check) {
  const CheckSubject subject = CheckSubject::of(kernel[check]);
  const Location where = kernel.locate(check);
  const Symbol array = subject.array == SymbolId::none ? Symbol{} : kernel[subject.array];
  return {subject.kind,
          std::string{where.file},
          where.line,
          where.column,
          array.shown_name(),
          subject.dimension,
          is_signed(kernel[kernel[check][1]].type)};
}

}  // namespace

Kernel describe_checks(const Kernel& kernel, Plan& plan) {
  const auto is_concerned = [](Op op) { return op == Op::check || op == Op::item; };
  if (std::ranges::none_of(kernel->nodes, is_concerned, &Node::op)) return kernel;
  Rewriter rewriter{*kernel};
  IrBuilder& ir = rewriter.ir();
  // Copies of one body share their sites.
  std::map<FaultSite, std::size_t> numbers;
  Id item = Id::none;
  return rewriter.run([&](Id id) -> std::optional<Id> {
    if (!is_concerned((*kernel)[id].op)) return std::nullopt;
    Node node = rewriter.translated(id);
    if (node.op == Op::item) {
      item = node[0];
      return Id::none;
    }
    const auto [known, is_new] = numbers.try_emplace(site_of(*kernel, id), plan.sites.size() + 1);
    if (is_new) plan.sites.push_back(known->first);
    node.slots[3] = item != Id::none ? item : ir.literal(-1, Scalar::i64);
    node.slots[4] = ir.literal(known->second, Scalar::u32);
    return ir.append(node);
  });
}

}  // namespace fetchop
