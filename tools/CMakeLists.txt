# Programs for developing jitgemm. They are not installed.

add_library(jg_trials STATIC trials/trials.c)
target_include_directories(jg_trials PUBLIC .)
target_link_libraries(jg_trials PUBLIC jg_plan jg_shapes jg_csv)
jitgemm_add_program(jitgemm-dump-trials SOURCES trials/dump.c LIBRARIES jg_trials jg_tune)
jitgemm_add_program(jitgemm-sample-trials SOURCES trials/sample.c ready/cache.c
                    LIBRARIES ${JITGEMM_READY_FOR_TRIALS} jg_trials jg_choose)
jitgemm_add_program(choose-ready FOLDER tools SOURCES ready/choose.c ready/cover.c ready/cache.c
                    LIBRARIES jg_trials jg_choose)
jitgemm_add_program(jitgemm-precompile SOURCES precompile/main.c ready/cache.c
                    LIBRARIES ${JITGEMM_READY_FOR_TRIALS} jg_trials jg_choose)

if(JITGEMM_CMINPACK_LIBRARY)
  include(refit/expose.cmake)
  add_library(jg_refit OBJECT refit/constants.c refit/fit.c refit/rewrite.c refit/score.c)
  target_include_directories(jg_refit SYSTEM PRIVATE ${JITGEMM_CMINPACK_INCLUDE_DIR})
  target_link_libraries(jg_refit PUBLIC jg_trials PRIVATE jg_xxhash ${JITGEMM_CMINPACK_LIBRARY})
  jitgemm_expose_fitted_structs(jg_refit src/families/*.c src/plan/*.c)
  jitgemm_add_program(jitgemm-refit SOURCES refit/main.c LIBRARIES jg_refit)
  jitgemm_add_program(jitgemm-list-features SOURCES refit/features.c LIBRARIES jg_refit)
else()
  message(STATUS "cminpack was not found, so jitgemm-refit is not built")
endif()
