# Stands in for two libraries that were compiled for another system. Their own CMake packages leave
# targets of these names alone. The tool needs no CLBlast, so the operators are only compiled.
find_path(FMT_INCLUDE_DIR fmt/format.h REQUIRED)
add_library(fmt::fmt INTERFACE IMPORTED)
target_include_directories(fmt::fmt INTERFACE ${FMT_INCLUDE_DIR})
target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)

find_path(CLBLAST_INCLUDE_DIR clblast.h REQUIRED)
add_library(clblast INTERFACE IMPORTED)
target_include_directories(clblast INTERFACE ${CLBLAST_INCLUDE_DIR})
