/* jitgemm-refit: fits the cost model to a file of trials, and reports what that gains. */
#include "core/printable.h"
#include "refit/fit.h"
#include "refit/rewrite.h"
#include "refit/score.h"

#include <getopt.h>
#include <math.h>
#include <stdlib.h>

enum { EXIT_BAD_INPUT = 2 };

typedef struct request {
    const char *trials_path;
    const char *root; /* NULL to write nothing */
    double stiffness;
} request;

static jitgemm_status parse_arguments(int argc, char **argv, request *asked, jg_error *error) {
    enum { WRITE = 1, STIFFNESS };
    static const struct option options[] = {
        {"write", required_argument, NULL, WRITE}, {"stiffness", required_argument, NULL, STIFFNESS}, {0}};
    *asked = (request){.stiffness = JG_DEFAULT_STIFFNESS};
    int option;
    while ((option = getopt_long(argc, argv, "", options, NULL)) == WRITE || option == STIFFNESS) {
        if (option == WRITE) {
            asked->root = optarg;
            continue;
        }
        char *end;
        asked->stiffness = strtod(optarg, &end);
        if (*end || !isfinite(asked->stiffness) || asked->stiffness <= 0)
            return JG_INVALID(error, "--stiffness is \"%s\", but must be a positive number", optarg);
    }
    asked->trials_path = argv[optind];
    if (option == -1 && optind == argc - 1) return JITGEMM_OK;
    return JG_INVALID(error, "usage: jitgemm-refit TRIALS [--stiffness NUMBER] [--write REPOSITORY]");
}

static void print_changes(const jg_constants *constants, const jg_fit_outcome *outcome) {
    int changed = 0;
    for (const jg_constant *constant = constants->items; constant < constants->items + constants->count; ++constant) {
        if (*constant->value == constant->initial) continue;
        printf("%-52s %10.15g -> %.15g\n", jg_constant_describe(constant).text, constant->initial, *constant->value);
        ++changed;
    }
    printf("The trials reach %d of %d constants, and move %d.\n", outcome->reached_count, constants->count, changed);
    if (!outcome->has_converged) printf("The fit was still gaining at its limit of iterations.\n");
}

/* The problems on one side of the split. */
typedef struct side {
    const char *name;
    const jg_timed_problem *problems;
    int count;
    jg_score before;
} side;

static side side_before_fit(const char *name, const jg_timed_problem *problems, int count) {
    return (side){name, problems, count, jg_score_problems(problems, count)};
}

static void print_side(const side *scored) {
    const jg_score before = scored->before, after = jg_score_problems(scored->problems, scored->count);
    printf("%-8s  %8d  %7d  %.3f -> %.3f  %.3f -> %.3f  %.3f -> %.3f\n", scored->name, scored->count, after.trial_count,
           before.log_error, after.log_error, before.mean_regret, after.mean_regret, before.worst_regret,
           after.worst_regret);
}

static jitgemm_status refit(const request *asked, jg_trials *trials, jg_error *error) {
    jg_constants constants;
    JG_TRY(jg_constants_list(&constants, error));
    JG_TRY(jg_trials_read(asked->trials_path, trials, error));
    const int fitted_count = jg_hold_out(trials), held_out_count = trials->problem_count - fitted_count;
    if (!fitted_count || !held_out_count)
        return JG_INVALID(error, "too few shapes: %d problem%s would be fitted and %d held out, and both must be some",
                          JG_COUNTED(fitted_count), held_out_count);
    const side fitted = side_before_fit("fitted", trials->problems, fitted_count);
    const side held_out = side_before_fit("held out", trials->problems + fitted_count, held_out_count);

    jg_fit_outcome outcome;
    JG_TRY(jg_fit(&constants, fitted.problems, fitted.count, asked->stiffness, &outcome, error));
    print_changes(&constants, &outcome);
    printf("\n%-8s  %8s  %7s  %-14s  %-14s  %s\n", "", "problems", "trials", "log error", "mean regret",
           "worst regret");
    print_side(&fitted);
    print_side(&held_out);
    if (!asked->root) return JITGEMM_OK;
    JG_TRY(jg_rewrite_sources(&constants, asked->root, error));
    printf("\nThe sources have the new values.\n");
    return JITGEMM_OK;
}

int main(int argc, char **argv) {
    request asked;
    jg_trials trials = {0};
    jg_error error;
    jitgemm_status status = parse_arguments(argc, argv, &asked, &error);
    if (status == JITGEMM_OK) status = refit(&asked, &trials, &error);
    jg_trials_free(&trials);
    if (status == JITGEMM_OK) return EXIT_SUCCESS;
    fputs("jitgemm-refit: ", stderr);
    jg_printable_lines(stderr, error.message, "");
    return status == JITGEMM_INVALID_ARGUMENT ? EXIT_BAD_INPUT : EXIT_FAILURE;
}
