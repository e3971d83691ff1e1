jitgemm_add_test(core SOURCES names_test.c pack_test.c problem_test.c validate_test.c
                 LIBRARIES jg_core jg_test_support)
