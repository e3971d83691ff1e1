/* Fails call 1, then call 2, and so on, until a whole run passes untouched. Every run must give the right result or a
 * clean error, and leak nothing on the host or the device. */
#include "tune/expect.h"
#include "wrappers.h"

#include "plan/propose.h"
#include "runtime/runtime.h"

#include <sanitizer/lsan_interface.h>

#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef enum scenario {
    FIRST_CALL,    /* with an empty database, and one candidate forced */
    CAPTURED_CALL, /* likewise, inside a capture */
    PINNING,       /* storing that candidate in an empty database, without timing it */
    STORED_CALL,   /* with nothing forced, and the database that pinning leaves */
} scenario;

typedef enum victim { DRIVER, NVRTC, SQLITE, ALLOCATION } victim;

static product operands;
static jg_key key;
static jg_settings_text forced;

/* ---- Failing a call ---- */

#define ARM(calls_of, call) ((calls_of)->failed_function = NULL, (calls_of)->failing_call = (calls_of)->calls + (call))
#define DISARM(calls_of) ((calls_of)->failing_call = 0, (calls_of)->failed_function)

static void arm(victim kind, int call) {
    switch (kind) {
    case DRIVER: ARM(stand_in, call); break;
    case NVRTC: ARM(jg_nvrtc_stand_in_find(), call); break;
    case SQLITE: ARM(&sqlite_calls, call); break;
    case ALLOCATION: ARM(&allocation_calls, call); break;
    }
}

/* The function that failed, if one did. */
static const char *disarm(victim kind) {
    switch (kind) {
    case DRIVER: return DISARM(stand_in);
    case NVRTC: return DISARM(jg_nvrtc_stand_in_find());
    case SQLITE: return DISARM(&sqlite_calls);
    default: return DISARM(&allocation_calls);
    }
}

/* ---- One run ---- */

static void keep_first(void *text, const jg_candidate *candidate) {
    const jg_settings settings = jg_candidate_settings(candidate);
    jg_settings_text *kept = text;
    if (!kept->text[0]) *kept = jg_settings_describe(&settings);
}

/* The candidate has a pre-pass, and so two kernels and workspace. */
static void set_up(void) {
    fixture_open();
    product_plan plan = product_plan_of(9, 16, 24, "rcr", JITGEMM_BF16, JITGEMM_BF16);
    plan.a.offset = 1;
    plan.beta = -1; /* so that a second write to D shows */
    operands = product_create(&plan);
    key = checked_problem(&operands.problem).key;

    jg_settings repacking;
    jg_error error;
    MUST(jg_settings_parse("repack_a=1", &repacking, &error));
    MUST(jg_propose_all(&(jg_wanted){&key, &device.facts, .forced = &repacking}, keep_first, &forced, &error));
}

static jitgemm_status open_call_and_close(scenario scene, jg_error *error) {
    jitgemm_options options = JITGEMM_OPTIONS_INIT;
    options.force = scene == STORED_CALL ? NULL : forced.text;
    jitgemm_runtime *runtime = NULL;
    jg_outcome outcome;
    jitgemm_status status = jitgemm_open(&options, &runtime);
    if (status == JITGEMM_OK && scene == PINNING) {
        status = jg_runtime_tune(runtime, &key, &device.facts, &outcome, error);
    } else {
        if (status == JITGEMM_OK) status = jitgemm_gemm(runtime, &operands.problem, device.stream);
        jg_error_format(error, "%s", jitgemm_last_error());
    }
    jitgemm_close(runtime);
    return status;
}

/* Replays what was captured, and frees what the graph then lets go of, as the next runtime would. */
static void finish_capture(jitgemm_status status) {
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    if (device.cuStreamEndCapture(device.stream, &graph) == CUDA_SUCCESS) {
        MUST(jg_driver.cuGraphInstantiateWithFlags(&executable, graph, 0));
        MUST(jg_driver.cuGraphLaunch(executable, device.stream));
        MUST(jg_driver.cuGraphExecDestroy(executable));
        MUST(jg_driver.cuGraphDestroy(graph));
    } else {
        cr_assert_eq(status, JITGEMM_DEVICE_ERROR, "the capture was spoiled");
    }
    jg_gpu *gpu = NULL;
    jg_stream stream;
    jg_error error;
    MUST(jg_gpu_open(&gpu, &error));
    MUST(jg_gpu_enter(gpu, device.stream, 0, &stream, &error));
    jg_gpu_close(gpu);
}

static bool is_fitting(jitgemm_status status, victim kind, scenario scene) {
    if (status == JITGEMM_OK) return true;
    if (kind == SQLITE) return scene == PINNING;
    if (kind == NVRTC) return status == JITGEMM_NO_COMPILER;
    if (kind == DRIVER) return status == JITGEMM_DEVICE_ERROR || status == JITGEMM_OUT_OF_MEMORY;
    return status == JITGEMM_OUT_OF_MEMORY || scene == PINNING;
}

/* Returns whether the run got as far as that call. */
static bool run_failing(victim kind, scenario scene, int call) {
    const int64_t objects = stand_in->live_objects;
    if (scene != STORED_CALL) unlink(database);
    if (scene == CAPTURED_CALL) capture_begin(device.stream);
    jg_error error = {""};
    arm(kind, call);
    const jitgemm_status status = open_call_and_close(scene, &error);
    const char *failed = disarm(kind);
    jg_gpu_restore_capture(CU_STREAM_CAPTURE_MODE_GLOBAL); /* in case that is what failed */
    if (scene == CAPTURED_CALL) finish_capture(status);

    char run[sizeof error.message + 128];
    snprintf(run, sizeof run, "failing call %d, %s, gave %s (%s)", call, failed ? failed : "which never came",
             jitgemm_status_name(status), status == JITGEMM_OK ? "" : error.message);
    cr_expect(status == JITGEMM_OK || (failed && is_fitting(status, kind, scene) && error.message[0]), "%s", run);
    if (scene == PINNING) {
        const int64_t rows = query("SELECT count(*) FROM sqlite_master") ? query("SELECT count(*) FROM choices") : 0;
        cr_expect(status != JITGEMM_OK || rows == 1, "nothing was stored: %s", run);
        cr_expect(rows == 0 || query("SELECT count(*) > 1 FROM kernels"), "half was stored: %s", run);
    } else if (status == JITGEMM_DEVICE_ERROR) {
        matrix_upload(&operands.d);
    } else {
        const bool right =
            status == JITGEMM_OK ? product_is_right(&operands, device.stream) : matrix_matches(&operands.d);
        cr_assert(right, "D is wrong: %s", run);
    }

    /* Only the tuner makes these calls, and a guess serves where it fails. */
    const bool failed_in_tuner =
        failed && (strstr(failed, "cuGraph") || strstr(failed, "cuEventElapsed") || strstr(failed, "cuMemcpy"));
    cr_expect(status == JITGEMM_OK || scene != FIRST_CALL || !failed_in_tuner, "%s", run);

    /* Nothing can be freed in a context that cannot be entered. */
    const bool lost_context = failed && (!strcmp(failed, "cuCtxGetId") || !strcmp(failed, "cuCtxPushCurrent"));
    cr_expect(stand_in->live_objects == objects || lost_context, "the device leaks: %s", run);
    cr_expect_eq(jg_nvrtc_stand_in_find()->live_programs, 0, "%s", run);
    return failed != NULL;
}

static void sweep(victim kind, scenario scene) {
    if (scene == STORED_CALL) run_failing(kind, PINNING, 0);
    int call = 1;
    while (run_failing(kind, scene, call)) ++call;
    cr_expect_gt(call, 4, "too few calls were intercepted");
    cr_expect(scene != FIRST_CALL || stand_in->timings > 0, "the tuner was not reached");
    cr_expect_eq(__lsan_do_recoverable_leak_check(), 0);
}

TestSuite(faults, .init = set_up, .fini = device_close);

Test(faults, driver_in_a_first_call) {
    sweep(DRIVER, FIRST_CALL);
}
Test(faults, driver_in_a_capture) {
    sweep(DRIVER, CAPTURED_CALL);
}
Test(faults, nvrtc_in_a_first_call) {
    sweep(NVRTC, FIRST_CALL);
}
Test(faults, sqlite_in_a_first_call) {
    sweep(SQLITE, FIRST_CALL);
}
Test(faults, sqlite_in_pinning) {
    sweep(SQLITE, PINNING);
}
Test(faults, sqlite_in_a_stored_call) {
    sweep(SQLITE, STORED_CALL);
}
Test(faults, allocation_in_a_first_call) {
    sweep(ALLOCATION, FIRST_CALL);
}
Test(faults, allocation_in_a_capture) {
    sweep(ALLOCATION, CAPTURED_CALL);
}
Test(faults, allocation_in_pinning) {
    sweep(ALLOCATION, PINNING);
}
Test(faults, allocation_in_a_stored_call) {
    sweep(ALLOCATION, STORED_CALL);
}
