# Operands, a reference and a device for the tests that run both on a GPU and on the simulator.
add_library(jg_test_support STATIC crowd.c device.c formula.c kinds.c matrix.c numbers.c operations.c product.c
                                   product_plan.c programs.c reference.c weights.c)
target_include_directories(jg_test_support PUBLIC ..)
target_link_libraries(jg_test_support PRIVATE jg_xxhash PUBLIC jg_gpu jg_cuda_headers Threads::Threads)
target_compile_options(jg_test_support PRIVATE -O3)

include(both_devices.cmake)
jitgemm_add_device_test(support SOURCES support_test.c LIBRARIES jg_test_support)
