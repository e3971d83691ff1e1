#include "spy.h"

spy_state spy;
_Thread_local jitgemm_problem spied_problem;
_Thread_local void *spied_stream;

jitgemm_status jitgemm_open(const jitgemm_options *options, jitgemm_runtime **runtime) {
    (void)options;
    ++spy.opens;
    *runtime = spy.open_status == JITGEMM_OK ? (jitgemm_runtime *)&spy : NULL;
    return spy.open_status;
}

jitgemm_status jitgemm_gemm(jitgemm_runtime *runtime, const jitgemm_problem *problem, void *stream) {
    (void)runtime;
    ++spy.calls;
    spied_problem = *problem;
    spied_stream = stream;
    return spy.gemm_status;
}

jitgemm_status jitgemm_query(jitgemm_runtime *runtime, const jitgemm_problem *problem, void *stream,
                             jitgemm_choice *choice) {
    (void)runtime, (void)problem, (void)stream, (void)choice;
    return spy.query_status;
}

const char *jitgemm_last_error(void) {
    return "its message\nwith a second line";
}

const char *jitgemm_status_name(jitgemm_status status) {
    return status == JITGEMM_DEVICE_ERROR ? "device error" : "refused";
}
