jitgemm_add_test(core SOURCES names_test.c pack_floats_test.c pack_test.c problem_test.c program_test.c validate_test.c
                 LIBRARIES jg_runtime jg_test_scratch jg_test_support)
