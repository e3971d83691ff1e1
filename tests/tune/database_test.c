/* Whatever the database holds, the product is right, and what the library does not understand stays as it is. */
#include "expect.h"

#include <sqlite3.h>

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

STAND_IN_SUITE(database);

static call_cost usual_call(void) {
    const product_plan plan = usual_plan();
    return first_call(NULL, &plan);
}

Test(database, legal_edits_of_knobs_are_obeyed) {
    EXPECT_TUNED(usual_call());
    query("UPDATE winners SET (family, params) = (SELECT family, params FROM trials ORDER BY time_us DESC LIMIT 1);"
          "DELETE FROM kernels; CREATE TABLE before AS SELECT params FROM winners");
    EXPECT_CALL(usual_call(), cost.compiles > 0 && cost.timings == 0);
    EXPECT_HIT(usual_call());
    EXPECT_QUERY("SELECT count(*) FROM winners JOIN before USING (params)", 1);
}

Test(database, knobs_that_the_device_cannot_hold_are_tuned_anew) {
    EXPECT_TUNED(usual_call());
    query("UPDATE winners SET params = json_set(params, '$.tile_m', 256, '$.tile_n', 256, '$.stages', 8);"
          "CREATE TABLE before AS SELECT params FROM winners");
    EXPECT_TUNED(usual_call());
    EXPECT_HIT(usual_call());
    EXPECT_QUERY("SELECT count(*) FROM winners JOIN before USING (params)", 0);
}

Test(database, a_call_never_replaces_a_pin_even_one_that_is_illegal) {
    EXPECT_TUNED(usual_call());
    query("UPDATE winners SET state = 'pinned', params = json_set(params, '$.tile_m', 256, '$.tile_n', 256, "
          "'$.stages', 8)");
    EXPECT_TUNED(usual_call());
    EXPECT_QUERY("SELECT state = 'pinned' FROM choices", true);
}

Test(database, a_seed_that_is_also_the_database_is_not_written) {
    EXPECT_TUNED(usual_call());
    query("DELETE FROM winners");
    setenv("JITGEMM_SEED_DB", database, 1);
    EXPECT_TUNED(usual_call());
    EXPECT_QUERY("SELECT count(*) FROM choices", 0);
}

Test(database, cubins_that_every_user_could_have_written_are_compiled_anew) {
    EXPECT_TUNED(usual_call());
    MUST(chmod(database, 0666));
    EXPECT_CALL(usual_call(), cost.compiles > 0 && cost.timings == 0);
    EXPECT_CALL(usual_call(), cost.compiles > 0 && cost.timings == 0);
}

Test(database, rows_that_are_not_understood_are_neither_run_nor_replaced) {
    static const char *const edits[] = {
        "family = 'from_the_future'",
        "params = json_set(params, '$.knob_from_the_future', 1)",
        "params = json_set(params, '$.tile_n', '64; #error stored text was compiled')",
        "params = 'not JSON'",
        "family = 'from_the_future', state = 'provisional', search_version = search_version + 1",
        "params = json_set(params, '$.knob_from_the_future', 1), state = 'estimated', time_us = NULL",
    };
    EXPECT_TUNED(usual_call());
    query("CREATE TABLE original AS SELECT * FROM winners");
    for (int index = 0; index < JG_COUNT(edits); ++index) {
        char sql[512];
        snprintf(sql, sizeof sql,
                 "REPLACE INTO winners SELECT * FROM original; UPDATE winners SET %s;"
                 "DROP TABLE IF EXISTS edited; CREATE TABLE edited AS SELECT * FROM winners",
                 edits[index]);
        query(sql);
        EXPECT_RIGHT(usual_call());
        cr_expect_eq(query("SELECT count(*) FROM winners JOIN edited USING (family, params)"), 1, "%s", edits[index]);
    }
}

Test(database, knobs_that_only_an_older_search_had_are_tuned_anew) {
    EXPECT_TUNED(usual_call());
    query("UPDATE winners SET params = json_set(params, '$.knob_of_the_past', 1), search_version = search_version - 1");
    EXPECT_TUNED(usual_call());
    EXPECT_HIT(usual_call());
}

Test(database, damaged_or_outdated_cubins_are_rebuilt_from_the_knobs) {
    EXPECT_TUNED(usual_call());
    query("UPDATE kernels SET cubin = substr(cubin, 1, 500)");
    EXPECT_CALL(usual_call(), cost.compiles > 0 && cost.timings == 0);
    EXPECT_HIT(usual_call());
    query("UPDATE kernels SET source_hash = 'of an earlier release'");
    EXPECT_CALL(usual_call(), cost.compiles > 0 && cost.timings == 0);
    EXPECT_HIT(usual_call());
}

static void expect_untouched_by_a_call(void) {
    struct stat before;
    struct stat after;
    MUST(stat(database, &before));
    EXPECT_RIGHT(usual_call());
    MUST(stat(database, &after));
    cr_expect(before.st_ino == after.st_ino && before.st_size == after.st_size &&
              memcmp(&before.st_mtim, &after.st_mtim, sizeof before.st_mtim) == 0);
}

static void overwrite(const char *mode, const char *text) {
    FILE *file = fopen(database, mode);
    cr_assert_not_null(file);
    fputs(text, file);
    MUST(fclose(file));
}

Test(database, foreign_newer_and_damaged_files_are_left_alone) {
    overwrite("w", "m,n,k\n4096,4096,4096\n");
    expect_untouched_by_a_call();

    overwrite("w", "");
    query("CREATE TABLE bookmarks (title TEXT)");
    expect_untouched_by_a_call();

    overwrite("w", ""); /* an empty file is a new database */
    EXPECT_TUNED(usual_call());
    query("PRAGMA user_version = 1000");
    expect_untouched_by_a_call();

    query("PRAGMA user_version = 1");
    MUST(truncate(database, 5000));
    expect_untouched_by_a_call();
}

Test(database, a_path_that_cannot_be_a_database_does_not_fail_the_call) {
    setenv("JITGEMM_DB", device.folder, 1);
    EXPECT_TUNED(usual_call());
    overwrite("w", "");
    setenv("JITGEMM_DB", strcat(database, "/under/a/file"), 1);
    EXPECT_TUNED(usual_call());
}

Test(database, a_result_that_met_a_lock_is_stored_later) {
    EXPECT_TUNED(usual_call());
    query("DELETE FROM winners");
    sqlite3 *holder = NULL;
    MUST(sqlite3_open(database, &holder));
    MUST(sqlite3_exec(holder, "BEGIN EXCLUSIVE", NULL, NULL, NULL));

    const product_plan plan = usual_plan();
    jitgemm_runtime *runtime = NULL;
    MUST(jitgemm_open(NULL, &runtime));
    EXPECT_TUNED(call_in(runtime, &plan));
    MUST(sqlite3_close(holder));
    EXPECT_QUERY(MEASURED_CHOICES, 0);
    jitgemm_close(runtime);
    EXPECT_QUERY(MEASURED_CHOICES, 1);
}
