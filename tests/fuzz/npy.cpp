// Any bytes are refused with an `Error`, or give an array that prints.

#include "fetchop/tools/npy.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  try {
    to_string(fetchop::tools::parse_npy({bytes, size}));
  } catch (const fetchop::Error& error) {
    if (error.cause().empty()) std::abort();
  }
  return 0;
}
