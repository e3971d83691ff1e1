jitgemm_add_test(shapes SOURCES shapes_test.c LIBRARIES jg_shapes jg_test_scratch)
