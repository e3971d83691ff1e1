/* Misaligned matrices that kernels move an element at a time, with no copy in workspace. */
#include "forced.h"

DEVICE_SUITE(misaligned);

#define IN_PLACE "repack_a=0,repack_b=0,swap=0,reduce=0,"

/* Odd sides make each line start elsewhere in its sector. K goes more than once round a ring of three stages. */
static product_plan odd_plan(const char *layout, jitgemm_type in, jitgemm_type out) {
    product_plan plan = product_plan_of(133, 203, 141, layout, in, out);
    plan.a.unguarded = plan.b.unguarded = true;
    return plan;
}

Test(misaligned, the_producer_copies_wide_elements_for_large_tiles) {
    static const char knobs[] = IN_PLACE "consumers=2,ping_pong=0,tile_m=128,tile_n=128,tile_k_bytes=128,stages=3";
    expect_right_forced("hopper", knobs, odd_plan("rcr", JITGEMM_F64, JITGEMM_F64));
    expect_right_forced("hopper", knobs, odd_plan("crr", JITGEMM_F32, JITGEMM_F32));
}

Test(misaligned, the_other_input_still_comes_by_tma) {
    product_plan plan = odd_plan("rrr", JITGEMM_F32, JITGEMM_F32);
    plan.b.ld = 204;
    expect_right_forced("hopper", IN_PLACE "in_f64=1,consumers=2,ping_pong=1,persistent=1,tile_m=64,tile_n=48,stages=3",
                        plan);
}

Test(misaligned, warps_copy_wide_elements_in_either_order_of_k) {
    expect_right_forced("portable", IN_PLACE "tile_m=64,tile_n=128", odd_plan("rcr", JITGEMM_F32, JITGEMM_F32));
    expect_right_forced("portable", IN_PLACE "k_in_order=1,tile_m=32", odd_plan("crr", JITGEMM_F64, JITGEMM_F64));
}

Test(misaligned, tf32_needs_no_copy_however_it_lies) {
    static const char *const layouts[] = {"rcr", "rrr", "crr", "ccr"};
    for (int index = 0; index < 3 * JG_COUNT(layouts); ++index) { /* with A aligned, with B, and with neither */
        product_plan plan = odd_plan(layouts[index / 3], JITGEMM_F32, JITGEMM_F32);
        plan.math = JITGEMM_MATH_TF32;
        plan.a_magnitude = 5000; /* which must be rounded */
        if (index % 3 == 0) plan.a.ld = 144;
        if (index % 3 == 1) plan.b.ld = 204;
        if (index % 2) plan.b_magnitude = plan.a_magnitude, plan.a_magnitude = 0;
        expect_right_forced("hopper", IN_PLACE "consumers=2,ping_pong=0,tile_m=128,tile_n=48,tile_k_bytes=128", plan);
    }
}

Test(misaligned, whole_lines_of_d_leave_at_any_width_of_element) {
    static const jitgemm_type outputs[] = {JITGEMM_F32, JITGEMM_F16};
    for (int index = 0; index < JG_COUNT(outputs); ++index) {
        product_plan plan = odd_plan("rcr", JITGEMM_F16, outputs[index]);
        plan.a.ld = plan.b.ld = 144;
        plan.beta = -2;
        expect_right_forced("portable", IN_PLACE "tile_m=64,tile_n=128", plan);
        expect_right_forced("hopper", IN_PLACE "consumers=2,ping_pong=0,tile_m=128,tile_n=208,slab_buffers=3", plan);
    }
}
