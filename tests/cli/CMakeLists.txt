include(../simulator/stand_in.cmake)

jitgemm_add_test(cli SOURCES shell.c model_test.c offline_test.c device_test.c LIBRARIES jg_gpu jg_test_scratch LABELS gpu)
jitgemm_register_test(cli_simulated PROGRAM test_cli ARGUMENTS --filter on_device/* ENVIRONMENT ${JITGEMM_STAND_IN})
add_dependencies(test_cli jitgemm_command jg_stand_in)
