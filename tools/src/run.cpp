#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <ostream>
#include <regex>

#include "fetchop/runtime/tape.hpp"
#include "fetchop/tools/files.hpp"
#include "fetchop/tools/npy.hpp"
#include "inputs.hpp"

namespace fetchop::tools {
namespace {

constexpr std::string_view gradient_suffix = ".grad";

/// Whoever opened such a file would find a format other than its name promises.
void require_npy_name(std::string_view array, const std::string& path) {
  std::smatch parts;
  if (!std::regex_match(path, parts, std::regex{R"((.*)\.(?:(csv)|npz))", std::regex::icase}))
    return;
  throw UsageError{fmt::format(
      "--save writes only .npy files, so not '{}'; use --save {}={}.npy, and convert that with {}",
      path, array, parts.str(1), parts[2].matched ? "numpy.savetxt" : "numpy.savez")};
}

class Run {
 public:
  explicit Run(const Request& request)
      : inputs_{request},
        kernel_{*inputs_.kernel},
        gradient_{gradient_of(inputs_)},
        saves_{saves_of(request)},
        sizes_{complete_sizes()},
        queue_{device_of(request)} {
    const CompileOptions compile = options_of(request);
    options_ = {.strategy = compile.strategy,
                .unchecked = compile.unchecked,
                .reproducible = compile.reproducible,
                .target = target_of(request, queue_.device()),
                .schedule = compile.schedule};
    for (const auto& [id, components] : inputs_.scalars)
      arguments_.push_back(named(kernel_[id].name, Argument{components}));
    for (const SymbolId id : kernel_.symbols.keys()) {
      if (!kernel_[id].is_array_parameter()) continue;
      const auto given = inputs_.arrays.find(id);
      const AnyArray storage =
          given != inputs_.arrays.end() ? upload(id, given->second) : allocate(id);
      arguments_.push_back(argument(id, storage));
      if (!kernel_[id].is_read_only()) results_.push_back({kernel_[id].name, id, storage});
    }
    if (gradient_) prepare_gradients();
  }

  /// Runs the kernel once on fresh `inout` arrays and gradients, and returns the milliseconds that
  /// it took.
  double launch() {
    if (std::exchange(has_run_, true)) restore();
    const auto start = std::chrono::steady_clock::now();
    if (tape_) {
      tape_->forward(options_);
      tape_->backward(seeds_, gradients_, options_).wait();
    } else {
      queue_.launch(inputs_.kernel, arguments_, options_).wait();
    }
    return std::chrono::duration<double, std::milli>{std::chrono::steady_clock::now() - start}
        .count();
  }

  void report(std::ostream& out) {
    FileBatch files;
    std::string text;
    for (const Result& result : results_) {
      const HostArray host = fetch(result);
      text += fmt::format("{} = {}\n", result.name, to_string(host));
      for (const auto& [saved, path] : saves_) {
        if (saved == result.name) files.add(path, {npy_header(host), host.bytes});
      }
    }
    files.commit();
    out << text;
  }

 private:
  /// A written array, or the gradient of a parameter.
  struct Result {
    std::string name;
    SymbolId parameter;
    /// Contiguous, also under a jagged array.
    AnyArray storage;
  };

  static std::optional<Gradient> gradient_of(const Inputs& inputs) {
    std::vector<std::string> seeded;
    for (const auto& [id, seed] : inputs.seeds) seeded.push_back((*inputs.kernel)[id].name);
    return seeded.empty() ? std::nullopt : std::optional{grad(inputs.kernel, {}, seeded)};
  }

  [[nodiscard]] std::vector<std::pair<std::string, std::string>> saves_of(
      const Request& request) const {
    std::vector<std::pair<std::string, std::string>> saves;
    for (std::string text : request.save) {
      const std::string name = text.substr(0, text.find('='));
      const bool is_gradient = name.ends_with(gradient_suffix);
      if (is_gradient) text.erase(name.size() - gradient_suffix.size(), gradient_suffix.size());
      const auto [id, path] = split_assignment(kernel_, text);
      const Symbol& symbol = kernel_[id];
      if (is_gradient && (!gradient_ || symbol.role == Role::out || !is_float(symbol.type.scalar)))
        throw UsageError{fmt::format("'{}' exists only with --grad, for a float input", name)};
      if (!is_gradient && symbol.role != Role::out && symbol.role != Role::inout)
        throw UsageError{
            fmt::format("--save needs an out or inout array, and '{}' is neither", name)};
      if (symbol.jagged)
        throw UsageError{fmt::format("'{}' has jagged rows, which a .npy file cannot hold", name)};
      require_npy_name(name, path);
      saves.emplace_back(name, path);
    }
    return saves;
  }

  [[nodiscard]] SizeBinder complete_sizes() const {
    for (const SymbolId id : kernel_.symbols.keys()) {
      const Symbol& symbol = kernel_[id];
      const bool is_needed = symbol.is_positional() && (symbol.role != Role::out || symbol.jagged);
      if (is_needed && !inputs_.scalars.contains(id) && !inputs_.arrays.contains(id)) {
        throw UsageError{fmt::format("kernel '{0}' needs a value for '{1}'; pass {1}={2}",
                                     kernel_.name, symbol.name,
                                     symbol.is_scalar() ? "NUMBER" : "FILE.npy or a list")};
      }
    }
    SizeBinder sizes = inputs_.sizes();
    try {
      sizes.finish();
    } catch (const ArgumentError& error) {
      if (inputs_.has_unbound(sizes)) throw UsageError{error.what()};
      throw;
    }
    return sizes;
  }

  AnyArray upload(SymbolId id, const HostArray& host) {
    return queue_.upload(kernel_[id].type, host.data(),
                         host.row_lengths ? Shape{} : inputs_.shapes.at(id));
  }

  /// Zeros for the parameter, or for its gradient.
  AnyArray allocate(SymbolId id) {
    const Symbol& symbol = kernel_[id];
    if (!symbol.jagged)
      return queue_.allocate(symbol.type, symbol.is_scalar() ? Shape{1} : sizes_.shape_of(id));
    return queue_.allocate(symbol.type, {std::ssize(inputs_.arrays.at(id).bytes) /
                                         static_cast<i64>(symbol.type.bytes())});
  }

  Argument argument(SymbolId id, const AnyArray& storage) {
    if (!kernel_[id].jagged) return named(kernel_[id].name, storage);
    std::vector<Bucket> rows;
    for (const i64 length : inputs_.arrays.at(id).row_lengths.value_or(std::vector<i64>{}))
      rows.push_back({rows.empty() ? 0 : rows.back().offset + rows.back().count, length});
    return named(kernel_[id].name, queue_.jagged(storage, rows));
  }

  void prepare_gradients() {
    for (const auto& [id, seed] : inputs_.seeds) seeds_.push_back(argument(id, upload(id, seed)));
    for (const Gradient::Port& port : gradient_->gradients) {
      const SymbolId id = parameter_named(kernel_, port.name);
      results_.push_back({port.name + std::string{gradient_suffix}, id, allocate(id)});
      gradients_.push_back(argument(id, results_.back().storage));
    }
    tape_.emplace(queue_, *gradient_, arguments_);
  }

  void restore() {
    for (const auto& [name, id, storage] : results_) {
      if (name.ends_with(gradient_suffix)) {
        const auto bytes = static_cast<std::size_t>(storage.size()) * storage.type().bytes();
        queue_.write_bytes(storage, std::vector<std::byte>(bytes));
      } else if (kernel_[id].role == Role::inout) {
        queue_.write_bytes(storage, inputs_.arrays.at(id).data());
      }
    }
  }

  HostArray fetch(const Result& result) {
    const Symbol& symbol = kernel_[result.parameter];
    const Type type = symbol.type;
    HostArray host{type.scalar, symbol.is_scalar() ? Shape{} : sizes_.shape_of(result.parameter)};
    for (const u8 extent : {type.rows, type.columns}) {
      if (extent > 1) host.shape.push_back(extent);
    }
    if (symbol.jagged) host.row_lengths = inputs_.arrays.at(result.parameter).row_lengths;
    queue_.download(result.storage, [&](std::size_t count) {
      host.bytes.resize(count * type.bytes());
      return host.bytes.data();
    });
    return host;
  }

  Inputs inputs_;
  const KernelData& kernel_;
  std::optional<Gradient> gradient_;
  /// The name of a result, and a path.
  std::vector<std::pair<std::string, std::string>> saves_;
  SizeBinder sizes_;
  Queue queue_;
  LaunchOptions options_;
  std::vector<Argument> arguments_;
  std::vector<Result> results_;
  std::optional<Tape> tape_;
  std::vector<Argument> seeds_;
  std::vector<Argument> gradients_;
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
