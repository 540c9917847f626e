# Each adapter is built where its engine is found.
include(../cmake/engines.cmake)

fetchop_find_engine(tbb)
if(FETCHOP_ENGINE_FOUND)
  fetchop_add_header_layer(tbb)
  target_link_libraries(fetchop_tbb INTERFACE fetchop::operators TBB::tbb)
endif()

fetchop_find_engine(starpu)
if(FETCHOP_ENGINE_FOUND)
  add_subdirectory(starpu)
endif()

fetchop_find_engine(starpu_mpi)
if(FETCHOP_ENGINE_FOUND)
  fetchop_add_header_layer(starpu_mpi)
  target_link_libraries(fetchop_starpu_mpi INTERFACE fetchop::starpu PkgConfig::STARPU_MPI MPI::MPI_CXX)
endif()
