#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <ostream>

#include "fetchop/runtime/queue.hpp"
#include "fetchop/tools/files.hpp"
#include "fetchop/tools/npy.hpp"
#include "inputs.hpp"

namespace fetchop::tools {
namespace {

class Run {
 public:
  explicit Run(const Request& request)
      : inputs_{request},
        kernel_{*inputs_.kernel},
        saves_{saves_of(request)},
        sizes_{complete_sizes()},
        queue_{device_of(request)} {
    const CompileOptions compile = options_of(request);
    options_ = {.strategy = compile.strategy,
                .unchecked = compile.unchecked,
                .target = target_of(request, queue_.device())};
    for (const auto& [id, components] : inputs_.scalars)
      arguments_.push_back(named(kernel_[id].name, Argument{components}));
    for (const SymbolId id : kernel_.symbols.keys()) {
      if (kernel_[id].is_array_parameter())
        arguments_.push_back(named(kernel_[id].name, place(id)));
    }
  }

  /// Runs the kernel once on fresh `inout` arrays, and returns the milliseconds that it took.
  double launch() {
    for (const auto& [id, host] : inputs_.arrays) {
      if (has_run_ && kernel_[id].role == Role::inout)
        queue_.write_bytes(storage_.at(id), host.data());
    }
    has_run_ = true;
    const auto start = std::chrono::steady_clock::now();
    queue_.launch(inputs_.kernel, arguments_, options_).wait();
    return std::chrono::duration<double, std::milli>{std::chrono::steady_clock::now() - start}
        .count();
  }

  void report(std::ostream& out) {
    FileBatch files;
    std::string text;
    for (const auto& [id, storage] : storage_) {
      if (kernel_[id].is_read_only()) continue;
      const HostArray result = fetch(id);
      text += fmt::format("{} = {}\n", kernel_[id].name, to_string(result));
      for (const auto& [saved, path] : saves_) {
        if (saved == id) files.add(path, {npy_header(result), result.bytes});
      }
    }
    files.commit();
    out << text;
  }

 private:
  [[nodiscard]] std::vector<std::pair<SymbolId, std::string>> saves_of(
      const Request& request) const {
    std::vector<std::pair<SymbolId, std::string>> saves;
    for (const std::string& text : request.save) {
      const Symbol& symbol = kernel_[saves.emplace_back(split_assignment(kernel_, text)).first];
      if (symbol.role != Role::out && symbol.role != Role::inout)
        throw UsageError{
            fmt::format("--save needs an out or inout array, and '{}' is neither", symbol.name)};
      if (symbol.jagged)
        throw UsageError{
            fmt::format("'{}' has jagged rows, which a .npy file cannot hold", symbol.name)};
    }
    return saves;
  }

  [[nodiscard]] SizeBinder complete_sizes() const {
    SizeBinder sizes = inputs_.sizes();
    for (const SymbolId id : kernel_.symbols.keys()) {
      const Symbol& symbol = kernel_[id];
      const bool is_missing = symbol.is_scalar()
                                  ? sizes.scalars()[symbol.slot].type() == Scalar::none
                                  : symbol.is_array_parameter() &&
                                        (symbol.role != Role::out || symbol.jagged) &&
                                        !inputs_.arrays.contains(id);
      if (is_missing)
        throw UsageError{fmt::format("kernel '{0}' needs {1} '{2}'; pass {2}={3}", kernel_.name,
                                     symbol.role == Role::extent ? "the extent" : "a value for",
                                     symbol.name,
                                     symbol.is_scalar() ? "NUMBER" : "FILE.npy or a list")};
    }
    sizes.finish();
    return sizes;
  }

  /// Puts an array on the device, and returns the argument for it.
  AnyArray place(SymbolId id) {
    const Type type = kernel_[id].type;
    const auto given = inputs_.arrays.find(id);
    if (given == inputs_.arrays.end())
      return storage_.emplace(id, queue_.allocate(type, sizes_.shape_of(id))).first->second;
    const HostArray& host = given->second;
    const AnyArray& storage =
        storage_
            .emplace(id, queue_.upload(type, host.data(),
                                       host.row_lengths ? Shape{} : inputs_.shapes.at(id)))
            .first->second;
    if (!host.row_lengths) return storage;
    std::vector<Bucket> rows;
    for (const i64 length : *host.row_lengths)
      rows.push_back({rows.empty() ? 0 : rows.back().offset + rows.back().count, length});
    return queue_.jagged(storage, rows);
  }

  HostArray fetch(SymbolId id) {
    const Type type = kernel_[id].type;
    HostArray host{type.scalar, sizes_.shape_of(id)};
    for (const u8 extent : {type.rows, type.columns}) {
      if (extent > 1) host.shape.push_back(extent);
    }
    if (kernel_[id].jagged) host.row_lengths = inputs_.arrays.at(id).row_lengths;
    queue_.download(storage_.at(id), [&](std::size_t count) {
      host.bytes.resize(count * type.bytes());
      return host.bytes.data();
    });
    return host;
  }

  Inputs inputs_;
  const KernelData& kernel_;
  std::vector<std::pair<SymbolId, std::string>> saves_;
  SizeBinder sizes_;
  Queue queue_;
  LaunchOptions options_;
  std::map<SymbolId, AnyArray> storage_;
  std::vector<Argument> arguments_;
  bool has_run_ = false;
};

}  // namespace

void run(const Request& request, std::ostream& out) {
  Run run{request};
  run.launch();
  std::vector<double> times(static_cast<std::size_t>(request.repeat));
  std::ranges::generate(times, [&run] { return run.launch(); });
  run.report(out);
  if (times.empty()) return;
  std::ranges::sort(times);
  out << fmt::format("median_ms: {:.4f}\n",
                     (times[times.size() / 2] + times[(times.size() - 1) / 2]) / 2);
}

}  // namespace fetchop::tools
