include(../support/both_devices.cmake)

jitgemm_add_test(cutting SOURCES cutting_test.c ../families/sample.c LIBRARIES jg_plan jg_test_support)
jitgemm_add_device_test(launching SOURCES launching_test.c LIBRARIES jg_test_fixture)
