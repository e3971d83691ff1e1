/* What a caller asks of cuBLAS besides the product: its own workspace, no split-K, and batch invariance. */
#include "calls.h"
#include "spy.h"

TestSuite(wishes, .init = scratch_create, .fini = scratch_remove);

enum { AMPLE_BYTES = 32 << 20, TOKEN_BYTES = 128 << 10 };

static matmul linear(void) {
    matmul call = matmul_create(5, 6, 7, CUDA_R_16BF, CUDA_R_16BF);
    call.workspace = OTHER;
    call.workspace_bytes = AMPLE_BYTES;
    return call;
}

static bool is_invariant(int status) {
    cr_assert_eq(status, SERVED);
    return spied_options->reproducible == JITGEMM_ON;
}

/* As PyTorch asks before each call. */
static cublasLtMatmulAlgo_t ask_heuristic(const matmul *call, uint32_t schemes, uint64_t workspace_bytes, int wanted) {
    cublasLtMatmulPreference_t preference;
    cublasLtMatmulHeuristicResult_t results[2];
    int found = 0;
    cr_assert_eq(cublasLtMatmulPreferenceCreate(&preference), 0);
    cr_assert_eq(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &schemes,
                                                      sizeof schemes),
                 0);
    cr_assert_eq(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                                      &workspace_bytes, sizeof workspace_bytes),
                 0);
    cr_assert_eq(cublasLtMatmulAlgoGetHeuristic((cublasLtHandle_t)&handle, call->descriptor, call->a_layout,
                                                call->b_layout, call->c_layout, call->d_layout, preference, wanted,
                                                results, &found),
                 0);
    return results[0].algo;
}

static bool is_invariant_on(cublasLtMatmulAlgo_t algorithm) {
    matmul call = linear();
    call.algorithm = &algorithm;
    return is_invariant(matmul_run(&call));
}

static void set_scheme(cublasLtMatmulAlgo_t *algorithm, uint32_t scheme) {
    cr_assert_eq(
        cublasLtMatmulAlgoConfigSetAttribute(algorithm, CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME, &scheme, sizeof scheme),
        0);
}

Test(wishes, only_the_heuristics_free_choice_leaves_split_k_open) {
    const matmul call = linear();
    cr_expect(is_invariant_on((cublasLtMatmulAlgo_t){0}), "it came from elsewhere");
    cr_expect(is_invariant_on(ask_heuristic(&call, CUBLASLT_REDUCTION_SCHEME_MASK, AMPLE_BYTES, 2)), "it was picked");
    cr_expect_not(is_invariant_on(ask_heuristic(&call, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, AMPLE_BYTES, 1)));

    const cublasLtMatmulAlgo_t unsplit = ask_heuristic(&call, CUBLASLT_REDUCTION_SCHEME_NONE, AMPLE_BYTES, 1);
    cr_expect(is_invariant_on(unsplit));
    (void)ask_heuristic(&call, CUBLASLT_REDUCTION_SCHEME_MASK, AMPLE_BYTES, 1);
    cr_expect(is_invariant_on(unsplit), "another caller's question does not undo the wish");
}

Test(wishes, a_token_workspace_in_the_preference_forbids_split_k) {
    const matmul call = linear();
    cr_expect_not(is_invariant_on(ask_heuristic(&call, CUBLASLT_REDUCTION_SCHEME_MASK, 0, 1)));
    cr_expect(is_invariant_on(ask_heuristic(&call, CUBLASLT_REDUCTION_SCHEME_MASK, 1, 1)));
}

Test(wishes, a_configured_algorithm_is_taken_at_its_word) {
    const matmul call = linear();
    cublasLtMatmulAlgo_t algorithm = ask_heuristic(&call, CUBLASLT_REDUCTION_SCHEME_MASK, AMPLE_BYTES, 1);
    set_scheme(&algorithm, CUBLASLT_REDUCTION_SCHEME_NONE);
    cr_expect(is_invariant_on(algorithm));
    set_scheme(&algorithm, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    cr_expect_not(is_invariant_on(algorithm));
}

Test(wishes, a_token_workspace_or_the_descriptor_asks_for_invariance) {
    matmul call = linear();
    const size_t sizes[] = {0, 1, 1024, TOKEN_BYTES, 1 << 20};
    for (int index = 0; index < 5; ++index) {
        call.workspace_bytes = sizes[index];
        cr_expect_eq(is_invariant(matmul_run(&call)), index > 0 && index < 4, "%zu bytes", sizes[index]);
        cr_assert_eq(cublasSetWorkspace(&handle, OTHER, sizes[index]), 0);
        cr_expect_eq(is_invariant(sgemm(&zero)), index < 4, "%zu bytes on the handle", sizes[index]);
    }
    for (mock_batch_invariance = 0; mock_batch_invariance <= 8; ++mock_batch_invariance)
        cr_expect_eq(is_invariant(matmul_run(&call)), mock_batch_invariance > 0);
}

Test(wishes, variables_of_cublas_ask_for_invariance) {
    static const struct {
        const char *name, *value;
        bool asks;
    } cases[] = {
        {"CUBLAS_BATCH_INVARIANCE_FLAGS", "8", true},  {"CUBLAS_BATCH_INVARIANCE_FLAGS", "0", false},
        {"CUBLAS_WORKSPACE_CONFIG", ":16:8", true},    {"CUBLAS_WORKSPACE_CONFIG", ":0:0", true},
        {"CUBLAS_WORKSPACE_CONFIG", ":4096:8", false}, {"CUBLAS_WORKSPACE_CONFIG", ":16:8:4096:2", false},
    };
    for (size_t index = 0; index < sizeof cases / sizeof *cases; ++index)
        if (is_child()) {
            setenv(cases[index].name, cases[index].value, 1);
            exit(sgemm(&zero) != SERVED || (spied_options->reproducible == JITGEMM_ON) != cases[index].asks);
        }
}

Test(wishes, cublas_keeps_the_invariant_calls_that_jitgemm_would_serve_badly) {
    matmul fp8 = scaled_matmul_create(16, 16, 16, CUDA_R_16BF);
    fp8.workspace = OTHER;
    fp8.workspace_bytes = 1;
    assert_passed_on(matmul_run(&fp8), "batch invariance in fp8");
    setenv("JITGEMM_TUNE", "Strict", 1);
    cr_assert_eq(cublasSetWorkspace(&handle, OTHER, 0), 0);
    assert_passed_on(sgemm(&zero), "batch invariance in strict mode");
    cr_expect_not(is_invariant(gemm_ex(CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I, &(int){1}, &(int){0})));
}

Test(wishes, variables_are_read_alike_in_every_locale) {
    scratch_use_turkish_locale();
    setenv("JITGEMM_TUNE", "STRICT", 1);
    cr_assert_eq(cublasSetWorkspace(&handle, OTHER, 0), 0);
    assert_passed_on(sgemm(&zero), "batch invariance in strict mode");
}

static bool offers(int status, const void *workspace) {
    const jitgemm_problem *p = &spied_problem;
    return status == SERVED && p->workspace == workspace && p->workspace_bytes == (workspace ? AMPLE_BYTES : 0) &&
           p->workspace_is_optional == (workspace != NULL);
}

Test(wishes, the_callers_workspace_is_offered_for_as_long_as_cublas_would_use_it) {
    const matmul call = linear();
    cr_expect(offers(matmul_run(&call), OTHER));
    cr_expect(offers(sgemm(&zero), NULL));

    struct cublasContext another = {0};
    cr_assert_eq(cublasSetWorkspace(&handle, OTHER, AMPLE_BYTES), 0);
    cr_assert_eq(cublasSetWorkspace(&another, ANOTHER, AMPLE_BYTES), 0);
    cr_assert_neq(cublasSetWorkspace(&handle, (void *)1, AMPLE_BYTES), 0);
    cr_expect(offers(sgemm(&zero), OTHER));
    cr_assert_eq(cublasSetStream(&handle, (cudaStream_t)2), 0);
    cr_expect(offers(sgemm(&zero), NULL) && spied_stream == (void *)2);

    cr_assert_eq(cublasSetWorkspace(&handle, ANOTHER, AMPLE_BYTES), 0);
    cr_expect(offers(sgemm(&zero), ANOTHER));
    cr_assert_eq(cublasDestroy(&handle), 0);
    cr_expect(offers(sgemm(&zero), NULL));
}

static void call_meanwhile(void) {
    spy.during_call = NULL;
    cr_expect(offers(sgemm(&zero), NULL));
}

Test(wishes, calls_that_overlap_on_one_handle_do_not_share_its_workspace) {
    cr_assert_eq(cublasSetWorkspace(&handle, OTHER, AMPLE_BYTES), 0);
    spy.during_call = call_meanwhile;
    cr_assert(sgemm(&zero) == SERVED && spy.calls == 2);
    cr_expect(offers(sgemm(&zero), OTHER));
}
