#pragma once

// Build or parse a kernel, generate OpenCL C, and run it. Operators are in `operators.hpp`.

#include "fetchop/codegen/generate.hpp"
#include "fetchop/expr/builder.hpp"
#include "fetchop/expr/exact.hpp"
#include "fetchop/expr/host.hpp"
#include "fetchop/expr/reduction.hpp"
#include "fetchop/expr/text.hpp"
#include "fetchop/runtime/queue.hpp"
#include "fetchop/runtime/tape.hpp"
