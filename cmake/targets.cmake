# Gives one of our own targets the language level and the warnings.
function(fetchop_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
    target_compile_options(${target} PRIVATE
      -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion -Wold-style-cast
      -Wnon-virtual-dtor -Woverloaded-virtual -Wimplicit-fallthrough
      # Host arithmetic must round as devices do.
      -ffp-contract=off
      $<$<BOOL:${FETCHOP_STRICT}>:-Werror>)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    # GCC 12 reports an overlap inside std::string's operator+ (GCC bug 105651).
    target_compile_options(${target} PRIVATE -Wno-restrict)
  endif()
endfunction()

# A layer is a folder with include/ and src/. It sees only the layers that it links.
function(fetchop_add_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
  add_library(fetchop_${name} ${sources})
  add_library(fetchop::${name} ALIAS fetchop_${name})
  target_include_directories(fetchop_${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_link_libraries(fetchop_${name} PRIVATE fmt::fmt)
  fetchop_configure(fetchop_${name})
endfunction()

# The same for a subfolder that has only include/.
function(fetchop_add_header_layer name)
  add_library(fetchop_${name} INTERFACE)
  add_library(fetchop::${name} ALIAS fetchop_${name})
  target_include_directories(fetchop_${name} INTERFACE
                             $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/${name}/include>)
endfunction()
