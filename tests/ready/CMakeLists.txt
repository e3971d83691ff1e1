include(../support/both_devices.cmake)

# Where the build has no ready kernels, the stand-in NVRTC makes a set that only the simulator can run.
set(ready ${JITGEMM_READY_FOR_TRIALS})
if(NOT JITGEMM_READY_KERNELS)
  set(ready jg_stand_in_ready)
  jitgemm_add_ready_kernels(${ready} ${PROJECT_BINARY_DIR}/stand-in/libnvrtc-stand-in.so jg_nvrtc_stand_in)
endif()

jitgemm_add_device_test(ready SOURCES coverage_test.c bits_test.c calls_test.c LIBRARIES ${ready} jg_test_serve
                        jg_shapes)
jitgemm_add_device_test(ready_kernels SOURCES kernels_test.c LIBRARIES ${ready} jg_test_gemm jg_shapes
                        DATA ../../tools/data/ready/models.csv ../../tools/data/ready/solvers.csv
                             ../../tools/data/ready/converted.csv ../../tools/data/ready/rest.csv
                             ../../tools/data/ready/thin.csv)
foreach(program test_ready test_ready_kernels)
  target_compile_definitions(${program} PRIVATE HAS_REAL_CUBINS=$<BOOL:${JITGEMM_READY_KERNELS}>)
endforeach()
