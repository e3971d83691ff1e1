/* jitgemm_moe, against a layer that is computed token by token. */
#include "calls.h"
#include "support/numbers.h"
#include "support/quantised.h"
#include "support/suite.h"
#include "support/weights.h"

#include <math.h>

DEVICE_SUITE(experts);

enum { UP, DOWN, PRODUCTS, EMPTY_EXPERT = 2 };

typedef struct layer {
    jitgemm_moe_problem problem;
    product products[PRODUCTS]; /* for their B, scales and bias */
    matrix x, y, weights, ids;  /* an id of 8 bytes is two elements */
    bool squares;               /* the epilogue is relu(acc) * acc */
} layer;

static matrix create_whole(matrix_layout layout, int64_t rows, int64_t columns) {
    matrix self = matrix_create(layout, (matrix_shape){1, rows, columns}, ROLE_A);
    self.period = self.shape;
    matrix_upload(&self);
    matrix_set_constant(&self, 0);
    return self;
}

/* Uneven, with one expert that gets nothing, ids that repeat within a token, and some that are no expert's. */
static void route(layer *self, generator *random) {
    const jitgemm_moe_problem *p = &self->problem;
    const int64_t words = p->id_bytes / 4, strays[] = {-1, p->experts, INT32_MIN, INT32_MAX};
    for (int64_t slot = 0; slot < p->tokens * p->top_k; ++slot) {
        int64_t id = random_between(random, 0, random_between(random, 0, p->experts - 1));
        if (id == EMPTY_EXPERT || one_in(random, 10)) id = RANDOM_ITEM(random, strays);
        const int64_t high = id < 0 ? -1 : one_in(random, 20);
        self->ids.values[slot * words] = (double)id;
        if (words == 2) self->ids.values[slot * words + 1] = (double)high;
        const bool counts = id >= 0 && id < p->experts && (words == 1 || !high);
        self->weights.values[slot] = counts ? (double)random_between(random, -4, 8) / 8 : NAN;
    }
    matrix_upload(&self->ids);
    matrix_upload(&self->weights);
}

/* `like` gives the types, B's order and scales, and what is fused with the first product. */
static layer layer_create(jitgemm_moe_problem p, const product_plan *like, int64_t offset) {
    generator random = {like->seed + (uint64_t)p.tokens};
    layer self = {0};
    for (int index = UP; index < PRODUCTS; ++index) {
        product_plan plan = *like;
        plan.m = 1;
        plan.n = index == UP ? p.intermediate : p.hidden;
        plan.k = index == UP ? p.hidden : p.intermediate;
        plan.batch = p.experts;
        plan.is_gated &= index == UP;
        plan.seed += (uint64_t)index;
        plan.bias.batch_stride = plan.bias.type ? 2 * plan.n : 0;
        plan.b_scales.layout.batch_stride = 2 * plan.n * jg_divide_up(plan.k, 128);
        self.products[index] = product_create(&plan);
        const jitgemm_problem *own = &self.products[index].problem;
        *(index == UP ? &p.up : &p.down) = (jitgemm_experts){own->b, own->b_scales, own->bias};
    }
    const matrix_layout tokens = {like->d.type, JITGEMM_ROW_MAJOR, .ld = p.hidden + offset, .offset = offset};
    self.x = create_whole(tokens, p.tokens, p.hidden);
    self.y = create_whole(tokens, p.tokens, p.hidden);
    self.weights =
        create_whole((matrix_layout){offset ? JITGEMM_BF16 : JITGEMM_F32, .order = offset ? 2 : 1}, p.tokens, p.top_k);
    self.ids =
        create_whole((matrix_layout){JITGEMM_I32, .order = JITGEMM_ROW_MAJOR}, 1, p.tokens * p.top_k * p.id_bytes / 4);
    for (int64_t index = 0; index < p.tokens * p.hidden; ++index)
        self.x.values[index] = (double)random_between(&random, -1, 1) / 4;
    matrix_upload(&self.x);
    p.x = (jitgemm_input){matrix_data(&self.x), tokens.type, tokens.order, .ld = tokens.ld};
    p.y = (jitgemm_output){matrix_data(&self.y), tokens.type, tokens.order, .ld = tokens.ld};
    p.expert_ids = matrix_data(&self.ids);
    p.expert_weights =
        (jitgemm_input){matrix_data(&self.weights), self.weights.layout.type, .order = self.weights.layout.order};
    p.gated = like->is_gated;
    p.activation = like->activation;
    self.problem = p;
    route(&self, &random);
    return self;
}

static void layer_destroy(layer *self) {
    for (int index = UP; index < PRODUCTS; ++index) product_destroy(&self->products[index]);
    matrix_destroy(&self->x);
    matrix_destroy(&self->y);
    matrix_destroy(&self->weights);
    matrix_destroy(&self->ids);
}

/* ---- The reference ---- */

static void quantise_in_place(const jitgemm_moe_problem *p, double *values, int64_t count) {
    const int64_t block = p->a_scaling == JITGEMM_SCALE_1X128 ? 128 : count;
    for (int64_t first = 0; first < count && p->a_type; first += block) {
        const int64_t own = jg_min(block, count - first);
        const double scale = quantise_values(p->a_type, values + first, own, values + first);
        for (int64_t index = first; index < first + own; ++index) values[index] *= scale;
    }
}

static double term(const product *of, int64_t expert, const double *row, int64_t column) {
    const scale_block block = scale_block_of(of->problem.b_scales.scaling);
    double sum = of->bias.values ? matrix_at(&of->bias, expert, 0, column) : 0;
    for (int64_t depth = 0; depth < of->problem.k; ++depth)
        sum +=
            row[depth] * matrix_at(&of->b, expert, depth, column) *
            (of->b_scales.values ? matrix_at(&of->b_scales, expert, depth / block.depth, column / block.channels) : 1);
    return sum;
}

static void add_expert(const layer *self, int64_t token, int64_t expert, double weight, double *sums) {
    const jitgemm_moe_problem *p = &self->problem;
    double *row = must_allocate((p->hidden + p->intermediate) * (int64_t)sizeof *row), *inner = row + p->hidden;
    memcpy(row, matrix_row(&self->x, 0, token), (size_t)p->hidden * sizeof *row);
    quantise_in_place(p, row, p->hidden);
    for (int64_t column = 0; column < p->intermediate; ++column) {
        const double value = term(&self->products[UP], expert, row, column);
        const double factor = p->gated        ? term(&self->products[UP], expert, row, p->intermediate + column)
                              : self->squares ? value
                                              : 1;
        inner[column] = number_store(p->x.type, fmax(value, 0) * factor);
    }
    quantise_in_place(p, inner, p->intermediate);
    for (int64_t column = 0; column < p->hidden; ++column)
        sums[column] =
            fmaf((float)weight, (float)number_store(p->x.type, term(&self->products[DOWN], expert, inner, column)),
                 (float)sums[column]);
    free(row);
}

/* Sums are exact unless activations are quantised, where a rounding may also go the other way and move later sums. */
static void expect_result(layer *self) {
    const jitgemm_moe_problem *p = &self->problem;
    matrix_set_constant(&self->y, 0);
    double greatest = 0;
    for (int64_t token = 0; token < p->tokens; ++token) {
        double *sums = matrix_row(&self->y, 0, token);
        for (int64_t slot = token * p->top_k; slot < (token + 1) * p->top_k; ++slot)
            if (!isnan(self->weights.values[slot]))
                add_expert(self, token, (int64_t)self->ids.values[slot * p->id_bytes / 4], self->weights.values[slot],
                           sums);
        for (int64_t column = 0; column < p->hidden; ++column) {
            sums[column] = number_store(p->y.type, sums[column]);
            greatest = fmax(greatest, fabs(sums[column]));
        }
    }
    cr_assert(greatest > 0 && isfinite(greatest));
    MUST(jg_driver.cuStreamSynchronize(device.stream));
    if (!p->a_type) {
        cr_expect(matrix_matches(&self->y));
        return;
    }
    matrix got = self->y;
    got.values = NULL;
    matrix_download(&got);
    for (int64_t index = 0; index < p->tokens * p->hidden; ++index)
        cr_assert_leq(fabs(got.values[index] - self->y.values[index]), greatest / 50, "element %d", (int)index);
    free(got.values);
}

/* ---- Tests ---- */

static jitgemm_moe_problem sized(int64_t tokens, int64_t hidden, int64_t intermediate, int64_t experts, int64_t top_k) {
    jitgemm_moe_problem p = JITGEMM_MOE_PROBLEM_INIT;
    p.tokens = tokens, p.hidden = hidden, p.intermediate = intermediate, p.experts = experts, p.top_k = top_k;
    return p;
}

static product_plan gated_bf16(void) {
    product_plan plan = product_plan_of(1, 1, 1, "rcr", JITGEMM_BF16, JITGEMM_BF16);
    plan.is_gated = true;
    plan.activation = JITGEMM_RELU;
    plan.bias = (matrix_layout){JITGEMM_BF16, .order = JITGEMM_ROW_MAJOR};
    plan.bias_axis = JITGEMM_PER_COLUMN;
    return plan;
}

static jitgemm_runtime *open_runtime(void) {
    return runtime_open_with((jitgemm_options){.tune = affordable_tune()});
}

static void call(jitgemm_runtime *runtime, const layer *self) {
    cr_assert_eq(jitgemm_moe(runtime, &self->problem, device.stream), JITGEMM_OK, "%s", jitgemm_last_error());
}

static void expect_right(jitgemm_runtime *runtime, jitgemm_moe_problem p, const product_plan *like, int64_t offset) {
    layer self = layer_create(p, like, offset);
    call(runtime, &self);
    expect_result(&self);
    layer_destroy(&self);
}

Test(experts, slots_are_sorted_by_one_warp_and_by_many) {
    const product_plan like = gated_bf16();
    jitgemm_runtime *runtime = open_runtime();
    expect_right(runtime, sized(2, 40, 24, 6, 3), &like, 0);
    expect_right(runtime, sized(3, 1104, 8, 5, 11), &like, 1);
    jitgemm_moe_problem p = sized(device.simulated ? 700 : 50000, 16, 8, 7, 3);
    p.id_bytes = 8;
    expect_right(runtime, p, &like, 0);
    jitgemm_close(runtime);
}

Test(experts, tokens_of_f32_are_copied_to_their_rows) {
    product_plan like = product_plan_of(1, 1, 1, "rcr", JITGEMM_F32, JITGEMM_F32);
    like.activation = JITGEMM_RELU;
    jitgemm_runtime *runtime = open_runtime();
    expect_right(runtime, sized(50, 1030, 9, 4, 2), &like, 1);
    jitgemm_close(runtime);
}

Test(experts, a_graph_follows_new_routing_without_tuning) {
    const product_plan like = gated_bf16();
    jitgemm_runtime *runtime = open_runtime();
    layer self = layer_create(sized(9, 40, 24, 6, 2), &like, 0);
    jitgemm_moe_problem outline = self.problem;
    outline.x.data = outline.y.data = NULL;
    outline.expert_ids = outline.expert_weights.data = outline.up.b.data = outline.down.b.data = NULL;
    cr_assert(!jitgemm_moe_prepare(runtime, &outline, device.stream), "%s", jitgemm_last_error());
    const int64_t modules = jitgemm_count(runtime, JITGEMM_COUNT_MODULES);
    capture_begin(device.stream);
    call(runtime, &self);
    CUgraphExec graph = capture_end(device.stream);
    cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_MISSES), PRODUCTS);
    cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_MODULES), modules);
    jitgemm_close(runtime);
    for (generator random = {1}; random.state < 4; ++random.state) {
        route(&self, &(generator){random.state});
        MUST(jg_driver.cuGraphLaunch(graph, device.stream));
        expect_result(&self);
    }
    MUST(jg_driver.cuGraphExecDestroy(graph));
    layer_destroy(&self);
}

Test(experts, a_small_workspace_takes_passes_and_y_may_be_x) {
    const product_plan like = gated_bf16();
    jitgemm_runtime *runtime = open_runtime();
    layer self = layer_create(sized(13, 40, 24, 6, 2), &like, 0);
    jitgemm_moe_problem *p = &self.problem;
    MUST(jitgemm_moe_workspace_size(p, &p->workspace_bytes));
    p->workspace_bytes /= 2;
    matrix workspace = matrix_create((matrix_layout){JITGEMM_U8, JITGEMM_ROW_MAJOR, .offset = 3, .unguarded = true},
                                     (matrix_shape){1, 1, p->workspace_bytes}, ROLE_OTHER);
    matrix_upload(&workspace);
    p->workspace = matrix_data(&workspace);
    memcpy(self.y.values, self.x.values, (size_t)matrix_table_size(&self.x) * sizeof(double));
    matrix_upload(&self.y);
    p->x.data = p->y.data;
    call(runtime, &self);
    expect_result(&self);
    cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_MISSES), PRODUCTS);
    cr_expect_gt(jitgemm_count(runtime, JITGEMM_COUNT_HITS), PRODUCTS);

    p->workspace_bytes = 300;
    cr_expect_eq(jitgemm_moe(runtime, p, device.stream), JITGEMM_INVALID_ARGUMENT);
    cr_expect(strstr(jitgemm_last_error(), "workspace_bytes is 300: one token needs"), "%s", jitgemm_last_error());
    jitgemm_close(runtime);
    matrix_destroy(&workspace);
    layer_destroy(&self);
}

Test(experts, nans_in_an_expert_without_tokens_stay_there) {
    const product_plan like = gated_bf16();
    jitgemm_runtime *runtime = open_runtime();
    layer self = layer_create(sized(9, 40, 24, 3, 2), &like, 0);
    for (int index = UP; index < PRODUCTS; ++index) {
        matrix *b = &self.products[index].b;
        cr_assert_eq(b->period.batch, 3);
        for (int64_t own = 0; own < b->period.rows * b->period.columns; ++own)
            matrix_row(b, EMPTY_EXPERT, 0)[own] = NAN;
        matrix_upload(b);
    }
    call(runtime, &self);
    expect_result(&self);
    jitgemm_close(runtime);
    layer_destroy(&self);
}

Test(experts, mxfp4_weights_take_a_program_in_place_of_a_gate) {
    product_plan like = product_plan_of(1, 1, 1, "rcr", JITGEMM_BF16, JITGEMM_BF16);
    like.b = (matrix_layout){.type = JITGEMM_E2M1, .order = JITGEMM_PACKED_V2};
    like.b_scales.scaling = JITGEMM_SCALE_1X32;
    jitgemm_epilogue *epilogue;
    MUST(jitgemm_epilogue_create("relu(acc) * acc", &epilogue));
    jitgemm_runtime *runtime = open_runtime();
    layer self = layer_create(sized(5, 32, 24, 5, 2), &like, 0);
    self.problem.epilogue = epilogue;
    self.squares = true;
    call(runtime, &self);
    expect_result(&self);
    jitgemm_close(runtime);
    jitgemm_epilogue_destroy(epilogue);
    layer_destroy(&self);
}

Test(experts, fp8_weights_in_blocks_get_quantised_activations) {
    if (!device_has(JITGEMM_E4M3)) cr_skip_test("this GPU has no fp8");
    product_plan like = product_plan_of(1, 1, 1, "rcr", JITGEMM_E4M3, JITGEMM_BF16);
    like.is_gated = true;
    like.activation = JITGEMM_RELU;
    like.b_scales = (scales_plan){JITGEMM_SCALE_128X128, {.order = JITGEMM_COL_MAJOR}};
    jitgemm_moe_problem p = sized(7, 272, 192, 4, 2);
    p.a_type = JITGEMM_E4M3;
    p.a_scaling = JITGEMM_SCALE_1X128;
    jitgemm_runtime *runtime = open_runtime();
    expect_right(runtime, p, &like, 0);
    jitgemm_close(runtime);
}

Test(experts, i8_weights_get_activations_quantised_by_row) {
    product_plan like = product_plan_of(1, 1, 1, "rcr", JITGEMM_I8, JITGEMM_F16);
    like.activation = JITGEMM_RELU;
    like.b_scales = (scales_plan){JITGEMM_SCALE_CHANNEL, {.order = JITGEMM_ROW_MAJOR}};
    jitgemm_moe_problem p = sized(7, 48, 32, 4, 2);
    p.a_type = JITGEMM_I8;
    p.a_scaling = JITGEMM_SCALE_CHANNEL;
    jitgemm_runtime *runtime = open_runtime();
    expect_right(runtime, p, &like, 0);
    jitgemm_close(runtime);
}

#define EXPECT(status, words, ...)                                                                                     \
    do {                                                                                                               \
        jitgemm_moe_problem p = self.problem;                                                                          \
        __VA_ARGS__;                                                                                                   \
        cr_expect_eq(jitgemm_moe(runtime, &p, device.stream), JITGEMM_##status, "%s", words);                          \
        cr_expect(strstr(jitgemm_last_error(), words), "\"%s\" lacks \"%s\"", jitgemm_last_error(), words);            \
    } while (0)

Test(experts, mistakes_are_named_and_leave_y_untouched) {
    const product_plan like = gated_bf16();
    jitgemm_runtime *runtime = open_runtime();
    layer self = layer_create(sized(9, 40, 24, 6, 2), &like, 0);
    matrix_upload(&self.y);
    jitgemm_epilogue *epilogue;
    MUST(jitgemm_epilogue_create("acc_gate * acc_up * r", &epilogue));
    const jitgemm_operand by_row = {"r", self.problem.x.data, JITGEMM_BF16, .extent = JITGEMM_EXTENT_ROW};
    EXPECT(OK, "", p.tokens = 0, p.expert_ids = NULL);
    EXPECT(INVALID_ARGUMENT, "JITGEMM_MOE_PROBLEM_INIT", p.struct_size = 0);
    EXPECT(INVALID_ARGUMENT, "experts is 4097: it must be from 1 to 4096", p.experts = 4097);
    EXPECT(INVALID_ARGUMENT, "top_k is 0", p.top_k = 0);
    EXPECT(INVALID_ARGUMENT, "id_bytes is 2", p.id_bytes = 2);
    EXPECT(INVALID_ARGUMENT, "expert_ids is", p.expert_ids = NULL);
    EXPECT(INVALID_ARGUMENT, "x.ld is 39", p.x.ld = 39);
    EXPECT(INVALID_ARGUMENT, "y.data is x.data", p.x.data = p.y.data, p.x.ld = 48);
    EXPECT(INVALID_ARGUMENT, "workspace is NULL", p.workspace_bytes = 1 << 20);
    EXPECT(INVALID_ARGUMENT, "in the product with down, b.data is NULL", p.down.b.data = NULL);
    EXPECT(UNSUPPORTED, "expert_weights.type is f64", p.expert_weights.type = JITGEMM_F64);
    EXPECT(UNSUPPORTED, "a_type is 5 and a_scaling is 0", p.a_type = JITGEMM_E4M3);
    EXPECT(UNSUPPORTED, "with up, a.type is bf16, b.type is f16", p.up.b.type = JITGEMM_F16);
    EXPECT(UNSUPPORTED, "bias.axis must be", p.down.bias.axis = JITGEMM_PER_ROW);
    EXPECT(UNSUPPORTED, "only columns and scalars", p.epilogue = epilogue, p.operands = &by_row, p.operand_count = 1,
           p.activation = 0, p.up.bias = (jitgemm_vector){0});
    MUST(jg_driver.cuStreamSynchronize(device.stream));
    cr_expect(matrix_matches(&self.y));
    jitgemm_close(runtime);
    jitgemm_epilogue_destroy(epilogue);
    layer_destroy(&self);
}
