# Further arguments are libraries to link.
function(fetchop_example name)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE fetchop::fetchop ${ARGN})
  target_compile_definitions(${name} PRIVATE CL_TARGET_OPENCL_VERSION=120)
  # They spend their time on the device, so optimising them only slows the build.
  target_compile_options(${name} PRIVATE -O0)
  fetchop_configure(${name})
endfunction()

set(plain quickstart histogram compaction hash_table deposit tiled_transpose fit graph_layer)
foreach(example IN LISTS plain)
  fetchop_example(${example})
endforeach()
# These two can read a graph from a .npy file.
fetchop_example(components fetchop_tools)
fetchop_example(page_rank fetchop_tools)
fetchop_example(boost_compute Boost::headers OpenCL::OpenCL)
set(FETCHOP_EXAMPLES ${plain} components page_rank boost_compute PARENT_SCOPE)

fetchop_example(tbb_pipeline fetchop::tbb)
fetchop_example(starpu_deposit fetchop::starpu_mpi)
