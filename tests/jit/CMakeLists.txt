jitgemm_add_test(jit SOURCES compile_test.c batch_test.c cpus_test.c places_test.c
                 LIBRARIES jg_jit jg_test_scratch jg_cuda_headers)
target_compile_definitions(test_jit PRIVATE SMALL_LIBRARY="$<TARGET_FILE:jitgemm_cublas>")
add_dependencies(test_jit jitgemm_cublas)
