#include "emit/statements.hpp"

namespace fetchop {

std::vector<Id> find_nodes(Keys<Id> nodes, const std::function<bool(Id)>& matches) {
  std::vector<Id> found;
  for (const Id id : nodes) {
    if (matches(id)) found.push_back(id);
  }
  return found;
}

std::vector<Id> statements_in(const KernelData& kernel, Id scope) {
  return find_nodes(scope == kernel.launch ? kernel.body() : kernel.inside(scope), [&](Id id) {
    return kernel[id].scope == scope && !closes_scope(kernel[id].op);
  });
}

bool has_loop_inside(const KernelData& kernel, Id marker) {
  return !find_nodes(kernel.inside(marker), [&](Id id) { return is_loop(kernel[id].op); }).empty();
}

void replay_replacing(Rewriter& from, Keys<Id> nodes, const std::function<bool(Id)>& replace,
                      const Rewriter::Rule& rule) {
  for (Id id = nodes.first; id != nodes.last; id = next(id)) {
    from.move_to(id);
    if (replace(id)) {
      id = from.source().statement_end(id);
    } else {
      from.replay({id, next(id)}, rule);
    }
  }
}

void replay_each(Rewriter& from, std::span<const Id> nodes, const Rewriter::Rule& rule) {
  for (const Id id : nodes) from.replay({id, next(id)}, rule);
}

void replay_trip(Rewriter& from, Id loop, IrValue counter, const Rewriter::Rule& rule) {
  from.bind(loop, counter);
  from.replay(from.source().inside(loop), rule);
  from.move_to(loop);
}

std::string_view counter_name(const KernelData& kernel, Id counter) {
  const u32 name = kernel[counter].name;
  return name != 0 ? std::string_view{kernel.names[name]} : "i";
}

}  // namespace fetchop
