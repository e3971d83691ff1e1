# The Python package. Its wheel takes this build's library and command, and scripts/test makes the environment.

include(../simulator/stand_in.cmake)
set(run ${CMAKE_CURRENT_SOURCE_DIR}/run.sh ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/build/python-env)
add_test(NAME python_simulated COMMAND ${run})
set_tests_properties(python_simulated PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900
                     ENVIRONMENT "${JITGEMM_STAND_IN};JITGEMM_SIM_DEVICES=2;JITGEMM_TEST_SIMULATED=1")
if(JITGEMM_SANITIZE) # whose runtime cannot be loaded into a running Python
  set_tests_properties(python_simulated PROPERTIES DISABLED ON)
endif()
