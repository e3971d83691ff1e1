# Criterion programs under ctest. They lie in tests/ of the build folder and run at its top, beside jitgemm and data/.

find_package(PkgConfig REQUIRED)
pkg_check_modules(Criterion REQUIRED IMPORTED_TARGET criterion)

# jitgemm_register_test(NAME PROGRAM program [ARGUMENTS ...] [LABELS ...] [ENVIRONMENT NAME=value...] [TIMEOUT seconds])
# One run of a test program. The default database is one under the build folder, never the user's. The label
# gpu puts the run in the bundle, without its ENVIRONMENT.
function(jitgemm_register_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "PROGRAM;TIMEOUT" "ARGUMENTS;LABELS;ENVIRONMENT")
  if(NOT test_TIMEOUT)
    set(test_TIMEOUT 600)
  endif()
  list(PREPEND test_ENVIRONMENT XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache)
  add_test(NAME ${name} COMMAND ${test_PROGRAM} ${test_ARGUMENTS} WORKING_DIRECTORY ${PROJECT_BINARY_DIR})
  set_tests_properties(${name} PROPERTIES LABELS "${test_LABELS}" ENVIRONMENT "${test_ENVIRONMENT}"
                                          TIMEOUT ${test_TIMEOUT})
  if(gpu IN_LIST test_LABELS)
    list(JOIN test_ARGUMENTS " " arguments)
    file(APPEND ${JITGEMM_GPU_TESTS} "${name} tests/${test_PROGRAM} ${arguments}\n")
  endif()
endfunction()

# jitgemm_add_test(NAME SOURCES ... LIBRARIES ... [DATA files...] [what jitgemm_register_test takes])
# Builds the program test_NAME, and registers one run of it as NAME.
function(jitgemm_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "TIMEOUT" "SOURCES;LIBRARIES;DATA;ARGUMENTS;LABELS;ENVIRONMENT")
  jitgemm_add_program(test_${name} FOLDER tests SOURCES ${test_SOURCES} DATA ${test_DATA}
                      LIBRARIES ${test_LIBRARIES} PkgConfig::Criterion)
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  jitgemm_register_test(${name} PROGRAM test_${name} ARGUMENTS ${test_ARGUMENTS} LABELS ${test_LABELS}
                        ENVIRONMENT ${test_ENVIRONMENT} TIMEOUT ${test_TIMEOUT})
endfunction()

# Compiles the library's sources into a program on the simulator, with these options, which include a sanitizer's.
# They stay out of compile_commands.json, or the linter would go through each once more.
function(jitgemm_compile_library_into target)
  set(library ${target}_library)
  add_library(${library} OBJECT)
  set_target_properties(${library} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  foreach(module ${JITGEMM_LIBRARY_MODULES})
    get_target_property(files jg_${module} SOURCES)
    list(FILTER files INCLUDE REGEX "\\.c$")
    target_sources(${library} PRIVATE ${files})
  endforeach()
  target_link_libraries(${library} PUBLIC jg_test_support jg_no_ready jg_kernel_arguments jg_xxhash SQLite::SQLite3)
  add_dependencies(${library} jg_jit jg_store jg_stand_in)
  target_include_directories(${library} PRIVATE ${PROJECT_BINARY_DIR}/embedded)
  target_compile_options(${library} PUBLIC -UNDEBUG -fno-omit-frame-pointer ${ARGN})
  target_link_libraries(${target} PRIVATE ${library})
  target_link_options(${target} PRIVATE ${ARGN})
endfunction()
