jitgemm_add_test(parts SOURCES parts_test.cpp LIBRARIES jg_simulator)
target_compile_options(test_parts PRIVATE -Og)

jitgemm_add_test(families SOURCES propose_test.c rule_test.c large_test.c compile_test.c source_test.c cover.c sample.c
                 LIBRARIES jg_tune jg_test_support)
target_compile_definitions(test_families PRIVATE KERNEL_FOLDER="${PROJECT_SOURCE_DIR}/kernel_src")
