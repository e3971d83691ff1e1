jitgemm_add_test(parts SOURCES parts_test.cpp LIBRARIES jg_simulator)
target_compile_options(test_parts PRIVATE -Og)
