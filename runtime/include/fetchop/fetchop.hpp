#pragma once

// The whole library: build or parse a kernel, generate OpenCL C, and run it.

#include "fetchop/codegen/generator.hpp"
#include "fetchop/expr/builder.hpp"
#include "fetchop/expr/exact.hpp"
#include "fetchop/expr/host.hpp"
#include "fetchop/expr/text.hpp"
#include "fetchop/runtime/queue.hpp"
#include "fetchop/runtime/tape.hpp"
