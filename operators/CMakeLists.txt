find_package(CLBlast REQUIRED)

fetchop_add_layer(operators)
target_include_directories(fetchop_operators PRIVATE src)
target_compile_definitions(fetchop_operators PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_link_libraries(fetchop_operators PUBLIC fetchop::runtime PRIVATE clblast OpenCL::OpenCL)
