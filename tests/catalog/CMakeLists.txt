jitgemm_add_test(catalog SOURCES ../store/fixture.c fixture.c merge_test.c queries_test.c sharing_test.c size_test.c
                 LIBRARIES jg_store jg_test_scratch)
target_compile_definitions(test_catalog PRIVATE QUERIES="${PROJECT_SOURCE_DIR}/tuning_db/queries")
