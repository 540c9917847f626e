fetchop_add_layer(starpu)
# StarPU's header includes OpenCL's.
target_compile_definitions(fetchop_starpu PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_link_libraries(fetchop_starpu PUBLIC fetchop::operators PkgConfig::STARPU PRIVATE OpenCL::OpenCL)
