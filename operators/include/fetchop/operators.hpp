#pragma once

// The library with its operators and graphs. The adapters for engines have headers of their own.

#include "fetchop/fetchop.hpp"
#include "fetchop/operators/blas.hpp"
#include "fetchop/operators/histogram.hpp"
#include "fetchop/operators/operator_tape.hpp"
#include "fetchop/operators/sequences.hpp"
