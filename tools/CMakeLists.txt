# All but `main`, so that the tests and the examples can use it too.
file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
add_library(fetchop_tools STATIC ${sources})
target_include_directories(fetchop_tools PUBLIC include)
target_link_libraries(fetchop_tools PUBLIC fetchop::runtime PRIVATE fmt::fmt)
fetchop_configure(fetchop_tools)

add_executable(fetchop main.cpp)
target_link_libraries(fetchop PRIVATE fetchop_tools CLI11::CLI11)
target_compile_definitions(fetchop PRIVATE FETCHOP_VERSION="${PROJECT_VERSION}")
fetchop_configure(fetchop)

if(FETCHOP_INSTALL)
  file(RELATIVE_PATH libraries /${CMAKE_INSTALL_BINDIR} /${CMAKE_INSTALL_LIBDIR})
  if(BUILD_SHARED_LIBS)
    set_target_properties(fetchop PROPERTIES INSTALL_RPATH $ORIGIN/${libraries})
  endif()
  install(TARGETS fetchop)
endif()
