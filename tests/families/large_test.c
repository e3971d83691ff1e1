/* What the rules and the cost model make of products that outgrow L2 or the workspace. */
#include "sample.h"

#include <criterion/criterion.h>
#include <stdio.h>

static jg_candidate hopper_with(const char *knobs) {
    char text[256];
    jg_settings settings;
    jg_candidate candidate;
    jg_error error;
    snprintf(text, sizeof text, "hopper,consumers=2,tile_m=128,stages=4,band_tiles=12,%s", knobs);
    cr_assert_eq(jg_settings_parse(text, &settings, &error), JITGEMM_OK, "%s", error.message);
    cr_assert_eq(jg_candidate_from_settings(&settings, &candidate, &error), JITGEMM_OK, "%s", error.message);
    return candidate;
}

static double estimate_us(const char *knobs, jg_key key) {
    const jg_device device = sample_device(90);
    const jg_candidate candidate = hopper_with(knobs);
    cr_assert_null(jg_candidate_reject_reason(&candidate, &key, &device));
    return jg_candidate_estimate_us(&candidate, &key, &device);
}

static int lap_tiles(const char *knobs, jg_key key) {
    const jg_device device = sample_device(90);
    const jg_candidate candidate = hopper_with(knobs);
    jg_launch launch;
    candidate.family->outline_launch(&(jg_config){&key, &device, candidate.knobs + JG_PLAN_KNOBS}, &launch);
    return launch.lap_tiles;
}

Test(large, laps_are_shorter_where_an_sm_must_read_more) {
    const jg_key key = sample_linear_key(20864, 17088, 11344);
    const int alone = lap_tiles("tile_n=256", key), multicast = lap_tiles("tile_n=256,cluster_m=2", key);
    cr_expect_eq(alone, 2 * 132);
    cr_expect(multicast >= 6 * 66 && multicast % 66 == 0, "%d", multicast);
}

Test(large, inputs_that_stay_in_l2_and_blocks_that_the_gpu_deals_take_one_launch) {
    cr_expect_eq(lap_tiles("tile_n=128", sample_linear_key(32768, 32768, 256)), 0);
    cr_expect_eq(lap_tiles("tile_n=128,persistent=0", sample_linear_key(16384, 16384, 16384)), 0);
}

Test(large, a_short_k_takes_laps_only_where_tiles_share_lines_of_the_l2) {
    cr_expect_eq(lap_tiles("tile_n=256", sample_linear_key(32768, 30000, 64)), 31 * 132);
    cr_expect_eq(lap_tiles("tile_n=256", sample_linear_key(32768, 30016, 64)), 0);
    cr_expect_eq(lap_tiles("tile_n=256", sample_linear_key(32768, 30000, 368)), 0, "the products set the pace");
    cr_expect_eq(lap_tiles("tile_n=256", sample_linear_key(4096, 30000, 64)), 0, "it ends before they drift");
}

/* On an H100 it takes 1.6 times as long. */
Test(large, small_tiles_without_multicast_are_known_to_lose_where_lines_straddle) {
    const jg_key key = sample_linear_key(20864, 17088, 11344);
    cr_expect_gt(estimate_us("ping_pong=1,tile_n=128", key), 1.2 * estimate_us("tile_n=256,cluster_m=2", key));
}

/* Its copies fit only in parts of a few dozen tiles, which leave most SMs idle. */
Test(large, repacking_costs_more_where_it_must_go_in_small_parts) {
    jg_key key = sample_linear_key(14640, 3496, 28845);
    for (jg_operand matrix = JG_A; matrix < JG_MATRICES; ++matrix) key.formats[matrix].type = JITGEMM_F64;
    key.formats[JG_A].align_bytes = key.formats[JG_B].align_bytes = 8;
    cr_expect_gt(estimate_us("repack_a=1,repack_b=1,tile_n=128", key), 3 * estimate_us("tile_n=128", key));
}
