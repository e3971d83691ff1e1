include(../support/both_devices.cmake)

add_library(jg_test_serve STATIC serve.c)
target_link_libraries(jg_test_serve PUBLIC jg_test_fixture)

jitgemm_add_test(serve SOURCES modes_test.c addend_test.c ranges_test.c locks_test.c orders_test.c
                 LIBRARIES jg_test_serve ENVIRONMENT ${JITGEMM_STAND_IN})

# One at a time on a GPU, since one of them takes all of its memory.
jitgemm_add_device_test(serving SOURCES plans_test.c reproducible_test.c crowd_test.c bad_days_test.c
                        LIBRARIES jg_test_serve ARGUMENTS --jobs 1)

# Criterion does not run under ThreadSanitizer, so this is a plain program, with the library's sources once more.
if(NOT JITGEMM_SANITIZE)
  jitgemm_add_program(test_races FOLDER tests SOURCES races.c serve.c ../tune/fixture.c)
  jitgemm_compile_library_into(test_races -O1 -fsanitize=thread)
  jitgemm_register_test(races PROGRAM test_races ENVIRONMENT ${JITGEMM_STAND_IN})
endif()
