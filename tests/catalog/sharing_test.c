/* What a command's long work on a file costs the store beside it. */
#include "catalog/fixture.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

TestSuite(sharing, .init = set_up, .fini = tear_down);

static atomic_int imported;
static atomic_bool may_stop;

static void *import_until_stopped(void *catalog) {
    jg_entry entry = {.device = "Another GPU", .arch = "sm_80", .ranked.choice = choice_with(JG_MEASURED, 3)};
    jg_error ignored;
    for (; !may_stop; ++imported) {
        entry.key = key_with(1 + imported);
        if (jg_catalog_import(catalog, &entry, &(jg_ruling){0}, &ignored) != JITGEMM_OK) break;
        usleep(1000);
    }
    may_stop = true;
    return NULL;
}

Test(sharing, an_import_that_goes_on_and_on_costs_no_hit_and_no_result) {
    cr_assert_eq(save(&h100, key_with(1), choice_with(JG_MEASURED, 1)), JITGEMM_OK);
    jg_catalog *catalog = open_catalog(DATABASE, JG_CATALOG_EDIT);
    jg_store_be_patient(store); /* for a loaded machine: without turns, no patience would do */
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, import_until_stopped, catalog), 0);
    while (!imported && !may_stop) usleep(1000);
    const bool has_hit = found_mark(&h100, key_with(1)) == 1;
    const jitgemm_status status = save(&h100, key_with(2), choice_with(JG_MEASURED, 2));
    may_stop = true;
    pthread_join(thread, NULL);
    cr_assert_eq(jg_catalog_close(catalog, JITGEMM_OK, &error), JITGEMM_OK, "%s", error.message);
    cr_assert(has_hit && status == JITGEMM_OK && found_mark(&h100, key_with(2)) == 2);
    char count[16];
    snprintf(count, sizeof count, "%d", imported + 2);
    cr_assert_str_eq(query("SELECT count(*) FROM choices"), count);
}

static int64_t file_bytes(void) {
    struct stat facts;
    cr_assert_eq(stat(scratch_path(DATABASE), &facts), 0);
    return facts.st_size;
}

Test(sharing, a_file_shrinks_whether_or_not_it_was_made_to_do_so_in_turns) {
    cr_assert_eq(save(&h100, key_with(1), choice_with(JG_MEASURED, 1)), JITGEMM_OK);
    for (int is_plain = 0; is_plain < 2; ++is_plain) {
        cr_assert_str_eq(query("PRAGMA auto_vacuum"), "2");
        if (is_plain) query("PRAGMA auto_vacuum = NONE; VACUUM");
        query("CREATE TABLE filler AS SELECT zeroblob(3000000); DROP TABLE filler");
        cr_assert_gt(file_bytes(), 3000000);
        jg_catalog *catalog = open_catalog(DATABASE, JG_CATALOG_EDIT);
        cr_assert_eq(jg_catalog_compact(catalog, &error), JITGEMM_OK, "%s", error.message);
        cr_assert_eq(found_mark(&h100, key_with(1)), 1, "the lock was kept");
        cr_assert_eq(jg_catalog_close(catalog, JITGEMM_OK, &error), JITGEMM_OK);
        cr_assert_lt(file_bytes(), 100000);
    }
    cr_assert_str_eq(query("PRAGMA auto_vacuum"), "2");
}
