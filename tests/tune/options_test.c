/* What bounds a search: effort, time, memory and forced knobs. */
#include "expect.h"

#include "families/families.h"
#include "runtime/runtime.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

STAND_IN_SUITE(options);

static int64_t trials_of_new_search(jitgemm_effort effort, int32_t budget_ms) {
    const product_plan plan = usual_plan();
    jitgemm_options options = JITGEMM_OPTIONS_INIT;
    options.effort = effort;
    options.budget_ms = budget_ms;
    unlink(database);
    EXPECT_RIGHT(first_call(&options, &plan));
    return query("SELECT count(*) FROM trials WHERE time_us > 0");
}

Test(options, more_effort_races_more_and_a_budget_cuts_it_short) {
    const int64_t quick = trials_of_new_search(JITGEMM_EFFORT_QUICK, 0);
    EXPECT_QUERY("SELECT effort = 'quick' FROM choices", true);
    const int64_t usual = trials_of_new_search(JITGEMM_EFFORT_DEFAULT, 0);
    EXPECT_QUERY("SELECT effort = 'default' FROM choices", true);
    cr_expect_lt(quick, usual);
    cr_expect_lt(trials_of_new_search(JITGEMM_EFFORT_EXHAUSTIVE, 1), usual);
}

Test(options, a_first_call_trusts_a_search_of_less_effort) {
    const product_plan plan = usual_plan();
    EXPECT_TUNED(first_call(NULL, &plan));
    setenv("JITGEMM_EFFORT", "exhaustive", 1);
    EXPECT_HIT(first_call(NULL, &plan));
}

Test(options, scratch_is_at_most_half_of_free_memory_or_else_the_model_picks) {
    const product_plan plan = usual_plan();
    product operands = product_create(&plan);
    const int64_t before = stand_in->allocated_bytes;
    for (int64_t free_bytes = 0; stand_in->timings == 0; free_bytes += 40000) {
        cr_assert_lt(free_bytes, JG_MIB);
        EXPECT_QUERY("SELECT count(*) FROM choices WHERE state <> 'estimated'", 0);
        stand_in->memory_bytes = before + free_bytes;
        stand_in->peak_allocated_bytes = before;

        jitgemm_runtime *runtime = NULL;
        MUST(jitgemm_open(NULL, &runtime));
        cr_assert_eq(jitgemm_gemm(runtime, &operands.problem, device.stream), JITGEMM_OK, "%s", jitgemm_last_error());
        jitgemm_close(runtime);
        cr_expect(product_is_right(&operands, device.stream));
        cr_expect_leq(stand_in->peak_allocated_bytes - before, free_bytes / 2);
        cr_expect_eq(stand_in->allocated_bytes, before);
    }
    EXPECT_QUERY(MEASURED_CHOICES, 1);
    product_destroy(&operands);
}

/* Every family takes so few rows. */
static product_plan short_plan(void) {
    product_plan plan = usual_plan();
    plan.m = 24;
    return plan;
}

static jg_choice choice_when_forced(const char *force) {
    const product_plan plan = short_plan();
    jg_key key = usual_key();
    key.m = plan.m;
    jitgemm_options options = JITGEMM_OPTIONS_INIT;
    options.force = force;
    jitgemm_runtime *runtime = NULL;
    MUST(jitgemm_open(&options, &runtime));
    EXPECT_RIGHT(call_in(runtime, &plan));

    jg_stream stream;
    jg_outcome outcome;
    jg_error error;
    MUST(jg_gpu_enter(jg_runtime_gpu(runtime), device.stream, 0, &stream, &error));
    cr_assert(jg_runtime_outcome(runtime, stream.context, &key, &outcome));
    jg_gpu_leave(&stream);
    jitgemm_close(runtime);
    return outcome.choice;
}

Test(options, forcing_is_obeyed_and_leaves_stored_choices_alone) {
    const product_plan plan = short_plan();
    EXPECT_TUNED(first_call(NULL, &plan));
    query("CREATE TABLE before AS SELECT * FROM winners");

    for (int index = 0; index < jg_family_count; ++index) {
        if (strcmp(jg_families[index]->name, "tiny") == 0) continue; /* which takes no such problem */
        char force[64];
        snprintf(force, sizeof force, "%s,swap=1", jg_families[index]->name);
        const jg_choice choice = choice_when_forced(force);
        cr_expect_str_eq(choice.winner.family, jg_families[index]->name);
        cr_expect_not_null(strstr(jg_settings_describe(&choice.winner).text, "swap=1"));
    }
    EXPECT_QUERY("SELECT count(*) FROM (SELECT * FROM winners UNION SELECT * FROM before)", 1);
}

Test(options, forcing_what_does_not_exist_is_refused_by_name) {
    const char *const forced[][2] = {
        {"volta", "volta"}, {"tile_q=4", "tile_q"}, {"swap=7", "swap"}, {"consumers=3,tile_m=384", "tile_m is 384"}};
    for (int index = 0; index < JG_COUNT(forced); ++index) {
        jitgemm_options options = JITGEMM_OPTIONS_INIT;
        options.force = forced[index][0];
        jitgemm_runtime *runtime = NULL;
        cr_expect_eq(jitgemm_open(&options, &runtime), JITGEMM_INVALID_ARGUMENT);
        cr_expect_not_null(strstr(jitgemm_last_error(), forced[index][1]), "%s", jitgemm_last_error());
    }
}
