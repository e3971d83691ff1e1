/* The public calls for a layer of experts. Its two products are ordinary calls. */
#include "core/layer.h"
#include "runtime/state.h"

#include <inttypes.h>

/* Stands for the workspace where only its alignment counts. */
static const uint64_t stand_in_address = (uint64_t)1 << 40;

typedef struct layer_call {
    jitgemm_runtime *runtime;
    jg_layer layer;
    jg_layer_layout layout;
    jg_stream stream;
    jg_kernel *kernels[JG_HELPERS];
    bool has_workspace; /* of the caller's, in which the products get what the layer leaves */
    uint64_t address;
    int64_t bytes;
} layer_call;

static jitgemm_status lay_out(layer_call *c, jg_error *error) {
    const jitgemm_moe_problem *p = &c->layer.given;
    const int64_t skipped_bytes = (int64_t)(-(uintptr_t)p->workspace % JG_WORKSPACE_ALIGN_BYTES);
    c->has_workspace = p->workspace || p->workspace_bytes;
    c->address = (uintptr_t)p->workspace + (uint64_t)skipped_bytes;
    c->bytes = c->has_workspace ? p->workspace_bytes - skipped_bytes : c->runtime->workspace_limit_bytes;
    c->layout = jg_layer_lay_out(&c->layer, c->bytes);
    if (c->layout.bytes <= c->bytes) return JITGEMM_OK;
    return JG_INVALID(error, "%s is %" PRId64 ": one token needs %" PRId64,
                      c->has_workspace ? "workspace_bytes" : "workspace is NULL, and workspace_limit_bytes",
                      c->bytes + skipped_bytes, c->layout.bytes + skipped_bytes);
}

static void describe_pass(const layer_call *c, uint64_t workspace, int64_t first_token, jg_layer_pass *pass) {
    jg_layer_describe_pass(&c->layer, &c->layout, workspace, first_token, pass);
    for (jitgemm_problem *product = pass->products; product < pass->products + JG_LAYER_PRODUCTS; ++product) {
        product->workspace_is_optional = !c->has_workspace;
        if (!c->has_workspace) continue;
        if (!product->workspace) product->workspace = (void *)(uintptr_t)(workspace + (uint64_t)c->layout.bytes);
        product->workspace_bytes += c->bytes - c->layout.bytes;
    }
}

static jitgemm_status run_pass(const layer_call *c, uint64_t workspace, int64_t first_token, jg_error *error) {
    jg_layer_pass pass;
    describe_pass(c, workspace, first_token, &pass);
    JG_TRY(jg_sort_launch(c->kernels[JG_SORT_KERNEL], &c->stream, pass.sort, error));
    for (jg_layer_product product = JG_UP; product < JG_LAYER_PRODUCTS; ++product) {
        const jg_gather_arguments *move = &pass.moves[product];
        if (move->columns)
            JG_TRY(jg_gather_launch(c->kernels[JG_GATHER_KERNEL], &c->stream, move, pass.sort.slots, error));
        JG_TRY(jg_layer_blame(product, jg_calls_gemm(c->runtime, &pass.products[product], c->stream.handle, error),
                              error));
    }
    return jg_combine_launch(c->kernels[JG_COMBINE_KERNEL], &c->stream, &pass.combine, pass.tokens, error);
}

/* Only a pass's last launch writes Y, so after the first pass a failure leaves it partly written. */
static jitgemm_status run_passes(const layer_call *c, uint64_t workspace, jg_error *error) {
    JG_TRY(run_pass(c, workspace, 0, error));
    for (int64_t first = c->layout.tokens; first < c->layer.given.tokens; first += c->layout.tokens)
        if (run_pass(c, workspace, first, error) != JITGEMM_OK) return JITGEMM_DEVICE_ERROR;
    return JITGEMM_OK;
}

static jitgemm_status run(const layer_call *c, jg_error *error) {
    if (c->has_workspace) return run_passes(c, c->address, error);
    jg_workspace own;
    JG_TRY(jg_workspace_acquire(&c->stream, c->layout.bytes, c->bytes, &own, error));
    const jitgemm_status status = run_passes(c, own.address, error);
    jg_workspace_release(&c->stream, &own);
    return status;
}

/* It also allocates the stream's workspace, so that the first call need not. */
static jitgemm_status prepare(const layer_call *c, jg_error *error) {
    jg_layer_pass pass;
    describe_pass(c, stand_in_address, 0, &pass);
    for (jg_layer_product product = JG_UP; product < JG_LAYER_PRODUCTS; ++product)
        JG_TRY(jg_layer_blame(product, jg_calls_prepare(c->runtime, &pass.products[product], c->stream.handle, error),
                              error));
    if (c->has_workspace || c->stream.capturing) return JITGEMM_OK;
    jg_workspace own;
    JG_TRY(jg_workspace_acquire(&c->stream, c->layout.bytes, c->bytes, &own, error));
    jg_workspace_release(&c->stream, &own);
    return JITGEMM_OK;
}

static jitgemm_status serve(jitgemm_runtime *runtime, const jitgemm_moe_problem *given, void *stream, bool is_ahead,
                            jg_error *error) {
    if (!runtime) return JG_INVALID(error, "runtime is NULL");
    layer_call c = {.runtime = runtime};
    JG_TRY(jg_layer_validate(given, is_ahead, &c.layer, error));
    if (c.layer.given.tokens == 0) return JITGEMM_OK;
    JG_TRY(lay_out(&c, error));
    const uint64_t y_address = (uintptr_t)c.layer.given.y.data;
    JG_TRY(jg_gpu_enter(runtime->gpu, stream, y_address < JG_WORKSPACE_ALIGN_BYTES ? 0 : y_address, &c.stream, error));
    jitgemm_status status = JITGEMM_OK;
    for (jg_helper helper = JG_SORT_KERNEL; helper <= JG_COMBINE_KERNEL && status == JITGEMM_OK; ++helper)
        status = jg_helpers_get(runtime, &c.stream, helper, &c.kernels[helper], error);
    if (status == JITGEMM_OK) status = (is_ahead ? prepare : run)(&c, error);
    jg_gpu_leave(&c.stream);
    return status;
}

jitgemm_status jitgemm_moe(jitgemm_runtime *runtime, const jitgemm_moe_problem *problem, void *stream) {
    jg_error error;
    return jg_runtime_report(serve(runtime, problem, stream, false, &error), &error);
}

jitgemm_status jitgemm_moe_prepare(jitgemm_runtime *runtime, const jitgemm_moe_problem *problem, void *stream) {
    jg_error error;
    return jg_runtime_report(serve(runtime, problem, stream, true, &error), &error);
}

static jitgemm_status workspace_size(const jitgemm_moe_problem *given, int64_t *bytes, jg_error *error) {
    if (!bytes) return JG_INVALID(error, "bytes is NULL");
    *bytes = 0;
    jg_layer layer;
    JG_TRY(jg_layer_validate(given, true, &layer, error));
    if (layer.given.tokens > 0) *bytes = jg_layer_lay_out(&layer, INT64_MAX).bytes;
    return JITGEMM_OK;
}

jitgemm_status jitgemm_moe_workspace_size(const jitgemm_moe_problem *problem, int64_t *bytes) {
    jg_error error;
    return jg_runtime_report(workspace_size(problem, bytes, &error), &error);
}
