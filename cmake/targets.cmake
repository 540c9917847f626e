# Gives one of our own targets the language level and the warnings.
function(fetchop_configure target)
  target_compile_features(${target} PUBLIC cxx_std_23)
  if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
    target_compile_options(${target} PRIVATE
      -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion -Wold-style-cast
      -Wnon-virtual-dtor -Woverloaded-virtual -Wimplicit-fallthrough
      # Host arithmetic must round as devices do.
      -ffp-contract=off
      $<$<BOOL:${FETCHOP_STRICT}>:-Werror>)
  endif()
  # GCC suspects any function that returns a reference and is passed a temporary.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-dangling-reference>)
endfunction()

# Makes `fetchop_NAME` usable as `fetchop::NAME`, here and once installed. An adapter is an export
# of its own, which is loaded only by those who ask for it.
function(fetchop_publish name headers)
  add_library(fetchop::${name} ALIAS fetchop_${name})
  set_target_properties(fetchop_${name} PROPERTIES EXPORT_NAME ${name})
  if(headers)
    target_include_directories(fetchop_${name} INTERFACE $<BUILD_INTERFACE:${headers}>)
  endif()
  if(NOT FETCHOP_INSTALL)
    return()
  endif()
  set(export core)
  if(name IN_LIST FETCHOP_ADAPTERS)
    set(export ${name})
    install(EXPORT ${name} NAMESPACE fetchop:: DESTINATION ${FETCHOP_CMAKE_DIR})
  endif()
  install(TARGETS fetchop_${name} EXPORT ${export} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  if(headers)
    install(DIRECTORY ${headers}/ TYPE INCLUDE)
  endif()
endfunction()

# A layer is a folder with include/ and src/. It sees only the layers that it links.
function(fetchop_add_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
  add_library(fetchop_${name} ${sources})
  set_target_properties(fetchop_${name} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    INSTALL_RPATH $ORIGIN)
  target_include_directories(fetchop_${name} PRIVATE include)
  target_link_libraries(fetchop_${name} PRIVATE fmt::fmt)
  # Without this, position-independent code inlines none of its own functions.
  target_compile_options(fetchop_${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
  fetchop_configure(fetchop_${name})
  fetchop_publish(${name} ${CMAKE_CURRENT_SOURCE_DIR}/include)
endfunction()

# The same for a subfolder that has only include/.
function(fetchop_add_header_layer name)
  add_library(fetchop_${name} INTERFACE)
  fetchop_publish(${name} ${CMAKE_CURRENT_SOURCE_DIR}/${name}/include)
endfunction()
