#include "fetchop/compiler/rewriter.hpp"
#include "legalize/legalize.hpp"

namespace fetchop {
namespace {

class RegionCloser {
 public:
  explicit RegionCloser(const KernelData& kernel) : kernel_{kernel}, is_open_(kernel.nodes.size()) {
    // A check before the launch returns too.
    const auto is_return = [](const Node& node) { return node.op == Op::return_; };
    const auto first_return =
        static_cast<Id>(std::ranges::find_if(kernel.nodes, is_return) - kernel.nodes.begin());
    for (const Id id : kernel.body()) {
      const Node& node = kernel[id];
      if (node.op == Op::barrier) {
        Id outermost = id;
        for (Id scope = node.scope; scope != kernel.launch; scope = kernel[scope].scope) {
          is_open_[kernel[scope].end] = !is_loop(kernel[scope].op);
          outermost = kernel[scope].end;
        }
        tail_ = next(kernel[outermost].op == Op::else_ ? kernel[outermost].end : outermost);
      }
      if (!is_jump(node.op)) continue;
      // Some lanes may not come to the end of the scopes that this leaves.
      const Id target = node.op == Op::return_ ? kernel.launch
                        : node.op == Op::leave ? node[0]
                                               : kernel.loop_around(id);
      for (Id scope = node.scope; scope != kernel[target].scope && scope != kernel.launch;
           scope = kernel[scope].scope)
        is_open_[kernel[scope].end] = false;
    }
    if (tail_ == kernel.body().last || first_return >= tail_) tail_ = Id::none;
  }

  [[nodiscard]] bool is_needed() const {
    return tail_ != Id::none || std::ranges::find(is_open_, true) != is_open_.end();
  }

  [[nodiscard]] Kernel run() const {
    Rewriter rewriter{kernel_};
    IrBuilder& ir = rewriter.ir();
    Id tail_block = Id::none;
    return rewriter.run([&](Id id) -> std::optional<Id> {
      if (id == tail_) tail_block = ir.name(ir.begin_block(), "all_done");
      const bool ends_tail = tail_block != Id::none && id == kernel_.body().last;
      if (ends_tail) ir.end();
      if (ends_tail || (is_open_[id] && kernel_[previous(id)].op != Op::barrier)) ir.barrier();
      if (kernel_[id].op != Op::return_ || tail_block == Id::none) return std::nullopt;
      ir.leave(tail_block);
      return Id::none;
    });
  }

 private:
  const KernelData& kernel_;
  /// For a node that closes a scope: a barrier lies inside, and all its lanes get here.
  PerNode<bool> is_open_;
  /// Where the code after all barriers starts, if a return can skip them.
  Id tail_ = Id::none;
};

}  // namespace

Kernel close_barrier_regions(const Kernel& kernel) {
  if (std::ranges::count(kernel->nodes, Op::barrier, &Node::op) == 0) return kernel;
  const RegionCloser closer{*kernel};
  return closer.is_needed() ? closer.run() : kernel;
}

}  // namespace fetchop
