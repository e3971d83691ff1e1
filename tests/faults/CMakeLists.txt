# The sweeps run under AddressSanitizer in every build, so they compile the library's sources once more.
if(JITGEMM_SANITIZE MATCHES thread)
  return()
endif()
include(../simulator/stand_in.cmake)

set(sources sweep_test.c wrappers.c ../tune/fixture.c)
foreach(module core families jit gpu store plan tune choose runtime)
  get_target_property(files jg_${module} SOURCES)
  list(FILTER files INCLUDE REGEX "\\.c$")
  list(APPEND sources ${files})
endforeach()

jitgemm_add_test(faults SOURCES ${sources} LIBRARIES jg_test_support jg_kernel_arguments jg_xxhash SQLite::SQLite3
                 ENVIRONMENT ${JITGEMM_STAND_IN})
add_dependencies(test_faults jg_jit jg_store jg_stand_in)
target_include_directories(test_faults PRIVATE ${PROJECT_BINARY_DIR}/embedded)
target_compile_options(test_faults PRIVATE -Og -UNDEBUG -fsanitize=address -fno-omit-frame-pointer)

file(STRINGS wrappers.c wrapped REGEX "^WRAP")
list(TRANSFORM wrapped REPLACE "^WRAP\\(([a-z0-9_]+),.*" "LINKER:--wrap=\\1")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS wrappers.c)
target_link_options(test_faults PRIVATE -fsanitize=address ${wrapped})
