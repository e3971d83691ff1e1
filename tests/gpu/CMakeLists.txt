include(../support/both_devices.cmake)

jitgemm_add_device_test(gpu SOURCES gpu_test.c workspace_test.c LIBRARIES jg_test_support)
