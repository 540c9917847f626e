#include "streams.hpp"

namespace fetchop {

std::vector<Id> find_streams(const Frame& frame) {
  const KernelData& kernel = frame.kernel();
  std::vector<Id> streams;
  for (const Id id : kernel.body()) {
    if (kernel[id].op != Op::load) continue;
    const Node& address = kernel[kernel[id][0]];
    const Symbol& array = kernel[address.symbol];
    if (array.role != Role::in || array.rank() < kernel.axes.size()) continue;
    const Layout& layout = frame.variant.arrays[address.symbol].layout;
    bool follows_item =
        layout.storage <= Storage::strided && !layout.is_indexed() && !layout.overlaps;
    for (std::size_t at = 0; at < array.extents.size() && follows_item; ++at) {
      const auto fixed = kernel.integer(address[at]);
      follows_item =
          at < kernel.axes.size()
              ? address[at] == kernel.axes[at] && array.extents[at] == kernel[address[at]][1]
              : fixed >= 0 && fixed < kernel.integer(array.extents[at]);
    }
    if (follows_item && std::ranges::count(streams, kernel[id][0]) == 0)
      streams.push_back(kernel[id][0]);
  }
  return streams;
}

std::string_view last_axis_name(const KernelData& kernel) {
  const u32 name = kernel[kernel.axes.back()].name;
  return name != 0 ? std::string_view{kernel.names[name]} : "i";
}

}  // namespace fetchop
