/* From tuning databases to a file of trials, and reading such a file. */
#include "cli/shell.h"
#include "core/describe.h"
#include "trials/trials.h"

#include <stdlib.h>

/* Preseeds two problems, one a transposed twin and one with a program. Each gets four trials of its winner's knobs, of
 * which one is dropped and one has no time. */
static void set_up(void) {
    shell_open();
    scratch_write_text("list.csv", "m,n,k,layout,epilogue\n64,256,128,rcc,\n512,64,64,rcr,\"max(acc, x:row)\"\n");
    shell(0, "jitgemm tune list.csv --device h100");
    query("UPDATE winners SET state = 'measured', time_us = 3;"
          "INSERT INTO candidates (winner_id, position, family, params, time_us, rounds, dropped)"
          " SELECT id, column1, family, params, column2, 1, column3 FROM winners,"
          " (VALUES (0, 4.5, NULL), (1, 3.25, NULL), (2, 1, 'spills'), (3, NULL, NULL))");
}

TestSuite(dump, .init = set_up, .fini = scratch_remove);

static jg_trials read_trials(const char *name) {
    jg_trials trials;
    jg_error error;
    cr_assert_eq(jg_trials_read(scratch_path(name), &trials, &error), JITGEMM_OK, "%s", error.message);
    return trials;
}

Test(dump, timed_trials_come_back_with_their_keys_and_knobs) {
    shell(0, "jitgemm-dump-trials tuning.db >trials.csv");
    assert_contains(messages, "4 trials of 2 problems");
    jg_trials trials = read_trials("trials.csv");
    cr_assert_eq(trials.problem_count, 2);
    for (const jg_timed_problem *problem = trials.problems; problem < trials.problems + 2; ++problem) {
        const bool is_twin = problem->key.k == 128;
        assert_contains(jg_key_describe(&problem->key).text, is_twin ? "256x64x128 rcr" : "max(");
        cr_assert_str_eq(problem->device.name, "NVIDIA H100 80GB HBM3");
        cr_assert(problem->trial_count == 2 && problem->trials[0].time_us == 3.25 && problem->trials[1].time_us == 4.5);

        char sql[80];
        snprintf(sql, sizeof sql, "SELECT family FROM choices WHERE k = %d", (int)problem->key.k);
        cr_assert_str_eq(problem->trials[0].candidate.family->name, query(sql));
        snprintf(sql, sizeof sql, "SELECT json_extract(params, '$.tile_n') FROM choices WHERE k = %d",
                 (int)problem->key.k);
        const jg_settings settings = jg_candidate_settings(&problem->trials[0].candidate);
        cr_assert_eq(jg_settings_find(&settings, "tile_n")->value, strtol(query(sql), NULL, 10));
    }
    jg_trials_free(&trials);
}

Test(dump, a_problem_of_several_databases_is_one_problem) {
    shell(0, "cp tuning.db other.db && jitgemm-dump-trials tuning.db other.db >trials.csv");
    jg_trials trials = read_trials("trials.csv");
    cr_assert(trials.problem_count == 2 && trials.problems[0].trial_count == 4);
    jg_trials_free(&trials);
}

Test(dump, doubtful_times_are_left_out_aloud) {
    static const char *const cases[][2] = {
        {"state = 'provisional'", "timed beside other work"},
        {"search_version = 1", "outdated search"},
        {"device = 'NVIDIA H100 80GB HBM3 (64 SMs)'", "does not list the GPU"},
    };
    for (int index = 0; index < JG_COUNT(cases); ++index) {
        char sql[128];
        snprintf(sql, sizeof sql, "UPDATE winners SET %s WHERE key_k = 128", cases[index][0]);
        shell(0, "cp tuning.db edited.db");
        scratch_query("edited.db", sql);
        shell(0, "jitgemm-dump-trials edited.db");
        assert_contains(messages, cases[index][1]);
        assert_contains(messages, "2 trials of 1 problem\n");
    }
}

Test(dump, having_nothing_to_dump_is_a_failure) {
    shell(2, "jitgemm-dump-trials");
    shell(1, "jitgemm-dump-trials absent.db");
    assert_contains(messages, "absent.db");
    shell(1, "jitgemm-dump-trials tuning.db >/dev/full");
    assert_contains(messages, "cannot write the output");
    query("UPDATE winners SET state = 'estimated'");
    shell(1, "jitgemm-dump-trials tuning.db");
    assert_contains(messages, "no measured trial");
}

Test(dump, a_bad_file_is_refused_with_its_line_and_cause) {
    static const char *const cases[][2] = {
        {"1d", "edited.csv:1: not a file of trials"},
        {"1s/,time_us/,time/", "lacks the column time_us"},
        {"2,$d", "has no usable trial"},
        {"2s/,3.25,/,0,/", "edited.csv:2: time_us is \"0\""},
        {"2s/,3.25,/,,/", "edited.csv:2: time_us is missing"},
        {"3s/H100/H1000/", "edited.csv:3: src/core/device.c does not list the GPU"},
        {"3s/^[0-9]*/0/", "edited.csv:3: the problem has nothing to multiply"},
        {"3s/swap=[01]/swap=yes/", "edited.csv:3: 'swap=yes' needs a whole number"},
        {"2,$s/swap=/bygone=/", "skipping 4 trials that this version cannot run"},
    };
    shell(0, "jitgemm-dump-trials tuning.db >trials.csv");
    for (int index = 0; index < JG_COUNT(cases); ++index) {
        char line[160];
        snprintf(line, sizeof line, "sed '%s' trials.csv >edited.csv; jitgemm-refit edited.csv", cases[index][0]);
        shell(2, line);
        assert_contains(messages, cases[index][1]);
    }
}
