include(../support/both_devices.cmake)

add_library(jg_test_fixture STATIC fixture.c)
target_link_libraries(jg_test_fixture PUBLIC jg_runtime jg_test_support SQLite::SQLite3)
add_dependencies(jg_test_fixture jg_stand_in)

jitgemm_add_test(tune SOURCES lifecycle_test.c options_test.c database_test.c scratch_test.c standings_test.c
                 LIBRARIES jg_test_fixture ENVIRONMENT ${JITGEMM_STAND_IN})
jitgemm_add_device_test(probe SOURCES probe_test.c fusions_test.c LIBRARIES jg_test_fixture)
