find_package(OpenMP REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX engines.cpp)
add_executable(fetchop_bench ${sources})
if(TARGET fetchop::tbb AND TARGET fetchop::starpu)
  target_sources(fetchop_bench PRIVATE engines.cpp)
  target_link_libraries(fetchop_bench PRIVATE fetchop::tbb fetchop::starpu)
  target_compile_definitions(fetchop_bench PRIVATE FETCHOP_BENCH_ENGINES)
endif()
target_link_libraries(fetchop_bench PRIVATE
  fetchop_tools fetchop::operators OpenCL::OpenCL OpenMP::OpenMP_CXX Boost::headers CLI11::CLI11 fmt::fmt)
target_compile_definitions(fetchop_bench PRIVATE
  CL_TARGET_OPENCL_VERSION=120 FETCHOP_PEERS="${CMAKE_CURRENT_SOURCE_DIR}/peers")
fetchop_configure(fetchop_bench)

# The yardstick gets the best that this machine's compiler can do, as the OpenCL kernels do.
include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-march=native FETCHOP_HAS_MARCH_NATIVE)
if(FETCHOP_HAS_MARCH_NATIVE)
  set_source_files_properties(openmp.cpp PROPERTIES COMPILE_OPTIONS "-O3;-march=native")
endif()
