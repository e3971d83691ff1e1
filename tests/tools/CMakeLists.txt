include(../simulator/stand_in.cmake)
jitgemm_add_test(precompile SOURCES ../cli/shell.c precompile_test.c sample_test.c LIBRARIES jg_test_scratch
                 ENVIRONMENT ${JITGEMM_STAND_IN})
add_dependencies(test_precompile jitgemm-precompile jitgemm-sample-trials jitgemm_command jg_nvrtc_stand_in)

if(NOT JITGEMM_CMINPACK_LIBRARY)
  return()
endif()
jitgemm_add_test(refit SOURCES ../cli/shell.c correction_test.c dump_test.c refit_test.c LIBRARIES jg_refit jg_test_scratch
                 ENVIRONMENT ${JITGEMM_STAND_IN})
target_compile_definitions(test_refit PRIVATE REPOSITORY="${PROJECT_SOURCE_DIR}")
add_dependencies(test_refit jitgemm-refit jitgemm-list-features jitgemm-dump-trials jitgemm_command jg_nvrtc_stand_in)
