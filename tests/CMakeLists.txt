find_package(GTest REQUIRED)
find_program(OCLGRIND oclgrind)
# The newest clang, since one that is older than libclc cannot read its bitcode.
foreach(version RANGE 22 29)
  list(PREPEND clangs clang++-${version})
endforeach()
find_program(CLANG NAMES ${clangs} clang++ REQUIRED)
find_program(PTXAS ptxas REQUIRED)
find_file(LIBCLC nvptx64--nvidiacl.bc PATHS /usr/lib/clc /usr/lib64/clc /usr/share/clc REQUIRED)
find_program(LOCALEDEF localedef REQUIRED)

# The disk cache has tests of its own; for the rest, filling it would only take time.
set(environment FETCHOP_CACHE=off)

# A test named `*.sample` repeats a part of another, so it runs only with `ctest -C Quick`.
function(fetchop_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "COMMAND;ENVIRONMENT")
  if(name MATCHES "\\.sample$")
    set(only CONFIGURATIONS Quick)
    set(label LABELS quick)
  endif()
  add_test(NAME ${name} COMMAND ${test_COMMAND} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} ${only})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment};${test_ENVIRONMENT}"
                                          TIMEOUT 1200 ${label})
  # Not every system has Oclgrind. ctest ends with a list of the tests that were disabled.
  if(name MATCHES "^oclgrind" AND NOT OCLGRIND)
    set_tests_properties(${name} PROPERTIES DISABLED ON)
  endif()
endfunction()

# Oclgrind prints what it finds, but leaves the exit status alone.
function(fetchop_oclgrind_test name)
  fetchop_test(oclgrind.${name} COMMAND ${OCLGRIND} --data-races ${ARGN})
  set_tests_properties(oclgrind.${name} PROPERTIES FAIL_REGULAR_EXPRESSION
    "data race;Invalid (read|write);Unaligned;divergence;FATAL ERROR;Array access out of bounds")
endfunction()

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set(docs_generated ${CMAKE_CURRENT_BINARY_DIR}/manual.cpp)
add_custom_command(OUTPUT ${docs_generated} DEPENDS docs/extract.awk ${pages}
  COMMAND awk -f ${CMAKE_CURRENT_SOURCE_DIR}/docs/extract.awk ${pages} > ${docs_generated})
set_source_files_properties(${docs_generated} PROPERTIES COMPILE_OPTIONS -w)

# Each folder is one program.
foreach(folder expr codegen runtime operators adapters tools random machine process docs)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources} ${${folder}_generated})
  target_include_directories(${folder}_tests PRIVATE .)
  target_link_libraries(${folder}_tests PRIVATE GTest::gmock_main)
  target_compile_definitions(${folder}_tests PRIVATE FETCHOP_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                                     CL_TARGET_OPENCL_VERSION=120)
  # Tests spend their time in the library and the drivers, so optimising them only slows the build.
  target_compile_options(${folder}_tests PRIVATE -O0)
  fetchop_configure(${folder}_tests)
endforeach()
target_link_libraries(expr_tests PRIVATE fetchop::expr Threads::Threads)
target_link_libraries(codegen_tests PRIVATE fetchop::codegen Threads::Threads)
target_link_libraries(process_tests PRIVATE fetchop::fetchop OpenCL::OpenCL)
target_link_libraries(runtime_tests PRIVATE fetchop::fetchop OpenCL::OpenCL Boost::headers)
target_link_libraries(operators_tests PRIVATE fetchop::fetchop OpenCL::OpenCL clblast)
target_link_libraries(adapters_tests PRIVATE fetchop::tbb fetchop::starpu)
target_link_libraries(machine_tests PRIVATE fetchop::fetchop OpenCL::OpenCL ${CMAKE_DL_LIBS})
target_link_libraries(docs_tests PRIVATE fetchop::fetchop fetchop::tbb)
target_link_libraries(tools_tests PRIVATE fetchop_tools)
target_link_libraries(random_tests PRIVATE fetchop::fetchop)
# The interpreter is the exception, on large inputs.
set_source_files_properties(random/interpreter.cpp PROPERTIES COMPILE_OPTIONS -O2)
target_compile_definitions(codegen_tests PRIVATE FETCHOP_CLANG="${CLANG}"
  FETCHOP_LOCALEDEF="${LOCALEDEF}" FETCHOP_PTXAS="${PTXAS}" FETCHOP_LIBCLC="${LIBCLC}")
foreach(program tools_tests docs_tests)
  target_compile_definitions(${program} PRIVATE FETCHOP_TOOL="$<TARGET_FILE:fetchop>")
  add_dependencies(${program} fetchop)
endforeach()

add_library(test_plugin MODULE process/plugin/plugin.cpp)
target_link_libraries(test_plugin PRIVATE fetchop::fetchop)
add_executable(plugin_host process/plugin/host.cpp)
target_link_libraries(plugin_host PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(plugin_host PRIVATE FETCHOP_PLUGIN="$<TARGET_FILE:test_plugin>")
add_dependencies(plugin_host test_plugin)
fetchop_configure(test_plugin)
fetchop_configure(plugin_host)


# `./do fuzz` builds these, with clang.
foreach(reader fop npy)
  add_executable(fuzz_${reader} EXCLUDE_FROM_ALL fuzz/${reader}.cpp)
  target_link_libraries(fuzz_${reader} PRIVATE fetchop_tools -fsanitize=fuzzer)
  fetchop_configure(fuzz_${reader})
endforeach()

# The long ones come first, so that the short ones fill the other core.
set(pocl FETCHOP_DEVICE=Portable)
set(rusticl LP_CL=1 RUSTICL_ENABLE=llvmpipe FETCHOP_DEVICE=llvmpipe)
fetchop_test(pocl.selftest COMMAND fetchop selftest ENVIRONMENT ${pocl})
fetchop_test(pocl.random COMMAND random_tests --gtest_brief=1 --gtest_filter=-Large* ENVIRONMENT ${pocl})
fetchop_test(pocl.random.large COMMAND random_tests --gtest_filter=Large* ENVIRONMENT ${pocl})
foreach(shard RANGE 3)
  fetchop_test(pocl.runtime.${shard} COMMAND runtime_tests --gtest_brief=1
               ENVIRONMENT ${pocl} GTEST_TOTAL_SHARDS=4 GTEST_SHARD_INDEX=${shard})
endforeach()
foreach(shard RANGE 1)
  fetchop_test(pocl.operators.${shard} COMMAND operators_tests --gtest_brief=1
               ENVIRONMENT ${pocl} GTEST_TOTAL_SHARDS=2 GTEST_SHARD_INDEX=${shard})
endforeach()
fetchop_test(pocl.tools COMMAND tools_tests --gtest_brief=1 --gtest_filter=-AtomicCounts.*
             ENVIRONMENT ${pocl})
fetchop_test(oclgrind.atomic_counts COMMAND tools_tests --gtest_filter=AtomicCounts.*)
fetchop_test(rusticl.selftest COMMAND fetchop selftest ENVIRONMENT ${rusticl})
fetchop_test(rusticl.runtime COMMAND runtime_tests --gtest_brief=1 --gtest_filter=*/Faults*:Capabilities*:Probes*
             ENVIRONMENT ${rusticl})
fetchop_oclgrind_test(selftest $<TARGET_FILE:fetchop> selftest)
fetchop_oclgrind_test(random $<TARGET_FILE:random_tests> --gtest_brief=1 --gtest_filter=*Agree*)
# `RealDriver` tests need billions of items, real threads or a second process.
fetchop_oclgrind_test(runtime $<TARGET_FILE:runtime_tests> --gtest_brief=1 --gtest_filter=-*RealDriver*)
fetchop_oclgrind_test(graphs $<TARGET_FILE:operators_tests> --gtest_brief=1
                      --gtest_filter=RandomGraphs*)

# The engines. StarPU gets PoCL as its one worker, and MPI stays on this machine.
function(fetchop_engine_test name labels)
  fetchop_test(${name} COMMAND ${ARGN} ENVIRONMENT ${pocl} STARPU_OPENCL_ONLY_ON_CPUS=1 STARPU_NCPU=0
               STARPU_SILENT=1 STARPU_WORKERS_NOBIND=1 STARPU_HOME=${CMAKE_CURRENT_BINARY_DIR}
               OCL_ICD_VENDORS=pocl.icd OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
               # For Open MPI 4. Given as an argument, it would keep Open MPI 5 from starting.
               OMPI_MCA_oob_tcp_if_include=lo)
  set_tests_properties(${name} PROPERTIES LABELS "${labels}" RESOURCE_LOCK engines TIMEOUT 300)
endfunction()
fetchop_engine_test(tbb.adapter tbb adapters_tests --gtest_filter=Tbb*)
fetchop_engine_test(tbb.example tbb tbb_pipeline)
fetchop_engine_test(starpu.adapter starpu adapters_tests --gtest_filter=Starpu*)
foreach(ranks 1 2 4)
  fetchop_engine_test(mpi.deposit.${ranks} "starpu;mpi" ${MPIEXEC_EXECUTABLE} --oversubscribe
                      --bind-to none --mca btl self,vader -n ${ranks} $<TARGET_FILE:starpu_deposit>)
endforeach()
add_executable(ranks_tests adapters/starpu_mpi/ranks_test.cpp)
target_include_directories(ranks_tests PRIVATE .)
target_link_libraries(ranks_tests PRIVATE fetchop::starpu_mpi GTest::gmock)
target_compile_definitions(ranks_tests PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_compile_options(ranks_tests PRIVATE -O0)
fetchop_configure(ranks_tests)
fetchop_engine_test(mpi.reductions "starpu;mpi" ${MPIEXEC_EXECUTABLE} --oversubscribe
                    --bind-to none --mca btl self,vader -n 2
                    $<TARGET_FILE:ranks_tests> --gtest_brief=1)

# It builds its kernels again for each call, which only the simulator does quickly.
fetchop_test(oclgrind.machine COMMAND ${OCLGRIND} $<TARGET_FILE:machine_tests>)
# Without PoCL's own cache, the driver is still compiling when the program ends.
fetchop_test(pocl.process COMMAND process_tests --gtest_brief=1 ENVIRONMENT ${pocl} POCL_KERNEL_CACHE=0)
fetchop_test(pocl.plugin COMMAND plugin_host ENVIRONMENT ${pocl} POCL_KERNEL_CACHE=0)

fetchop_test(pocl.docs COMMAND docs_tests --gtest_brief=1 ENVIRONMENT ${pocl})
fetchop_test(expr COMMAND expr_tests --gtest_brief=1)
fetchop_test(codegen COMMAND codegen_tests --gtest_brief=1)

# `./do quick` is the tests that need no device, and about a minute's worth of the rest.
add_custom_target(quick_tests)
add_dependencies(quick_tests expr_tests codegen_tests runtime_tests operators_tests random_tests)
set_tests_properties(expr codegen PROPERTIES LABELS quick)
fetchop_test(pocl.random.sample COMMAND random_tests --gtest_brief=1 --gtest_filter=RandomKernels*
             ENVIRONMENT ${pocl} FETCHOP_SEEDS=0:2)
fetchop_test(pocl.runtime.sample COMMAND runtime_tests --gtest_brief=1 --gtest_filter=-*RealDriver*
             ENVIRONMENT ${pocl} GTEST_TOTAL_SHARDS=16 GTEST_SHARD_INDEX=0)
fetchop_test(pocl.operators.sample COMMAND operators_tests --gtest_brief=1 --gtest_filter=-Blas*
             ENVIRONMENT ${pocl} GTEST_TOTAL_SHARDS=4 GTEST_SHARD_INDEX=0)
fetchop_oclgrind_test(random.sample $<TARGET_FILE:random_tests> --gtest_brief=1 --gtest_filter=*Agree*
                      ENVIRONMENT FETCHOP_SEEDS=2:20)
fetchop_oclgrind_test(runtime.sample $<TARGET_FILE:runtime_tests> --gtest_brief=1
                      --gtest_filter=-*RealDriver* ENVIRONMENT GTEST_TOTAL_SHARDS=2 GTEST_SHARD_INDEX=1)

foreach(example IN LISTS FETCHOP_EXAMPLES)
  fetchop_test(example.${example} COMMAND ${example} ENVIRONMENT ${pocl})
endforeach()

# Each `#if CASE == n  // message` of misuse.cpp must fail to compile, and say why. Case 0 compiles.
set(misuse ${CMAKE_CURRENT_SOURCE_DIR}/misuse/misuse.cpp)
set(check_syntax ${CMAKE_CXX_COMPILER} -std=c++23 -fsyntax-only -DCL_TARGET_OPENCL_VERSION=120 ${misuse}
    -Iexpr/include -Icodegen/include -Iruntime/include)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${misuse})
fetchop_test(misuse.0 COMMAND ${check_syntax} -DCASE=0)
file(STRINGS ${misuse} cases REGEX "CASE == ")
foreach(case IN LISTS cases)
  string(REGEX MATCH "CASE == ([0-9]+) +// (.*)" matched "${case}")
  fetchop_test(misuse.${CMAKE_MATCH_1} COMMAND ${check_syntax} -DCASE=${CMAKE_MATCH_1})
  set_tests_properties(misuse.${CMAKE_MATCH_1} PROPERTIES PASS_REGULAR_EXPRESSION "${CMAKE_MATCH_2}")
endforeach()

# The two compilers evaluate arguments in opposite orders, and must still build the same kernel.
fetchop_test(clang.same_kernel COMMAND sh -c
  "${CLANG} -std=c++23 -Iexpr/include -Itests tests/expr/builder_test.cpp $<TARGET_FILE:fetchop_expr> $<TARGET_LINKER_FILE:fmt::fmt> $<TARGET_FILE:GTest::gmock_main> $<TARGET_FILE:GTest::gmock> $<TARGET_FILE:GTest::gtest> -pthread -o ${CMAKE_CURRENT_BINARY_DIR}/clang_tests && ${CMAKE_CURRENT_BINARY_DIR}/clang_tests --gtest_brief=1")
