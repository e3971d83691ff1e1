/* The trees that correct the cost model, on the checked-in samples. */
#include "cli/shell.h"
#include "families/families.h"
#include "plan/correction.h"
#include "trials/trials.h"

#include <math.h>
#include <stdlib.h>

typedef double estimator(const jg_candidate *candidate, const jg_key *key, const jg_device *device);

static jg_trials samples;

static void set_up(void) {
    shell_open();
    shell(0, "xz -dc '" REPOSITORY "/tools/data/samples.csv.xz' | awk 'NR <= 10000' >samples.csv");
    jg_error error;
    cr_assert_eq(jg_trials_read(scratch_path("samples.csv"), &samples, &error), JITGEMM_OK, "%s", error.message);
}

static void tear_down(void) {
    jg_trials_free(&samples);
    scratch_remove();
}

TestSuite(correction, .init = set_up, .fini = tear_down);

static double mean_log_regret(estimator *estimate_us) {
    double sum = 0;
    for (const jg_timed_problem *own = samples.problems; own < samples.problems + samples.problem_count; ++own) {
        double lowest_us = INFINITY, picked_us = 0;
        for (const jg_timed_candidate *trial = own->trials; trial < own->trials + own->trial_count; ++trial) {
            const double trial_us = estimate_us(&trial->candidate, &own->key, &own->device);
            if (trial_us < lowest_us) lowest_us = trial_us, picked_us = trial->time_us;
        }
        sum += log(picked_us / own->trials[0].time_us);
    }
    return sum / samples.problem_count;
}

/* It fails where a feature has changed its meaning, and the trees have not been learnt again. */
Test(correction, it_spares_a_third_of_the_models_regret) {
    cr_assert_gt(samples.problem_count, 1000);
    cr_expect_lt(mean_log_regret(jg_corrected_estimate_us), mean_log_regret(jg_candidate_estimate_us) * 2 / 3);
}

Test(correction, another_architecture_has_none) {
    jg_device a100;
    jg_error error;
    cr_assert_eq(jg_device_named("a100", &a100, &error), JITGEMM_OK);
    int count = 0;
    for (const jg_timed_problem *own = samples.problems; own < samples.problems + samples.problem_count; ++own) {
        const jg_candidate *candidate = &own->trials[0].candidate;
        if (!jg_family_runs_on(candidate->family, &a100)) continue;
        cr_assert_eq(jg_corrected_estimate_us(candidate, &own->key, &a100),
                     jg_candidate_estimate_us(candidate, &own->key, &a100));
        ++count;
    }
    cr_expect_gt(count, 10);
}

Test(correction, each_trial_has_a_row_of_finite_features) {
    shell(0, "jitgemm-list-features samples.csv >features.csv && test $(wc -l <features.csv) = 10000");
    shell(0, "awk -F , '{print NF}' features.csv | sort -u");
    cr_expect_eq(strtol(output, NULL, 10), 4 + JG_FEATURES);
    shell(1, "grep -E 'nan|inf' features.csv");
    shell(2, "jitgemm-list-features absent.csv");
    assert_contains(messages, "absent.csv");
}
