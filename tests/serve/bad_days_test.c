/* Kills, and databases that cannot be used. */
#include "serve.h"
#include "support/suite.h"
#include "tune/expect.h"

#include "jit/compiler.h"

#include <sqlite3.h>

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* ---- Kills ---- */

enum { KILLS = 200, MOST_SHAPES = 4096, STARTED_AHEAD = 8 };

static struct {
    atomic_bool is_ready, is_committed[MOST_SHAPES];
    atomic_int next_shape, round;
    double started_ms, ended_ms;
    char database[PATH_MAX];
} * shared;

/* Each shape has a runtime of its own, so that none is put on a ladder. They differ only in k, and share kernels. */
static void tune_shapes(int most) {
    const jitgemm_options options = {sizeof options, .db = shared->database, .effort = JITGEMM_EFFORT_QUICK,
                                     .budget_ms = 1};
    shared->is_ready = true;
    for (int shape; (shape = shared->next_shape++) < most;) {
        product_plan plan = product_plan_of(1 + shape % 8, 16, 1 + shape / 8, "rcr", JITGEMM_BF16, JITGEMM_BF16);
        plan.a.ld = plan.b.ld = MOST_SHAPES / 8;
        jitgemm_runtime *runtime = open_with(&options);
        MUST(prepare(runtime, &plan));
        shared->is_committed[shape] = choice_for(runtime, &plan).origin == JITGEMM_FROM_TUNER;
        jitgemm_close(runtime);
    }
}

static void open_device_or_exit(void) {
    if (device_open()) _exit(NO_GPU);
    MUST(rmdir(device.folder));
}

static void tune_a_few(int most) {
    open_device_or_exit();
    shared->started_ms = jg_now_ms();
    tune_shapes(most);
    shared->ended_ms = jg_now_ms();
}

/* Starting CUDA takes far longer than a search, so several victims do it before their rounds come. */
static void tune_until_killed(int round) {
    open_device_or_exit();
    while (shared->round != round) usleep(1000);
    tune_shapes(MOST_SHAPES);
}

/* Most of a search touches no file, so every other kill waits for a write to begin. */
static void wait_for_journal(double most_ms) {
    char journal[PATH_MAX + 16];
    snprintf(journal, sizeof journal, "%s-journal", database);
    for (const double end_ms = jg_now_ms() + most_ms; access(journal, F_OK) != 0 && jg_now_ms() < end_ms;) usleep(50);
}

Test(kills, at_random_moments_lose_no_committed_choice) {
    char folder[] = "tests/kills-XXXXXX";
    shared = shared_memory(sizeof *shared);
    cr_assert_not_null(mkdtemp(folder));
    snprintf(database, sizeof database, "%s/tuning.db", folder);
    strcpy(shared->database, database);
    const jg_compiler *compiler;
    (void)jg_compiler_open("sm_90a", 0, &compiler, &(jg_error){0}); /* so that the children need not load NVRTC */
    const int status = child_status(child_start(tune_a_few, 8));    /* compiles */
    if (WIFEXITED(status) && WEXITSTATUS(status) == NO_GPU) {
        MUST(rmdir(folder));
        cr_skip_test("no GPU");
    }
    cr_assert_eq(status, 0);
    cr_assert_eq(child_status(child_start(tune_a_few, 11)), 0);
    const int64_t search_us = (int64_t)((shared->ended_ms - shared->started_ms) * 1e3 / 2);

    generator random = {3};
    pid_t victims[KILLS];
    shared->round = -1;
    for (int round = 0, started = 0; round < KILLS; ++round) {
        for (; started < jg_min(round + STARTED_AHEAD, KILLS); ++started)
            victims[started] = child_start(tune_until_killed, started);
        const pid_t child = victims[round];
        const int first = shared->next_shape;
        shared->is_ready = false;
        shared->round = round;
        while (!shared->is_ready || (round % 8 == 0 && shared->next_shape < first + 2)) usleep(100);
        usleep((useconds_t)random_between(&random, 0, search_us));
        if (round % 2) wait_for_journal((double)search_us * 1e-3);
        MUST(kill(child, SIGKILL));
        cr_assert_eq(child_status(child), SIGKILL);
    }

    int committed = 0;
    for (int shape = 0; shape < MOST_SHAPES; ++shape) {
        char sql[160];
        snprintf(sql, sizeof sql, "SELECT count(*) FROM trials WHERE won AND m = %d AND k = %d", 1 + shape % 8,
                 1 + shape / 8);
        committed += shared->is_committed[shape];
        if (shared->is_committed[shape]) EXPECT_QUERY(sql, 1);
    }
    cr_expect_gt(committed, KILLS / 8);
    EXPECT_QUERY("SELECT count(*) = 1 AND integrity_check = 'ok' FROM pragma_integrity_check", true);
    EXPECT_QUERY("SELECT count(*) FROM winners WHERE id NOT IN (SELECT winner_id FROM candidates)", 0);
    query("DELETE FROM winners"); /* which ends any journal that is left */
    MUST(unlink(database) || rmdir(folder));
}

/* ---- Bad databases ---- */

static void set_up(void) {
    open_device_or_skip();
    fixture_set_defaults();
    setenv("JITGEMM_BUDGET_MS", "1", 1);
    for (int m = 39; m <= 40; ++m) {
        const product_plan plan = plan_with(m);
        EXPECT_RIGHT(first_call(NULL, &plan));
    }
    EXPECT_QUERY("SELECT count(*) FROM choices WHERE time_us > 0", 2);
    query("DELETE FROM winners WHERE key_m < 40");
}

TestSuite(bad_database, .init = set_up, .fini = device_close);

static void count_warning(void *warnings, jitgemm_log_level level, const char *message) {
    *(int *)warnings += level == JITGEMM_LOG_WARN && *message;
}

/* One stored shape and a new one. Late is whatever is not a search, less any wait for a CPU. */
static void expect_right_and_prompt(void) {
    int warnings = 0;
    const double queued_ms = thread_queued_ms();
    jitgemm_runtime *runtime =
        open_with(&(jitgemm_options){sizeof(jitgemm_options), .log_callback = count_warning, .log_context = &warnings});
    for (int m = 40; m >= 39; --m) {
        const product_plan plan = plan_with(m);
        EXPECT_RIGHT(call_in(runtime, &plan));
    }
    const int64_t late_us =
        jitgemm_count(runtime, JITGEMM_COUNT_MISS_US) - jitgemm_count(runtime, JITGEMM_COUNT_TUNE_US);
    const double closing_ms = jg_now_ms();
    jitgemm_close(runtime);
    cr_expect_lt((double)late_us * 1e-3 + jg_now_ms() - closing_ms - (thread_queued_ms() - queued_ms), 2000);
    cr_expect_gt(warnings, 0);
}

static void expect_untouched(void) {
    struct stat before, after;
    MUST(stat(database, &before));
    expect_right_and_prompt();
    MUST(stat(database, &after));
    cr_expect(before.st_ino == after.st_ino && before.st_size == after.st_size &&
              memcmp(&before.st_mtim, &after.st_mtim, sizeof before.st_mtim) == 0);
}

Test(bad_database, locked_throughout) {
    sqlite3 *holder = NULL;
    MUST(sqlite3_open(database, &holder) || sqlite3_exec(holder, "BEGIN EXCLUSIVE", NULL, NULL, NULL));
    expect_untouched();
    MUST(sqlite3_close(holder));
}

Test(bad_database, on_a_full_disk) {
    struct rlimit limit;
    signal(SIGXFSZ, SIG_IGN);
    MUST(getrlimit(RLIMIT_FSIZE, &limit) || setrlimit(RLIMIT_FSIZE, &(struct rlimit){1024, limit.rlim_max}));
    expect_right_and_prompt();
    MUST(setrlimit(RLIMIT_FSIZE, &limit));
    EXPECT_QUERY("SELECT count(*) = 1 AND integrity_check = 'ok' FROM choices, pragma_integrity_check", true);
}

Test(bad_database, read_only) {
    enum { WRITE_VERSION_OFFSET = 18 }; /* SQLite only reads a file with an unknown one, even for root */
    const int file = open(database, O_WRONLY);
    MUST(pwrite(file, "\3", 1, WRITE_VERSION_OFFSET) != 1 || close(file));
    expect_untouched();
}

Test(bad_database, truncated) {
    MUST(truncate(database, 20000));
    expect_untouched();
}

Test(bad_database, another_programs) {
    query("PRAGMA application_id = 7");
    expect_untouched();
}

Test(bad_database, from_a_newer_version) {
    query("PRAGMA user_version = 1000");
    expect_untouched();
}

Test(bad_database, with_a_changed_byte_in_each_cubin) {
    query("UPDATE kernels SET cubin = CAST(substr(cubin, 1, 999) || x'5a' || substr(cubin, 1001) AS BLOB)");
    expect_right_and_prompt();
}

Test(bad_database, with_edited_knobs) {
    query("UPDATE winners SET params = json_set(params, '$.stages', 99)");
    expect_right_and_prompt();
    EXPECT_QUERY("SELECT count(*) FROM winners WHERE json_extract(params, '$.stages') = 99", 1);
}
