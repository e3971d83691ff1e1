#include "support/weights.h"

#include "core/pack.h"
#include "support/numbers.h"

#include <stdlib.h>
#include <string.h>

enum { ANY_INTEGER = 255 };

static matrix create_source(jitgemm_type type, matrix_shape shape, generator *random) {
    const bool is_row_major = one_in(random, 2);
    const int64_t unit = number_per_byte(type), inner = is_row_major ? shape.columns : shape.rows;
    matrix_layout layout = {.type = type, .order = is_row_major ? JITGEMM_ROW_MAJOR : JITGEMM_COL_MAJOR};
    layout.unguarded = true;
    if (inner % unit || one_in(random, 2)) {
        layout.ld = jg_round_up(inner, unit) + unit * random_between(random, 0, 3);
        layout.batch_stride = layout.ld * (is_row_major ? shape.rows : shape.columns);
        layout.batch_stride += unit * random_between(random, 0, 3);
    }
    if (one_in(random, 6)) layout.batch_stride = JITGEMM_BROADCAST;
    return matrix_create_on_host(layout, shape, ROLE_B);
}

quantised_weights weights_create(const product_plan *plan, generator *random) {
    const matrix_shape groups = product_plan_scales_shape(plan, ROLE_B);
    quantised_weights self = {.problem = product_plan_problem(plan)};
    if (plan->b.batch_stride == JITGEMM_BROADCAST) self.problem.batch = 1;
    self.integers = create_source(plan->b.type, product_plan_b_shape(plan), random);
    matrix_set_random(&self.integers, random, ANY_INTEGER);
    self.scales = create_source(plan->a.type, groups, random);
    matrix_set_scales(&self.scales, random);
    if (plan->has_zero_points) {
        self.zero_points = create_source(plan->b.type, groups, random);
        matrix_set_random(&self.zero_points, random, ANY_INTEGER);
    }
    return self;
}

void weights_destroy(quantised_weights *self) {
    matrix_destroy(&self->integers);
    matrix_destroy(&self->scales);
    matrix_destroy(&self->zero_points);
}

static double weight_at(const quantised_weights *self, int64_t batch, int64_t depth, int64_t column) {
    const int64_t group = depth / scale_block_of(self->problem.b_scales.scaling).depth;
    const double zero_point = self->zero_points.values ? matrix_at(&self->zero_points, batch, group, column) : 0;
    return number_round(self->problem.a.type, (matrix_at(&self->integers, batch, depth, column) - zero_point) *
                                                  matrix_at(&self->scales, batch, group, column));
}

void weights_dequantise(const quantised_weights *self, matrix *b) {
    matrix_set_constant(b, 0);
    for (int64_t batch = 0; batch < b->period.batch; ++batch)
        for (int64_t depth = 0; depth < b->period.rows; ++depth)
            for (int64_t column = 0; column < b->period.columns; ++column)
                matrix_row(b, batch, depth)[column] = weight_at(self, batch, depth, column);
}

unsigned char *weights_pack(const quantised_weights *self, int64_t *bytes) {
    const matrix *sources[] = {&self->integers, &self->scales, &self->zero_points};
    const int count = self->zero_points.values ? 3 : 2;
    unsigned char *memory[JG_COUNT(sources)];
    jitgemm_input inputs[JG_COUNT(sources)];
    for (int index = 0; index < count; ++index) {
        const matrix_layout *layout = &sources[index]->layout;
        memory[index] = matrix_bytes(sources[index]);
        inputs[index] = (jitgemm_input){memory[index] + sources[index]->first_byte, layout->type, layout->order,
                                        layout->ld, layout->batch_stride};
    }

    jg_error error;
    MUST(jg_packed_size(&self->problem, bytes, &error));
    unsigned char *packed = memset(must_allocate(*bytes), 0xff, (size_t)*bytes);
    MUST(jg_pack(&self->problem, &inputs[0], &inputs[1], count == 3 ? &inputs[2] : NULL, packed, *bytes, &error));
    for (int index = 0; index < count; ++index) free(memory[index]);
    return packed;
}
