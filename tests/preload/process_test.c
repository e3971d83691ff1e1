/* The preload library in its process: several cuBLASes, calls from within cuBLAS, failures, threads and the report. */
#include "calls.h"
#include "spy.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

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
    cr_assert(sgemm(&zero) == PASSED_ON && sgemm(&zero) == PASSED_ON && spy.opens == 1 && spy.calls == 0);
}

Test(process, a_partly_written_addend_is_not_used_again) {
    spy.gemm_status = JITGEMM_DEVICE_ERROR;
    assert_passed_on(sgemm(&zero), "device error");
    if (is_child()) exit(sgemm(&one) != CUBLAS_STATUS_EXECUTION_FAILED || mock_last_call()->function);
    assert_contains(report, "failed: device error (its message)");
    spy.gemm_status = JITGEMM_OUT_OF_MEMORY;
    assert_passed_on(sgemm(&one), "refused (its message)");
}

Test(process, a_shape_without_a_kernel_is_not_tried_again) {
    spy.gemm_status = JITGEMM_DEVICE_ERROR; /* as when the driver is too old for the cubin */
    spy.query_status = JITGEMM_NOT_TUNED;
    assert_passed_on(sgemm(&one), "device error");
    cr_assert(sgemm(&one) == PASSED_ON && sgemm(&one) == PASSED_ON && spy.calls == 1);
    assert_passed_on(sgemm(&one), "a shape that got no kernel before");

    spy.gemm_status = JITGEMM_NO_COMPILER;
    for (int call = 0; call < 2; ++call)
        cr_assert_eq(gemm_ex(CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F, &one, &zero), PASSED_ON);
    cr_assert_eq(spy.calls, 2);
    spy.gemm_status = JITGEMM_OK; /* it may be in the database */
    cr_assert_eq(gemm_ex(CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F, &one, &zero), SERVED);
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
