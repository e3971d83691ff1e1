jitgemm_add_test(shapes SOURCES export_test.c import_test.c shapes_test.c LIBRARIES jg_shapes jg_test_scratch)
