# The sweeps run under AddressSanitizer in every build, so they compile the library's sources once more.
if(JITGEMM_SANITIZE MATCHES thread)
  return()
endif()
include(../simulator/stand_in.cmake)

# Up to GCC 13, the sanitizer misjudges some threads' dynamic TLS by its address, and its leak check then crashes.
jitgemm_add_test(faults SOURCES sweep_test.c wrappers.c ../tune/fixture.c
                 ENVIRONMENT ${JITGEMM_STAND_IN} ASAN_OPTIONS=intercept_tls_get_addr=0)
jitgemm_compile_library_into(test_faults -Og -fsanitize=address)

file(STRINGS wrappers.c wrapped REGEX "^WRAP")
list(TRANSFORM wrapped REPLACE "^WRAP\\(([a-z0-9_]+),.*" "LINKER:--wrap=\\1")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS wrappers.c)
target_link_options(test_faults PRIVATE ${wrapped})
