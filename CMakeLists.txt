cmake_minimum_required(VERSION 3.22)
project(fetchop VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Write the obvious atomic, get the expert's OpenCL kernel")

option(FETCHOP_RUNTIME "Build the OpenCL runtime and the fetchop command" ON)
option(FETCHOP_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(FETCHOP_BENCH "Build the benchmark" ${PROJECT_IS_TOP_LEVEL})
option(FETCHOP_STRICT "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

include(cmake/targets.cmake)

find_package(fmt 9 REQUIRED)
find_package(Boost 1.74 REQUIRED CONFIG)

add_subdirectory(expr)
add_subdirectory(codegen)

if(FETCHOP_RUNTIME)
  find_package(OpenCL REQUIRED)
  find_package(Threads REQUIRED)
  add_subdirectory(runtime)
  add_subdirectory(tools)
endif()
