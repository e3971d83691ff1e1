#include "support/product.h"

#include "support/numbers.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

product_plan product_plan_of(int64_t m, int64_t n, int64_t k, const char *orders, jitgemm_type in, jitgemm_type out) {
    product_plan plan = {.m = m, .n = n, .k = k, .batch = 1, .alpha = 1, .magnitude = 2, .seed = 1};
    matrix_layout *layouts[] = {&plan.a, &plan.b, &plan.d};
    for (int index = 0; index < JG_COUNT(layouts); ++index) {
        layouts[index]->type = layouts[index] == &plan.d ? out : in;
        layouts[index]->order = orders[index] == 'r' ? JITGEMM_ROW_MAJOR : JITGEMM_COL_MAJOR;
    }
    return plan;
}

/* `region` keeps the operands far apart. */
static void *nowhere(const matrix_layout *layout, uint64_t region) {
    return (void *)((region << 44) + (uint64_t)(layout->offset * number_bytes(layout->type)));
}

jitgemm_problem product_plan_problem(const product_plan *plan) {
    jitgemm_problem problem = JITGEMM_PROBLEM_INIT;
    const matrix_layout *a = &plan->a, *b = &plan->b, *d = &plan->d;
    problem.m = plan->m;
    problem.n = plan->n;
    problem.k = plan->k;
    problem.batch = plan->batch;
    problem.alpha = plan->alpha;
    problem.beta = plan->beta;
    problem.a = (jitgemm_input){nowhere(a, 1), a->type, a->order, a->ld, a->batch_stride};
    problem.b = (jitgemm_input){nowhere(b, 2), b->type, b->order, b->ld, b->batch_stride};
    problem.d = (jitgemm_output){nowhere(d, 3), d->type, d->order, d->ld, d->batch_stride};
    if (plan->bias.type) problem.bias = (jitgemm_vector){nowhere(&plan->bias, 4), plan->bias.type, plan->bias_axis};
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
    fprintf(stderr, "%" PRId64 "x%" PRId64 "x%" PRId64 " batch %" PRId64 " alpha %g beta %g", plan->m, plan->n, plan->k,
            plan->batch, plan->alpha, plan->beta);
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
    const int inputs = plan->alpha != 0 ? plan->magnitude : 0, addend = plan->beta != 0 ? plan->magnitude : 0;
    product self = {.problem = product_plan_problem(plan)};
    self.a = create_operand(plan->a, (matrix_shape){plan->batch, plan->m, plan->k}, ROLE_A, &random, inputs);
    self.b = create_operand(plan->b, (matrix_shape){plan->batch, plan->k, plan->n}, ROLE_B, &random, inputs);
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
static void multiply_row(const matrix *a, const matrix *b, int64_t batch, int64_t row, int64_t columns,
                         double *restrict sums) {
    const double *a_row = matrix_row(a, batch, row);
    for (int64_t depth = 0; depth < a->shape.columns; ++depth) {
        const double factor = a_row[depth % a->period.columns], *b_row = matrix_row(b, batch, depth);
        for (int64_t column = 0; column < columns; ++column) sums[column] += factor * b_row[column];
    }
}

void reference_gemm(const jitgemm_problem *problem, const matrix *a, const matrix *b, const matrix *bias, matrix *d) {
    const int64_t columns = d->period.columns;
    if (problem->beta == 0) matrix_set_constant(d, 0);
    for (int64_t batch = 0; batch < d->period.batch; ++batch)
        for (int64_t row = 0; row < d->period.rows && columns > 0; ++row) {
            double *sums = must_allocate(columns * (int64_t)sizeof *sums), *results = matrix_row(d, batch, row);
            if (problem->alpha != 0 && problem->k > 0) multiply_row(a, b, batch, row, columns, sums);
            for (int64_t column = 0; column < columns; ++column) {
                double value = problem->alpha * sums[column] + problem->beta * results[column];
                if (bias->values) value += bias->values[problem->bias.axis == JITGEMM_PER_ROW ? row : column];
                results[column] = number_decode(d->layout.type, number_encode(d->layout.type, value));
            }
            free(sums);
        }
}

bool product_is_right(product *self, CUstream stream) {
    reference_gemm(&self->problem, &self->a, &self->b, &self->bias, &self->d);
    MUST(jg_driver.cuStreamSynchronize(stream));
    return matrix_matches(&self->d);
}
