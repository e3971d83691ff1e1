include(../simulator/stand_in.cmake)

jitgemm_add_test(cli SOURCES shell.c model_test.c offline_test.c device_test.c LIBRARIES jg_gpu jg_test_scratch LABELS gpu)
jitgemm_register_test(cli_simulated PROGRAM test_cli ARGUMENTS --filter on_device/* ENVIRONMENT ${JITGEMM_STAND_IN})
add_dependencies(test_cli jitgemm_command jg_stand_in)

jitgemm_add_test(cli_stored SOURCES shell.c stored_test.c lists_test.c LIBRARIES jg_core jg_test_scratch)
target_compile_definitions(test_cli_stored PRIVATE REPOSITORY="${PROJECT_SOURCE_DIR}")
add_dependencies(test_cli_stored jitgemm_command)
