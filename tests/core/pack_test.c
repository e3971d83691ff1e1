/* Packing, against a decoder that follows docs/weights.md and shares nothing with the library. */
#include "core/pack.h"
#include "support/numbers.h"
#include "support/weights.h"

#include <criterion/criterion.h>
#include <string.h>

typedef struct decoder {
    const unsigned char *bytes;
    jitgemm_type a_type;
    int64_t bits, channels, group_depth, groups, padded_k, line_bytes, used_bytes, entry_bytes;
} decoder;

static decoder decoder_of(const product_plan *plan) {
    static const int64_t depths[] = {[JITGEMM_SCALE_1X32] = 32, [JITGEMM_SCALE_1X64] = 64, [JITGEMM_SCALE_1X128] = 128};
    decoder self = {.a_type = plan->a.type, .bits = number_bits(plan->b.type)};
    self.channels = plan->is_gated ? 2 * plan->n : plan->n;
    self.group_depth = depths[plan->b_scales.scaling] ? depths[plan->b_scales.scaling] : plan->k;
    self.groups = (plan->k + self.group_depth - 1) / self.group_depth;
    self.padded_k = (plan->k + 127) / 128 * 128;
    self.line_bytes = self.padded_k * self.bits / 8;
    self.used_bytes = self.channels * (self.line_bytes + 4 * self.groups);
    self.entry_bytes = (self.used_bytes + 127) / 128 * 128;
    return self;
}

static int decode_integer(const decoder *self, int64_t entry, int64_t depth, int64_t channel) {
    const int64_t run = 128 / self->bits, within = depth % run;
    const int64_t bit = (depth - within + within % 8 * (run / 8) + within / 8) * self->bits;
    const int byte = self->bytes[entry * self->entry_bytes + channel * self->line_bytes + bit / 8];
    return byte >> bit % 8 & ((1 << self->bits) - 1);
}

enum { SCALE, ZERO_POINT };
static double decode_pair(const decoder *self, int64_t entry, int64_t group, int64_t channel, int64_t half) {
    const unsigned char *number = self->bytes + entry * self->entry_bytes + self->channels * self->line_bytes +
                                  4 * (group * self->channels + channel) + 2 * half;
    return number_decode(self->a_type, number[0] | (uint64_t)number[1] << 8);
}

static bool channel_is_right(const decoder *self, const quantised_weights *weights, int64_t entry, int64_t channel) {
    const double shift = -number_lowest(weights->problem.b.type);
    bool is_right = true;
    for (int64_t depth = 0; depth < self->padded_k; ++depth) {
        const int64_t group = jg_min(depth / self->group_depth, self->groups - 1);
        const double zero_point = weights->extras.values ? matrix_at(&weights->extras, entry, group, channel) : 0;
        const double integer =
            depth < weights->problem.k ? matrix_at(&weights->weights, entry, depth, channel) : zero_point;
        is_right &=
            decode_integer(self, entry, depth, channel) == integer + shift &&
            decode_pair(self, entry, group, channel, ZERO_POINT) == zero_point + shift &&
            decode_pair(self, entry, group, channel, SCALE) == matrix_at(&weights->scales, entry, group, channel);
    }
    return is_right;
}

Test(pack, every_byte_is_as_documented) {
    generator random = {1};
    for (int round = 0; round < 200; ++round) {
        const product_plan plan = weights_random_layer(false, &random);
        quantised_weights weights = weights_create(&plan, &random);
        int64_t bytes = 0;
        unsigned char *packed = weights_pack(&weights, &bytes);
        decoder format = decoder_of(&plan);
        format.bytes = packed;
        cr_assert_eq(bytes, plan.batch * format.entry_bytes, "round %d", round);

        bool is_right = true;
        for (int64_t entry = 0; entry < plan.batch; ++entry) {
            for (int64_t channel = 0; channel < format.channels; ++channel)
                is_right &= channel_is_right(&format, &weights, entry, channel);
            for (int64_t byte = format.used_bytes; byte < format.entry_bytes; ++byte)
                is_right &= packed[entry * format.entry_bytes + byte] == 0;
        }
        if (!is_right) product_plan_print(&plan);
        cr_assert(is_right, "round %d", round);
        free(packed);
        weights_destroy(&weights);
    }
}

/* ---- Arguments ---- */

enum { PACKED_BYTES = 256 };
static const _Alignas(float) uint16_t zeros[64];

typedef struct call {
    jitgemm_problem p;
    jitgemm_input weights, scales, zero_points;
    int64_t bytes;
} call;

/* Nothing is set that packing does not read. */
static call valid_call(void) {
    return (call){
        .p = {sizeof(jitgemm_problem), .n = 2, .k = 64, .batch = 1, .a.type = JITGEMM_F16,
              .b = {.type = JITGEMM_U4, .order = JITGEMM_PACKED_V1}, .b_scales.scaling = JITGEMM_SCALE_1X32},
        .weights = {zeros, JITGEMM_U4, JITGEMM_COL_MAJOR, 0, 0},
        .scales = {zeros, JITGEMM_F16, JITGEMM_ROW_MAJOR, 0, 0},
        .zero_points = {zeros, JITGEMM_U4, JITGEMM_ROW_MAJOR, 0, 0},
        .bytes = PACKED_BYTES,
    };
}

static void expect_status(const call *c, jitgemm_status status, const char *words) {
    unsigned char packed[PACKED_BYTES] = {0xff};
    jg_error error = {""};
    cr_expect_eq(
        (jg_pack(&(jg_pack_request){&c->p, &c->weights, &c->scales, &c->zero_points, packed, c->bytes}, &error)),
        status, "%s: %s", words, error.message);
    cr_expect(strstr(error.message, words), "\"%s\" lacks \"%s\"", error.message, words);
    cr_expect(status == JITGEMM_OK || packed[0] == 0xff, "%s: the output was touched", words);
}

/* The last arguments change `c`, a valid call. */
#define EXPECT(status, words, ...)                                                                                     \
    do {                                                                                                               \
        call c = valid_call();                                                                                         \
        __VA_ARGS__;                                                                                                   \
        expect_status(&c, status, words);                                                                              \
    } while (0)
#define INVALID(words, ...) EXPECT(JITGEMM_INVALID_ARGUMENT, words, __VA_ARGS__)

Test(pack, a_bad_problem_is_refused_by_name) {
    EXPECT(JITGEMM_OK, "", c.p.m = -1, c.p.math = 99);
    INVALID("struct_size is 0", c.p.struct_size = 0);
    INVALID("k is -1", c.p.k = -1);
    INVALID("gated is 2", c.p.gated = 2);
    INVALID("a.type is 0", c.p.a.type = 0);
    INVALID("b.order is 2", c.p.b.order = JITGEMM_COL_MAJOR);
    INVALID("2^40 bytes", c.p.n = c.p.k = c.p.batch = (int64_t)1 << 34);
    EXPECT(JITGEMM_UNSUPPORTED, "a.type is f32", c.p.a.type = JITGEMM_F32);
    EXPECT(JITGEMM_UNSUPPORTED, "b.type is b1", c.p.b.type = JITGEMM_B1);
    EXPECT(JITGEMM_UNSUPPORTED, "b_scales.scaling is 0", c.p.b_scales.scaling = JITGEMM_NO_SCALES);
}

Test(pack, bad_sources_are_refused_by_name) {
    INVALID("weights.type is i4: for these weights it must be u4", c.weights.type = JITGEMM_I4);
    INVALID("scales.type is f32: for these weights it must be f16", c.scales.type = JITGEMM_F32);
    INVALID("zero_points.type is u8", c.zero_points.type = JITGEMM_U8);
    INVALID("weights.order is 3", c.weights.order = JITGEMM_PACKED_V1);
    INVALID("weights.ld is 62", c.weights.ld = 62);
    INVALID("zero_points.ld is 3", c.zero_points.ld = 3);
    INVALID("scales.batch_stride is -1", c.scales.batch_stride = -1);
    INVALID("weights.data is NULL", c.weights.data = NULL);
    INVALID("f16 needs a multiple of 2", c.scales.data = (const char *)zeros + 1);
    INVALID("packed_bytes is 255: these weights take 256", --c.bytes);
}

/* The last arguments change a valid call for NVFP4. */
#define NVFP4(status, words, ...)                                                                                      \
    EXPECT(status, words, c.p.b.type = c.weights.type = JITGEMM_E2M1, c.p.b.order = JITGEMM_PACKED_V2,                 \
           c.p.b_scales.scaling = JITGEMM_SCALE_1X16, c.scales.type = JITGEMM_E4M3, c.zero_points.type = JITGEMM_F32,  \
           __VA_ARGS__)

Test(pack, mistakes_with_floating_point_weights_are_named) {
    NVFP4(JITGEMM_OK, "", c.p.m = 0);
    NVFP4(JITGEMM_UNSUPPORTED, "set b.order to JITGEMM_PACKED_V2", c.p.b.order = JITGEMM_PACKED_V1);
    NVFP4(JITGEMM_UNSUPPORTED, "set b.order to JITGEMM_PACKED_V1", c.p.b.type = JITGEMM_U4);
    NVFP4(JITGEMM_UNSUPPORTED, "b.type is e5m2", c.p.b.type = JITGEMM_E5M2);
    NVFP4(JITGEMM_UNSUPPORTED, "e2m1 have scales by 1x32 or 1x16", c.p.b_scales.scaling = JITGEMM_SCALE_1X64);
    NVFP4(JITGEMM_INVALID_ARGUMENT, "scales.type is e8m0: for these weights it must be e4m3",
          c.scales.type = JITGEMM_E8M0);
    NVFP4(JITGEMM_INVALID_ARGUMENT, "tensor_scales.type is u4", c.zero_points.type = JITGEMM_U4);
    NVFP4(JITGEMM_INVALID_ARGUMENT, "extras is set", c.p.b_scales.scaling = JITGEMM_SCALE_1X32,
          c.scales.type = JITGEMM_E8M0);
}

Test(pack, null_arguments_are_refused_unless_there_is_nothing_to_pack) {
    call c = valid_call();
    jg_error error;
    int64_t bytes = 1;
    cr_expect(jg_packed_size(NULL, &bytes, &error) && strstr(error.message, "problem is NULL") && bytes == 0);
    cr_expect(jg_packed_size(&c.p, NULL, &error) && strstr(error.message, "bytes is NULL"));
    cr_expect((jg_pack(&(jg_pack_request){&c.p, &c.weights, NULL, NULL, &bytes, 0}, &error)) &&
              strstr(error.message, "scales is NULL"));
    cr_expect((jg_pack(&(jg_pack_request){&c.p, &c.weights, &c.scales, NULL, NULL, c.bytes}, &error)) &&
              strstr(error.message, "packed is NULL"));
    c.p.n = 0;
    c.weights.data = c.scales.data = NULL;
    cr_expect_eq((jg_pack(&(jg_pack_request){&c.p, &c.weights, &c.scales, NULL, NULL, 0}, &error)), JITGEMM_OK);
}
