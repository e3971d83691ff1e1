#include "sample.h"

#include "core/support.h"
#include "core/validate.h"

#include <math.h>
#include <stdio.h>

/* As often a power of two as not, and as often small as large. */
static int64_t sample_size(generator *random, int bits) {
    const int64_t power = (int64_t)1 << random_between(random, 0, bits);
    return one_in(random, 2) ? power : random_between(random, 1, power);
}

static jg_format sample_format(generator *random, jitgemm_type type) {
    const int align_bytes = one_in(random, 2) ? JG_FULL_ALIGN_BYTES : 1 << random_between(random, 0, 3);
    return (jg_format){type, random_between(random, 1, 2), (int32_t)jg_max(align_bytes, jg_type_bytes(type))};
}

/* A line along K that ends inside a byte leaves no alignment. */
static jg_format sample_operand(generator *random, const jg_key *key, jg_operand operand) {
    jg_key drawn = *key;
    jg_format *format = &drawn.formats[operand];
    *format = sample_format(random, format->type);
    if (operand != JG_D && jg_key_is_k_major(&drawn, operand) && key->k * jg_type_bits(format->type) % 8)
        format->align_bytes = 1;
    return *format;
}

/* Other types and orders, and the second half of a gate, change which alignments there can be. */
static void add_fusions(generator *random, jg_key *key) {
    for (feature which = 0; which < FEATURES; ++which)
        if (one_in(random, 3)) (void)add_feature(which, random, key);
    for (jg_operand operand = 0; operand < JG_MATRICES; ++operand) {
        jg_format *format = &key->formats[operand];
        const jg_storage storage = {.address = (uint64_t)jg_max(format->align_bytes, jg_type_bytes(format->type))};
        format->align_bytes = jg_storage_align_bytes(key, operand, &storage);
    }
}

static void make_complex_if_supported(jg_key *key) {
    jg_key changed = *key;
    for (jg_format *format = changed.formats; format < changed.formats + JG_MATRICES; ++format) {
        if (format->type != JITGEMM_F32 && format->type != JITGEMM_F64) return;
        format->type = format->type == JITGEMM_F32 ? JITGEMM_CF32 : JITGEMM_CF64;
        format->align_bytes = (int32_t)jg_max(format->align_bytes, jg_type_bytes(format->type));
    }
    jg_error error;
    if (jg_validate_support(&changed, &error) == JITGEMM_OK) *key = changed;
}

jg_key sample_key_of(input_kind input, generator *random, int size_bits) {
    jg_key key = {0};
    for (double elements = INFINITY; 8 * elements >= (double)JG_SPAN_LIMIT_BYTES;) {
        key.m = sample_size(random, size_bits);
        key.n = sample_size(random, size_bits);
        key.k = sample_size(random, size_bits);
        key.batch = one_in(random, 4) ? sample_size(random, size_bits) : 1;
        const double m = (double)key.m, n = (double)key.n, k = (double)key.k;
        elements = (double)key.batch * fmax(m * n, fmax(m, n) * k);
    }
    if (one_in(random, 10)) { /* a large batch of small matrices */
        key.m = sample_size(random, 5);
        key.n = sample_size(random, 5);
        key.k = sample_size(random, 5);
        key.batch = random_between(random, 1000, 1 << 20);
    }
    if (one_in(random, 4)) key.bias_axis = random_between(random, 1, 2);
    key.reproducible = one_in(random, 8);
    draw_types(input, random, &key);
    for (jg_operand operand = 0; operand < JG_MATRICES; ++operand)
        key.formats[operand] = sample_operand(random, &key, operand);
    if (one_in(random, 3)) add_fusions(random, &key);
    if (one_in(random, 3)) make_complex_if_supported(&key);
    return jg_key_canonical(&key);
}

jg_key sample_key(generator *random, int size_bits) {
    return sample_key_of(input_kind_at((int)random_between(random, 0, input_kind_count() - 1)), random, size_bits);
}

jg_device sample_device(int sm) {
    jg_device device;
    jg_error error;
    (void)jg_device_named(sm == 80 ? "a100" : sm == 90 ? "h100" : "l40s", &device, &error);
    device.sm = sm;
    jg_device_complete(&device);
    return device;
}

typedef struct sampling {
    generator *random;
    const jg_key *key;
    const jg_device *device;
    double least_us;
    candidate_sample sampled;
} sampling;

static void consider(void *closure, const jg_candidate *candidate) {
    sampling *state = closure;
    if (one_in(state->random, ++state->sampled.count)) state->sampled.any = *candidate;
    const double estimate_us = jg_candidate_estimate_us(candidate, state->key, state->device);
    if (estimate_us >= state->least_us) return;
    state->least_us = estimate_us;
    state->sampled.likeliest = *candidate;
}

candidate_sample sample_candidates(generator *random, const jg_family *family, const jg_key *key,
                                   const jg_device *device) {
    jg_settings forced = {0};
    if (family) snprintf(forced.family, sizeof forced.family, "%s", family->name);
    sampling state = {.key = key, .device = device, .least_us = INFINITY};
    state.random = random;
    jg_error error;
    (void)jg_propose_all(&(jg_wanted){key, device, .forced = &forced}, consider, &state, &error);
    return state.sampled;
}

bool sample_another_knob(generator *random, jg_candidate *candidate, const jg_key *key, const jg_device *device) {
    jg_candidate changed = *candidate;
    const int place = (int)random_between(random, 0, candidate->family->knob_count - 1);
    changed.knobs[JG_PLAN_KNOBS + place] = random_knob_value(&candidate->family->knobs[place], random);
    if (jg_candidate_reject_reason(&changed, key, device)) return false;
    *candidate = changed;
    return true;
}

jg_key sample_linear_key(int64_t m, int64_t n, int64_t k) {
    const jg_format rows = {JITGEMM_BF16, JITGEMM_ROW_MAJOR, JG_FULL_ALIGN_BYTES};
    return (jg_key){m, n, k, 1, .formats = {rows, {JITGEMM_BF16, JITGEMM_COL_MAJOR, JG_FULL_ALIGN_BYTES}, rows}};
}
