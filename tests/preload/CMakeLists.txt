# The tests call through cuBLAS's own headers, and make descriptors with the real cuBLASLt, which needs no GPU for that.
# A sanitizer's library must be the first in its process, which a preloaded library cannot arrange.
if(NOT JITGEMM_CUBLASLT_LIBRARY OR JITGEMM_SANITIZE)
  message(STATUS "The preload library is tested only with cuBLASLt, and without sanitizers")
  return()
endif()
include(../simulator/stand_in.cmake)

# A cuBLAS of each version, with its symbol versions, and a plug-in that calls it.
foreach(major 11 12 13)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${major}.map)
  file(CONFIGURE OUTPUT ${script} CONTENT "libcublas.so.${major} { global: *; };")
  add_library(cublas_mock_${major} SHARED mock_cublas.c)
  target_compile_definitions(cublas_mock_${major} PRIVATE MOCK_MAJOR=${major})
  target_link_libraries(cublas_mock_${major} PRIVATE ${JITGEMM_CUBLASLT_LIBRARY} ${CMAKE_DL_LIBS})
  target_link_options(cublas_mock_${major} PRIVATE LINKER:--version-script=${script} LINKER:--no-as-needed)
endforeach()
foreach(major 11 12)
  add_library(plugin_${major} MODULE plugin.c)
  target_link_libraries(plugin_${major} PRIVATE cublas_mock_${major} jg_cuda_headers)
endforeach()
add_library(plugin_with_stubs MODULE plugin.c stubs.c)
target_link_libraries(plugin_with_stubs PRIVATE jg_cuda_headers ${CMAKE_DL_LIBS})

# Takes the library's place, being loaded first under its soname.
add_library(jitgemm_spy SHARED spy.c)
target_include_directories(jitgemm_spy PUBLIC ${PROJECT_SOURCE_DIR}/include)
set_target_properties(jitgemm_spy PROPERTIES OUTPUT_NAME jitgemm SOVERSION ${PROJECT_VERSION_MAJOR})

set(cublas cublas_mock_13 ${JITGEMM_CUBLASLT_LIBRARY} jg_cuda_headers)
set(preloaded LD_PRELOAD=$<TARGET_FILE:jitgemm_cublas> JITGEMM_CUBLAS_REPORT=1)
jitgemm_add_test(preload SOURCES calls.c classic_test.c lt_test.c keys_test.c process_test.c wishes_test.c
                 LIBRARIES jitgemm_spy ${cublas} jg_shapes jg_test_scratch ENVIRONMENT ${preloaded})
jitgemm_add_test(preload_simulated SOURCES calls.c product_test.c epilogue_test.c
                 LIBRARIES -l:$<TARGET_FILE_NAME:jitgemm_cublas> ${cublas} jg_test_support jg_test_scratch
                 ENVIRONMENT ${preloaded} ${JITGEMM_STAND_IN})

# A bundle runs its tests without their variables, so that program also links the preload library, ahead of cuBLAS.
target_link_options(test_preload_simulated PRIVATE LINKER:--no-as-needed)
target_link_directories(test_preload_simulated PRIVATE ${PROJECT_BINARY_DIR})
jitgemm_register_test(preload_gpu PROGRAM test_preload_simulated ARGUMENTS --filter epilogues/* LABELS gpu)
set_tests_properties(preload_gpu PROPERTIES SKIP_REGULAR_EXPRESSION "Tested: 0 ")
add_dependencies(test_preload jitgemm_cublas plugin_11 plugin_12 plugin_with_stubs)
add_dependencies(test_preload_simulated jitgemm_cublas jitgemm_command jg_stand_in)

if(TARGET jitgemm-bench)
  set(bench ${PROJECT_SOURCE_DIR}/bench)
  jitgemm_add_test(bench_preloaded
                   SOURCES bench_test.c ${bench}/preloaded.c ${bench}/classic_peer.c ${bench}/lt.c ${bench}/race.c
                           ${bench}/capture.c
                   LIBRARIES jg_runtime jg_shapes ${cublas} jg_test_support jg_test_scratch ${CMAKE_DL_LIBS}
                   ENVIRONMENT ${JITGEMM_STAND_IN})
  target_include_directories(test_bench_preloaded PRIVATE ${PROJECT_SOURCE_DIR})
  add_dependencies(test_bench_preloaded jitgemm_cublas jg_stand_in)
endif()
