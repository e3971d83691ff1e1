/* The preload library in its process: several cuBLASes, calls from within cuBLAS, failures, threads and the report. */
#include "calls.h"
#include "spy.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

TestSuite(process, .init = scratch_create, .fini = scratch_remove);

typedef int plugin_function(cublasHandle_t);

static plugin_function *open_plugin(const char *path) {
    void *plugin = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    cr_assert_not_null(plugin, "%s", dlerror());
    return dlsym(plugin, "plugin_multiply");
}

Test(process, each_caller_keeps_its_own_cublas) {
    plugin_function *with_11 = open_plugin("tests/preload/libplugin_11.so");
    plugin_function *with_12 = open_plugin("tests/preload/libplugin_12.so");
    if (is_child()) exit(with_11(&handle) != MOCK_STATUS + 11);
    assert_contains(report, "passed on: a cuBLAS other than 12 or 13");
    cr_assert_eq(with_12(&handle), SERVED);
    spy.gemm_status = JITGEMM_UNSUPPORTED;
    cr_assert_eq(sgemm(&zero), MOCK_STATUS + 13);
    cr_assert_eq(with_12(&handle), MOCK_STATUS + 12);
}

static plugin_function *open_plugin_with_stubs(const char *cublas) {
    const char *path = "tests/preload/libplugin_with_stubs.so";
    plugin_function *multiply = open_plugin(path);
    void (*open_cublas)(const char *) = dlsym(dlopen(path, RTLD_LAZY | RTLD_NOLOAD), "stubs_open");
    open_cublas(cublas);
    return multiply;
}

Test(process, the_cublas_behind_a_programs_stubs_is_found) {
    const char *ways[] = {"tests/preload/libcublas_mock_13.so", NULL};
    for (int way = 0; way < 2; ++way) {
        plugin_function *multiply = open_plugin_with_stubs(ways[way]);
        spy.gemm_status = JITGEMM_OK;
        cr_assert_eq(multiply(&handle), SERVED);
        spy.gemm_status = JITGEMM_UNSUPPORTED;
        cr_assert_eq(multiply(&handle), PASSED_ON);
    }
}

Test(process, stubs_keep_their_calls_where_several_cublases_could_be_behind_them) {
    plugin_function *multiply = open_plugin_with_stubs("tests/preload/libcublas_mock_12.so");
    if (is_child()) exit(multiply(&handle) != MOCK_STATUS + 12);
    assert_contains(report, "passed on: a cuBLAS that cannot be identified");
}

Test(process, a_program_that_loads_eagerly_never_starts_jitgemm_in_a_call) {
    setenv("CUDA_MODULE_LOADING", "EAGER", 1);
    assert_passed_on(sgemm(&zero), "CUDA_MODULE_LOADING=EAGER");
    cr_assert(sgemm(&zero) == PASSED_ON && spy.opens == 0);
}

Test(process, a_program_that_loads_eagerly_is_served_once_a_handle_has_brought_the_ready_kernels) {
    cublasHandle_t made;
    setenv("CUDA_MODULE_LOADING", "EAGER", 1);
    spy.load_status = JITGEMM_UNSUPPORTED;
    cr_assert(cublasCreate(&made) == 0 && spy.loads == 1 && sgemm(&zero) == PASSED_ON);
    spy.load_status = JITGEMM_OK;
    cr_assert(cublasCreate(&made) == 0 && spy.loads == 2 && sgemm(&zero) == SERVED && spy.opens == 1);
}

Test(process, a_handle_starts_nothing_in_other_programs) {
    cublasHandle_t made;
    cr_assert(cublasCreate(&made) == 0 && spy.opens == 0);
}

Test(process, only_native_gpus_are_served_unless_the_user_says_otherwise) {
    if (is_child()) exit(sgemm(&zero) != SERVED || spied_options->native_only != JITGEMM_ON);
    setenv("JITGEMM_NATIVE_ONLY", "0", 1);
    cr_assert(sgemm(&zero) == SERVED && spied_options->native_only == 0);
}

Test(process, tuning_is_in_the_background_unless_the_user_says_otherwise) {
    if (is_child()) exit(sgemm(&zero) != SERVED || spied_options->tune != JITGEMM_TUNE_BACKGROUND);
    setenv("JITGEMM_TUNE", "first-call", 1);
    cr_assert(sgemm(&zero) == SERVED && spied_options->tune == 0);
}

static int inner_status;

static void call_again(void) {
    handle.during_call = NULL;
    inner_status = sgemm(&zero);
}

Test(process, calls_from_within_cublas_stay_there) {
    cr_assert_eq(mock_solve(&handle), PASSED_ON);
    handle.during_call = call_again;
    cr_assert(sgemm(NULL) == PASSED_ON && inner_status == PASSED_ON && spy.calls == 0);
    cr_assert_eq(sgemm(&zero), SERVED);
}

Test(process, cublas_does_all_if_jitgemm_does_not_start) {
    spy.open_status = JITGEMM_INVALID_ARGUMENT;
    assert_passed_on(sgemm(&zero), "jitgemm did not start (its message)\n");
    unsetenv("JITGEMM_CUBLAS_REPORT");
    if (is_child()) exit(sgemm(&zero) != PASSED_ON || sgemm(&one) != PASSED_ON || spy.opens != 1 || spy.calls != 0);
    cr_assert_str_eq(report, "jitgemm: cannot start, so cuBLAS does all the work: its message\nwith a second line\n");
}

Test(process, a_partly_written_addend_is_not_used_again) {
    spy.gemm_status = JITGEMM_DEVICE_ERROR;
    assert_passed_on(sgemm(&zero), "device error");
    if (is_child()) exit(sgemm(&one) != CUBLAS_STATUS_EXECUTION_FAILED || mock_last_call()->function);
    assert_contains(report, "failed: device error (its message)");
    spy.gemm_status = JITGEMM_OUT_OF_MEMORY;
    assert_passed_on(sgemm(&one), "refused (its message)");
}

Test(process, a_failure_before_any_launch_leaves_the_addend_to_cublas) {
    spy.gemm_status = JITGEMM_DEVICE_ERROR;
    spy.query_status = JITGEMM_NOT_TUNED;
    assert_passed_on(sgemm(&one), "device error");
}

static void *call_often(void *unused) {
    for (int call = 0; call < 1000; ++call)
        (void)cublasSgemm(&handle, CUBLAS_OP_N, CUBLAS_OP_N, 100, 100, 100, &one, A, 100, B, 100,
                          call % 4 ? &zero : NULL, D, 100);
    return unused;
}

Test(process, the_report_counts_the_calls_of_all_threads) {
    cr_assert_eq(sgemm(&zero), SERVED); /* the parent's */
    if (is_child()) {
        pthread_t threads[4];
        for (int index = 0; index < 4; ++index) pthread_create(&threads[index], NULL, call_often, NULL);
        for (int index = 0; index < 4; ++index) pthread_join(threads[index], NULL);
        exit(spy.opens != 1);
    }
    assert_contains(report, "jitgemm: served 3000 of 4000 cuBLAS calls, with 75.0% of their operations\n");
    assert_contains(report, " 3000          6.0  cublasSgemm_v2                 served\n");
    assert_contains(report, " 1000          2.0  cublasSgemm_v2                 passed on: a null alpha or beta\n");
}

Test(process, the_report_tells_of_a_program_that_made_no_call) {
    if (is_child()) exit(execlp("true", "true", NULL));
    assert_contains(report, "jitgemm: served 0 of 0 cuBLAS calls in true.");
}

Test(process, nothing_is_printed_unasked) {
    if (is_child()) exit(0);
    cr_assert_str_empty(report);
    setenv("JITGEMM_CUBLAS_REPORT", "Off", 1);
    if (is_child()) exit(sgemm(&zero) != SERVED);
    cr_assert_str_empty(report);
    unsetenv("JITGEMM_CUBLAS_REPORT");
    if (is_child()) exit(sgemm(NULL) != PASSED_ON);
    cr_assert_str_empty(report);
}
