include(../simulator/stand_in.cmake)

jitgemm_add_test(cli SOURCES shell.c model_test.c offline_test.c device_test.c LIBRARIES jg_gpu jg_test_scratch LABELS gpu)
jitgemm_register_test(cli_simulated PROGRAM test_cli ARGUMENTS --filter on_device/* ENVIRONMENT ${JITGEMM_STAND_IN})
add_dependencies(test_cli jitgemm_command jg_stand_in)

jitgemm_add_test(cli_stored SOURCES shell.c stored_test.c lists_test.c epilogue_test.c released_test.c
                 LIBRARIES jg_core jg_test_scratch)
target_compile_definitions(test_cli_stored PRIVATE REPOSITORY="${PROJECT_SOURCE_DIR}")
add_dependencies(test_cli_stored jitgemm_command)

jitgemm_add_test(cli_layers SOURCES shell.c layers_test.c random_test.c LIBRARIES jg_core jg_test_scratch
                 ENVIRONMENT ${JITGEMM_STAND_IN})
add_dependencies(test_cli_layers jitgemm_command jg_stand_in)

add_library(jg_watched_nvrtc MODULE watched_nvrtc.c)
target_link_libraries(jg_watched_nvrtc PRIVATE jg_nvrtc_stand_in jg_cuda_headers ${CMAKE_DL_LIBS})
target_compile_options(jg_watched_nvrtc PRIVATE -fno-sanitize=all)
target_link_options(jg_watched_nvrtc PRIVATE -fno-sanitize=all LINKER:--no-as-needed) # the stand-in has all the rest
jitgemm_add_test(cli_compilers SOURCES shell.c compilers_test.c LIBRARIES jg_jit jg_test_scratch)
target_compile_definitions(test_cli_compilers PRIVATE WATCHED_NVRTC="$<TARGET_FILE:jg_watched_nvrtc>")
add_dependencies(test_cli_compilers jitgemm_command jg_watched_nvrtc)

foreach(step tune serve)
  jitgemm_register_test(preseed_${step} PROGRAM ${CMAKE_CURRENT_SOURCE_DIR}/preseed.sh
                        ARGUMENTS ${step} preseed ${CMAKE_CURRENT_SOURCE_DIR}/tiny-model.json 4
                        ENVIRONMENT ${JITGEMM_STAND_IN} JITGEMM_EFFORT=quick)
  set_property(TEST preseed_${step} PROPERTY ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${PROJECT_BINARY_DIR})
endforeach()
set_property(TEST preseed_tune PROPERTY FIXTURES_SETUP preseed)
set_property(TEST preseed_serve PROPERTY FIXTURES_REQUIRED preseed)
