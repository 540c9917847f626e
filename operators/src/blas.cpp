#include "fetchop/operators/blas.hpp"

#include <clblast.h>
#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "definition.hpp"
#include "fetchop/expr/builder.hpp"
#include "fetchop/runtime/routine.hpp"

namespace fetchop::operators {
namespace {

using Arguments = std::vector<Argument>;

const AnyArray& array_of(const Argument& argument) { return std::get<AnyArray>(argument.value); }

AnyArray matrix_of(const Argument& argument, Transpose transpose) {
  return transpose == Transpose::yes ? array_of(argument).transposed() : array_of(argument);
}

/// A vector or matrix as CLBlast takes it, in elements.
struct Strided {
  cl_mem buffer;
  std::size_t offset;
  /// The increment of a vector, or the leading dimension of a matrix.
  std::size_t step;
  clblast::Transpose transpose = clblast::Transpose::kNo;

  [[nodiscard]] std::size_t offset_of(std::size_t row, std::size_t column) const {
    return offset +
           (transpose == clblast::Transpose::kYes ? column * step + row : row * step + column);
  }
};

/// CLBlast reads its results too, and loads whole vectors, for which it takes a buffer to be
/// aligned.
bool is_ordinary(cl_mem buffer) {
  constexpr std::uintptr_t widest_vector = 128;
  cl_mem_flags flags = 0;
  std::uintptr_t host = 0;
  return clGetMemObjectInfo(buffer, CL_MEM_FLAGS, sizeof flags, &flags, nullptr) == CL_SUCCESS &&
         clGetMemObjectInfo(buffer, CL_MEM_HOST_PTR, sizeof host, &host, nullptr) == CL_SUCCESS &&
         (flags & CL_MEM_WRITE_ONLY) == 0 && host % widest_vector == 0;
}

std::optional<Strided> strided(const AnyArray& array) {
  const Layout& layout = array.layout();
  // CLBlast's kernels index with `int`, and it refuses an empty array.
  if (layout.storage > Storage::strided || !layout.distinct || layout.exact || array.size() == 0 ||
      !is_ordinary(array.handle()))
    return std::nullopt;
  const i64 unit = bytes_of(array.type().scalar);
  const Shape& shape = array.shape();
  Shape steps = array.byte_strides();
  i64 reach = array.byte_offset() / unit;
  for (std::size_t at = 0; at < steps.size(); ++at) {
    steps[at] = shape[at] == 1 ? 1 : steps[at] / unit;
    reach += steps[at] * shape[at];
  }
  if (std::ranges::min(steps) < 1 || reach > std::numeric_limits<i32>::max()) return std::nullopt;
  Strided view{array.handle(), static_cast<std::size_t>(array.byte_offset() / unit),
               static_cast<std::size_t>(steps[0])};
  if (shape.size() == 1) return view;
  if (steps[1] == 1) {
    view.step = static_cast<std::size_t>(std::max(steps[0], shape[1]));
    return view;
  }
  view.step = static_cast<std::size_t>(std::max(steps[1], shape[0]));
  view.transpose = clblast::Transpose::kYes;
  return steps[0] == 1 ? std::optional{view} : std::nullopt;
}

std::size_t extent(const AnyArray& array, std::size_t dimension) {
  return static_cast<std::size_t>(array.shape()[dimension]);
}

/// Before version 1.6.3, CLBlast's product is wrong with what some devices are tuned to.
template <class T>
bool multiplies_rightly(const Device& device) {
  constexpr std::array version{CLBLAST_VERSION_MAJOR, CLBLAST_VERSION_MINOR, CLBLAST_VERSION_PATCH};
  if (version >= std::array{1, 6, 3}) return true;
  constexpr auto precision =
      sizeof(T) == 4 ? clblast::Precision::kSingle : clblast::Precision::kDouble;
  std::unordered_map<std::string, std::size_t> tuning;
  return clblast::RetrieveParameters(device.handle(), "Xgemm", precision, tuning) ==
             clblast::StatusCode::kSuccess &&
         (tuning["GEMMK"] == 0 || tuning["MWG"] == tuning["NWG"]);
}

/// CLBlast never lets go of a context. With a queue left in it, the device's later queues use that
/// one again, and no more pile up.
void keep_context(const Queue& queue) {
  static std::mutex mutex;
  static std::map<cl_context, Queue> kept;
  const std::scoped_lock lock{mutex};
  kept.try_emplace(queue.context(), queue.handle());
}

using Call = std::function<clblast::StatusCode(std::span<const Strided>, cl_command_queue*)>;

/// What a routine does to its result.
enum class Effect : u8 {
  sets,
  adds,
  /// It is zeroed first. Asked to replace it, CLBlast would multiply it by zero, and keep a NaN.
  adds_to_zeros,
};

/// An `f32` sum of more terms than this is made in parts, since it would drift.
constexpr i64 max_terms = 1 << 13;

/// Calls `add(begin, count)` for each part of the terms, until one fails.
template <class T>
clblast::StatusCode in_parts(
    std::size_t terms, cl_command_queue queue,
    const std::function<clblast::StatusCode(std::size_t, std::size_t)>& add) {
  const std::size_t part = std::same_as<T, f32> ? 2 * max_terms : terms;
  auto status = add(0, std::min(part, terms));
  for (std::size_t begin = part; begin < terms && status == clblast::StatusCode::kSuccess;
       begin += part) {
    status =
        static_cast<clblast::StatusCode>(clEnqueueBarrierWithWaitList(queue, 0, nullptr, nullptr));
    if (status == clblast::StatusCode::kSuccess) status = add(begin, std::min(part, terms - begin));
  }
  return status;
}

/// The same for the plain kernels.
template <class T>
Value<T> sum_in_parts(Builder& k, const Index& terms,
                      const std::function<Value<T>(const Index&)>& term) {
  const auto total = k.var<T>("total", 0);
  k.for_(0, terms, max_terms, [&](const Index& begin) {
    const auto part = k.var<T>("part", 0);
    k.for_(begin, min(begin + max_terms, terms), [&](const Index& at) { part += term(at); });
    total += part;
  });
  return total;
}

/// The last array is the result.
std::optional<Commands> commands_for(const Queue& queue, std::string_view name,
                                     const std::vector<AnyArray>& arrays, Effect effect,
                                     const LaunchOptions& options, const Call& routine) {
  const bool clears = effect == Effect::adds_to_zeros;
  std::vector<Strided> views;
  for (const AnyArray& array : arrays) {
    if (const auto view = strided(array)) views.push_back(*view);
  }
  const AnyArray& result = arrays.back();
  if (views.size() < arrays.size() || options.reproducible ||
      views.back().transpose != clblast::Transpose::kNo ||
      (clears && !result.layout().is_contiguous()))
    return std::nullopt;
  keep_context(queue);
  const auto check = [name](int status) {
    if (status != 0)
      throw DeviceError{fmt::format("CLBlast's {} failed with the status {}", name, status),
                        status};
  };
  std::vector<ArrayUse> uses;
  for (const AnyArray& array : arrays) uses.push_back({array, Usage::read});
  uses.back().usage = effect == Effect::adds ? Usage::update : Usage::overwrite;
  const auto enqueue = [=](cl_command_queue handle) {
    if (clears) {
      const u32 zero = 0;
      check(clEnqueueFillBuffer(handle, result.handle(), &zero, sizeof zero,
                                static_cast<std::size_t>(result.byte_offset()),
                                static_cast<std::size_t>(result.size()) * result.type().bytes(), 0,
                                nullptr, nullptr));
      check(clEnqueueBarrierWithWaitList(handle, 0, nullptr, nullptr));
    }
    check(static_cast<int>(routine(views, &handle)));
  };
  return Commands{enqueue, std::move(uses)};
}

/// The call of `routine` that stands for `kernel`, with the kernel's parameters as its operands.
std::shared_ptr<const LibraryCall> call_for(const Kernel& kernel, Routine routine,
                                            std::vector<LibraryCall::Adjoint> adjoints = {}) {
  std::vector<LibraryCall::Operand> operands;
  for (const Symbol& symbol : kernel->symbols) {
    if (symbol.is_positional()) operands.emplace_back(symbol.name);
  }
  return std::make_shared<const LibraryCall>(
      LibraryCall{"CLBlast", std::make_shared<const Routine>(std::move(routine)),
                  std::move(operands), std::move(adjoints)});
}

/// An operator that runs `routine` in place of `kernel`.
Operator with_routine(const Kernel& kernel, Routine routine,
                      std::vector<LibraryCall::Adjoint> adjoints = {}) {
  const Program::Step step{.name = kernel.name(),
                           .kernel = kernel,
                           .call = call_for(kernel, std::move(routine), std::move(adjoints))};
  return Operator{std::make_shared<const detail::Definition>(Program{kernel, {step}})};
}

/// A matrix parameter, which is indexed as if it were not transposed.
template <class T>
auto matrix(Builder& k, const char* name, const char* rows, const char* columns,
            Transpose transpose) {
  const bool flips = transpose == Transpose::yes;
  return [flips, array = k.in<T>(name, {flips ? columns : rows, flips ? rows : columns})](
             const Index& row, const Index& column) {
    return flips ? array(column, row) : array(row, column);
  };
}

/// With `adds`, the product is added to `c`.
template <class T>
Kernel product_kernel(Transpose flip_a, Transpose flip_b, bool adds) {
  Builder k{"gemm"};
  const auto a = matrix<T>(k, "a", "m", "k", flip_a);
  const auto b = matrix<T>(k, "b", "k", "n", flip_b);
  const auto c = adds ? k.inout<T>("c", {"m", "n"}) : k.out<T>("c", {"m", "n"});
  k.parallel({c.extent(0), c.extent(1)}, [&](const Index& i, const Index& j) {
    const Value<T> sum =
        sum_in_parts<T>(k, k.extent("k"), [&](const Index& at) { return a(i, at) * b(at, j); });
    adds ? c(i, j) += sum : c(i, j) = sum;
  });
  return k.finish();
}

template <class T>
Routine product_routine(Transpose flip_a, Transpose flip_b, bool adds) {
  return {[=](const Queue& queue, const Arguments& given,
              const LaunchOptions& options) -> std::optional<Commands> {
    if (!multiplies_rightly<T>(queue.device())) return std::nullopt;
    const AnyArray left = matrix_of(given[0], flip_a);
    const AnyArray right = matrix_of(given[1], flip_b);
    const auto multiply = [=](std::span<const Strided> v, cl_command_queue* handle) {
      return in_parts<T>(extent(left, 1), *handle, [&](std::size_t begin, std::size_t count) {
        return clblast::Gemm<T>(clblast::Layout::kRowMajor, v[0].transpose, v[1].transpose,
                                extent(left, 0), extent(right, 1), count, 1, v[0].buffer,
                                v[0].offset_of(0, begin), v[0].step, v[1].buffer,
                                v[1].offset_of(begin, 0), v[1].step, 1, v[2].buffer, v[2].offset,
                                v[2].step, handle);
      });
    };
    return commands_for(queue, "gemm", {left, right, array_of(given[2])},
                        adds ? Effect::adds : Effect::adds_to_zeros, options, multiply);
  }};
}

/// Adds the product of two of a `gemm`'s operands to a third.
template <class T>
LibraryCall::Adjoint product_into(std::size_t sum, std::size_t left, Transpose flip_left,
                                  std::size_t right, Transpose flip_right) {
  const Kernel kernel = product_kernel<T>(flip_left, flip_right, true);
  return {kernel,
          call_for(kernel, product_routine<T>(flip_left, flip_right, true)),
          {left, right, sum}};
}

/// The gradient of each factor is the product of the seed and the other factor, transposed.
template <class T>
std::vector<LibraryCall::Adjoint> product_adjoints(Transpose flip_a, Transpose flip_b) {
  using enum Transpose;
  constexpr std::size_t a = 0;
  constexpr std::size_t b = 1;
  constexpr std::size_t seed = 2;
  return {flip_a == yes ? product_into<T>(a, b, flip_b, seed, yes)
                        : product_into<T>(a, seed, no, b, flip_b == yes ? no : yes),
          flip_b == yes ? product_into<T>(b, seed, yes, a, flip_a)
                        : product_into<T>(b, a, flip_a == yes ? no : yes, seed, no)};
}

}  // namespace

template <BlasType T>
Operator gemm(Transpose a, Transpose b) {
  return with_routine(product_kernel<T>(a, b, false), product_routine<T>(a, b, false),
                      product_adjoints<T>(a, b));
}

template <BlasType T>
Operator gemv(Transpose a) {
  Builder k{"gemv"};
  const auto entry = matrix<T>(k, "a", "m", "n", a);
  const auto x = k.in<T>("x", {"n"});
  const auto y = k.out<T>("y", {"m"});
  k.parallel(y.size(), [&](const Index& i) {
    y[i] = sum_in_parts<T>(k, x.size(), [&](const Index& j) { return entry(i, j) * x[j]; });
  });
  return with_routine(
      k.finish(), {[a](const Queue& queue, const Arguments& given, const LaunchOptions& options) {
        const AnyArray left = matrix_of(given[0], a);
        return commands_for(
            queue, "gemv", {left, array_of(given[1]), array_of(given[2])}, Effect::adds_to_zeros,
            options, [=](auto v, auto* handle) {
              // Asked to transpose, it picks its kernel by the wrong extent, and may write
              // past `y`.
              const auto layout = v[0].transpose == clblast::Transpose::kYes
                                      ? clblast::Layout::kColMajor
                                      : clblast::Layout::kRowMajor;
              return in_parts<T>(
                  extent(left, 1), *handle, [&](std::size_t begin, std::size_t count) {
                    return clblast::Gemv<T>(layout, clblast::Transpose::kNo, extent(left, 0), count,
                                            1, v[0].buffer, v[0].offset_of(0, begin), v[0].step,
                                            v[1].buffer, v[1].offset_of(begin, 0), v[1].step, 1,
                                            v[2].buffer, v[2].offset, v[2].step, handle);
                  });
            });
      }});
}

template <BlasType T>
Operator axpy() {
  Builder k{"axpy"};
  const auto alpha = k.scalar<T>("alpha");
  const auto x = k.in<T>("x", {"n"});
  const auto y = k.inout<T>("y", {"n"});
  k.parallel(x.size(), [&](const Index& i) { y[i] += alpha * x[i]; });
  return with_routine(
      k.finish(), {[](const Queue& queue, const Arguments& given, const LaunchOptions& options) {
        const T factor = std::get<std::vector<Literal>>(given[0].value).front().value().as<T>();
        return commands_for(queue, "axpy", {array_of(given[1]), array_of(given[2])}, Effect::adds,
                            options, [=](auto v, auto* handle) {
                              return clblast::Axpy<T>(extent(array_of(given[1]), 0), factor,
                                                      v[0].buffer, v[0].offset, v[0].step,
                                                      v[1].buffer, v[1].offset, v[1].step, handle);
                            });
      }});
}

template <BlasType T>
Operator dot() {
  Builder k{"dot"};
  const auto x = k.in<T>("x", {"n"});
  const auto y = k.in<T>("y", {"n"});
  const auto sum = k.out<T>("sum", {1});
  k.parallel(x.size(), [&](const Index& i) { sum[0] += x[i] * y[i]; });
  return with_routine(
      k.finish(), {[](const Queue& queue, const Arguments& given,
                      const LaunchOptions& options) -> std::optional<Commands> {
        // CLBlast shares the terms among at least 2048 work-items.
        const bool would_drift =
            std::same_as<T, f32> && array_of(given[0]).size() > 2048 * max_terms;
        if (options.keep_outputs || would_drift) return std::nullopt;
        return commands_for(
            queue, "dot", {array_of(given[0]), array_of(given[1]), array_of(given[2])},
            Effect::sets, options, [=](auto v, auto* handle) {
              return clblast::Dot<T>(extent(array_of(given[0]), 0), v[2].buffer, v[2].offset,
                                     v[0].buffer, v[0].offset, v[0].step, v[1].buffer, v[1].offset,
                                     v[1].step, handle);
            });
      }});
}

template Operator gemm<f32>(Transpose, Transpose);
template Operator gemm<f64>(Transpose, Transpose);
template Operator gemv<f32>(Transpose);
template Operator gemv<f64>(Transpose);
template Operator axpy<f32>();
template Operator axpy<f64>();
template Operator dot<f32>();
template Operator dot<f64>();

}  // namespace fetchop::operators
