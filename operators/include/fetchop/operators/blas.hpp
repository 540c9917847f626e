#pragma once

#include "fetchop/operators/operator.hpp"

/// CLBlast's routines, on the caller's queue and arrays. Where CLBlast cannot take a view, and in
/// reproducible mode, the plain kernel of the same meaning runs instead.
namespace fetchop::operators {

enum class Transpose : bool { no, yes };

template <class T>
concept BlasType = std::same_as<T, f32> || std::same_as<T, f64>;

/// `(in a[m, k], in b[k, n], out c[m, n])`; a transposed input has its extents the other way round.
template <BlasType T>
Operator gemm(Transpose a = Transpose::no, Transpose b = Transpose::no);
/// `(in a[m, n], in x[n], out y[m])`
template <BlasType T>
Operator gemv(Transpose a = Transpose::no);
/// `(alpha, in x[n], inout y[n])`: adds `alpha * x` to `y`.
template <BlasType T>
Operator axpy();
/// `(in x[n], in y[n], out sum[1])`
template <BlasType T>
Operator dot();

}  // namespace fetchop::operators
