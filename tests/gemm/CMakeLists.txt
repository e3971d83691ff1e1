include(../support/both_devices.cmake)

add_library(jg_test_gemm STATIC calls.c candidates.c complex_product.c pairs.c problems.c series.c sweep.c)
target_link_libraries(jg_test_gemm PUBLIC jg_test_support jg_runtime PRIVATE jg_xxhash)

jitgemm_add_device_test(gemm SOURCES blas_test.c chain_test.c complex_test.c crowded_test.c edge_test.c emulation_test.c
                                     epilogue_test.c fusions_test.c gather_test.c laps_test.c lifetime_test.c
                                     misaligned_test.c numbers_test.c operations_test.c orders_test.c
                                     pointers_test.c programs_test.c released_test.c reproducible_test.c
                                     skinny_test.c split_test.c sweep_test.c thread_test.c tiny_test.c weights_test.c
                        LIBRARIES jg_test_gemm ${CMAKE_DL_LIBS}
                        DATA edge-cases.csv ../released/0.1/packed-i4-f16.hex ../released/0.1/packed-u8-bf16.hex
                             ../released/0.2/packed-mxfp4-bf16.hex ../released/0.2/packed-nvfp4-f16.hex
                             ../released/0.2/packed-e4m3-bf16.hex ../released/0.2/packed-u4-i8.hex)

# The sweep in one process, for debuggers and compute-sanitizer.
jitgemm_add_program(gemm_sweep FOLDER tests SOURCES sweep_main.c LIBRARIES jg_test_gemm)

jitgemm_add_device_test(experts SOURCES experts_test.c quantise_test.c LIBRARIES jg_test_gemm)
