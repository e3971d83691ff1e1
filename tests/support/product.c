#include "support/product.h"

#include "support/numbers.h"
#include "support/weights.h"

#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

/* With magnitude 0 it holds NaN. */
static void fill(matrix *operand, generator *random, int magnitude) {
    if (magnitude > 0) matrix_set_random(operand, random, magnitude);
    matrix_upload(operand);
}

static matrix create_operand(matrix_layout layout, matrix_shape shape, matrix_role role, generator *random,
                             int magnitude) {
    matrix operand = matrix_create(layout, shape, role);
    fill(&operand, random, magnitude);
    return operand;
}

static matrix create_scalar(jitgemm_type type, double value) {
    const matrix_layout layout = {.type = type, .order = JITGEMM_ROW_MAJOR, .offset = 1, .unguarded = true};
    matrix scalar = matrix_create(layout, (matrix_shape){1, 1, 1}, ROLE_OTHER);
    matrix_set_constant(&scalar, value);
    matrix_upload(&scalar);
    return scalar;
}

/* For a bias or scales, whose batch_stride of 0 does not mean packed. */
static matrix_layout shared_unless_strided(matrix_layout layout) {
    if (layout.batch_stride == 0) layout.batch_stride = JITGEMM_BROADCAST;
    return layout;
}

/* ---- Inputs ---- */

static bool product_counts(const product_plan *plan) {
    return plan->alpha != 0 && plan->k > 0;
}

static matrix create_scales(const product_plan *plan, matrix_role input, generator *random) {
    matrix_layout layout = shared_unless_strided(input == ROLE_A ? plan->a_scales.layout : plan->b_scales.layout);
    layout.type = JITGEMM_F32;
    matrix scales = matrix_create(layout, product_plan_scales_shape(plan, input), input);
    if (product_counts(plan)) matrix_set_scales(&scales, random);
    matrix_upload(&scales);
    return scales;
}

static void create_packed_weights(product *self, const product_plan *plan, generator *random) {
    quantised_weights weights = weights_create(plan, random);
    const matrix_layout values = {plan->a.type, JITGEMM_ROW_MAJOR, .batch_stride = plan->b.batch_stride};
    self->b = matrix_create_on_host(values, product_plan_b_shape(plan), ROLE_B);
    weights_dequantise(&weights, &self->b);

    int64_t bytes;
    unsigned char *packed = weights_pack(&weights, &bytes);
    const matrix_layout layout = {JITGEMM_U8, JITGEMM_ROW_MAJOR, .offset = number_bytes(plan->b.type, plan->b.offset),
                                  .unguarded = plan->b.unguarded};
    self->packed = create_operand(layout, (matrix_shape){1, 1, bytes}, ROLE_OTHER, random, 0);
    if (product_counts(plan)) matrix_upload_bytes(&self->packed, packed);
    free(packed);
    weights_destroy(&weights);
}

static void create_inputs(product *self, const product_plan *plan, generator *random) {
    jitgemm_problem *problem = &self->problem;
    const bool is_packed = jg_order_is_packed(plan->b.order);
    const int a = plan->alpha == 0 ? 0 : plan->a_magnitude ? plan->a_magnitude : plan->magnitude;
    const int b = plan->alpha == 0 ? 0 : plan->b_magnitude ? plan->b_magnitude : plan->magnitude;
    self->a = create_operand(plan->a, product_plan_a_shape(plan), ROLE_A, random, a);
    if (is_packed)
        create_packed_weights(self, plan, random);
    else
        self->b = create_operand(plan->b, product_plan_b_shape(plan), ROLE_B, random, b);
    problem->a.data = matrix_data(&self->a);
    problem->b.data = matrix_data(is_packed ? &self->packed : &self->b);

    if (problem->a_scales.data) self->a_scales = create_scales(plan, ROLE_A, random);
    if (problem->b_scales.data) self->b_scales = create_scales(plan, ROLE_B, random);
    problem->a_scales.data = matrix_data(&self->a_scales);
    problem->b_scales.data = matrix_data(&self->b_scales);
}

/* ---- D, and what the epilogue reads ---- */

/* Results do not repeat along a side that groups or square blocks divide. */
static matrix create_output(const product_plan *plan, matrix_layout layout, generator *random, int magnitude) {
    matrix d = matrix_create(layout, product_plan_d_shape(plan), ROLE_OTHER);
    if (plan->has_no_period) d.period = d.shape;
    if (plan->groups || plan->a_scales.scaling == JITGEMM_SCALE_128X128) d.period.rows = plan->m;
    if (plan->b_scales.scaling == JITGEMM_SCALE_128X128) d.period.columns = plan->n;
    if (plan->groups) matrix_set_constant(&d, NAN); /* the rows in no group need a table too */
    fill(&d, random, magnitude);
    return d;
}

static void create_epilogue(product *self, const product_plan *plan, generator *random) {
    jitgemm_problem *problem = &self->problem;
    const int magnitude = plan->addend_magnitude ? plan->addend_magnitude : plan->magnitude;
    const int c = plan->beta == 0 ? 0 : magnitude;
    self->d = create_output(plan, plan->d, random, plan->c.type ? 0 : c);
    if (plan->c.type) self->c = create_operand(plan->c, product_plan_d_shape(plan), ROLE_OTHER, random, c);
    if (plan->bias.type)
        self->bias = create_operand(shared_unless_strided(plan->bias), product_plan_bias_shape(plan), ROLE_OTHER,
                                    random, magnitude);
    problem->d.data = matrix_data(&self->d);
    problem->c.data = matrix_data(&self->c);
    problem->bias.data = matrix_data(&self->bias);

    const jitgemm_type factors =
        plan->d.type == JITGEMM_F64 || plan->d.type == JITGEMM_I32 ? plan->d.type : JITGEMM_F32;
    if (problem->d_scale) self->d_scale = create_scalar(JITGEMM_F32, plan->d_scale);
    if (problem->device_alpha) self->alpha = create_scalar(factors, plan->alpha);
    if (problem->device_beta) self->beta = create_scalar(factors, plan->beta);
    problem->d_scale = matrix_data(&self->d_scale);
    problem->device_alpha = matrix_data(&self->alpha);
    problem->device_beta = matrix_data(&self->beta);
}

matrix *product_operand(product *self, int index) {
    const int owner = self->program->owners[index];
    return owner == OWNED_BY_D ? &self->d : &self->operands[owner];
}

static matrix create_program_operand(const product_plan *plan, const formula_operand *operand, matrix_layout layout) {
    const bool is_matrix = operand->extent == JITGEMM_EXTENT_MATRIX, is_written = operand->written_node >= 0;
    if (is_matrix && is_written) return create_output(plan, layout, NULL, 0);
    matrix created = matrix_create(is_matrix ? layout : shared_unless_strided(layout),
                                   product_plan_operand_shape(plan, operand->extent), ROLE_OTHER);
    if (plan->has_no_period) created.period = created.shape;
    if (is_written) matrix_set_constant(&created, 1e30); /* an amax that keeps its old value is too large */
    matrix_upload(&created);
    return created;
}

static void create_program(product *self, const product_plan *plan, generator *random) {
    bound_program *program = self->program = product_plan_bind_program(plan, &self->problem);
    for (int index = 0; index < self->problem.operand_count; ++index)
        if (program->owners[index] == index)
            self->operands[index] =
                create_program_operand(plan, &program->formula.operands[index], plan->operands[index]);
    for (int index = 0; index < self->problem.operand_count; ++index) {
        matrix *operand = product_operand(self, index);
        program->operands[index].data = matrix_data(operand);
        if (!program->formula.operands[index].is_read) continue;
        matrix_set_fractions(operand, random, -1);
        matrix_upload(operand);
    }
}

/* ---- Groups ---- */

static int compare_offsets(const void *left, const void *right) {
    const double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

/* One that is too high ends all later groups, so only the last few are. */
static void spoil_offsets(double *offsets, int64_t groups, int64_t rows, generator *random) {
    for (int64_t index = 0; index <= groups; ++index) {
        const double low[] = {-1, INT32_MIN, -offsets[index], floor(offsets[index] / 2)};
        const double high[] = {(double)(rows + 1), (double)(rows + 1000), INT32_MAX};
        if (one_in(random, 3)) offsets[index] = RANDOM_ITEM(random, low);
        if (index >= jg_max(groups - 1, 1) && one_in(random, 2)) offsets[index] = RANDOM_ITEM(random, high);
    }
}

void product_regroup(product *self, grouping groups, generator *random) {
    const int64_t count = self->problem.batch, rows = self->problem.m;
    matrix_set_constant(&self->offsets, 0);
    double *offsets = self->offsets.values;
    for (int64_t index = 0; index <= count; ++index) {
        const int64_t row = random_between(random, 0, rows);
        const bool is_empty = index > 1 && one_in(random, 4);
        offsets[index] = is_empty ? offsets[index - 1] : (double)(one_in(random, 5) ? row / 64 * 64 : row);
    }
    qsort(offsets, (size_t)count + 1, sizeof *offsets, compare_offsets);
    if (groups == GROUPS_OF_ALL_ROWS) {
        offsets[0] = 0;
        offsets[count] = (double)rows;
    }
    if (groups == GROUPS_WITH_BAD_OFFSETS) spoil_offsets(offsets, count, rows, random);
    matrix_upload(&self->offsets);
}

/* A few are out of range. */
static matrix create_row_indices(const product_plan *plan, generator *random) {
    const matrix_layout layout = {JITGEMM_I32, JITGEMM_ROW_MAJOR, .offset = 1, .unguarded = true};
    const double strays[] = {-1, INT32_MIN, (double)plan->source_rows, INT32_MAX};
    matrix indices = matrix_create(layout, (matrix_shape){1, 1, plan->m}, ROLE_A);
    matrix_set_constant(&indices, 0);
    for (int64_t row = 0; row < plan->m; ++row)
        indices.values[row] =
            one_in(random, 16) ? RANDOM_ITEM(random, strays) : (double)random_between(random, 0, plan->source_rows - 1);
    matrix_upload(&indices);
    return indices;
}

/* ---- Arrays of pointers ---- */

static void *point_to_entries(const matrix *operand, int64_t batch, matrix *array) {
    if (!operand->allocation) return NULL;
    const int64_t bytes = batch * (int64_t)sizeof(uint64_t);
    const int64_t stride_bytes =
        operand->shape.batch > 1 ? number_bytes(operand->layout.type, operand->batch_stride) : 0;
    uint64_t *pointers = must_allocate(bytes);
    for (int64_t entry = 0; entry < batch; ++entry)
        pointers[entry] = (uintptr_t)matrix_data(operand) + (uint64_t)(entry * stride_bytes);
    const matrix_layout layout = {JITGEMM_U8, JITGEMM_ROW_MAJOR, .offset = sizeof(uint64_t), .unguarded = true};
    *array = matrix_create(layout, (matrix_shape){1, 1, bytes}, ROLE_OTHER);
    matrix_upload_bytes(array, pointers);
    free(pointers);
    return matrix_data(array);
}

static void create_pointer_arrays(product *self) {
    jitgemm_problem *problem = &self->problem;
    problem->a.data = point_to_entries(&self->a, problem->batch, &self->arrays[JG_A]);
    problem->b.data = point_to_entries(&self->b, problem->batch, &self->arrays[JG_B]);
    problem->d.data = point_to_entries(&self->d, problem->batch, &self->arrays[JG_D]);
    problem->c.data = point_to_entries(&self->c, problem->batch, &self->arrays[JG_C]);
}

/* ---- The whole ---- */

product product_create(const product_plan *plan) {
    generator random = {plan->seed};
    product self = {.problem = product_plan_problem(plan)};
    create_inputs(&self, plan, &random);
    create_epilogue(&self, plan, &random);
    create_program(&self, plan, &random);
    if (plan->groups) {
        const matrix_layout layout = {JITGEMM_I32, JITGEMM_ROW_MAJOR, .offset = 1, .unguarded = true};
        self.offsets = matrix_create(layout, (matrix_shape){1, 1, plan->batch + 1}, ROLE_A);
        self.problem.group_offsets = (const int32_t *)matrix_data(&self.offsets) + plan->has_group_ends;
        product_regroup(&self, plan->groups, &random);
    }
    if (plan->source_rows) self.row_indices = create_row_indices(plan, &random);
    self.problem.a_row_indices = matrix_data(&self.row_indices);
    if (plan->has_pointer_arrays) create_pointer_arrays(&self);
    return self;
}

product product_create_inexact(const product_plan *plan) {
    generator random = {1};
    product self = product_create(plan);
    matrix *rounded[] = {&self.a, &self.b, &self.a_scales, &self.b_scales, &self.c, &self.bias};
    for (int index = 0; index < JG_COUNT(rounded); ++index) {
        if (!rounded[index]->allocation) continue;
        matrix_set_fractions(rounded[index], &random, -1);
        matrix_upload(rounded[index]);
    }
    return self;
}

uint64_t product_digest(product *self, CUstream stream) {
    MUST(jg_driver.cuStreamSynchronize(stream));
    matrix_download(&self->d);
    for (int64_t index = 0; index < matrix_table_size(&self->d); ++index) MUST(!isfinite(self->d.values[index]));
    return XXH3_64bits(self->d.values, (size_t)matrix_table_size(&self->d) * sizeof(double));
}

void product_destroy(product *self) {
    matrix *all[] = {&self->a,        &self->b,        &self->d,          &self->c,     &self->bias,
                     &self->a_scales, &self->b_scales, &self->d_scale,    &self->alpha, &self->beta,
                     &self->offsets,  &self->packed,   &self->row_indices};
    for (int index = 0; index < JG_COUNT(all); ++index) matrix_destroy(all[index]);
    for (int index = 0; index < FORMULA_OPERANDS; ++index) matrix_destroy(&self->operands[index]);
    for (int index = 0; index < JG_COUNT(self->arrays); ++index) matrix_destroy(&self->arrays[index]);
    free(self->program);
}
