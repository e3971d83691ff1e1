/* jitgemm-experts: times whole layers of experts, and packing on the GPU, and prints CSV. */
#include "core/public.h"
#include "core/support.h"
#include "runtime/runtime.h"
#include "verify/contents.h"
#include "verify/timing.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROUTINGS = 16, ROUNDS = 7, SHARE_ROWS = 1 << 20 };
static const double read_bytes_per_us = 3e6;

static const struct model {
    const char *name;
    int64_t hidden, intermediate, experts, top_k;
} models[] = {
    {"Qwen3-30B-A3B", 2048, 768, 128, 8}, {"gpt-oss-20b", 2880, 2880, 32, 4}, {"Mixtral-8x7B", 4096, 14336, 8, 2}};

static const struct format {
    const char *name;
    jitgemm_type a, b;
    jitgemm_scaling a_scaling, b_scaling;
} formats[] = {
    {"bf16", JITGEMM_BF16, JITGEMM_BF16, 0, 0},
    {"mxfp4", JITGEMM_BF16, JITGEMM_E2M1, 0, JITGEMM_SCALE_1X32},
    {"fp8", JITGEMM_E4M3, JITGEMM_E4M3, JITGEMM_SCALE_1X128, JITGEMM_SCALE_128X128},
};

static int64_t shrink = 1; /* divides every size, for the simulator */
static jitgemm_runtime *runtime;
static jg_stream stream;

static jitgemm_status called(jitgemm_status status, jg_error *error) {
    return status == JITGEMM_OK ? status : JG_FAIL(error, status, "%s", jitgemm_last_error());
}

static int64_t shrunk(int64_t size) {
    return jg_round_up(jg_divide_up(size, shrink), 16);
}

/* Calls each turn once, which tunes it, and then races them. */
static jitgemm_status race(jg_turn *const *turns, int count, jg_error *error) {
    jitgemm_status status = JITGEMM_OK;
    for (int index = 0; index < count && status == JITGEMM_OK; ++index) {
        status = turns[index]->queue_call(turns[index]->closure, 0, error);
        if (status == JITGEMM_OK) status = jg_stream_wait(&stream, error);
        if (status == JITGEMM_OK) status = jg_turn_record(turns[index], &stream, error);
    }
    if (status == JITGEMM_OK)
        status = jg_race_run(&(jg_race){turns, count, .rounds = shrink > 1 ? 1 : ROUNDS}, &stream, error);
    for (int index = 0; index < count; ++index) jg_turn_release(turns[index]);
    return status;
}

/* ---- Layers ---- */

enum { UP, DOWN, TOKENS, ROTATIONS }; /* the last one's A and D are X and Y */

typedef struct layer {
    jg_rotation rotations[ROTATIONS];
    jg_public holders[ROTATIONS];
    jitgemm_moe_problem problem;
    uint64_t memory;   /* the workspace, the routings and the weights */
    double used_share; /* of the experts, on average */
} layer;

static jitgemm_status create_operands(layer *self, int which, const jg_key *key, jg_error *error) {
    jg_rotation *rotation = &self->rotations[which];
    *rotation = jg_rotation_lay_out(key, 0, 1);
    JG_TRY(jg_memory_allocate(rotation->bytes, &rotation->memory, error));
    const jg_contents contents = jg_contents_for_timing(key);
    JG_TRY(jg_contents_fill(&contents, rotation, jg_runtime_kernels(runtime), &stream, error));
    const jg_problem problem = jg_rotation_problem(rotation, 0);
    jg_problem_public(&problem, &self->holders[which]);
    return JITGEMM_OK;
}

/* Each token has distinct experts, drawn as unevenly as the benchmark's groups are. Returns the share in use. */
static double draw_ids(const jitgemm_moe_problem *p, const int32_t *shares, int32_t *ids) {
    static unsigned short state[3] = {1};
    bool is_used[JG_GROUP_LIMIT] = {false};
    int used = 0;
    for (int64_t slot = 0; slot < p->tokens * p->top_k;) {
        const int64_t row = nrand48(state) % SHARE_ROWS;
        int32_t id = 0;
        while (shares[id + 1] <= row) ++id;
        bool is_new = true;
        for (int64_t other = slot - slot % p->top_k; other < slot; ++other) is_new &= ids[other] != id;
        if (!is_new) continue;
        used += !is_used[id];
        is_used[id] = true;
        ids[slot++] = id;
    }
    return used / (double)p->experts;
}

static jitgemm_status route(layer *self, jg_error *error) {
    jitgemm_moe_problem *p = &self->problem;
    const int64_t slots = p->tokens * p->top_k, words = (ROUTINGS + 1) * slots;
    JG_TRY(called(jitgemm_moe_workspace_size(p, &p->workspace_bytes), error));
    JG_TRY(jg_memory_allocate(p->workspace_bytes + 4 * words, &self->memory, error));
    const uint64_t address = self->memory + (uint64_t)p->workspace_bytes;
    p->workspace = (void *)self->memory;
    p->expert_ids = (void *)address;
    p->expert_weights.data = (const float *)address + ROUTINGS * slots;

    int32_t *shares = jg_contents_group_offsets(&(jg_key){.m = SHARE_ROWS, .batch = p->experts});
    int32_t *ids = malloc(4 * (size_t)words);
    jitgemm_status status = shares && ids ? JITGEMM_OK : JG_FAIL_HOST_MEMORY(error);
    for (int routing = 0; routing < ROUTINGS && status == JITGEMM_OK; ++routing)
        self->used_share += draw_ids(p, shares, ids + routing * slots) / ROUTINGS;
    const float weight = 1 / (float)p->top_k;
    for (int64_t slot = 0; slot < slots && ids; ++slot) memcpy(&ids[ROUTINGS * slots + slot], &weight, sizeof weight);
    if (status == JITGEMM_OK) status = jg_memory_write(&stream, address, ids, 4 * (size_t)words, error);
    free(shares);
    free(ids);
    return status;
}

static jitgemm_experts experts_of(const jg_public *holder) {
    return (jitgemm_experts){holder->problem.b, .b_scales = holder->problem.b_scales};
}

static jitgemm_status create_layer(layer *self, const struct model *model, const struct format *format, int64_t tokens,
                                   jg_error *error) {
    const jg_format rows = {JITGEMM_BF16, JITGEMM_ROW_MAJOR, JG_FULL_ALIGN_BYTES};
    const int64_t hidden = shrunk(model->hidden), intermediate = shrunk(model->intermediate);
    jg_key key = {tokens * model->top_k,
                  hidden,
                  intermediate,
                  model->experts,
                  .formats = {{format->a, JITGEMM_ROW_MAJOR, JG_FULL_ALIGN_BYTES},
                              {format->b, JITGEMM_COL_MAJOR, JG_FULL_ALIGN_BYTES},
                              rows},
                  .fusions = {{format->a_scaling, .is_grouped = 1}, {.scaling = format->b_scaling}}};
    JG_TRY(create_operands(self, DOWN, &key, error));
    key.n = intermediate, key.k = hidden, key.fusions[JG_B].is_gated = 1, key.activation = JITGEMM_SILU;
    JG_TRY(create_operands(self, UP, &key, error));
    JG_TRY(create_operands(self, TOKENS, &(jg_key){tokens, hidden, hidden, 1, .formats = {rows, rows, rows}}, error));

    jitgemm_moe_problem *p = &self->problem;
    *p = (jitgemm_moe_problem)JITGEMM_MOE_PROBLEM_INIT;
    p->tokens = tokens, p->hidden = hidden, p->intermediate = intermediate;
    p->experts = model->experts, p->top_k = model->top_k;
    p->x = self->holders[TOKENS].problem.a;
    p->y = self->holders[TOKENS].problem.d;
    p->expert_weights = (jitgemm_input){.type = JITGEMM_F32, .order = JITGEMM_ROW_MAJOR};
    p->up = experts_of(&self->holders[UP]);
    p->down = experts_of(&self->holders[DOWN]);
    p->gated = 1, p->activation = JITGEMM_SILU;
    p->a_type = format->a_scaling ? format->a : 0, p->a_scaling = format->a_scaling;
    return route(self, error);
}

static jitgemm_status queue_layer(const void *closure, int routing, jg_error *error) {
    jitgemm_moe_problem p = ((const layer *)closure)->problem;
    p.expert_ids = (const int32_t *)p.expert_ids + routing * p.tokens * p.top_k;
    return called(jitgemm_moe(runtime, &p, stream.handle), error);
}

static jitgemm_status queue_products(const void *closure, int routing, jg_error *error) {
    const layer *self = closure;
    (void)routing;
    JG_TRY(called(jitgemm_gemm(runtime, &self->holders[UP].problem, stream.handle), error));
    return called(jitgemm_gemm(runtime, &self->holders[DOWN].problem, stream.handle), error);
}

static double weight_bytes(const jg_key *key) {
    double bytes = 0;
    JG_FOR_OPERANDS (operand, jg_key_operands(key) & (1U << JG_B | 1U << JG_B_SCALES | 1U << JG_WEIGHT_SCALES))
        bytes += jg_key_operand_bytes(key, operand);
    return bytes;
}

/* Each call has another routing, so that few tokens do not find their experts in the L2. */
static jitgemm_status time_layer(const struct model *model, const struct format *format, int64_t tokens,
                                 jg_error *error) {
    layer self = {0};
    const jg_rotation routings = {.sets = ROUTINGS};
    const int calls = shrink > 1 ? 1 : ROUTINGS;
    jg_turn whole = {queue_layer, &self, &routings, .calls = calls};
    jg_turn alone = {queue_products, &self, &routings, .calls = calls};
    jitgemm_status status = create_layer(&self, model, format, tokens, error);
    if (status == JITGEMM_OK) status = race((jg_turn *[]){&alone, &whole}, 2, error);
    if (status == JITGEMM_OK) {
        const double bytes = weight_bytes(&self.rotations[UP].key) + weight_bytes(&self.rotations[DOWN].key);
        printf("%s,%s,%" PRId64 ",%.1f,%.1f,%.1f\n", model->name, format->name, tokens, whole.call_us, alone.call_us,
               self.used_share * bytes / read_bytes_per_us);
    }
    for (int which = 0; which < ROTATIONS; ++which) jg_memory_free(self.rotations[which].memory);
    jg_memory_free(self.memory);
    return status;
}

/* `only` names a format, or is NULL for all. */
static jitgemm_status time_layers(const char *only, jg_error *error) {
    static const int64_t tokens[] = {1, 16, 64, 4096};
    printf("model,format,tokens,layer_us,products_us,read_us\n");
    for (const struct format *format = formats; format < formats + JG_COUNT(formats); ++format)
        for (int index = 0; index < JG_COUNT(models) * JG_COUNT(tokens) && (!only || !strcmp(only, format->name));
             ++index)
            JG_TRY(time_layer(&models[index / JG_COUNT(tokens)], format,
                              jg_divide_up(tokens[index % JG_COUNT(tokens)], shrink), error));
    return JITGEMM_OK;
}

/* ---- Packing ---- */

typedef struct packing {
    jitgemm_problem problem;
    jitgemm_input weights, scales, extras;
    void *packed;
    int64_t bytes;
} packing;

static jitgemm_status queue_packing(const void *closure, int set, jg_error *error) {
    const packing *self = closure;
    (void)set;
    return called(jitgemm_pack_on_device(runtime, &self->problem, &self->weights, &self->scales,
                                         self->extras.type ? &self->extras : NULL, self->packed, self->bytes,
                                         stream.handle),
                  error);
}

/* Llama-3-8B's down projection, whose few channels leave the least to do side by side. */
static jitgemm_status time_packing(jg_error *error) {
    static const struct {
        const char *name;
        jitgemm_type weights, scales, extras;
        jitgemm_scaling scaling;
        jitgemm_order order;
    } cases[] = {
        {"u4", JITGEMM_U4, JITGEMM_BF16, JITGEMM_U4, JITGEMM_SCALE_1X128, JITGEMM_COL_MAJOR},
        {"u4 row-major", JITGEMM_U4, JITGEMM_BF16, JITGEMM_U4, JITGEMM_SCALE_1X128, JITGEMM_ROW_MAJOR},
        {"mxfp4", JITGEMM_E2M1, JITGEMM_E8M0, 0, JITGEMM_SCALE_1X32, JITGEMM_COL_MAJOR},
        {"nvfp4", JITGEMM_E2M1, JITGEMM_E4M3, JITGEMM_F32, JITGEMM_SCALE_1X16, JITGEMM_COL_MAJOR},
        {"fp8", JITGEMM_E4M3, JITGEMM_F32, 0, JITGEMM_SCALE_128X128, JITGEMM_COL_MAJOR},
    };
    const int64_t n = shrunk(4096), k = 2 * shrunk(7168), source_bytes = n * k;
    uint64_t memory;
    JG_TRY(jg_memory_allocate(source_bytes + 2 * n * (k + 256), &memory, error));
    jitgemm_status status = jg_memory_set(&stream, memory, 0x35, source_bytes, error);
    printf("format,ms_per_gb\n");
    for (int index = 0; index < JG_COUNT(cases) && status == JITGEMM_OK; ++index) {
        const jitgemm_order order = cases[index].order;
        packing self = {JITGEMM_PROBLEM_INIT,
                        {(void *)memory, cases[index].weights, .order = order},
                        {(void *)memory, cases[index].scales, .order = order},
                        {(void *)memory, cases[index].extras, .order = JITGEMM_ROW_MAJOR},
                        .packed = (char *)memory + source_bytes};
        self.problem.n = n, self.problem.k = k, self.problem.a.type = JITGEMM_BF16;
        self.problem.b.type = cases[index].weights;
        self.problem.b.order = cases[index].weights == JITGEMM_U4 ? JITGEMM_PACKED_V1 : JITGEMM_PACKED_V2;
        self.problem.b_scales.scaling = cases[index].scaling;
        jg_turn turn = {queue_packing, &self, &(jg_rotation){.sets = 1}, .calls = 1};
        status = called(jitgemm_packed_size(&self.problem, &self.bytes), error);
        if (status == JITGEMM_OK) status = race((jg_turn *[]){&turn}, 1, error);
        if (status == JITGEMM_OK) printf("%s,%.2f\n", cases[index].name, turn.call_us * 1e6 / (double)self.bytes);
    }
    jg_memory_free(memory);
    return status;
}

static jitgemm_status run(const char *what, jg_error *error) {
    JG_TRY(jg_gpu_use_first_device(error));
    JG_TRY(called(jitgemm_open(NULL, &runtime), error));
    jg_stream legacy;
    JG_TRY(jg_gpu_enter(jg_runtime_gpu(runtime), NULL, 0, &legacy, error));
    JG_TRY(jg_stream_create(legacy.context, &stream, error));
    const jitgemm_status status =
        strcmp(what, "packing") == 0 ? time_packing(error) : time_layers(strcmp(what, "all") == 0 ? NULL : what, error);
    jg_stream_destroy(&stream);
    jg_gpu_leave(&legacy);
    jitgemm_close(runtime);
    return status;
}

int main(int count, char **arguments) {
    const char *what = count > 1 ? arguments[1] : "";
    bool is_known = strcmp(what, "all") == 0 || strcmp(what, "packing") == 0;
    for (int index = 0; index < JG_COUNT(formats); ++index) is_known |= strcmp(what, formats[index].name) == 0;
    if (count == 3) shrink = strtoll(arguments[2], NULL, 10);
    if (!is_known || count > 3 || shrink < 1) {
        fprintf(stderr, "Usage: %s all|bf16|mxfp4|fp8|packing [DIVISOR OF EVERY SIZE]\n", arguments[0]);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    jg_error error;
    if (run(what, &error) == JITGEMM_OK) return EXIT_SUCCESS;
    fprintf(stderr, "jitgemm-experts: %s\n", error.message);
    return EXIT_FAILURE;
}
