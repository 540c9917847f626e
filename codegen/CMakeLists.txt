fetchop_add_layer(codegen)
target_include_directories(fetchop_codegen PRIVATE src)
target_link_libraries(fetchop_codegen PUBLIC fetchop::expr)
