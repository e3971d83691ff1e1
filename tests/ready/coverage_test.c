/* Every problem that the preload library serves on Hopper, or a converted model calls, has a ready kernel of the
 * rule's order. */
#include "choose/usability.h"
#include "plan/at_hand.h"
#include "plan/rule.h"
#include "shapes/export.h"
#include "support/kinds.h"

#include <criterion/criterion.h>

static int64_t random_size(generator *random, int bits) {
    const int64_t size = random_between(random, 1, (int64_t)1 << random_between(random, 0, bits));
    return one_in(random, 3) ? size : jg_round_up(size, 16);
}

/* What cuBLAS has. It lacks products of two e5m2, and scales of square blocks on both sides. */
static bool is_served(const jg_key *key) {
    const jitgemm_type a = key->formats[JG_A].type, b = key->formats[JG_B].type;
    if (jg_type_is_integer(a)) return a == JITGEMM_I8 && b == JITGEMM_I8 && key->formats[JG_D].type == JITGEMM_I32;
    if (key->math == JITGEMM_MATH_SPLIT)
        return jg_min(jg_min(key->m, key->n), key->k) >= 1024 && !key->reproducible && !key->indirect;
    return !(a == JITGEMM_E5M2 && b == JITGEMM_E5M2) && !(key->reproducible && jg_type_is_fp8(a)) &&
           !(key->fusions[JG_A].scaling == JITGEMM_SCALE_128X128 &&
             key->fusions[JG_B].scaling == JITGEMM_SCALE_128X128);
}

/* With its factors on the host. */
static void make_complex(jitgemm_type type, jg_key *key) {
    jg_key bare = {key->m,
                   key->n,
                   key->k,
                   key->batch,
                   .reproducible = key->reproducible,
                   .has_addend = key->has_addend,
                   .indirect = key->indirect};
    for (jg_operand matrix = JG_A; matrix < JG_MATRICES; ++matrix)
        bare.formats[matrix] = (jg_format){type, .order = key->formats[matrix].order};
    *key = bare;
}

static jg_key random_key(generator *random) {
    jg_key key = {random_size(random, 16), random_size(random, 16), random_size(random, 19),
                  one_in(random, 5) ? random_size(random, 9) : 1, .reproducible = one_in(random, 10)};
    for (jg_operand matrix = JG_A; matrix < JG_MATRICES; ++matrix)
        key.formats[matrix].order = matrix == JG_D ? JITGEMM_ROW_MAJOR : random_between(random, 1, 2);
    draw_types(input_kind_at((int)random_between(random, 0, input_kind_count() - 1)), random, &key);
    for (feature which = 0; which < FEATURES; ++which)
        if (which != FEATURE_PACKED && which != FEATURE_GATED && which != FEATURE_GROUPED &&
            which != FEATURE_GATHERED && one_in(random, 5))
            (void)add_feature(which, random, &key);
    if (key.math == JITGEMM_MATH_SPLIT) key.m += 1024, key.n += 1024, key.k += 1024;
    if (one_in(random, 12))
        key.m = random_size(random, 5), key.n = random_size(random, 5), key.k = random_size(random, 5),
        key.batch *= 2000;
    if (one_in(random, 8)) make_complex(one_in(random, 2) ? JITGEMM_CF32 : JITGEMM_CF64, &key);
    for (jg_operand matrix = JG_A; matrix < JG_MATRICES; ++matrix) {
        const int64_t offset =
            one_in(random, 4) * random_between(random, 1, 8) * jg_type_bytes(key.formats[matrix].type);
        const jg_storage storage = {(uint64_t)offset, .ld = jg_key_extent(&key, matrix).inner};
        key.formats[matrix].align_bytes = jg_storage_align_bytes(&key, matrix, &storage);
    }
    return jg_key_canonical(&key);
}

static jg_at_hand at_hand = {.mutex = PTHREAD_MUTEX_INITIALIZER};
static jg_device h100;
static jg_store *store;

static void open_kernels(void) {
    static const jg_logger logger = {.level = JITGEMM_LOG_OFF};
    jg_error error;
    cr_assert(!jg_device_named("h100", &h100, &error) &&
              !jg_store_open(":memory:", jg_judge_choice, &logger, &store, &error) &&
              !jg_kernels_open(store, &at_hand.kernels, &error));
}

static void close_kernels(void) {
    jg_kernels_close(at_hand.kernels);
    jg_at_hand_destroy(&at_hand);
    jg_store_close(store);
}

TestSuite(coverage, .init = open_kernels, .fini = close_kernels);

Test(coverage, no_problem_of_cublas_waits_for_the_compiler) {
    generator random = {1};
    double loss = 0; /* on average, for estimating only a few kernels */
    for (int served = 0, missed = 0; served < 10000 && missed < 10;) {
        const jg_key key = random_key(&random);
        if (!is_served(&key)) continue;
        ++served;
        const jg_sum_order order = jg_rule_order(&key, &h100);
        jg_offers offers;
        jg_at_hand_rank(&at_hand, &(jg_wanted){&key, &h100, .order = &order}, 1, &offers);
        if (served % 10 == 0) {
            jg_offers many;
            jg_at_hand_rank(&at_hand, &(jg_wanted){&key, &h100, .order = &order}, JG_MAX_OFFERS, &many);
            loss += (offers.estimates_us[0] / many.estimates_us[0] - 1) / 1000;
        }
        missed += !offers.has_ready;
        if (!offers.has_ready) cr_expect_fail("%s, in %d parts", jg_key_describe(&key).text, order.parts);
    }
    cr_expect_lt(loss, 0.005, "the loss is %g", loss);
    cr_expect_eq(jg_kernels_compiled(at_hand.kernels), 0);
}

/* A layer's sides are multiples of 64, but for a vocabulary's. */
static jitgemm_status expect_other_sizes_ready(void *random, const jg_export_row *row, jg_error *error) {
    (void)error;
    for (int turn = 0; turn < 20; ++turn) {
        jg_key key = row->key;
        key.m = random_between(random, 1, (int64_t)1 << random_between(random, 0, 16));
        key.n = 64 * random_between(random, 4, 1 << random_between(random, 3, 11)) + key.n % 2;
        key.k = 64 * random_between(random, 4, 1 << random_between(random, 3, 9));
        if (jg_key_is_grouped(&key)) key.batch = (int64_t)1 << random_between(random, 1, 9);
        const jg_sum_order order = jg_rule_order(&key, &h100);
        jg_offers offers;
        jg_at_hand_rank(&at_hand, &(jg_wanted){&key, &h100, .order = &order}, 1, &offers);
        cr_expect(offers.has_ready, "%s: order %d with %d warps, in %d parts", jg_key_describe(&key).text,
                  order.arithmetic, order.warps, order.parts);
    }
    return JITGEMM_OK;
}

Test(coverage, no_size_of_a_converted_layer_waits_for_the_compiler) {
    jg_error error;
    cr_assert(!jg_export_read("data/converted.csv", expect_other_sizes_ready, &(generator){1}, &error), "%s",
              error.message);
}
