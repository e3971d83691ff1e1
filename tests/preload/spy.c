#include "spy.h"

#include <stdlib.h>
#include <string.h>

spy_state spy;
_Thread_local jitgemm_problem spied_problem;
_Thread_local void *spied_stream;
_Thread_local const jitgemm_options *spied_options;

jitgemm_status jitgemm_open(const jitgemm_options *options, jitgemm_runtime **runtime) {
    jitgemm_options *kept = &spy.options[spy.opens++];
    *kept = *options;
    *runtime = spy.open_status == JITGEMM_OK ? (jitgemm_runtime *)kept : NULL;
    return spy.open_status;
}

jitgemm_status jitgemm_load_ready(jitgemm_runtime *runtime, void *stream) {
    (void)runtime, (void)stream;
    ++spy.loads;
    return spy.load_status;
}

jitgemm_status jitgemm_gemm(jitgemm_runtime *runtime, const jitgemm_problem *problem, void *stream) {
    ++spy.calls;
    spied_options = (const jitgemm_options *)runtime;
    spied_problem = *problem;
    static _Thread_local jitgemm_operand operands[8];
    if (problem->operands)
        spied_problem.operands = memcpy(operands, problem->operands, (size_t)problem->operand_count * sizeof *operands);
    spied_stream = stream;
    if (spy.during_call) spy.during_call();
    return spy.gemm_status;
}

jitgemm_status jitgemm_query(jitgemm_runtime *runtime, const jitgemm_problem *problem, void *stream,
                             jitgemm_choice *choice) {
    (void)runtime, (void)problem, (void)stream, (void)choice;
    return spy.query_status;
}

jitgemm_status jitgemm_epilogue_create(const char *text, jitgemm_epilogue **epilogue) {
    ++spy.parses;
    *epilogue = (jitgemm_epilogue *)strdup(text);
    return JITGEMM_OK;
}

void jitgemm_epilogue_destroy(jitgemm_epilogue *epilogue) {
    free(epilogue);
}

const char *jitgemm_last_error(void) {
    return "its message\nwith a second line";
}

const char *jitgemm_status_name(jitgemm_status status) {
    return status == JITGEMM_DEVICE_ERROR ? "device error" : "refused";
}
