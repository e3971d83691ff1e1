jitgemm_add_test(jit SOURCES compile_test.c batch_test.c cpus_test.c LIBRARIES jg_jit jg_test_scratch jg_cuda_headers)
