#include "executable.hpp"

#include <algorithm>

#include "fetchop/compiler/evaluate.hpp"

namespace fetchop::detail {

Executable::Executable(Plan plan, const cl::Program& program)
    : plan_{std::move(plan)}, buffers_(plan_.program.signature->symbols.size()) {
  for (const Program::Step& stage : plan_.program.steps)
    kernels_.push_back(create<cl::Kernel>("create a kernel", program, stage.name.c_str()));
}

std::optional<i64> Executable::lane_limit(const Device& device) const {
  for (std::size_t at = 0; at < kernels_.size(); ++at) {
    std::size_t limit = 0;
    check(kernels_[at].getWorkGroupInfo(cl::Device{device.handle(), true},
                                        CL_KERNEL_WORK_GROUP_SIZE, &limit),
          "answer a query");
    if (static_cast<i64>(limit) < plan_.program.steps[at].kernel->lanes())
      return static_cast<i64>(limit);
  }
  return std::nullopt;
}

void Executable::supply_layouts(Binding& binding) {
  for (const auto& [array, kind, dimension, symbol] : plan_.layout_fields) {
    const View& view = *binding.views[array];
    const auto supply = [&, slot = (*plan_.program.signature)[symbol].slot](i64 value) {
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

Executable::Packed Executable::take_scratch(const std::vector<Constant>& scalars,
                                            const HostValues& values,
                                            const Surroundings& surroundings) {
  constexpr i64 alignment = 128;
  const KernelData& recipe = *plan_.program.signature;
  std::vector<u64> packed(plan_.packs_arguments ? recipe.slots + recipe.symbols.size() : 0);
  i64 packed_bytes = 0;
  for (const SymbolId id : recipe.symbols.keys()) {
    if (recipe[id].role != Role::scratch || id == plan_.fault_record) continue;
    const i64 bytes = values[recipe[id].extents.front()] * bytes_of(recipe[id].type.scalar);
    if (plan_.packs_arguments) {
      packed[plan_.packed_place(id)] = static_cast<u64>(packed_bytes);
      packed_bytes += (bytes + alignment - 1) / alignment * alignment;
    } else {
      buffers_[id] = surroundings.scratch.take(bytes, surroundings.scratch_budget);
    }
  }
  if (!plan_.packs_arguments) return {};
  std::ranges::transform(scalars, packed.begin(), &Constant::bits);
  return {create<cl::Buffer>("allocate a buffer", surroundings.context.handle(),
                             cl_mem_flags{CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR},
                             packed.size() * sizeof(u64), packed.data()),
          surroundings.scratch.take(packed_bytes, surroundings.scratch_budget)};
}

void Executable::set_arguments(std::size_t stage, const std::vector<Constant>& scalars,
                               const Packed& packed) {
  cl_uint position = 0;
  const auto set = [&](std::size_t bytes, const void* value) {
    check(kernels_[stage].setArg(position++, bytes, value), "set a kernel's argument");
  };
  const auto set_buffer = [&](cl_mem buffer) {
    set(sizeof(cl_mem), static_cast<const void*>(&buffer));
  };
  for (const SymbolId id : plan_.arguments[stage]) {
    if (plan_.is_packed(id)) continue;
    const Symbol& symbol = (*plan_.program.signature)[id];
    if (!symbol.is_scalar()) set_buffer(buffers_[id]);
    for (std::size_t at = 0; symbol.is_scalar() && at < symbol.type.components(); ++at) {
      u64 storage = 0;
      Constant::from_bits(symbol.type.scalar, scalars[symbol.slot + at].bits()).to_memory(&storage);
      set(static_cast<std::size_t>(bytes_of(symbol.type.scalar)), &storage);
    }
  }
  if (!plan_.packs_arguments) return;
  set_buffer(packed.values());
  set_buffer(packed.scratch);
}

void Executable::enqueue(Binding& binding, const Surroundings& surroundings,
                         std::span<const cl_event> wait_for, cl::Event& last) {
  const KernelData& recipe = *plan_.program.signature;
  std::vector<Constant>& scalars = binding.situation.scalars;
  scalars.resize(recipe.slots);
  scalars[recipe[plan_.fault_offset].slot] =
      Constant::of(surroundings.faults.place * sizeof(FaultRecord) / sizeof(u64));
  supply_layouts(binding);
  const HostValues values{recipe, scalars};
  for (const SymbolId id : recipe.symbols.keys()) {
    if (recipe[id].is_array_parameter()) buffers_[id] = binding.views[id]->buffer->handle();
  }
  if (surroundings.faults.page) buffers_[plan_.fault_record] = surroundings.faults.page->buffer()();
  const Packed packed = take_scratch(scalars, values, surroundings);
  has_run_ = true;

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
    const Program::Step& stage = plan_.program.steps[at];
    const Node& groups = stage.group_count();
    const auto lanes = static_cast<std::size_t>(stage.kernel->lanes());
    const std::size_t work_items =
        lanes *
        (groups.op == Op::constant ? groups.bits : scalars[recipe[groups.symbol].slot].bits());
    if (work_items == 0) continue;
    set_arguments(at, scalars, packed);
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
