/* A large database must cost a process no more than a small one. */
#include "core/median.h"
#include "store/fixture.h"

#include <stdio.h>
#include <stdlib.h>

TestSuite(size, .init = set_up, .fini = tear_down);

/* Copies the choice for m = 1 to the other sizes, and its cubin once for every hundred of them. */
static void fill(const char *name, int choices) {
    reopen(scratch_path(name));
    const jg_cubin cubin = cubin_with("image");
    cr_assert_eq(save(&h100, key_with(1), choice_with(JG_MEASURED, 7)), JITGEMM_OK);
    cr_assert_eq(jg_store_save(store, &(jg_record){.cubins = &cubin, .cubin_count = 1}, &error), JITGEMM_OK);
    char script[2048];
    snprintf(
        script, sizeof script,
        "BEGIN; CREATE TEMP TABLE sizes AS WITH RECURSIVE s(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM s"
        " WHERE i < %d) SELECT i FROM s;"
        "INSERT INTO problems SELECT i, i || substr(key, 2), i, n, k, batch, layout, type, out, align_a, align_b,"
        " align_d, bias, bias_type, activation, c_type, scale_a, scale_b, device_factors, gated, grouped, reproducible"
        " FROM problems, sizes;"
        "INSERT INTO winners SELECT i, i, arch, device, family, params, fallback_family, fallback_params, state,"
        " search_version, effort, time_us, stored_at, kind, i, key_n, key_k, key_batch, cell FROM winners, sizes;"
        "INSERT INTO kernels SELECT i, recipe || i, arch, source_hash, compiler, registers, spill_bytes, serialised,"
        " checksum, zeroblob(40000) FROM kernels, sizes WHERE i %% 100 = 0; COMMIT;"
        "SELECT count(*) FROM choices",
        choices);
    cr_assert_eq(strtol(scratch_query(name, script), NULL, 10), choices);
}

/* All that a first hit asks of the database. The driver's share of the call is the same for both. */
static double first_hit_ms(const char *name, int64_t m) {
    const char *path = scratch_path(name);
    const double start_ms = jg_now_ms();
    reopen(path);
    cr_assert(found_mark(&h100, key_with(m)) == 7 && has_cubin("image"));
    return jg_now_ms() - start_ms;
}

Test(size, a_first_hit_among_100000_choices_takes_at_most_twice_as_long_as_among_100) {
    enum { ROUNDS = 101 };
    fill("small.db", 100);
    fill("large.db", 100000);
    double small_ms[ROUNDS], large_ms[ROUNDS];
    for (int round = 0; round < ROUNDS; ++round) {
        small_ms[round] = first_hit_ms("small.db", 1 + round % 100);
        large_ms[round] = first_hit_ms("large.db", 1 + 991 * round);
    }
    const double small = jg_median(small_ms, ROUNDS), large = jg_median(large_ms, ROUNDS);
    printf("opening and a first hit: %.3f ms with 100 choices, %.3f ms with 100,000\n", small, large);
    cr_assert_leq(large, 2 * small);
}
