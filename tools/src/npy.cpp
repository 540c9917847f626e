#include "fetchop/tools/npy.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <regex>

#include "fetchop/compiler/evaluate.hpp"
#include "fetchop/tools/files.hpp"

namespace fetchop::tools {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
/// NumPy itself refuses longer ones.
constexpr std::size_t max_header_bytes = 10'000;
constexpr char host_order = std::endian::native == std::endian::little ? '<' : '>';

/// NumPy's type code without the byte order.
std::string type_code(Scalar type) {
  const char kind = type == Scalar::boolean ? 'b'
                    : type == Scalar::bf16  ? 'V'
                                            : name_of(type).front();
  return fmt::format("{}{}", kind, bytes_of(type));
}

struct Header {
  Scalar type = Scalar::none;
  bool swapped = false;
  bool fortran_order = false;
  Shape shape;
};

Header parse_header(const std::string& text) {
  const auto field = [&text](std::string_view key, std::string_view value) {
    std::smatch match;
    if (!std::regex_search(text, match,
                           std::regex{fmt::format(R"(['"]{}['"]\s*:\s*{})", key, value)}))
      throw Error{fmt::format("its header has no valid '{}'", key)};
    return match[1].str();
  };
  if (field("descr", R"((\S))") == "[")
    throw Error{"it holds records; save each field as an array of its own"};
  const std::string descr = field("descr", R"(['"]([^'"]+)['"])");
  const std::string code = descr.substr(std::min(descr.find_first_not_of("<>|="), descr.size()));
  if (code == "O")
    throw Error{"it holds Python objects; convert it with astype, and make its rows equally long"};

  Header header;
  for (int at = 0; at < static_cast<int>(Scalar::none); ++at) {
    if (code == type_code(static_cast<Scalar>(at))) header.type = static_cast<Scalar>(at);
  }
  if (header.type == Scalar::none)
    throw Error{
        fmt::format("its type {:?} is not an integer, a float of up to 64 bits or bool", descr)};
  header.swapped = (descr.front() == '<' || descr.front() == '>') && descr.front() != host_order;
  header.fortran_order = field("fortran_order", "(True|False)") == "True";
  const std::string extents = field("shape", R"(\(([\d\s,L]*)\))");
  const std::regex number{R"(\d+)"};
  for (std::sregex_iterator at{extents.begin(), extents.end(), number};
       at != std::sregex_iterator{}; ++at) {
    const auto literal = Literal::parse(at->str());
    const auto extent = literal ? literal->as(Scalar::i64) : std::nullopt;
    header.shape.push_back(extent ? extent->integer() : max_extent + 1);
  }
  return header;
}

std::string from_fortran_order(const HostArray& array) {
  const auto size = static_cast<std::size_t>(bytes_of(array.type));
  std::string bytes(array.bytes.size(), '\0');
  for (std::size_t from = 0; from < bytes.size() / size; ++from) {
    std::size_t to = 0;
    std::size_t rest = from;
    for (const i64 extent : array.shape) {
      to = to * static_cast<std::size_t>(extent) + rest % static_cast<std::size_t>(extent);
      rest /= static_cast<std::size_t>(extent);
    }
    array.bytes.copy(&bytes[to * size], size, from * size);
  }
  return bytes;
}

}  // namespace

bool is_npy(std::string_view file) { return file.starts_with(magic); }

HostArray parse_npy(std::string file) {
  if (file.starts_with("PK\3\4"))
    throw Error{"it is a .npz or another zip archive; save one array with numpy.save"};
  if (!is_npy(file))
    throw Error{
        "it is not a NumPy .npy file; convert text such as CSV with numpy.save, or pass plain "
        "bytes with --raw"};
  const auto byte = [&file](std::size_t at) -> std::size_t {
    if (at >= file.size()) throw Error{"it is truncated within its header"};
    return static_cast<unsigned char>(file[at]);
  };
  const std::size_t version = byte(magic.size());
  if (version < 1 || version > 3)
    throw Error{fmt::format("its format version is {}, and only 1 to 3 are known", version)};
  const std::size_t header_at = version == 1 ? 10 : 12;
  std::size_t header_size = 0;
  for (std::size_t at = header_at; at-- > 8;) header_size = header_size << 8 | byte(at);
  if (header_size > max_header_bytes)
    throw Error{fmt::format("its header is longer than {} bytes", max_header_bytes)};
  byte(header_at + header_size - 1);
  const Header header = parse_header(file.substr(header_at, header_size));

  HostArray array{header.type, header.shape, std::move(file.erase(0, header_at + header_size))};
  i64 needed = bytes_of(array.type);
  for (const i64 extent : array.shape)
    needed = exactly(Op::mul, needed, extent).value_or(max_extent);
  if (needed != std::ssize(array.bytes)) {
    throw Error{
        fmt::format("it is {}: the shape {} needs {} bytes of data, but there are {}",
                    needed > std::ssize(array.bytes) ? "truncated" : "longer than one array",
                    fetchop::to_string(array.shape), needed, array.bytes.size())};
  }
  for (auto at = array.bytes.begin(); header.swapped && at != array.bytes.end();
       at += bytes_of(array.type))
    std::reverse(at, at + bytes_of(array.type));
  if (header.fortran_order) array.bytes = from_fortran_order(array);
  return array;
}

HostArray read_npy(const std::filesystem::path& path) {
  std::string file = read_file(path);
  try {
    return parse_npy(std::move(file));
  } catch (const Error& error) {
    throw Error{fmt::format("cannot read '{}': {}", path.string(), error.what())};
  }
}

std::string npy_header(const HostArray& array) {
  std::string text =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  bytes_of(array.type) == 1 ? '|' : host_order, type_code(array.type),
                  fmt::join(array.shape, ", "), array.shape.size() == 1 ? "," : "");
  // The data starts at a multiple of 64 bytes.
  text.append(63 - (text.size() + 10) % 64, ' ') += '\n';
  return fmt::format("{}\1{}{}{}{}", magic, '\0', static_cast<char>(text.size() % 256),
                     static_cast<char>(text.size() / 256), text);
}

}  // namespace fetchop::tools
