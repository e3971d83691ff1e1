include(../support/both_devices.cmake)

add_library(blas_adapter MODULE fortran.c)
target_link_libraries(blas_adapter PRIVATE jg_runtime jg_test_support)
set_target_properties(blas_adapter PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
jitgemm_find_wheels_at_run_time(blas_adapter ${PROJECT_BINARY_DIR}/tests)

# A sanitizer's library must be the first in its process, which a preloaded adapter cannot arrange.
if(NOT JITGEMM_SANITIZE)
  file(GLOB testers /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/blas/xblat3[sdcz])
  file(COPY ${testers} DESTINATION ${PROJECT_BINARY_DIR}/tests)
  jitgemm_add_device_test(blas SOURCES netlib_test.c LIBRARIES jg_test_support)
  add_dependencies(test_blas blas_adapter)
endif()
