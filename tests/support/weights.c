#include "support/weights.h"

#include "core/pack.h"
#include "support/numbers.h"

#include <math.h>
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

static void set_powers_of_two(matrix *self, int least_exponent, int most_exponent, generator *random) {
    matrix_set_constant(self, 0);
    for (int64_t index = 0; index < matrix_table_size(self); ++index)
        self->values[index] = ldexp(1, (int)random_between(random, least_exponent, most_exponent));
}

/* Any e2m1, and of e4m3 the halves up to 8. */
static void set_floats(matrix *self, generator *random) {
    matrix_set_constant(self, 0);
    for (int64_t index = 0; index < matrix_table_size(self); ++index)
        self->values[index] = self->layout.type == JITGEMM_E2M1
                                  ? number_decode(JITGEMM_E2M1, (uint64_t)random_between(random, 0, 15))
                                  : (double)random_between(random, -16, 16) / 2;
}

static jitgemm_type type_of_scales(const product_plan *plan, generator *random) {
    static const jitgemm_type of_e4m3[] = {JITGEMM_F32, JITGEMM_F16, JITGEMM_BF16, JITGEMM_E8M0};
    if (number_is_integer(plan->b.type))
        return number_bits(plan->a.type) == 16 ? plan->a.type : of_e4m3[random_between(random, 0, 2)];
    if (plan->b.type == JITGEMM_E4M3) return RANDOM_ITEM(random, of_e4m3);
    return plan->b_scales.scaling == JITGEMM_SCALE_1X16 ? JITGEMM_E4M3 : JITGEMM_E8M0;
}

quantised_weights weights_create(const product_plan *plan, generator *random) {
    const matrix_shape groups = product_plan_scales_shape(plan, ROLE_B);
    quantised_weights self = {.problem = product_plan_problem(plan)};
    if (plan->b.batch_stride == JITGEMM_BROADCAST) self.problem.batch = 1;
    self.weights = create_source(plan->b.type, product_plan_b_shape(plan), random);
    if (number_is_integer(plan->b.type))
        matrix_set_random(&self.weights, random, ANY_INTEGER);
    else
        set_floats(&self.weights, random);
    self.scales = create_source(type_of_scales(plan, random), groups, random);
    const bool is_narrow = number_bits(plan->a.type) == 8; /* its elements are then whole, and need no rounding */
    if (is_narrow || self.scales.layout.type == JITGEMM_E8M0)
        set_powers_of_two(&self.scales, is_narrow ? 1 : -2, is_narrow ? 2 : 1, random);
    else
        matrix_set_scales(&self.scales, random);
    if (plan->b_scales.scaling == JITGEMM_SCALE_1X16) {
        self.extras = create_source(JITGEMM_F32, (matrix_shape){groups.batch, 1, 1 + plan->is_gated}, random);
        set_powers_of_two(&self.extras, is_narrow ? 0 : -2, 1, random);
    } else if (plan->has_zero_points && number_is_integer(plan->b.type)) {
        self.extras = create_source(plan->b.type, groups, random);
        matrix_set_random(&self.extras, random, ANY_INTEGER);
    }
    return self;
}

void weights_destroy(quantised_weights *self) {
    for (int source = 0; source < WEIGHT_SOURCES; ++source) matrix_destroy(&self->sources[source]);
}

double weights_at(const quantised_weights *self, int64_t batch, int64_t depth, int64_t column) {
    const scale_block block = scale_block_of(self->problem.b_scales.scaling);
    const double weight = matrix_at(&self->weights, batch, depth, column);
    const double scale = matrix_at(&self->scales, batch, depth / block.depth, column / block.channels);
    if (!number_is_integer(self->problem.b.type))
        return weight * scale *
               (self->extras.values ? matrix_at(&self->extras, batch, 0, column / self->problem.n) : 1);
    const double zero_point = self->extras.values ? matrix_at(&self->extras, batch, depth / block.depth, column) : 0;
    const double element = (weight - zero_point) * scale;
    return number_bits(self->problem.a.type) == 8 ? element : number_round(self->problem.a.type, element);
}

void weights_dequantise(const quantised_weights *self, matrix *b) {
    const jitgemm_scaling scaling = self->problem.b_scales.scaling;
    if (scaling == JITGEMM_SCALE_128X128 || (scaling == JITGEMM_SCALE_1X16 && self->problem.gated))
        b->period.columns = b->shape.columns;
    matrix_set_constant(b, 0);
    for (int64_t batch = 0; batch < b->period.batch; ++batch)
        for (int64_t depth = 0; depth < b->period.rows; ++depth)
            for (int64_t column = 0; column < b->period.columns; ++column)
                matrix_row(b, batch, depth)[column] = weights_at(self, batch, depth, column);
}

jitgemm_input weights_input(const matrix *source, const unsigned char *allocation) {
    const matrix_layout *layout = &source->layout;
    return (jitgemm_input){allocation + source->first_byte, layout->type, layout->order, layout->ld,
                           layout->batch_stride};
}

unsigned char *weights_pack(const quantised_weights *self, int64_t *bytes) {
    const int count = self->extras.values ? WEIGHT_SOURCES : SOURCE_EXTRAS;
    unsigned char *memory[WEIGHT_SOURCES];
    jitgemm_input inputs[WEIGHT_SOURCES];
    for (int index = 0; index < count; ++index) {
        memory[index] = matrix_bytes(&self->sources[index]);
        inputs[index] = weights_input(&self->sources[index], memory[index]);
    }

    jg_error error;
    MUST(jg_packed_size(&self->problem, bytes, &error));
    unsigned char *packed = memset(must_allocate(*bytes), 0xff, (size_t)*bytes);
    const jitgemm_input *extras = count == WEIGHT_SOURCES ? &inputs[SOURCE_EXTRAS] : NULL;
    MUST(jg_pack(&(jg_pack_request){&self->problem, &inputs[0], &inputs[1], extras, packed, *bytes}, &error));
    for (int index = 0; index < count; ++index) free(memory[index]);
    return packed;
}

product_plan weights_random_layer(bool is_version_2, generator *random) {
    static const jitgemm_type integers[] = {JITGEMM_I4, JITGEMM_U4, JITGEMM_I8, JITGEMM_U8};
    const int64_t n = random_between(random, 1, one_in(random, 8) ? 140 : 4);
    const int64_t k = one_in(random, 4) ? 32 * random_between(random, 1, 8) : random_between(random, 1, 400);
    product_plan plan = product_plan_of(1, n, k, "rcr", one_in(random, 2) ? JITGEMM_F16 : JITGEMM_BF16, JITGEMM_F32);
    jitgemm_scaling *scaling = &plan.b_scales.scaling;
    if (!is_version_2) {
        plan.b = (matrix_layout){.type = RANDOM_ITEM(random, integers), .order = JITGEMM_PACKED_V1};
        *scaling = (jitgemm_scaling)random_between(random, JITGEMM_SCALE_CHANNEL, JITGEMM_SCALE_1X128);
    } else if (one_in(random, 2)) {
        plan.b = (matrix_layout){.type = JITGEMM_E2M1, .order = JITGEMM_PACKED_V2};
        *scaling = one_in(random, 2) ? JITGEMM_SCALE_1X16 : JITGEMM_SCALE_1X32;
    } else {
        plan.b = (matrix_layout){.type = JITGEMM_E4M3, .order = JITGEMM_PACKED_V2};
        *scaling = (jitgemm_scaling)random_between(random, JITGEMM_SCALE_TENSOR, JITGEMM_SCALE_128X128);
    }
    if (is_version_2 && one_in(random, 3)) {
        plan.a.type = one_in(random, 2) ? JITGEMM_E4M3 : JITGEMM_I8;
        if (plan.b.type == JITGEMM_E4M3) {
            plan.b.type = one_in(random, 2) ? JITGEMM_I4 : JITGEMM_U4;
            *scaling = (jitgemm_scaling)random_between(random, JITGEMM_SCALE_CHANNEL, JITGEMM_SCALE_1X128);
        }
    }
    plan.batch = random_between(random, 1, 3);
    plan.has_zero_points = one_in(random, 2);
    plan.is_gated = one_in(random, 3) && plan.a.type != JITGEMM_I8;
    return plan;
}

void weights_use_every_value(quantised_weights *self, int least_exponent, int most_exponent, generator *random) {
    for (matrix *source = self->sources; source < self->sources + WEIGHT_SOURCES && source->values; ++source) {
        const jitgemm_type type = source->layout.type;
        const bool is_narrow = number_bits(type) == 4 || type == JITGEMM_E4M3;
        for (double *value = source->values; value < source->values + matrix_table_size(source); ++value) {
            const double magnitude =
                ldexp(1 + random_fraction(random) * 0.99, (int)random_between(random, least_exponent, most_exponent));
            do
                *value = is_narrow
                             ? number_decode(type, (uint64_t)random_between(random, 0, (1 << number_bits(type)) - 1))
                             : number_round(type, type != JITGEMM_E8M0 && one_in(random, 4) ? -magnitude : magnitude);
            while (isnan(*value));
        }
    }
}

double weights_narrow_at(const quantised_weights *self, int64_t batch, int64_t depth, int64_t column, double *factor) {
    const jitgemm_problem *p = &self->problem;
    const int64_t group = depth / scale_block_of(p->b_scales.scaling).depth;
    const bool is_integer = number_is_integer(p->b.type);
    double top = 0;
    for (int64_t other = 0; other < self->scales.shape.rows; ++other)
        top = fmax(top, fabs(matrix_at(&self->scales, batch, other, column)));
    if (top == 0) top = 1;
    if (!is_integer) top = ldexp(1, ilogb(top) - (p->b_scales.scaling == JITGEMM_SCALE_1X32));
    const double extra = self->extras.values ? matrix_at(&self->extras, batch, is_integer ? group : 0,
                                                         is_integer ? column : column / p->n)
                                             : !is_integer;
    const double weight = matrix_at(&self->weights, batch, depth, column) - (is_integer ? extra : 0);
    const double scale = matrix_at(&self->scales, batch, group, column) / top, gain = p->a.type == JITGEMM_I8 ? 8 : 1;
    *factor = top / gain * (is_integer ? 1 : extra);
    const double scaled = number_round(JITGEMM_F16, weight * (is_integer ? number_round(JITGEMM_F16, scale) : scale));
    return number_round(p->a.type, scaled * gain);
}
