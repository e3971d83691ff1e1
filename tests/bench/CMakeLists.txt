include(../support/both_devices.cmake)

# The parts of the benchmark that need no cuBLAS.
set(bench ${PROJECT_SOURCE_DIR}/bench)
jitgemm_add_device_test(bench SOURCES bench_test.c ${bench}/groups.c ${bench}/race.c ${bench}/capture.c
                        LIBRARIES jg_runtime jg_test_support jg_cuda_headers)
target_include_directories(test_bench PRIVATE ${PROJECT_SOURCE_DIR})
