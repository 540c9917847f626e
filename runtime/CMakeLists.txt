find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

fetchop_add_layer(runtime)
target_include_directories(fetchop_runtime SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(fetchop_runtime PUBLIC fetchop::codegen PRIVATE OpenCL::OpenCL Threads::Threads)
