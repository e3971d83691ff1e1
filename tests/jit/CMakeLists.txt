jitgemm_add_test(jit SOURCES compile_test.c batch_test.c LIBRARIES jg_jit jg_cuda_headers)
