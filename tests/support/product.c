#include "support/product.h"

#include "support/numbers.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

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

/* `region` keeps the operands far apart. */
static void *nowhere(const matrix_layout *layout, uint64_t region) {
    return (void *)((region << 44) + (uint64_t)number_bytes(layout->type, layout->offset));
}

jitgemm_problem product_plan_problem(const product_plan *plan) {
    jitgemm_problem problem = JITGEMM_PROBLEM_INIT;
    const matrix_layout *a = &plan->a, *b = &plan->b, *d = &plan->d;
    problem.math = plan->math;
    problem.m = plan->m;
    problem.n = plan->n;
    problem.k = plan->k;
    problem.batch = plan->batch;
    problem.alpha = plan->alpha;
    problem.beta = plan->beta;
    problem.a = (jitgemm_input){nowhere(a, 1), a->type, a->order, a->ld, a->batch_stride};
    problem.b = (jitgemm_input){nowhere(b, 2), b->type, b->order, b->ld, b->batch_stride};
    problem.d = (jitgemm_output){nowhere(d, 3), d->type, d->order, d->ld, d->batch_stride};
    if (plan->bias.type) problem.bias = (jitgemm_vector){nowhere(&plan->bias, 4), plan->bias.type, plan->bias_axis, 0};
    return problem;
}

static void print_layout(const char *name, const matrix_layout *layout) {
    const bool broadcast = layout->batch_stride == JITGEMM_BROADCAST;
    fprintf(stderr, "; %s %s %s ld %" PRId64 " batch_stride %" PRId64 "%s offset %" PRId64, name,
            number_name(layout->type), layout->order == JITGEMM_ROW_MAJOR ? "row-major" : "column-major", layout->ld,
            broadcast ? 0 : layout->batch_stride, broadcast ? " (broadcast)" : "", layout->offset);
}

void product_plan_print(const product_plan *plan) {
    flockfile(stderr);
    fprintf(stderr, "%" PRId64 "x%" PRId64 "x%" PRId64 " batch %" PRId64 " math %d alpha %g beta %g", plan->m, plan->n,
            plan->k, plan->batch, (int)plan->math, plan->alpha, plan->beta);
    print_layout("A", &plan->a);
    print_layout("B", &plan->b);
    print_layout("D", &plan->d);
    if (plan->bias.type)
        fprintf(stderr, "; bias %s per %s offset %" PRId64, number_name(plan->bias.type),
                plan->bias_axis == JITGEMM_PER_ROW ? "row" : "column", plan->bias.offset);
    fputc('\n', stderr);
    funlockfile(stderr);
}

static matrix create_operand(matrix_layout layout, matrix_shape shape, matrix_role role, generator *random,
                             int magnitude) {
    matrix operand = matrix_create(layout, shape, role);
    if (magnitude > 0) matrix_set_random(&operand, random, magnitude);
    matrix_upload(&operand);
    return operand;
}

product product_create(const product_plan *plan) {
    generator random = {plan->seed};
    const int a = plan->alpha == 0 ? 0 : plan->a_magnitude ? plan->a_magnitude : plan->magnitude;
    const int b = plan->alpha == 0 ? 0 : plan->b_magnitude ? plan->b_magnitude : plan->magnitude;
    const int addend = plan->beta == 0 ? 0 : plan->magnitude;
    product self = {.problem = product_plan_problem(plan)};
    self.a = create_operand(plan->a, (matrix_shape){plan->batch, plan->m, plan->k}, ROLE_A, &random, a);
    self.b = create_operand(plan->b, (matrix_shape){plan->batch, plan->k, plan->n}, ROLE_B, &random, b);
    self.d = create_operand(plan->d, (matrix_shape){plan->batch, plan->m, plan->n}, ROLE_OTHER, &random, addend);
    self.problem.a.data = matrix_data(&self.a);
    self.problem.b.data = matrix_data(&self.b);
    self.problem.d.data = matrix_data(&self.d);
    if (plan->bias.type) {
        const matrix_shape shape = {1, 1, plan->bias_axis == JITGEMM_PER_ROW ? plan->m : plan->n};
        self.bias = create_operand(plan->bias, shape, ROLE_OTHER, &random, plan->magnitude);
        self.problem.bias.data = matrix_data(&self.bias);
    }
    return self;
}

void product_destroy(product *self) {
    matrix_destroy(&self->a);
    matrix_destroy(&self->b);
    matrix_destroy(&self->d);
    matrix_destroy(&self->bias);
}

/* One period of a row of A times B. */
static void multiply_row(jitgemm_math math, const matrix *a, const matrix *b, int64_t batch, int64_t row,
                         int64_t columns, double *restrict sums) {
    const double *a_row = matrix_row(a, batch, row);
    for (int64_t depth = 0; depth < a->shape.columns; ++depth) {
        const double factor = a_row[depth % a->period.columns], *b_row = matrix_row(b, batch, depth);
        if (math == JITGEMM_MATH_XOR)
            for (int64_t column = 0; column < columns; ++column) sums[column] += fabs(factor - b_row[column]);
        else
            for (int64_t column = 0; column < columns; ++column) sums[column] += factor * b_row[column];
    }
}

/* A copy of the table, which the caller frees. */
static matrix rounded_to_tf32(const matrix *input) {
    matrix rounded = *input;
    const int64_t count = input->period.batch * input->period.rows * input->period.columns;
    rounded.values = must_allocate(count * (int64_t)sizeof(double));
    for (int64_t index = 0; index < count; ++index) rounded.values[index] = number_round_to_tf32(input->values[index]);
    return rounded;
}

static uint32_t wrapped(double whole) {
    return (uint32_t)(int64_t)whole;
}

/* Each step in the type that the API names for it. */
static double finish(const jitgemm_problem *problem, double sum, double bias, double addend) {
    const jitgemm_type type = problem->d.type;
    if (type == JITGEMM_F64) return fma(problem->beta, addend, fma(problem->alpha, sum, bias));
    if (type == JITGEMM_I32)
        return (int32_t)(wrapped(problem->alpha) * wrapped(sum) + wrapped(bias) +
                         wrapped(problem->beta) * wrapped(addend));
    const float narrow_sum = number_is_integer(problem->a.type) ? (float)(int32_t)wrapped(sum) : (float)sum;
    const float value = fmaf((float)problem->beta, (float)addend, fmaf((float)problem->alpha, narrow_sum, (float)bias));
    return number_decode(type, number_encode(type, value));
}

static void multiply(const jitgemm_problem *problem, const matrix *a, const matrix *b, const matrix *bias, matrix *d) {
    const int64_t columns = d->period.columns;
    if (problem->beta == 0) matrix_set_constant(d, 0);
    for (int64_t batch = 0; batch < d->period.batch; ++batch)
        for (int64_t row = 0; row < d->period.rows && columns > 0; ++row) {
            double *sums = must_allocate(columns * (int64_t)sizeof *sums), *results = matrix_row(d, batch, row);
            if (problem->alpha != 0 && problem->k > 0) multiply_row(problem->math, a, b, batch, row, columns, sums);
            for (int64_t column = 0; column < columns; ++column) {
                const int64_t place = problem->bias.axis == JITGEMM_PER_ROW ? row : column;
                results[column] =
                    finish(problem, sums[column], bias->values ? bias->values[place] : 0, results[column]);
            }
            free(sums);
        }
}

void reference_gemm(const jitgemm_problem *problem, const matrix *a, const matrix *b, const matrix *bias, matrix *d) {
    if (problem->math != JITGEMM_MATH_TF32 || !a->values) {
        multiply(problem, a, b, bias, d);
        return;
    }
    const matrix rounded_a = rounded_to_tf32(a), rounded_b = rounded_to_tf32(b);
    multiply(problem, &rounded_a, &rounded_b, bias, d);
    free(rounded_a.values);
    free(rounded_b.values);
}

bool product_is_right(product *self, CUstream stream) {
    reference_gemm(&self->problem, &self->a, &self->b, &self->bias, &self->d);
    MUST(jg_driver.cuStreamSynchronize(stream));
    return matrix_matches(&self->d);
}
