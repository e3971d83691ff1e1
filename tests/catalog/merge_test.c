#include "catalog/fixture.h"

#include <stdio.h>
#include <stdlib.h>

TestSuite(merge, .init = set_up, .fini = tear_down);

static jg_merged merge_into(jg_catalog *target, const char *name) {
    jg_catalog *source = open_catalog(name, JG_CATALOG_READ);
    jg_merged merged;
    const jitgemm_status status = jg_catalog_merge(target, source, &merged, &error);
    cr_assert_eq(jg_catalog_close(source, status, &error), JITGEMM_OK, "%s", error.message);
    return merged;
}

static jg_merged merge(const char *target, const char *source) {
    jg_catalog *catalog = open_catalog(target, JG_CATALOG_CREATE);
    const jg_merged merged = merge_into(catalog, source);
    cr_assert_eq(jg_catalog_close(catalog, JITGEMM_OK, &error), JITGEMM_OK, "%s", error.message);
    return merged;
}

static const char *contents(const char *name) {
    return scratch_query(name, "SELECT * FROM choices ORDER BY device, m, n;"
                               "SELECT * FROM trials ORDER BY device, m, n, rounds;"
                               "SELECT * FROM misses ORDER BY device, m, n;"
                               "SELECT count(*) FROM candidates; SELECT count(*) FROM problems;"
                               "SELECT recipe, compiler, checksum, hex(cubin) FROM kernels ORDER BY recipe");
}

static jg_choice ranked(jg_state state, int search, jitgemm_effort effort, double time_us, int mark) {
    jg_choice choice = choice_with(state, mark);
    choice.search = search;
    choice.effort = effort;
    choice.time_us = time_us;
    return choice;
}

Test(merge, rank_counts_before_time) {
    const jg_choice rising[] = {
        ranked(JG_ESTIMATED, 9, JITGEMM_EFFORT_EXHAUSTIVE, 0, 1),
        ranked(JG_PROVISIONAL, 9, JITGEMM_EFFORT_EXHAUSTIVE, 1, 2),
        ranked(JG_MEASURED, 1, JITGEMM_EFFORT_EXHAUSTIVE, 2, 3),
        ranked(JG_MEASURED, 2, JITGEMM_EFFORT_QUICK, 3, 4),
        ranked(JG_MEASURED, 2, JITGEMM_EFFORT_DEFAULT, 5, 5),
        ranked(JG_MEASURED, 2, JITGEMM_EFFORT_DEFAULT, 4, 6),
        ranked(JG_PINNED, 1, JITGEMM_EFFORT_QUICK, 0, 7),
        ranked(JG_PINNED, 1, JITGEMM_EFFORT_QUICK, 9, 8),
    };
    for (int index = 0; index < JG_COUNT(rising); ++index) {
        char name[16];
        snprintf(name, sizeof name, "%d.db", index);
        reopen(scratch_path(name));
        cr_assert_eq(save(&h100, key_with(8), rising[index]), JITGEMM_OK);
        cr_assert_eq(merge(DATABASE, name).choices[JG_TAKEN], 1, "%s", name);
        snprintf(name, sizeof name, "%d.db", (int)jg_max(index - 1, 0));
        cr_assert_eq(merge(DATABASE, name).choices[JG_TAKEN], 0, "%s", name);
        reopen(scratch_path(DATABASE));
        cr_assert_eq(found_mark(&h100, key_with(8)), index + 1);
    }
}

/* Few values of each field, so that ties are common. */
static void fill_at_random(const char *name, unsigned *seed) {
    const jg_device *const devices[] = {&h100, &h200, &a100};
    reopen(scratch_path(name));
    for (int row = 0; row < 24; ++row) {
        const jg_device *device = devices[rand_r(seed) % 3];
        jg_key key = key_with(8 * (int64_t)(1 + rand_r(seed) % 12));
        if (rand_r(seed) % 2) key = jg_key_transposed(&key);
        const jg_choice choice = ranked(JG_PROVISIONAL + rand_r(seed) % 2, 1, JITGEMM_EFFORT_DEFAULT, rand_r(seed) % 3,
                                        1 + rand_r(seed) % 2);
        const jg_trial trials[] = {{choice.winner, .rounds = 1}, {choice.winner, .rounds = 2}};
        jg_cubin cubin = cubin_with(rand_r(seed) % 2 ? "one" : "two");
        snprintf(cubin.id.recipe.text, sizeof cubin.id.recipe.text, "a.cu N=%d", rand_r(seed) % 8);
        const jg_record record = {device, &key, &choice, trials, rand_r(seed) % 3, &cubin, .cubin_count = 1};
        if (rand_r(seed) % 2)
            cr_assert_eq(jg_store_save(store, &record, &error), JITGEMM_OK, "%s", error.message);
        else
            jg_store_record_miss(store, device, &key);
    }
    char dates[128];
    snprintf(dates, sizeof dates, "UPDATE winners SET stored_at = id %% 2; UPDATE missed SET missed_at = '%s'", name);
    scratch_query(name, dates);
}

Test(merge, any_order_gives_the_same_rows_and_merging_again_changes_nothing) {
    static const char *const sources[] = {"a.db", "b.db", "c.db"};
    static const char *const orders[] = {"012", "021", "102", "120", "201", "210"};
    unsigned seed = 1;
    for (int index = 0; index < JG_COUNT(sources); ++index) fill_at_random(sources[index], &seed);
    for (int index = 0; index < JG_COUNT(orders); ++index) {
        for (const char *source = orders[index]; *source; ++source) merge(orders[index], sources[*source - '0']);
        cr_assert_str_eq(contents(orders[index]), contents(orders[0]), "%s", orders[index]);
    }
    cr_assert_str_eq(scratch_query("012", "SELECT count(*) > 12, (SELECT count(*) > 0 FROM misses) FROM choices"),
                     "1|1");

    merge("b.db", "c.db");
    merge("a.db", "b.db");
    cr_assert_str_eq(contents("a.db"), contents("012"));

    size_t bytes, bytes_after;
    const char *before = scratch_read("012", &bytes);
    for (int index = 0; index < JG_COUNT(sources); ++index)
        cr_assert_eq(merge("012", sources[index]).choices[JG_TAKEN], 0);
    const char *after = scratch_read("012", &bytes_after);
    cr_assert(bytes == bytes_after && memcmp(before, after, bytes) == 0);
}

Test(merge, an_intact_cubin_replaces_a_damaged_one_and_never_the_reverse) {
    const jg_cubin cubin = cubin_with("image");
    cr_assert_eq(jg_store_save(store, &(jg_record){.cubins = &cubin, .cubin_count = 1}, &error), JITGEMM_OK);
    merge("intact.db", DATABASE);
    query("UPDATE kernels SET cubin = x'00'");
    cr_assert_eq(merge("new.db", DATABASE).damaged_cubins, 1);
    cr_assert_str_eq(scratch_query("new.db", "SELECT count(*) FROM kernels"), "0");
    merge(DATABASE, "intact.db");
    cr_assert(has_cubin("image"));
}

Test(merge, a_row_of_unknown_rank_is_never_replaced) {
    cr_assert_eq(save(&h100, key_with(8), choice_with(JG_PINNED, 1)), JITGEMM_OK);
    merge("newer.db", DATABASE);
    scratch_query("newer.db", "UPDATE winners SET state = 'proven'");
    cr_assert_eq(merge("newer.db", DATABASE).choices[JG_TAKEN], 0);
    scratch_query("newer.db", "UPDATE winners SET state = 'measured', effort = 'endless'");
    cr_assert_eq(merge("newer.db", DATABASE).choices[JG_TAKEN], 0);
}

Test(merge, a_usable_choice_beats_a_newer_versions_in_either_order_unless_the_target_had_that) {
    cr_assert_eq(save(&h100, key_with(8), choice_with(JG_ESTIMATED, 1)), JITGEMM_OK);
    merge("newer.db", DATABASE);
    scratch_query("newer.db", "UPDATE winners SET family = 'future', state = 'pinned'");
    static const char *const orders[][3] = {{"a.db", DATABASE, "newer.db"}, {"b.db", "newer.db", DATABASE}};
    for (int index = 0; index < JG_COUNT(orders); ++index) {
        jg_catalog *target = open_catalog(orders[index][0], JG_CATALOG_CREATE);
        merge_into(target, orders[index][1]);
        merge_into(target, orders[index][2]);
        cr_assert_eq(jg_catalog_close(target, JITGEMM_OK, &error), JITGEMM_OK);
        cr_assert_str_eq(contents(orders[index][0]), contents(DATABASE));
    }
    assert_contains(warnings(), "the incoming pin future,mark=1,stages=4, which this version cannot use, is left out");
    assert_contains(warnings(), "the stored pin future,mark=1,stages=4, which this version cannot use, is replaced");

    const char *before = contents("newer.db");
    cr_assert_eq(merge("newer.db", DATABASE).choices[JG_BLOCKED], 1);
    cr_assert_str_eq(contents("newer.db"), before);
}
