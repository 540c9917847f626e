#include "conformance_device.hpp"

#include <fmt/format.h>

namespace fetchop::tools {

AnyArray upload(Queue& queue, const std::vector<Constant>& values, const Shape& shape) {
  const Type type{values.front().type()};
  std::vector<std::byte> bytes(values.size() * type.bytes());
  for (std::size_t at = 0; at < values.size(); ++at)
    values[at].to_memory(&bytes[at * type.bytes()]);
  return queue.upload(type, bytes, shape);
}

std::vector<Constant> download(Queue& queue, const AnyArray& array) {
  const Type type = array.type();
  std::vector<std::byte> bytes(static_cast<std::size_t>(array.size()) * type.bytes());
  queue.download(array, [&bytes](std::size_t) { return bytes.data(); });
  std::vector<Constant> values;
  for (std::size_t at = 0; at < bytes.size(); at += type.bytes())
    values.push_back(Constant::from_memory(type.scalar, &bytes[at]));
  return values;
}

std::string why_not_used(std::string_view explanation, std::string_view array, Strategy forced) {
  const auto part = [](std::string_view text, const std::string& start, std::string_view end) {
    text.remove_prefix(std::min(text.find(start), text.size()));
    return text.substr(0, text.find(end));
  };
  const std::string_view section = part(explanation, fmt::format("\n{}: ", array), "\n\n");
  if (section.contains("why: it was asked for")) return {};
  const std::string_view refusal = part(section, fmt::format("not {}: ", name_of(forced)), "\n");
  return fmt::format("the forced strategy was not used ({})",
                     refusal.empty() ? "explain gives no reason" : refusal);
}

}  // namespace fetchop::tools
