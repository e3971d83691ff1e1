#include "complex_product.h"

#include "calls.h"
#include "core/validate.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* ---- Matrices ---- */

/* Every place that is no element's holds NaN. */
typedef struct values {
    jitgemm_input given;
    int64_t first, count;
    double complex *host;
    CUdeviceptr memory, pointers;
} values;

static double complex *element_of(const values *self, int64_t entry, int64_t row, int64_t column) {
    const bool is_row_major = self->given.order == JITGEMM_ROW_MAJOR;
    return self->host + self->first + entry * self->given.batch_stride +
           (is_row_major ? row : column) * self->given.ld + (is_row_major ? column : row);
}

static CUdeviceptr uploaded(const void *bytes, int64_t count) {
    CUdeviceptr memory = 0;
    jg_error error;
    MUST(jg_driver.cuMemAlloc(&memory, (size_t)jg_max(count, 1)));
    MUST(jg_memory_write(&(jg_stream){.handle = device.stream}, memory, bytes, (size_t)count, &error));
    return memory;
}

static CUdeviceptr uploaded_as(jitgemm_type type, const double complex *numbers, int64_t count) {
    float complex *narrow = must_allocate((count + 1) * (int64_t)sizeof *narrow);
    for (int64_t index = 0; index < count; ++index) narrow[index] = (float complex)numbers[index];
    const CUdeviceptr memory = uploaded(type == JITGEMM_CF32 ? (void *)narrow : numbers, count * jg_type_bytes(type));
    free(narrow);
    return memory;
}

/* Without `random`, the elements are NaN too. */
static values create_values(const complex_plan *plan, char order, int64_t rows, int64_t columns, generator *random) {
    const int64_t ld = jg_max(order == 'r' ? columns : rows, 1) + plan->padding;
    const int64_t stride = ld * jg_max(order == 'r' ? rows : columns, 1) + plan->padding;
    values self = {{NULL, plan->type, order == 'r' ? JITGEMM_ROW_MAJOR : JITGEMM_COL_MAJOR, ld, stride},
                   plan->padding,
                   .count = plan->padding + plan->batch * stride};
    self.host = must_allocate(self.count * (int64_t)sizeof *self.host);
    for (int64_t index = 0; index < self.count; ++index) self.host[index] = NAN + NAN * I;
    const double unit = plan->is_inexact ? 0.1 : 1;
    for (int64_t index = 0; random && index < plan->batch * rows * columns; ++index) {
        const double real = (double)random_between(random, -9, 9);
        *element_of(&self, index / columns / rows, index / columns % rows, index % columns) =
            unit * (real + (double)random_between(random, -9, 9) * I);
    }
    self.memory = uploaded_as(plan->type, self.host, self.count);
    uint64_t *pointers = must_allocate(plan->batch * (int64_t)sizeof *pointers);
    for (int64_t entry = 0; entry < plan->batch; ++entry)
        pointers[entry] = self.memory + (uint64_t)((self.first + entry * stride) * jg_type_bytes(plan->type));
    self.given.data = (void *)pointers[0];
    self.pointers = uploaded(pointers, plan->batch * (int64_t)sizeof *pointers);
    free(pointers);
    return self;
}

static jitgemm_input input_of(const complex_plan *plan, const values *self) {
    const jitgemm_input by_pointers = {(void *)self->pointers, plan->type, self->given.order, self->given.ld, 0};
    return plan->has_pointer_arrays ? by_pointers : self->given;
}

/* For the caller to free. */
static double complex *downloaded(const values *self) {
    const jitgemm_type type = self->given.type;
    double complex *numbers = must_allocate(self->count * (int64_t)sizeof *numbers);
    jg_error error;
    MUST(jg_memory_read(&(jg_stream){.handle = device.stream}, self->memory, numbers,
                        (size_t)(self->count * jg_type_bytes(type)), &error));
    for (int64_t index = self->count - 1; type == JITGEMM_CF32 && index >= 0; --index) {
        float complex narrow;
        memcpy(&narrow, (char *)numbers + index * (int64_t)sizeof narrow, sizeof narrow);
        numbers[index] = narrow;
    }
    return numbers;
}

/* ---- Products ---- */

typedef struct complex_product {
    values of[JG_C + 1];
    CUdeviceptr factors;
    jitgemm_problem problem;
} complex_product;

static complex_product create_product(const complex_plan *plan) {
    generator random = {1};
    generator *inputs = plan->alpha != 0 ? &random : NULL, *addend = plan->beta != 0 ? &random : NULL;
    complex_product self = {.problem = JITGEMM_PROBLEM_INIT};
    self.of[JG_A] = create_values(plan, plan->orders[JG_A], plan->m, plan->k, inputs);
    self.of[JG_B] = create_values(plan, plan->orders[JG_B], plan->k, plan->n, inputs);
    complex_plan padded = *plan;
    padded.padding += plan->d_padding;
    self.of[JG_D] = create_values(&padded, plan->orders[JG_D], plan->m, plan->n, plan->has_c ? NULL : addend);
    self.of[JG_C] = create_values(&padded, plan->orders[JG_D], plan->m, plan->n, addend);
    self.factors = uploaded_as(plan->type, (double complex[]){plan->alpha, plan->beta}, 2);

    jitgemm_problem *p = &self.problem;
    const jitgemm_input d = input_of(plan, &self.of[JG_D]);
    p->m = plan->m, p->n = plan->n, p->k = plan->k, p->batch = plan->batch;
    p->a = input_of(plan, &self.of[JG_A]);
    p->b = input_of(plan, &self.of[JG_B]);
    p->d = (jitgemm_output){(void *)d.data, d.type, d.order, d.ld, d.batch_stride};
    if (plan->has_c) p->c = input_of(plan, &self.of[JG_C]);
    p->pointer_arrays = plan->has_pointer_arrays;
    p->conjugate_a = plan->is_conjugated[JG_A], p->conjugate_b = plan->is_conjugated[JG_B];
    if (plan->has_device_factors) {
        p->device_alpha = (void *)self.factors;
        p->device_beta = (void *)(self.factors + (uint64_t)jg_type_bytes(plan->type));
    } else {
        p->alpha = creal(plan->alpha), p->alpha_imaginary = cimag(plan->alpha);
        p->beta = creal(plan->beta), p->beta_imaginary = cimag(plan->beta);
    }
    return self;
}

static void destroy_product(complex_product *self) {
    for (values *own = self->of; own < self->of + JG_COUNT(self->of); ++own) {
        MUST(jg_driver.cuMemFree(own->memory) || jg_driver.cuMemFree(own->pointers));
        free(own->host);
    }
    MUST(jg_driver.cuMemFree(self->factors));
}

static void apply_reference(const complex_plan *plan, complex_product *self) {
    for (int64_t index = 0; index < plan->batch * plan->m * plan->n; ++index) {
        const int64_t entry = index / plan->n / plan->m, row = index / plan->n % plan->m, column = index % plan->n;
        double complex sum = 0;
        for (int64_t k = 0; k < plan->k && plan->alpha != 0; ++k) {
            const double complex a = *element_of(&self->of[JG_A], entry, row, k),
                                 b = *element_of(&self->of[JG_B], entry, k, column);
            sum += (plan->is_conjugated[JG_A] ? conj(a) : a) * (plan->is_conjugated[JG_B] ? conj(b) : b);
        }
        const double complex c =
            plan->beta != 0 ? *element_of(&self->of[plan->has_c ? JG_C : JG_D], entry, row, column) : 0;
        *element_of(&self->of[JG_D], entry, row, column) = plan->alpha * sum + plan->beta * c;
    }
}

static bool are_alike(double complex got, double complex expected) {
    return got == expected || (isnan(creal(expected)) && isnan(creal(got)) && isnan(cimag(got)));
}

bool complex_call_is_right(jitgemm_runtime *runtime, const complex_plan *plan) {
    complex_product self = create_product(plan);
    const bool is_queued = call_succeeds(runtime, &self.problem, device.stream);
    const values *d = &self.of[JG_D];
    double complex *got = downloaded(d);
    apply_reference(plan, &self);
    int64_t index = 0;
    while (index < d->count && are_alike(got[index], d->host[index])) ++index;
    if (index < d->count)
        fprintf(stderr, "with conjugates %d and %d, place %" PRId64 " of D is %g%+gi, not %g%+gi\n",
                plan->is_conjugated[JG_A], plan->is_conjugated[JG_B], index, creal(got[index]), cimag(got[index]),
                creal(d->host[index]), cimag(d->host[index]));
    free(got);
    destroy_product(&self);
    return is_queued && index == d->count;
}

uint64_t complex_call_digest(jitgemm_runtime *runtime, const complex_plan *plan) {
    complex_product self = create_product(plan);
    MUST(!call_succeeds(runtime, &self.problem, device.stream));
    double complex *got = downloaded(&self.of[JG_D]);
    const uint64_t digest = XXH3_64bits(got, (size_t)self.of[JG_D].count * sizeof *got);
    free(got);
    destroy_product(&self);
    return digest;
}

jg_key complex_key_of(const complex_plan *plan) {
    complex_product self = create_product(plan);
    jg_problem problem;
    jg_error error;
    MUST(jg_validate_problem(&self.problem, &problem, &error));
    destroy_product(&self);
    return jg_key_canonical(&problem.key);
}
