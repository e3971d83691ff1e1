include(${CMAKE_CURRENT_LIST_DIR}/../simulator/stand_in.cmake)

# jitgemm_add_device_test(NAME [what jitgemm_add_test takes])
# Registers NAME, which runs on the GPU and is skipped without one, and NAME_simulated.
function(jitgemm_add_device_test name)
  jitgemm_add_test(${name} ${ARGN} LABELS gpu)
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "Tested: 0 ")
  jitgemm_register_test(${name}_simulated PROGRAM test_${name} TIMEOUT 900
                        ENVIRONMENT ${JITGEMM_STAND_IN} JITGEMM_SIM_DEVICES=2)
  set_tests_properties(${name}_simulated PROPERTIES FAIL_REGULAR_EXPRESSION "Tested: 0 ")
  add_dependencies(test_${name} jg_stand_in)
endfunction()
