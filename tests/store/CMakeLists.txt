jitgemm_add_test(store SOURCES fixture.c layers_test.c rows_test.c files_test.c LIBRARIES jg_store jg_test_scratch)
