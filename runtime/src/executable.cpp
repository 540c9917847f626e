#include "executable.hpp"

#include <algorithm>

namespace fetchop::detail {

Executable::Executable(Plan plan, const cl::Program& program)
    : plan_{std::move(plan)}, buffers_(plan_.program.signature->symbols.size()) {
  for (std::size_t at = 0; at < plan_.program.steps.size(); ++at) {
    const Program::Step& lowered = plan_.program.steps[at];
    Step step{create<cl::Kernel>("create a kernel", program, lowered.name.c_str()),
              static_cast<std::size_t>(lowered.kernel->lanes())};
    for (const SymbolId id : plan_.arguments[at]) {
      if (plan_.is_packed(id)) continue;
      const Symbol& symbol = (*plan_.program.signature)[id];
      if (!symbol.is_scalar()) step.parameters.push_back({.array = id});
      for (std::size_t part = 0; symbol.is_scalar() && part < symbol.type.components(); ++part)
        step.parameters.push_back({.type = symbol.type.scalar, .slot = symbol.slot + part});
    }
    steps_.push_back(std::move(step));
  }
}

std::optional<i64> Executable::lane_limit(const Device& device) const {
  for (const Step& step : steps_) {
    std::size_t limit = 0;
    check(step.kernel.getWorkGroupInfo(cl::Device{device.handle(), true}, CL_KERNEL_WORK_GROUP_SIZE,
                                       &limit),
          "answer a query");
    if (limit < step.lanes) return static_cast<i64>(limit);
  }
  return std::nullopt;
}

Executable::Frame Executable::bind(Binding& binding, const FaultSlot& faults,
                                   ScratchPool::Lease& scratch, const Context& context) {
  const KernelData& signature = *plan_.program.signature;
  std::vector<Constant>& scalars = binding.launch_arguments.scalars;
  scalars.resize(signature.slots);
  scalars[signature[plan_.fault_offset].slot] =
      Constant::of(faults.place * sizeof(FaultRecord) / sizeof(u64));
  supply_layouts(binding);
  const HostValues values{signature, scalars};
  for (const SymbolId id : signature.symbols.keys()) {
    if (signature[id].is_array_parameter()) buffers_[id] = binding.views[id]->buffer->handle();
  }
  if (faults.page) buffers_[plan_.fault_record] = faults.page->buffer()();
  Frame frame{*this, scalars};
  take_scratch(values, scratch, context, frame);
  has_run_ = true;
  return frame;
}

void Executable::supply_layouts(Binding& binding) {
  for (const auto& [array, kind, dimension, symbol] : plan_.layout_fields) {
    const View& view = *binding.views[array];
    const auto supply = [&, slot = (*plan_.program.signature)[symbol].slot](i64 value) {
      binding.launch_arguments.scalars[slot] = Constant::of(value);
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

void Executable::take_scratch(const HostValues& values, ScratchPool::Lease& scratch,
                              const Context& context, Frame& frame) {
  constexpr i64 alignment = 128;
  const KernelData& signature = *plan_.program.signature;
  std::vector<u64> packed(plan_.packs_arguments ? signature.slots + signature.symbols.size() : 0);
  i64 packed_bytes = 0;
  for (const SymbolId id : signature.symbols.keys()) {
    const Symbol& array = signature[id];
    if (array.role != Role::scratch || id == plan_.fault_record) continue;
    const i64 bytes = values[array.extents.front()] * bytes_of(array.type.scalar);
    if (plan_.packs_arguments) {
      packed[plan_.packed_place(id)] = static_cast<u64>(packed_bytes);
      packed_bytes += (bytes + alignment - 1) / alignment * alignment;
    } else {
      buffers_[id] = scratch.take(bytes)->handle();
    }
  }
  if (!plan_.packs_arguments) return;
  std::ranges::transform(frame.scalars, packed.begin(), &Constant::bits);
  frame.packed_values = create<cl::Buffer>("allocate a buffer", context.handle(),
                                           cl_mem_flags{CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR},
                                           packed.size() * sizeof(u64), packed.data());
  frame.packed_scratch = scratch.take(packed_bytes)->handle();
}

Executable::Range Executable::set_arguments(std::size_t step, const Frame& frame) {
  auto& [kernel, lanes, parameters] = steps_[step];
  const Node& count = plan_.program.steps[step].group_count();
  const u64 groups = count.op == Op::constant
                         ? count.bits
                         : frame.scalars[(*plan_.program.signature)[count.symbol].slot].bits();
  const Range range{kernel(), lanes * groups, lanes};
  if (groups == 0) return range;

  const auto set = [&range](std::size_t position, std::size_t bytes, const void* value) {
    check(clSetKernelArg(range.kernel, static_cast<cl_uint>(position), bytes, value),
          "set a kernel's argument");
  };
  const auto set_buffer = [&](std::size_t position, cl_mem buffer) {
    set(position, sizeof(cl_mem), static_cast<const void*>(&buffer));
  };
  for (std::size_t at = 0; at < parameters.size(); ++at) {
    Parameter& parameter = parameters[at];
    if (parameter.array != SymbolId::none) {
      set_buffer(at, buffers_[parameter.array]);
    } else if (const u64 bits = frame.scalars[parameter.slot].bits(); bits != parameter.bits) {
      u64 storage = 0;
      Constant::from_bits(parameter.type, bits).to_memory(&storage);
      parameter.bits.reset();
      set(at, static_cast<std::size_t>(bytes_of(parameter.type)), &storage);
      parameter.bits = bits;
    }
  }
  if (plan_.packs_arguments) {
    set_buffer(parameters.size(), frame.packed_values());
    set_buffer(parameters.size() + 1, frame.packed_scratch);
  }
  return range;
}

}  // namespace fetchop::detail
