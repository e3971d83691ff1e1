/* The fit, on made-up trials: their times are the model's own estimates under other constants. */
#include "cli/shell.h"
#include "families/families.h"
#include "plan/propose.h"
#include "refit/fit.h"
#include "refit/rewrite.h"
#include "refit/score.h"
#include "shapes/shapes.h"

#include <math.h>
#include <stdlib.h>

enum { TRIALS_PER_FAMILY = 12 };

/* One or more in each struct that 16-bit problems reach. */
static const struct {
    const char *name;
    double factor;
} perturbations[] = {
    {"src/families/cost.c memory_share", 0.8},    {"src/families/hopper_cost.c tensor_share", 0.75},
    {"src/families/hopper_cost.c start_us", 1.5}, {"src/families/portable.c start_us", 1.4},
    {"src/families/skinny_cost.c start_us", 1.8}, {"src/plan/repack.c launch_us", 0.6},
};

static jg_constants constants;
static jg_error error;

static const jg_constant *constant_named(const char *name) {
    for (int index = 0; index < constants.count; ++index)
        if (strcmp(jg_constant_describe(&constants.items[index]).text, name) == 0) return &constants.items[index];
    cr_assert_fail("there is no constant %s", name);
    return NULL;
}

static void restore_constants(void) {
    for (int index = 0; index < constants.count; ++index)
        *constants.items[index].value = constants.items[index].initial;
}

static void set_up(void) {
    shell_open();
    cr_assert_eq(jg_constants_list(&constants, &error), JITGEMM_OK);
    shell(0, "mkdir src && cp -r '" REPOSITORY "/src/families' '" REPOSITORY "/src/plan' src && cp -r src original");
}

TestSuite(refit, .init = set_up, .fini = scratch_remove);

/* ---- Made-up trials ---- */

/* A uniform sample of one family's proposals. */
typedef struct sample {
    int seen_count;
    jg_candidate candidates[TRIALS_PER_FAMILY];
} sample;

static void offer(void *closure, const jg_candidate *candidate) {
    sample *drawn = closure;
    const long place = drawn->seen_count < TRIALS_PER_FAMILY ? drawn->seen_count : lrand48() % (drawn->seen_count + 1);
    if (place < TRIALS_PER_FAMILY) drawn->candidates[place] = *candidate;
    ++drawn->seen_count;
}

static void write_problem(FILE *file, const jg_key *key, const char *family, double noise_share) {
    jg_device device;
    jg_settings forced;
    sample drawn = {0};
    cr_assert(!jg_device_named("h100", &device, &error) && !jg_settings_parse(family, &forced, &error));
    if (jg_propose_all(&(jg_wanted){key, &device, .forced = &forced}, offer, &drawn, &error) != JITGEMM_OK) return;
    for (int index = 0; index < jg_min(drawn.seen_count, TRIALS_PER_FAMILY); ++index) {
        const jg_candidate *candidate = &drawn.candidates[index];
        const jg_settings settings = jg_candidate_stored_settings(candidate);
        const double noise = 1 + noise_share * (2 * drand48() - 1);
        jg_trials_write_row(file, key, &device, &settings, noise * jg_candidate_estimate_us(candidate, key, &device));
    }
}

/* Writes trials.csv under the perturbed constants. An odd K brings in repacking. */
static void make_up_trials(double noise_share) {
    for (int index = 0; index < JG_COUNT(perturbations); ++index)
        *constant_named(perturbations[index].name)->value *= perturbations[index].factor;
    shell(0, "echo m,n,k >shapes.csv; for m in 8 24 256 4096; do for n in 256 1536 8192; do for k in 128 1001 4096; do "
             "echo $m,$n,$k; done; done; done >>shapes.csv");
    jg_shapes shapes = {.logger = &(jg_logger){0}};
    cr_assert_eq(jg_shapes_read(&shapes, scratch_path("shapes.csv"), NULL, &error), JITGEMM_OK, "%s", error.message);
    FILE *file = fopen(scratch_path("trials.csv"), "w");
    jg_trials_write_header(file);
    srand48(1);
    for (int shape = 0; shape < shapes.count; ++shape)
        for (int family = 0; family < jg_family_count; ++family)
            write_problem(file, &shapes.items[shape].key, jg_families[family]->name, noise_share);
    fclose(file);
    jg_shapes_free(&shapes);
    restore_constants();
}

/* ---- The program ---- */

/* The number in the scratch folder's copy of the constant's file. */
static double written_value(const jg_constant *constant) {
    char designator[64];
    const int length = snprintf(designator, sizeof designator, "    .%s = ", constant->field->name);
    return strtod(strstr(scratch_read(constant->field->path, NULL), designator) + length, NULL);
}

/* The error, the mean regret and the worst, each before and after. */
static void read_held_out_scores(double scores[3][2]) {
    char *rest = strstr(output, "\nheld out");
    cr_assert_not_null(rest, "%s", output);
    rest += strlen("\nheld out");
    for (int count = 0; count < 2; ++count) cr_assert_gt(strtol(rest, &rest, 10), 0);
    for (int score = 0; score < 3; ++score) {
        scores[score][0] = strtod(rest, &rest);
        scores[score][1] = strtod(rest + strlen(" ->"), &rest);
    }
}

Test(refit, perturbed_constants_are_recovered_and_written) {
    make_up_trials(0);
    shell(0, "jitgemm-refit trials.csv --stiffness 0.002 --write .");
    for (int index = 0; index < JG_COUNT(perturbations); ++index) {
        const jg_constant *constant = constant_named(perturbations[index].name);
        cr_expect_float_eq(written_value(constant) / constant->initial, perturbations[index].factor, 0.02, "%s\n%s",
                           perturbations[index].name, output);
    }
    const jg_constant *unreached = constant_named("src/families/cost.c f64_share");
    cr_assert_eq(written_value(unreached), unreached->initial);
}

Test(refit, noisy_trials_improve_held_out_problems_and_nothing_is_written_unasked) {
    make_up_trials(0.02);
    shell(0, "jitgemm-refit - <trials.csv");
    double scores[3][2];
    read_held_out_scores(scores);
    cr_assert(scores[0][0] > 0.1 && scores[0][1] < 0.03, "%s", output);
    cr_assert(scores[1][1] <= scores[1][0] && scores[2][1] < 1.06, "%s", output);
    shell(0, "diff -r original src");
}

Test(refit, bad_usage_is_named) {
    make_up_trials(0);
    shell(2, "jitgemm-refit");
    assert_contains(messages, "usage");
    shell(2, "jitgemm-refit trials.csv --stiffness 0");
    assert_contains(messages, "must be a positive number");
    shell(2, "head -n 3 trials.csv | jitgemm-refit -");
    assert_contains(messages, "too few shapes");
}

/* ---- Its parts ---- */

Test(refit, regret_is_the_picks_time_over_the_best_and_ties_share_it) {
    make_up_trials(0);
    jg_trials trials;
    cr_assert_eq(jg_trials_read(scratch_path("trials.csv"), &trials, &error), JITGEMM_OK);
    jg_timed_problem problem = trials.problems[0];
    jg_candidate liked = problem.trials[0].candidate, disliked = problem.trials[problem.trial_count - 1].candidate;
    cr_assert_lt(jg_candidate_estimate_us(&liked, &problem.key, &problem.device),
                 jg_candidate_estimate_us(&disliked, &problem.key, &problem.device));
    problem.trials = (jg_timed_candidate[]){{disliked, 10}, {liked, 20}, {liked, 80}};
    problem.trial_count = 3;
    cr_assert_float_eq(jg_score_problems(&problem, 1).mean_regret, 4, 1e-9);

    double weights[3];
    problem.trial_count = 2;
    jg_weigh_trials(&problem, weights);
    cr_assert_float_eq(weights[0], 0.5, 1e-9);
    cr_assert_float_eq(jg_score_problems(&problem, 1).worst_regret, 2, 1e-9);
    problem.trials = (jg_timed_candidate[]){{liked, 10}, {disliked, 20}};
    jg_weigh_trials(&problem, weights);
    const double believed_share = jg_candidate_estimate_us(&liked, &problem.key, &problem.device) /
                                  jg_candidate_estimate_us(&disliked, &problem.key, &problem.device);
    cr_assert_float_eq(weights[0], 1 / (1 + pow(fmax(0.5, believed_share), 4)), 1e-9);
    jg_trials_free(&trials);
}

Test(refit, only_changed_numbers_are_rewritten) {
    cr_assert_eq(jg_rewrite_sources(&constants, scratch_path(""), &error), JITGEMM_OK, "%s", error.message);
    shell(0, "diff -r original src");
    *constant_named("src/families/cost.c scalar_shares[1]")->value = 0.00123;
    *constant_named("src/families/cost.c finish_rate")->value = 4.56e6;
    cr_assert_eq(jg_rewrite_sources(&constants, scratch_path(""), &error), JITGEMM_OK, "%s", error.message);
    shell(0, "diff -r original src | grep '^>' | sed -E 's/\\{[0-9.]+,/{A,/; s/ [0-9.]+}/ C}/'");
    cr_assert_str_eq(output, ">     .scalar_shares = {A, 0.00123, C},\n>     .finish_rate = 4560000,\n");
}

Test(refit, sources_that_differ_from_the_build_are_left_alone) {
    shell(0, "sed -i 's/[.]launch_us = /&1/' src/plan/repack.c original/plan/repack.c");
    *constant_named("src/families/cost.c finish_rate")->value *= 2;
    cr_assert_eq(jg_rewrite_sources(&constants, scratch_path(""), &error), JITGEMM_INVALID_ARGUMENT);
    assert_contains(error.message, "repack.c does not give launch_us as the number");
    shell(0, "diff -r original src");
    cr_assert_eq(jg_rewrite_sources(&constants, scratch_path("absent"), &error), JITGEMM_INVALID_ARGUMENT);
    assert_contains(error.message, "cannot open");
}
