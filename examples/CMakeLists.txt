set(examples quickstart histogram compaction hash_table deposit components tiled_transpose fit)
foreach(example IN LISTS examples)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE fetchop::fetchop)
  fetchop_configure(${example})
endforeach()
# It can read a graph from a .npy file.
target_link_libraries(components PRIVATE fetchop_tools)
set(FETCHOP_EXAMPLES ${examples} PARENT_SCOPE)
