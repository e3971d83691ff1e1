/* Seeds under the writable file, neighbours, misses, and their bounds. */
#include "store/fixture.h"

#include <math.h>

TestSuite(layers, .init = set_up, .fini = tear_down);

static void save_at(int64_t m, jg_state state, int mark) {
    cr_assert_eq(save(&h100, key_with(m), choice_with(state, mark)), JITGEMM_OK, "%s", error.message);
}

static void reopen_over(const char *seed) {
    reopen(scratch_path(DATABASE));
    cr_assert_eq(jg_store_add_seeds(store, scratch_path(seed), &error), JITGEMM_OK);
}

Test(layers, rank_holds_across_layers_and_a_seed_is_never_written) {
    reopen(scratch_path("seed.db"));
    const jg_cubin cubin = cubin_with("image");
    cr_assert_eq(jg_store_save(store, &(jg_record){.cubins = &cubin, .cubin_count = 1}, &error), JITGEMM_OK);
    for (int m = 1; m <= 5; ++m) save_at(m, JG_MEASURED, 1);
    scratch_query("seed.db", "UPDATE winners SET stored_at = '2999-01-01 00:00:00' WHERE key_m = 5");
    size_t bytes = 0;
    const char *before = scratch_read("seed.db", &bytes);

    reopen_over("seed.db");
    cr_assert_eq(jg_store_check_seeds(store, &error), JITGEMM_OK);
    save_at(2, JG_PROVISIONAL, 2);
    save_at(3, JG_PINNED, 2);
    save_at(4, JG_MEASURED, 2);
    save_at(5, JG_MEASURED, 2);
    const int expected[] = {1, 1, 2, 2, 2};
    for (int m = 1; m <= 5; ++m) cr_assert_eq(found_mark(&h100, key_with(m)), expected[m - 1], "m = %d", m);
    cr_assert(has_cubin("image"));
    cr_assert_arr_eq(scratch_read("seed.db", NULL), before, bytes);
    cr_assert_str_empty(warnings());
}

Test(layers, an_unusable_row_hides_neither_a_choice_nor_a_neighbour) {
    reopen(scratch_path("seed.db"));
    for (int m = 64; m <= 100; ++m) save_at(m, JG_PINNED, 1);
    cr_assert_eq(save(&h200, key_with(65), choice_with(JG_MEASURED, 3)), JITGEMM_OK);
    scratch_query("seed.db", "UPDATE winners SET family = 'future' WHERE key_m < 100 AND state = 'pinned'");
    reopen_over("seed.db");
    save_at(64, JG_ESTIMATED, 2);
    cr_assert(found_mark(&h100, key_with(64)) == 2 && found_mark(&h100, key_with(65)) == 3);
    jg_neighbours neighbours;
    const jg_key key = key_with(63);
    jg_store_find_neighbours(store, &h100, &key, &neighbours);
    cr_assert_eq(neighbours.count, 3);
}

Test(layers, a_bad_seed_is_named_and_the_rest_still_serves) {
    save_at(1, JG_MEASURED, 1);
    size_t bytes = 0;
    const char *good = scratch_read(DATABASE, &bytes);
    scratch_write("cut.db", good, bytes / 2);
    scratch_write("text.db", "m,n,k\n", 6);
    scratch_write("empty.db", "", 0);
    static const char *const seeds[] = {"absent.db", "cut.db", "text.db", "empty.db"};
    for (int index = 0; index < JG_COUNT(seeds); ++index) {
        reopen_over(seeds[index]);
        cr_assert_eq(jg_store_check_seeds(store, &error), JITGEMM_INVALID_ARGUMENT, "%s", seeds[index]);
        assert_contains(error.message, seeds[index]);
        cr_assert_eq(found_mark(&h100, key_with(1)), 1);
        assert_contains(warnings(), seeds[index]);
    }
}

Test(layers, a_remembered_choice_is_found_but_not_written) {
    const jg_key key = key_with(1);
    const jg_choice choice = choice_with(JG_MEASURED, 1);
    jg_store_remember(store, &h100, &key, &choice);
    cr_assert_eq(found_mark(&h100, key), 1);
    reopen(scratch_path(DATABASE));
    cr_assert_eq(found_mark(&h100, key), 0);
}

Test(layers, a_file_at_its_limit_takes_no_more) {
    save_at(1, JG_MEASURED, 1);
    const jg_key key = key_with(2);
    const jg_choice choice = choice_with(JG_MEASURED, 2);
    jg_record record = {.device = &h100, .key = &key, .choice = &choice, .limit_bytes = 4096};
    cr_assert(jg_store_save(store, &record, &error) == JITGEMM_UNSUPPORTED && !found_mark(&h100, key));
    record.limit_bytes = JG_MIB;
    cr_assert(jg_store_save(store, &record, &error) == JITGEMM_OK && found_mark(&h100, key));
}

/* A bit for each neighbour's mark. */
static int marks_near(const jg_device *device, jg_key key) {
    jg_neighbours neighbours;
    jg_store_find_neighbours(store, device, &key, &neighbours);
    int marks = 0;
    for (int index = 0; index < neighbours.count; ++index)
        marks |= 1 << neighbours.items[index].choice.winner.knobs[0].value;
    return marks;
}

Test(layers, a_neighbour_differs_in_one_size_by_up_to_twice_or_shares_the_cell) {
    save_at(64, JG_MEASURED, 0);
    save_at(128, JG_MEASURED, 1);
    const struct {
        int64_t m, n, k, batch;
        int marks;
    } cases[] = {
        {31, 256, 64, 1, 0},  {32, 256, 64, 1, 1},  {64, 256, 64, 1, 2},  {100, 256, 64, 1, 3}, {256, 256, 64, 1, 2},
        {257, 256, 64, 1, 0}, {64, 512, 64, 1, 1},  {64, 513, 64, 1, 0},  {64, 256, 32, 1, 1},  {64, 256, 64, 2, 1},
        {64, 256, 64, 3, 0},  {100, 200, 40, 1, 2}, {100, 300, 64, 1, 0},
    };
    for (int index = 0; index < JG_COUNT(cases); ++index) {
        jg_key key = key_with(cases[index].m);
        key.n = cases[index].n;
        key.k = cases[index].k;
        key.batch = cases[index].batch;
        cr_assert_eq(marks_near(&h100, key), cases[index].marks, "case %d", index);
        cr_assert_eq(marks_near(&h200, jg_key_transposed(&key)), cases[index].marks, "case %d", index);
        cr_assert_eq(marks_near(&a100, key), 0);
        key.reproducible = 1;
        cr_assert_eq(marks_near(&h100, key), 0);
    }
}

Test(layers, sizes_of_one_and_two_are_neighbours_whatever_their_alignments) {
    jg_key one = key_with(1), two = key_with(2), four = key_with(4);
    two.formats[JG_D].align_bytes = 2;
    cr_assert(!save(&h100, one, choice_with(JG_MEASURED, 1)) && !save(&h100, two, choice_with(JG_MEASURED, 2)));
    cr_assert(marks_near(&h100, one) == 1 << 2 && marks_near(&h100, jg_key_transposed(&two)) == 1 << 1);
    cr_assert_eq(marks_near(&h100, four), 0);
    one.reproducible = 1;
    cr_assert_eq(marks_near(&h100, one), 0);
}

Test(layers, the_nearest_of_many_neighbours_are_found) {
    reopen(":memory:");
    for (int m = 1000; m < 1200; m += 2) save_at(m, JG_MEASURED, 0);
    jg_neighbours neighbours;
    const jg_key key = key_with(1101);
    jg_store_find_neighbours(store, &h100, &key, &neighbours);
    cr_assert_eq(neighbours.count, JG_MAX_NEIGHBOURS);
    for (int index = 0; index < neighbours.count; ++index)
        cr_assert_lt(neighbours.items[index].octaves, log2(1101.0 / 1089));
}

Test(layers, a_miss_is_listed_once_until_it_has_a_choice) {
    jg_key key = key_with(7);
    key.reproducible = 1;
    jg_store_record_miss(store, &h200, &key);
    jg_store_record_miss(store, &h200, &key);
    cr_assert_str_eq(query("SELECT device, m, n, k, layout, reproducible FROM misses"), "NVIDIA H200|7|256|64|rcr|1");
    cr_assert_eq(save(&h100, key, choice_with(JG_ESTIMATED, 1)), JITGEMM_OK);
    jg_store_record_miss(store, &h200, &key);
    cr_assert_str_eq(query("SELECT count(*) FROM misses"), "0");
}

Test(layers, misses_stop_at_their_bound) {
    save_at(1, JG_MEASURED, 1);
    query("WITH RECURSIVE c(i) AS (SELECT 1 UNION SELECT i + 1 FROM c WHERE i < 9998)"
          " INSERT INTO missed (problem_id, arch, device) SELECT 1, 'sm_90a', i FROM c");
    for (int m = 2; m < 100; ++m) {
        const jg_key key = key_with(m);
        jg_store_record_miss(store, &h100, &key);
    }
    cr_assert_str_eq(query("SELECT count(*), (SELECT count(*) FROM problems) FROM misses"), "10000|3");
    assert_contains(warnings(), "10000 misses");
}
