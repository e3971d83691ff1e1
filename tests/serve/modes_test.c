/* When a runtime tunes, what serves until then, and what it tells about that. */
#include "scratch/scratch.h"
#include "serve.h"
#include "tune/expect.h"

#include "runtime/runtime.h"

#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

STAND_IN_SUITE(modes);

static void tune_rows(int64_t m) {
    const product_plan plan = plan_with(m);
    EXPECT_TUNED(first_call(NULL, &plan));
}

static void expect_refused(jitgemm_runtime *runtime, const product_plan *plan) {
    const call_cost cost = call_in(runtime, plan);
    cr_expect(cost.status == JITGEMM_NOT_TUNED && cost.right && cost.compiles == 0 && cost.timings == 0);
    assert_contains(jitgemm_last_error(), "strict mode");
}

Test(modes, a_bad_value_is_refused_by_name) {
    static const char *const cases[][2] = {
        {"JITGEMM_TUNE", "sometimes"},
        {"JITGEMM_REPRODUCIBLE", "2"},
        {"JITGEMM_RECORD_MISSES", "misses.csv"},
        {"JITGEMM_SEED_DB", "1:2:3:4:5:6:7:8:9"},
    };
    jitgemm_runtime *runtime = NULL;
    for (int index = 0; index < JG_COUNT(cases); ++index) {
        setenv(cases[index][0], cases[index][1], 1);
        cr_expect_eq(jitgemm_open(NULL, &runtime), JITGEMM_INVALID_ARGUMENT);
        assert_contains(jitgemm_last_error(), cases[index][0]);
        unsetenv(cases[index][0]);
    }
    const struct {
        jitgemm_options options;
        const char *message;
    } fields[] = {
        {{sizeof(jitgemm_options), .tune = (jitgemm_tune)5}, "tune is 5"},
        {{sizeof(jitgemm_options), .reproducible = (jitgemm_switch)2}, "reproducible is 2"},
        {{sizeof(jitgemm_options), .tune = JITGEMM_TUNE_STRICT, .force = "portable"}, "force uses no stored choice"},
    };
    for (int index = 0; index < JG_COUNT(fields); ++index) {
        cr_expect_eq(jitgemm_open(&fields[index].options, &runtime), JITGEMM_INVALID_ARGUMENT);
        assert_contains(jitgemm_last_error(), fields[index].message);
    }
}

Test(modes, never_takes_the_stored_choice_then_a_neighbours_then_the_models) {
    tune_rows(40);
    setenv("JITGEMM_TUNE", "Never", 1);
    jitgemm_runtime *runtime = open_with(NULL);
    const product_plan stored = plan_with(40), near = plan_with(70), far = plan_with(19);
    EXPECT_HIT(call_in(runtime, &stored));
    EXPECT_HIT(call_in(runtime, &near));
    EXPECT_UNTIMED(call_in(runtime, &far));
    const jitgemm_choice choices[] = {choice_for(runtime, &stored), choice_for(runtime, &near),
                                      choice_for(runtime, &far)};
    cr_expect(choices[0].origin == JITGEMM_FROM_DATABASE && choices[0].state == JITGEMM_MEASURED &&
              choices[0].time_us > 0);
    cr_expect(choices[1].origin == JITGEMM_FROM_NEIGHBOUR && choices[1].state == JITGEMM_ESTIMATED);
    cr_expect_str_eq(choices[1].kernel, choices[0].kernel);
    cr_expect(choices[2].origin == JITGEMM_FROM_MODEL && choices[2].is_final);
    jitgemm_close(runtime);
    EXPECT_QUERY("SELECT count(*) FROM choices", 1);
}

Test(modes, strict_serves_what_is_stored_and_refuses_the_rest) {
    const product_plan estimated = plan_with(40), near = plan_with(21), far = plan_with(81);
    store_estimate(&estimated);
    jitgemm_runtime *runtime = open_in(JITGEMM_TUNE_STRICT);
    const product_plan *plans[] = {&far, &near, &estimated};
    for (jg_coverage coverage = JG_NOT_COVERED; coverage <= JG_COVERED_EXACTLY; ++coverage) {
        const jitgemm_problem problem = product_plan_problem(plans[coverage]);
        const jg_key key = checked_problem(&problem).key;
        cr_expect_eq(jg_runtime_coverage(runtime, &key, &device.facts), coverage);
    }
    EXPECT_HIT(call_in(runtime, &estimated));
    EXPECT_HIT(call_in(runtime, &near));
    expect_refused(runtime, &far);
    expect_refused(runtime, &far);
    cr_expect_eq(prepare(runtime, &far), JITGEMM_NOT_TUNED);
    jitgemm_close(runtime);

    query("DELETE FROM kernels");
    runtime = open_in(JITGEMM_TUNE_STRICT);
    expect_refused(runtime, &estimated);
    expect_refused(runtime, &near);
    jitgemm_close(runtime);
}

Test(modes, a_recorded_miss_hits_once_it_is_tuned) {
    setenv("JITGEMM_RECORD_MISSES", "1", 1);
    const product_plan twin = product_plan_of(48, 40, 72, "rcc", JITGEMM_BF16, JITGEMM_BF16);
    jitgemm_runtime *runtime = open_in(JITGEMM_TUNE_STRICT);
    expect_refused(runtime, &twin);
    EXPECT_QUERY("SELECT count(*) FROM misses WHERE (m, n, k, layout) = (48, 40, 72, 'rcc')", 1);
    store_estimate(&twin);
    EXPECT_QUERY("SELECT count(*) FROM misses", 0);
    usleep(101000);
    EXPECT_HIT(call_in(runtime, &twin));
    jitgemm_close(runtime);
}

Test(modes, a_seed_serves_without_a_write_and_strict_mode_needs_it_readable) {
    tune_rows(40);
    char seeds[2 * PATH_MAX + 16];
    snprintf(seeds, sizeof seeds, "%s:%s.absent", database, database);
    strcat(database, ".own");
    jitgemm_options options = {sizeof options, .db = database, .seed_db = seeds};
    const product_plan plan = plan_with(40);
    EXPECT_HIT(first_call(&options, &plan));

    jitgemm_runtime *runtime = NULL;
    options.tune = JITGEMM_TUNE_STRICT;
    cr_expect_eq(jitgemm_open(&options, &runtime), JITGEMM_INVALID_ARGUMENT);
    assert_contains(jitgemm_last_error(), "tuning.db.absent: it does not exist");
    *strchr(seeds, ':') = '\0';
    EXPECT_HIT(first_call(&options, &plan));
    cr_expect_neq(access(database, F_OK), 0);
}

Test(modes, the_background_replaces_the_models_pick) {
    const product_plan plan = usual_plan();
    jitgemm_runtime *runtime = open_in(JITGEMM_TUNE_BACKGROUND);
    EXPECT_RIGHT(call_in(runtime, &plan));
    const jitgemm_choice winner = final_choice_for(runtime, &plan);
    cr_expect(winner.origin == JITGEMM_FROM_TUNER && winner.state > JITGEMM_ESTIMATED && winner.time_us > 0);
    EXPECT_HIT(call_in(runtime, &plan));
    cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_PLANS), 1);
    cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_MISSES), 1);
    jitgemm_close(runtime);
    EXPECT_HIT(first_call(NULL, &plan));
}

static atomic_int calls;

/* Holds the search after each heat until a whole call has come, however the threads are scheduled. */
static void await_call(void *context, jitgemm_log_level level, const char *message) {
    (void)context, (void)level;
    for (const int before = calls; strstr(message, "heat") && calls < before + 2;) usleep(1000);
}

Test(modes, calls_during_a_background_search_make_it_provisional) {
    const product_plan plan = usual_plan();
    const jitgemm_options options = {sizeof options, JITGEMM_LOG_DEBUG, .tune = JITGEMM_TUNE_BACKGROUND,
                                     .log_callback = await_call};
    jitgemm_runtime *runtime = open_with(&options);
    do {
        EXPECT_RIGHT(call_in(runtime, &plan));
        ++calls;
        usleep(1000);
    } while (!choice_for(runtime, &plan).is_final);
    jitgemm_close(runtime);
    EXPECT_QUERY("SELECT state = 'provisional' FROM choices", true);
}

Test(modes, erratic_times_are_provisional) {
    stand_in->time_sliced = true;
    setenv("JITGEMM_EFFORT", "default", 1);
    tune_rows(40);
    EXPECT_QUERY("SELECT state = 'provisional' FROM choices", true);
}

#define PROVISIONAL_CHOICES "SELECT count(*) FROM choices WHERE state = 'provisional'"

static void store_provisional(int64_t m) {
    tune_rows(m);
    query("UPDATE winners SET state = 'provisional'");
}

Test(modes, a_provisional_choice_is_measured_again_only_on_an_idle_gpu) {
    const product_plan plan = usual_plan();
    store_provisional(plan.m);
    stand_in->busy = true;
    jitgemm_runtime *runtime = open_with(NULL);
    EXPECT_HIT(call_in(runtime, &plan));
    stand_in->busy = false;
    EXPECT_HIT(call_in(runtime, &plan));
    cr_expect(choice_for(runtime, &plan).is_final);
    jitgemm_close(runtime);
    for (jitgemm_tune tune = JITGEMM_TUNE_NEVER; tune <= JITGEMM_TUNE_STRICT; ++tune)
        EXPECT_HIT(first_call(&(jitgemm_options){sizeof(jitgemm_options), .tune = tune}, &plan));
    EXPECT_HIT(first_call(&(jitgemm_options){sizeof(jitgemm_options), .db = ":memory:", .seed_db = database}, &plan));
    EXPECT_QUERY(PROVISIONAL_CHOICES, 1);

    EXPECT_TUNED(first_call(NULL, &plan));
    EXPECT_QUERY(MEASURED_CHOICES, 1);
    EXPECT_HIT(first_call(NULL, &plan));
}

Test(modes, the_background_measures_a_provisional_choice_while_it_serves) {
    const product_plan plan = usual_plan();
    store_provisional(plan.m);
    jitgemm_runtime *runtime = open_in(JITGEMM_TUNE_BACKGROUND);
    MUST(prepare(runtime, &plan));
    cr_expect_gt(choice_for(runtime, &plan).state, JITGEMM_ESTIMATED);
    cr_expect_eq(final_choice_for(runtime, &plan).state, JITGEMM_MEASURED);
    jitgemm_close(runtime);
    EXPECT_QUERY(MEASURED_CHOICES, 1);
}

Test(modes, a_runtime_trusts_provisional_choices_of_its_own_time_and_after_a_disturbed_search) {
    const product_plan first = plan_with(40), second = plan_with(39), third = plan_with(38);
    tune_rows(40);
    jitgemm_runtime *runtime = open_with(NULL);
    EXPECT_HIT(call_in(runtime, &first));
    store_provisional(39);
    EXPECT_HIT(call_in(runtime, &second));
    jitgemm_close(runtime);

    runtime = open_with(NULL);
    stand_in->busy = true;
    EXPECT_TUNED(call_in(runtime, &third));
    stand_in->busy = false;
    EXPECT_HIT(call_in(runtime, &first));
    jitgemm_close(runtime);
    EXPECT_QUERY(PROVISIONAL_CHOICES, 3);
}

Test(modes, one_row_and_two_serve_each_other_though_only_two_are_misaligned) {
    for (int stored = 1; stored <= 2; ++stored) {
        const product_plan plan = product_plan_of(stored, 57, 72, "rcr", JITGEMM_BF16, JITGEMM_BF16);
        const product_plan other = product_plan_of(3 - stored, 57, 72, "rcr", JITGEMM_BF16, JITGEMM_BF16);
        unlink(database);
        store_estimate(&plan);
        jitgemm_runtime *runtime = open_in(JITGEMM_TUNE_STRICT);
        EXPECT_HIT(call_in(runtime, &other));
        cr_expect_eq(choice_for(runtime, &other).origin, JITGEMM_FROM_NEIGHBOUR);
        jitgemm_close(runtime);
    }
}

Test(modes, closing_abandons_a_search_and_leaves_nothing) {
    const product_plan plan = usual_plan();
    const int64_t objects = stand_in->live_objects;
    setenv("JITGEMM_EFFORT", "exhaustive", 1);
    jitgemm_runtime *runtime = open_in(JITGEMM_TUNE_BACKGROUND);
    MUST(prepare(runtime, &plan));
    cr_expect_eq(choice_for(runtime, &plan).is_final, 0);
    while (jitgemm_count(runtime, JITGEMM_COUNT_MODULES) < 4) usleep(1000);
    jitgemm_close(runtime);
    cr_expect_eq(stand_in->live_objects, objects);
    EXPECT_QUERY("SELECT count(*) FROM choices", 0);
}

/* With the real NVRTC, whose destructors would run under its compiling threads. */
static void exit_in_mid_tune(int delay_ms) {
    fixture_open();
    const product_plan plan = usual_plan();
    jitgemm_options options = {sizeof options, .db = ":memory:", .effort = JITGEMM_EFFORT_EXHAUSTIVE,
                               .tune = JITGEMM_TUNE_BACKGROUND};
    unsetenv("JITGEMM_NVRTC");
    jitgemm_runtime *runtime = open_with(&options);
    MUST(prepare(runtime, &plan));
    usleep((useconds_t)delay_ms * 1000);
    device_close();
    setrlimit(RLIMIT_CPU, &(struct rlimit){20, 20}); /* the search would take minutes */
    exit(0);
}

Test(exiting, in_mid_tune_is_prompt_and_clean) {
    for (int delay_ms = 0; delay_ms <= 200; delay_ms += 200)
        cr_expect_eq(child_status(child_start(exit_in_mid_tune, delay_ms)), 0, "after %d ms", delay_ms);
}

static jitgemm_runtime *inherited;

static void use_inherited(int unused) {
    const product_plan plan = usual_plan();
    MUST(prepare(inherited, &plan) != JITGEMM_NO_DEVICE || !strstr(jitgemm_last_error(), "forked"));
    jitgemm_close(inherited);
    exit(unused);
}

Test(modes, a_child_forked_in_mid_tune_gets_an_error_and_can_exit) {
    const product_plan plan = usual_plan();
    inherited = open_in(JITGEMM_TUNE_BACKGROUND);
    MUST(prepare(inherited, &plan));
    cr_expect_eq(child_status(child_start(use_inherited, 0)), 0);
    cr_expect_eq(final_choice_for(inherited, &plan).origin, JITGEMM_FROM_TUNER);
    jitgemm_close(inherited);
}

static void count_message(void *counts, jitgemm_log_level level, const char *message) {
    ((int *)counts)[level] += strstr(message, "40x48x72") && !strchr(message, '\n');
}

Test(modes, counters_and_the_callback_tell_what_happened) {
    int counts[JITGEMM_LOG_DEBUG + 1] = {0};
    const jitgemm_options options = {sizeof options, .log = JITGEMM_LOG_INFO, .log_callback = count_message,
                                     .log_context = counts};
    const product_plan plan = usual_plan();
    jitgemm_runtime *runtime = open_with(&options);
    const call_cost first = call_in(runtime, &plan);
    EXPECT_HIT(call_in(runtime, &plan));
    EXPECT_HIT(call_in(runtime, &plan));
    cr_expect(counts[JITGEMM_LOG_INFO] == 1 && counts[JITGEMM_LOG_WARN] == 0 && counts[JITGEMM_LOG_DEBUG] == 0);
    cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_HITS), 2);
    cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_MISSES), 1);
    cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_TUNES), 1);
    cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_COMPILES), first.compiles);
    cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_MODULES), stand_in->loads);
    cr_expect_gt(jitgemm_count(runtime, JITGEMM_COUNT_TUNE_US), 0);
    cr_expect_geq(jitgemm_count(runtime, JITGEMM_COUNT_MISS_US), jitgemm_count(runtime, JITGEMM_COUNT_TUNE_US));
    cr_expect_eq(jitgemm_count(runtime, (jitgemm_counter)99), -1);
    jitgemm_close(runtime);
}
