/* The formula of the public header. Sums and activations are in f64, and each other step is in the type that the manual
 * names for it. */
#include "support/numbers.h"
#include "support/product.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct reference {
    product *operands;
    matrix a, b; /* with the values that get multiplied */
    double alpha, beta;
    scale_block a_block, b_block;
    int64_t depth, blocks; /* K is summed in so many blocks of this depth, and in none if the product is zero */
    int64_t batch_period;
    double **sums; /* for each batch entry and row of the periods, once needed: a period of columns for each block */
} reference;

/* ---- Sums ---- */

static double *multiply_row(const reference *self, int64_t batch, int64_t row) {
    const matrix *a = &self->a, *b = &self->b;
    const int64_t columns = b->period.columns;
    double *all = must_allocate(self->blocks * columns * (int64_t)sizeof *all);
    const double *a_row = matrix_row(a, batch, row);
    for (int64_t depth = 0; depth < a->shape.columns; ++depth) {
        const double factor = a_row[depth % a->period.columns], *b_row = matrix_row(b, batch, depth);
        double *restrict sums = all + depth / self->depth * columns;
        if (self->operands->problem.math == JITGEMM_MATH_XOR)
            for (int64_t column = 0; column < columns; ++column) sums[column] += fabs(factor - b_row[column]);
        else
            for (int64_t column = 0; column < columns; ++column) sums[column] += factor * b_row[column];
    }
    return all;
}

/* A row of D, and the batch entry that it belongs to, or its group. */
typedef struct place {
    int64_t batch, row;
} place;

static const double *sums_of(const reference *self, place at) {
    const int64_t rows = self->a.period.rows;
    const double *indices = self->operands->row_indices.values;
    if (indices) at.row = jg_max(0, jg_min((int64_t)indices[at.row], self->a.shape.rows - 1));
    double **sums = &self->sums[at.batch % self->batch_period * rows + at.row % rows];
    if (!*sums) *sums = multiply_row(self, at.batch, at.row);
    return *sums;
}

static double scale_of(const reference *self, place at, int64_t block, int64_t column) {
    const matrix *a = &self->operands->a_scales, *b = &self->operands->b_scales;
    return (a->values ? matrix_at(a, at.batch, at.row / self->a_block.channels, block) : 1) *
           (b->values ? matrix_at(b, at.batch, block, column / self->b_block.channels) : 1);
}

/* ---- The epilogue ---- */

static uint32_t wrapped(double whole) {
    return (uint32_t)(int64_t)whole;
}

static double multiply_add(const reference *self, double left, double right, double addend) {
    switch (self->operands->problem.d.type) {
    case JITGEMM_F64: return fma(left, right, addend);
    case JITGEMM_I32: return (int32_t)(wrapped(left) * wrapped(right) + wrapped(addend));
    default: return fmaf((float)left, (float)right, (float)addend);
    }
}

/* Alpha times the scaled product, for a column of B. */
static scaled_sum accumulator_of(const reference *self, place at, int64_t column) {
    if (self->blocks == 0) return (scaled_sum){0, 0};
    const double *sums = sums_of(self, at) + column % self->b.period.columns;
    if (self->depth == INT64_MAX) {
        const double sum = number_is_integer(self->operands->problem.a.type) ? (int32_t)wrapped(*sums) : *sums;
        return (scaled_sum){self->alpha * scale_of(self, at, 0, column), sum};
    }
    double sum = 0;
    for (int64_t block = 0; block < self->blocks; ++block)
        sum += sums[block * self->b.period.columns] * scale_of(self, at, block, column);
    return (scaled_sum){self->alpha, sum};
}

/* The accumulator plus the bias. */
static double term_of(const reference *self, place at, int64_t column) {
    const matrix *bias = &self->operands->bias;
    const bool is_by_row = self->operands->problem.bias.axis == JITGEMM_PER_ROW;
    const double addend = bias->values ? matrix_at(bias, at.batch, 0, is_by_row ? at.row : column) : 0;
    const scaled_sum accumulator = accumulator_of(self, at, column);
    return multiply_add(self, accumulator.factor, accumulator.sum, addend);
}

static double stored(const reference *self, double value) {
    if (self->operands->d_scale.values) value = (float)value * (float)self->operands->d_scale.values[0];
    return number_store(self->operands->problem.d.type, value);
}

/* Every step after the activation is monotonic, so the ends of its interval lead to the ends of the result's. */
static interval result_of(const reference *self, place at, int64_t column) {
    const product *operands = self->operands;
    const jitgemm_problem *problem = &operands->problem;
    const matrix *source = problem->c.type ? &operands->c : &operands->d;
    const double c = self->beta == 0 ? 0 : matrix_at(source, at.batch, at.row, column);
    const double term = term_of(self, at, column);
    interval value =
        reference_activation(problem->activation, problem->gated ? term : multiply_add(self, self->beta, c, term));
    if (problem->gated) {
        const float up = (float)term_of(self, at, problem->n + column);
        value.low = multiply_add(self, self->beta, c, (float)value.low * up);
        value.high = multiply_add(self, self->beta, c, (float)value.high * up);
    }
    const double first = stored(self, value.low), second = value.high == value.low ? first : stored(self, value.high);
    return (interval){fmin(first, second), fmax(first, second)};
}

/* ---- Programs ---- */

static int64_t table_index(const matrix *table, place at, int64_t column) {
    return matrix_row(table, at.batch, at.row) - table->values + column % table->period.columns;
}

static interval read_element(const matrix *table, place at, int64_t column) {
    const int64_t index = table_index(table, at, column);
    return (interval){table->values[index], (table->ceilings ? table->ceilings : table->values)[index]};
}

static void write_element(matrix *table, place at, int64_t column, interval value) {
    const int64_t index = table_index(table, at, column);
    table->values[index] = value.low;
    if (table->ceilings) table->ceilings[index] = value.high;
}

static interval larger_magnitude(interval largest, interval value) {
    const interval magnitude = operation_apply(operation_named("abs"), &value, JITGEMM_F64);
    if (isnan(largest.low) || isnan(magnitude.low)) return exactly(NAN);
    if (isnan(largest.high) || isnan(magnitude.high)) return ANY_VALUE;
    return interval_rounded((interval){fmax(largest.low, magnitude.low), fmax(largest.high, magnitude.high)},
                            JITGEMM_F32);
}

/* Writes the element of each further output, and returns D's. */
static interval run_program(const reference *self, place at, int64_t column) {
    product *operands = self->operands;
    const jitgemm_problem *problem = &operands->problem;
    const formula *program = &operands->program->formula;
    interval inputs[FORMULA_OPERANDS], values[FORMULA_NODES] = {0};
    for (int index = 0; index < program->operand_count; ++index) {
        const jitgemm_extent extent = program->operands[index].extent;
        inputs[index] =
            read_element(product_operand(operands, index), at, extent == JITGEMM_EXTENT_ROW ? at.row : column);
    }
    const scaled_sum accumulators[2] = {accumulator_of(self, at, column),
                                        accumulator_of(self, at, problem->gated ? problem->n + column : column)};
    formula_evaluate(program, accumulators, inputs, problem->d.type == JITGEMM_F64 ? JITGEMM_F64 : JITGEMM_F32, values);

    for (int index = 0; index < program->operand_count; ++index) {
        const formula_operand *output = &program->operands[index];
        if (output->written_node < 0) continue;
        matrix *table = &operands->operands[index];
        const interval value = values[output->written_node];
        write_element(table, at, column,
                      output->extent == JITGEMM_EXTENT_MATRIX ? interval_stored(value, table->layout.type)
                                                              : larger_magnitude(inputs[index], value));
    }
    return interval_stored(values[program->result_node], problem->d.type);
}

/* ---- Outputs ---- */

static void write_row(const reference *self, place at, matrix *d) {
    for (int64_t column = 0; column < d->period.columns; ++column)
        write_element(d, at, column, (self->operands->program ? run_program : result_of)(self, at, column));
}

static void write_groups(const reference *self, matrix *d) {
    const jitgemm_problem *problem = &self->operands->problem;
    const double *offsets = self->operands->offsets.values;
    int64_t row = problem->group_offsets_are_ends ? 0 : jg_max(0, (int64_t)offsets[0]);
    for (int64_t group = 0; group < problem->batch; ++group)
        for (; row < jg_min((int64_t)offsets[group + 1], problem->m); ++row) write_row(self, (place){group, row}, d);
}

static double *copy_of_table(const matrix *original) {
    const int64_t bytes = matrix_table_size(original) * (int64_t)sizeof(double);
    return memcpy(must_allocate(bytes), original->values, (size_t)bytes);
}

static void prepare_table(matrix *output, bool has_intervals) {
    if (!output->values) matrix_set_constant(output, 0);
    if (has_intervals && !output->ceilings) output->ceilings = copy_of_table(output);
}

static void write_all(const reference *self, matrix *d) {
    product *operands = self->operands;
    prepare_table(d, operands->program || operands->problem.activation > JITGEMM_RELU);
    for (int index = 0; index < operands->problem.operand_count; ++index) {
        const formula_operand *operand = &operands->program->formula.operands[index];
        if (operand->written_node < 0) continue;
        prepare_table(&operands->operands[index], true);
        if (operand->extent == JITGEMM_EXTENT_SCALAR)
            write_element(&operands->operands[index], (place){0, 0}, 0, exactly(0));
    }
    if (self->operands->problem.group_offsets) {
        write_groups(self, d);
        return;
    }
    for (int64_t batch = 0; batch < d->period.batch; ++batch)
        for (int64_t row = 0; row < d->period.rows; ++row) write_row(self, (place){batch, row}, d);
}

/* The caller frees the new table. */
static void round_copy_to_tf32(matrix *input) {
    input->values = copy_of_table(input);
    for (int64_t index = 0; index < matrix_table_size(input); ++index)
        input->values[index] = number_round_to_tf32(input->values[index]);
}

void reference_apply(product *self) {
    const jitgemm_problem *problem = &self->problem;
    reference job = {
        .operands = self,
        .a = self->a,
        .b = self->b,
        .alpha = problem->device_alpha ? self->alpha.values[0] : problem->alpha,
        .beta = problem->device_beta ? self->beta.values[0] : problem->beta,
        .a_block = scale_block_of(problem->a_scales.scaling),
        .b_block = scale_block_of(problem->b_scales.scaling),
        .batch_period = jg_max(self->a.period.batch, self->b.period.batch),
    };
    job.depth = job.a_block.depth;
    job.blocks = job.alpha == 0 || problem->k == 0 ? 0 : 1 + (problem->k - 1) / job.depth;
    const int64_t rows = job.batch_period * self->a.period.rows;
    job.sums = (double **)must_allocate(rows * (int64_t)sizeof *job.sums);
    const bool rounds_inputs = problem->math == JITGEMM_MATH_TF32 && job.blocks > 0;
    if (rounds_inputs) {
        round_copy_to_tf32(&job.a);
        round_copy_to_tf32(&job.b);
    }

    write_all(&job, &self->d);

    if (rounds_inputs) {
        free(job.a.values);
        free(job.b.values);
    }
    for (int64_t row = 0; row < rows; ++row) free(job.sums[row]);
    free((void *)job.sums);
}

void reference_gemm(const jitgemm_problem *problem, const matrix *a, const matrix *b, const matrix *bias, matrix *d) {
    product borrowed = {.a = *a, .b = *b, .d = *d, .bias = *bias, .problem = *problem};
    reference_apply(&borrowed);
    *d = borrowed.d;
}

bool product_is_right(product *self, CUstream stream) {
    reference_apply(self);
    MUST(jg_driver.cuStreamSynchronize(stream));
    bool is_right = matrix_matches(&self->d);
    for (int index = 0; index < self->problem.operand_count; ++index) {
        if (!self->operands[index].allocation || matrix_matches(&self->operands[index])) continue;
        fprintf(stderr, "in the operand %s\n", self->program->operands[index].name);
        is_right = false;
    }
    return is_right;
}
