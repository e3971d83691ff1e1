#include "support/product_plan.h"

#include "support/numbers.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

product_plan product_plan_of(int64_t m, int64_t n, int64_t k, const char *orders, jitgemm_type in, jitgemm_type out) {
    product_plan plan = {.m = m, .n = n, .k = k, .batch = 1, .alpha = 1, .magnitude = 2, .seed = 1};
    matrix_layout *layouts[] = {&plan.a, &plan.b, &plan.d};
    for (int index = 0; index < JG_COUNT(layouts); ++index) {
        layouts[index]->type = layouts[index] == &plan.d ? out : in;
        layouts[index]->order = orders[index] == 'r' ? JITGEMM_ROW_MAJOR : JITGEMM_COL_MAJOR;
    }
    if (number_bits(in) < 8) {
        plan.a.ld = jg_round_up(orders[0] == 'r' ? k : m, number_per_byte(in));
        plan.b.ld = jg_round_up(orders[1] == 'r' ? n : k, number_per_byte(in));
    }
    return plan;
}

void product_plan_set_program(product_plan *plan, const char *text) {
    formula parsed;
    formula_parse(text, &parsed);
    snprintf(plan->program.text, sizeof plan->program.text, "%s", text);
    for (int index = 0; index < parsed.operand_count; ++index) {
        const formula_operand *operand = &parsed.operands[index];
        const jitgemm_type usual = number_bits(plan->d.type) == 8 ? JITGEMM_BF16 : plan->d.type;
        plan->operands[index] = (matrix_layout){
            .type = operand->type ? operand->type : usual,
            .order = operand->extent == JITGEMM_EXTENT_MATRIX ? plan->d.order : JITGEMM_ROW_MAJOR,
        };
    }
}

matrix_shape product_plan_a_shape(const product_plan *plan) {
    return (matrix_shape){plan->groups ? 1 : plan->batch, plan->source_rows ? plan->source_rows : plan->m, plan->k};
}

matrix_shape product_plan_b_shape(const product_plan *plan) {
    return (matrix_shape){plan->batch, plan->k, plan->is_gated ? 2 * plan->n : plan->n};
}

matrix_shape product_plan_d_shape(const product_plan *plan) {
    return (matrix_shape){plan->groups ? 1 : plan->batch, plan->m, plan->n};
}

matrix_shape product_plan_bias_shape(const product_plan *plan) {
    const matrix_shape a = product_plan_a_shape(plan), b = product_plan_b_shape(plan);
    return plan->bias_axis == JITGEMM_PER_ROW ? (matrix_shape){a.batch, 1, plan->m}
                                              : (matrix_shape){b.batch, 1, b.columns};
}

matrix_shape product_plan_operand_shape(const product_plan *plan, jitgemm_extent extent) {
    const matrix_shape d = product_plan_d_shape(plan);
    switch (extent) {
    case JITGEMM_EXTENT_ROW: return (matrix_shape){d.batch, 1, d.rows};
    case JITGEMM_EXTENT_COLUMN: return (matrix_shape){plan->batch, 1, d.columns};
    case JITGEMM_EXTENT_SCALAR: return (matrix_shape){plan->batch, 1, 1};
    default: return d;
    }
}

scale_block scale_block_of(jitgemm_scaling scaling) {
    const int64_t all = INT64_MAX;
    switch (scaling) {
    case JITGEMM_SCALE_CHANNEL: return (scale_block){1, all};
    case JITGEMM_SCALE_1X16: return (scale_block){1, 16};
    case JITGEMM_SCALE_1X32: return (scale_block){1, 32};
    case JITGEMM_SCALE_1X64: return (scale_block){1, 64};
    case JITGEMM_SCALE_1X128: return (scale_block){1, 128};
    case JITGEMM_SCALE_128X128: return (scale_block){128, 128};
    default: return (scale_block){all, all};
    }
}

static int64_t blocks_in(int64_t size, int64_t block) {
    return block == INT64_MAX ? 1 : jg_divide_up(size, block);
}

matrix_shape product_plan_scales_shape(const product_plan *plan, matrix_role input) {
    const matrix_shape a = product_plan_a_shape(plan), b = product_plan_b_shape(plan);
    const scale_block block = scale_block_of(input == ROLE_A ? plan->a_scales.scaling : plan->b_scales.scaling);
    const int64_t along_k = blocks_in(plan->k, block.depth);
    return input == ROLE_A ? (matrix_shape){a.batch, blocks_in(a.rows, block.channels), along_k}
                           : (matrix_shape){b.batch, along_k, blocks_in(b.columns, block.channels)};
}

/* ---- As the library takes it ---- */

/* These keep the operands far apart. */
enum { IN_A = 1, IN_B, IN_D, IN_BIAS, IN_C, IN_A_SCALES, IN_B_SCALES, IN_OTHERS, IN_OPERANDS };

static void *nowhere(uint64_t region, jitgemm_type type, int64_t offset) {
    return (void *)((region << 44) + (uint64_t)number_bytes(type, offset));
}

static jitgemm_input input_of(const matrix_layout *layout, uint64_t region) {
    return (jitgemm_input){nowhere(region, layout->type, layout->offset), layout->type, layout->order, layout->ld,
                           layout->batch_stride};
}

static jitgemm_scales scales_of(const scales_plan *scales, uint64_t region) {
    const matrix_layout *layout = &scales->layout;
    if (!scales->scaling) return (jitgemm_scales){0};
    return (jitgemm_scales){nowhere(region, JITGEMM_F32, layout->offset), scales->scaling, layout->order, layout->ld,
                            layout->batch_stride};
}

/* The host's factor must not count where the device has one. */
static double host_factor(double factor, bool is_on_device, uint64_t seed) {
    return !is_on_device ? factor : seed % 2 ? NAN : 0;
}

jitgemm_problem product_plan_problem(const product_plan *plan) {
    const matrix_layout *d = &plan->d, *bias = &plan->bias;
    const void *other = nowhere(IN_OTHERS, JITGEMM_F64, 0);
    jitgemm_problem problem = JITGEMM_PROBLEM_INIT;
    problem.math = plan->math;
    problem.m = plan->m;
    problem.n = plan->n;
    problem.k = plan->k;
    problem.batch = plan->batch;
    problem.alpha = host_factor(plan->alpha, plan->alpha_on_device, plan->seed);
    problem.beta = host_factor(plan->beta, plan->beta_on_device, plan->seed);
    problem.a = input_of(&plan->a, IN_A);
    problem.b = input_of(&plan->b, IN_B);
    problem.d = (jitgemm_output){nowhere(IN_D, d->type, d->offset), d->type, d->order, d->ld, d->batch_stride};
    if (plan->c.type) problem.c = input_of(&plan->c, IN_C);
    if (bias->type)
        problem.bias = (jitgemm_vector){nowhere(IN_BIAS, bias->type, bias->offset), bias->type, plan->bias_axis,
                                        bias->batch_stride};
    problem.activation = plan->activation;
    problem.gated = plan->is_gated;
    problem.a_scales = scales_of(&plan->a_scales, IN_A_SCALES);
    problem.b_scales = jg_order_is_packed(plan->b.order) ? (jitgemm_scales){.scaling = plan->b_scales.scaling}
                                                         : scales_of(&plan->b_scales, IN_B_SCALES);
    if (plan->d_scale != 0) problem.d_scale = other;
    if (plan->alpha_on_device) problem.device_alpha = other;
    if (plan->beta_on_device) problem.device_beta = other;
    if (plan->groups) problem.group_offsets = other;
    problem.group_offsets_are_ends = plan->groups && plan->has_group_ends;
    if (plan->source_rows) problem.a_row_indices = other;
    problem.a_rows = plan->source_rows;
    if (!plan->has_pointer_arrays) return problem;
    problem.pointer_arrays = 1;
    problem.a.data = nowhere(IN_A, JITGEMM_F64, 0);
    problem.b.data = nowhere(IN_B, JITGEMM_F64, 0);
    problem.d.data = nowhere(IN_D, JITGEMM_F64, 0);
    if (plan->c.type) problem.c.data = nowhere(IN_C, JITGEMM_F64, 0);
    problem.a.batch_stride = problem.b.batch_stride = problem.c.batch_stride = problem.d.batch_stride = 0;
    return problem;
}

static int owner_of(const formula *parsed, int operand) {
    static const char prefix[] = "old_";
    const char *name = parsed->operands[operand].name;
    if (strcmp(name, "d") == 0) return OWNED_BY_D;
    for (int index = 0; index < parsed->operand_count && strncmp(name, prefix, strlen(prefix)) == 0; ++index)
        if (strcmp(name + strlen(prefix), parsed->operands[index].name) == 0) return index;
    return operand;
}

bound_program *product_plan_bind_program(const product_plan *plan, jitgemm_problem *problem) {
    if (!*plan->program.text) return NULL;
    bound_program *self = must_allocate(sizeof *self);
    formula_parse(plan->program.text, &self->formula);
    const char *text = plan->seed % 2 ? self->formula.bare_text : plan->program.text;
    jg_error error;
    const jitgemm_status status = jg_program_parse(text, &self->epilogue, &error);
    if (status != JITGEMM_OK) fprintf(stderr, "%s: %s\n", text, error.message);
    MUST(status);

    for (int index = 0; index < self->formula.operand_count; ++index) {
        const formula_operand *operand = &self->formula.operands[index];
        const int owner = self->owners[index] = owner_of(&self->formula, index);
        const jitgemm_input at =
            owner == OWNED_BY_D ? input_of(&plan->d, IN_D) : input_of(&plan->operands[owner], IN_OPERANDS + owner);
        self->operands[index] =
            (jitgemm_operand){operand->name, at.data, at.type, operand->extent, at.ld, at.batch_stride};
    }
    problem->epilogue = &self->epilogue;
    problem->operands = self->operands;
    problem->operand_count = self->formula.operand_count;
    return self;
}

/* ---- As text ---- */

static void print_layout(const char *name, const char *kind, const matrix_layout *layout) {
    static const char *const orders[] = {"", " row-major", " column-major", " packed"};
    const bool broadcast = layout->batch_stride == JITGEMM_BROADCAST;
    fprintf(stderr, "; %s %s%s ld %" PRId64 " batch_stride %" PRId64 "%s offset %" PRId64, name, kind,
            orders[layout->order], layout->ld, broadcast ? 0 : layout->batch_stride, broadcast ? " (broadcast)" : "",
            layout->offset);
}

static void print_matrix(const char *name, const matrix_layout *layout) {
    if (layout->type) print_layout(name, number_name(layout->type), layout);
}

static void print_scales(const char *name, const scales_plan *scales) {
    static const char *const scalings[] = {"", "tensor", "channel", "1x32", "1x64", "1x128", "128x128"};
    if (scales->scaling) print_layout(name, scalings[scales->scaling], &scales->layout);
}

void product_plan_print(const product_plan *plan) {
    static const char *const activations[] = {"", "; ReLU", "; GELU (tanh)", "; GELU (erf)", "; SiLU"};
    static const char *const groupings[] = {"", "; groups of all rows", "; groups of some rows",
                                            "; groups with bad offsets"};
    flockfile(stderr);
    fprintf(stderr, "%" PRId64 "x%" PRId64 "x%" PRId64 " batch %" PRId64 " math %d %salpha %g %sbeta %g", plan->m,
            plan->n, plan->k, plan->batch, (int)plan->math, plan->alpha_on_device ? "device " : "", plan->alpha,
            plan->beta_on_device ? "device " : "", plan->beta);
    print_matrix("A", &plan->a);
    print_matrix("B", &plan->b);
    print_matrix("D", &plan->d);
    print_matrix("C", &plan->c);
    print_matrix(plan->bias_axis == JITGEMM_PER_ROW ? "bias per row" : "bias per column", &plan->bias);
    print_scales("A's scales", &plan->a_scales);
    print_scales("B's scales", &plan->b_scales);
    if (*plan->program.text) fprintf(stderr, "; program \"%s\"", plan->program.text);
    for (int index = 0; index < FORMULA_OPERANDS; ++index) print_matrix("operand", &plan->operands[index]);
    if (plan->source_rows) fprintf(stderr, "; gathered from %" PRId64 " rows", plan->source_rows);
    if (plan->has_group_ends) fprintf(stderr, "; with the groups' ends");
    if (plan->has_pointer_arrays) fprintf(stderr, "; by pointers");
    if (plan->d_scale != 0) fprintf(stderr, "; d_scale %g", plan->d_scale);
    fprintf(stderr, "%s%s%s%s\n", plan->has_zero_points ? "; zero points" : "", activations[plan->activation],
            plan->is_gated ? "; gated" : "", groupings[plan->groups]);
    funlockfile(stderr);
}
