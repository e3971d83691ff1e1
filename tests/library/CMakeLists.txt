# The library as its users get it.
include(../simulator/stand_in.cmake)
set(tools CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER} CMAKE=${CMAKE_COMMAND} CPACK=${CMAKE_CPACK_COMMAND}
          CMAKE_GENERATOR=${CMAKE_GENERATOR})
jitgemm_register_test(library PROGRAM ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ARGUMENTS ${PROJECT_BINARY_DIR}
                      ENVIRONMENT ${tools} SANITIZE=${JITGEMM_SANITIZE})
if(JITGEMM_SANITIZE)
  return()
endif()

# Only so that the linter has their compile commands.
add_library(examples OBJECT EXCLUDE_FROM_ALL ../../examples/driver_api.c ../../examples/runtime_graph.cpp)
target_link_libraries(examples PRIVATE jitgemm::jitgemm jg_cuda_headers)

add_library(cuda_calls SHARED cuda_calls.c)
target_link_libraries(cuda_calls PRIVATE jg_test_support)
cmake_path(GET JITGEMM_CUDA_INCLUDE_DIR PARENT_PATH cuda_home)
foreach(way deb fetch)
  jitgemm_register_test(package_${way} PROGRAM ${CMAKE_CURRENT_SOURCE_DIR}/package.sh
                        ARGUMENTS ${way} ${PROJECT_BINARY_DIR}
                        ENVIRONMENT ${tools} ${JITGEMM_STAND_IN} CUDA_HOME=${cuda_home}
                                    CUDA_CALLS=$<TARGET_FILE:cuda_calls>)
endforeach()
set_tests_properties(package_deb PROPERTIES SKIP_RETURN_CODE 77)
set_tests_properties(library package_deb PROPERTIES RESOURCE_LOCK install_manifest)
