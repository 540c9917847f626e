#include "executable.hpp"

#include "fetchop/expr/evaluate.hpp"

namespace fetchop::detail {

Executable::Executable(Plan plan, const cl::Program& program)
    : plan_{std::move(plan)}, buffers_(plan_.recipe->symbols.size()) {
  for (const Stage& stage : plan_.stages)
    kernels_.push_back(create<cl::Kernel>("create a kernel", program, stage.name.c_str()));
}

std::optional<i64> Executable::lane_limit(const Device& device) const {
  for (std::size_t at = 0; at < kernels_.size(); ++at) {
    std::size_t limit = 0;
    check(kernels_[at].getWorkGroupInfo(cl::Device{device.handle(), true},
                                        CL_KERNEL_WORK_GROUP_SIZE, &limit),
          "answer a query");
    if (static_cast<i64>(limit) < plan_.stages[at].lanes) return static_cast<i64>(limit);
  }
  return std::nullopt;
}

void Executable::supply_layouts(Binding& binding) {
  for (const auto& [array, kind, dimension, symbol] : plan_.layout_fields) {
    const View& view = *binding.views[array];
    const auto supply = [&, slot = (*plan_.recipe)[symbol].slot](i64 value) {
      binding.situation.scalars[slot] = Constant::of(value);
    };
    switch (kind) {
      case LayoutField::Kind::offset: supply(view.offset); break;
      case LayoutField::Kind::stride: supply(view.strides[dimension]); break;
      case LayoutField::Kind::list:
        buffers_[symbol] = view.lists[dimension]->buffer->handle();
        break;
      case LayoutField::Kind::list_offset: supply(view.lists[dimension]->offset); break;
      case LayoutField::Kind::list_limit: supply(view.base[dimension]); break;
      case LayoutField::Kind::span_begin: supply(view.span.begin); break;
      case LayoutField::Kind::span_size: supply(view.span.end - view.span.begin); break;
      case LayoutField::Kind::table: buffers_[symbol] = view.rows->table(); break;
    }
  }
}

void Executable::enqueue(Binding& binding, const Surroundings& surroundings,
                         std::span<const cl_event> wait_for, cl::Event& last) {
  const KernelData& recipe = *plan_.recipe;
  std::vector<Constant>& scalars = binding.situation.scalars;
  scalars.resize(recipe.slots);
  scalars[recipe[plan_.first_site].slot] = Constant::of(first_site_);
  supply_layouts(binding);
  const HostValues values{recipe, scalars};
  for (const SymbolId id : recipe.symbols.keys()) {
    const Symbol& symbol = recipe[id];
    if (symbol.is_array_parameter()) buffers_[id] = binding.views[id]->buffer->handle();
    if (symbol.role != Role::scratch) continue;
    buffers_[id] = id == plan_.fault_record
                       ? surroundings.faults.buffer()()
                       : surroundings.scratch.take(
                             values[symbol.extents.front()] * bytes_of(symbol.type.scalar),
                             surroundings.scratch_budget);
  }

  // The C calls take the caller's handles as they are, with no retain and release for each.
  const auto enqueue_after_last = [&](std::string_view action, auto command) {
    const std::span<const cl_event> after = last() != nullptr ? std::span{&last(), 1} : wait_for;
    cl_event event = nullptr;
    check(
        command(static_cast<cl_uint>(after.size()), after.empty() ? nullptr : after.data(), &event),
        action);
    last = event;
    if (surroundings.first != nullptr && (*surroundings.first)() == nullptr)
      *surroundings.first = last;
  };
  for (std::size_t at = 0; at < kernels_.size(); ++at) {
    const Stage& stage = plan_.stages[at];
    const auto lanes = static_cast<std::size_t>(stage.lanes);
    const std::size_t work_items = lanes * scalars[recipe[stage.groups].slot].bits();
    if (work_items == 0) continue;
    cl_uint position = 0;
    for (const SymbolId id : stage.arguments) {
      const Symbol& symbol = recipe[id];
      if (!symbol.is_scalar())
        check(kernels_[at].setArg(position++, sizeof(cl_mem),
                                  static_cast<const void*>(&buffers_[id])),
              "set a kernel's argument");
      for (std::size_t component = 0; symbol.is_scalar() && component < symbol.type.components();
           ++component) {
        u64 storage = 0;
        Constant::from_bits(symbol.type.scalar, scalars[symbol.slot + component].bits())
            .to_memory(&storage);
        check(kernels_[at].setArg(position++,
                                  static_cast<std::size_t>(bytes_of(symbol.type.scalar)), &storage),
              "set a kernel's argument");
      }
    }
    enqueue_after_last("enqueue a kernel", [&](auto... events) {
      return clEnqueueNDRangeKernel(surroundings.queue, kernels_[at](), 1, nullptr, &work_items,
                                    &lanes, events...);
    });
  }
  if (last() == nullptr)
    enqueue_after_last("enqueue a marker", [&](auto... events) {
      return clEnqueueMarkerWithWaitList(surroundings.queue, events...);
    });
}

}  // namespace fetchop::detail
