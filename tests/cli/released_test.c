/* The database and the export of each release, which every later version must open whole. */
#include "cli/shell.h"
#include "core/base.h"

#include <stdio.h>
#include <stdlib.h>

static void set_up(void) {
    shell_open();
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    setenv("JITGEMM_NVRTC", "/absent", 1);
}

TestSuite(released, .init = set_up, .fini = scratch_remove);

static const struct release {
    const char *version;
    int choices, problems;
} releases[] = {{"0.1", 15, 14}, {"0.2", 26, 25}};

/* Leaves only the release's files in the scratch folder, with its database as tuning.db. */
static void restore(const struct release *release) {
    setenv("RELEASE", release->version, 1);
    shell(0, "rm -f ./*.db && cp '" REPOSITORY "'/tests/released/$RELEASE/* .");
    query(scratch_read("tuning.sql", NULL));
}

static long count_in(const char *database, const char *sql) {
    return strtol(scratch_query(database, sql), NULL, 10);
}

Test(released, every_choice_is_found_by_its_key_and_can_be_used) {
    for (const struct release *release = releases; release < releases + JG_COUNT(releases); ++release) {
        restore(release);
        shell(0, "jitgemm export | cmp - choices.csv");
        shell(0, "jitgemm export choices.csv | sort >found && sort choices.csv | cmp - found");
        shell(0, "jitgemm check | grep -v '^missing cubin: '");
        char summary[64];
        snprintf(summary, sizeof summary, "tuning.db: %d choices, 1 cubin,", release->choices);
        assert_contains(output, summary);
        cr_assert_eq(strchr(output, '\n')[1], '\0', "%s", output);
    }
}

Test(released, trials_and_misses_are_read) {
    for (const struct release *release = releases; release < releases + JG_COUNT(releases); ++release) {
        restore(release);
        shell(0, "jitgemm explain 16x6144x4096 --device h100");
        assert_contains(output, "spills");
        shell(0, "jitgemm shapes --misses | sort >missed && jitgemm shapes choices.csv | sort | cmp - missed");
    }
}

Test(released, the_database_can_be_merged_and_written) {
    for (const struct release *release = releases; release < releases + JG_COUNT(releases); ++release) {
        restore(release);
        shell(0, "jitgemm merge tuning.db --db new.db && jitgemm export --db new.db | cmp - choices.csv");
        cr_assert_eq(count_in("new.db", "SELECT count(*) FROM trials"), 2);
        cr_assert_eq(count_in("new.db", "SELECT count(*) FROM misses"), release->problems);
        cr_assert_eq(count_in("new.db", "SELECT count(*) FROM kernels"), 1);
        shell(0, "jitgemm pin choices.csv");
        cr_assert_eq(count_in("tuning.db", "SELECT count(*) FROM choices WHERE state = 'pinned'"), release->choices);
        cr_assert_str_eq(query("SELECT DISTINCT state FROM choices"), "pinned");
    }
}

Test(released, the_first_releases_views_gain_columns_at_the_first_write_and_the_tables_stay) {
#define TABLES "SELECT sql FROM sqlite_master WHERE type <> 'view' UNION ALL SELECT * FROM pragma_user_version"
    restore(releases);
    shell(
        0,
        "cp tuning.db released.db && jitgemm explain 16x6144x4096 --addend --device h100 && cmp tuning.db released.db");
    assert_contains(output, "it counts as measured");
    shell(0, "jitgemm pin 16x6144x4096");
    cr_assert_str_eq(query("SELECT count(*), sum(addend), count(epilogue) FROM choices"), "15|0|0");
    cr_assert_str_eq(query(TABLES), scratch_query("released.db", TABLES));
}

/* Every row is checked before anything is compiled, and a bad one gives status 2. */
Test(released, the_export_lacks_only_a_compiler_to_be_imported) {
    for (const struct release *release = releases; release < releases + JG_COUNT(releases); ++release) {
        restore(release);
        shell(1, "jitgemm import choices.csv --db new.db");
        assert_contains(messages, "JITGEMM_NVRTC");
    }
}
