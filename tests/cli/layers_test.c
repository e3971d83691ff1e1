/* The commands over seeds, pins, unusable rows and files that others share. They run on the simulator. */
#include "cli/shell.h"
#include "core/base.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SHAPE "16x64x64"
#define TUNE "jitgemm tune " SHAPE " --budget-ms 1"
#define OVER_SEED "JITGEMM_SEED_DB=seed.db "
#define CHOICE "SELECT state, family FROM choices"
#define ILLEGAL "params = json_set(params, '$.stages', 16, '$.tile_k_bytes', 256, '$.tile_m', 256)"

/* Leaves one measured choice in seed.db and in the database. */
static void set_up(void) {
    shell_open();
    setenv("JITGEMM_EFFORT", "quick", 1);
    shell(0, TUNE " --family hopper");
    query("UPDATE winners SET state = 'measured', time_us = 5");
    shell(0, "cp tuning.db seed.db");
}

TestSuite(layers, .init = set_up, .fini = scratch_remove);

static void edit_seed(const char *assignments) {
    char sql[256];
    snprintf(sql, sizeof sql, "UPDATE winners SET %s", assignments);
    scratch_query("seed.db", sql);
}

static void assert_served_from(const char *line) {
    shell(0, OVER_SEED "jitgemm explain " SHAPE " | sed \"s,$PWD/,,\" | tr -s ' '");
    assert_contains(output, line);
}

Test(layers, tune_replaces_a_choice_of_an_improved_search_once_and_tunes_its_problem_with_an_addend_apart) {
    query("UPDATE winners SET search_version = 1");
    shell(0, OVER_SEED TUNE " --addend");
    assert_contains(messages, "1 tuned, 0 already stored");
    shell(0, TUNE);
    assert_contains(messages, "1 tuned, 0 already stored");
    shell(0, TUNE);
    assert_contains(messages, "0 tuned, 1 already stored");
}

Test(layers, a_retune_serves_over_any_seed_but_a_pin_even_if_it_was_disturbed) {
    edit_seed("effort = 'exhaustive', search_version = search_version + 1");
    assert_served_from("outranked the measured choice in tuning.db\nseed seed.db\n");
    shell(0, OVER_SEED TUNE " --retune");
    assert_served_from("\ndatabase tuning.db\n");
    query("UPDATE winners SET state = 'provisional'");
    assert_served_from("\ndatabase tuning.db\n");
    edit_seed("stored_at = '2999-01-01 00:00:00'");
    assert_served_from("\nseed seed.db\n");

    edit_seed("state = 'pinned'");
    shell(0, OVER_SEED TUNE " --retune");
    assert_contains(messages, "is not retuned, since its pin in the seed");
    assert_contains(messages, "0 tuned, 1 already stored, in the seed ");
    shell(0, "jitgemm pin " SHAPE);
    assert_served_from("\ndatabase tuning.db\nstate pinned");
    shell(0, "jitgemm forget " SHAPE " && jitgemm check");
}

Test(layers, a_seeds_choice_can_be_pinned_and_outlasts_being_forgotten) {
    shell(0, "rm tuning.db && " OVER_SEED "jitgemm pin " SHAPE);
    cr_assert_str_eq(query(CHOICE), "pinned|hopper");
    shell(0, OVER_SEED "jitgemm forget " SHAPE);
    assert_contains(messages, "forgetting the pin hopper,");
    assert_contains(messages, "seed.db keeps its measured choice");
    shell(1, OVER_SEED "jitgemm forget " SHAPE);
}

Test(layers, no_command_writes_a_seed_by_any_name) {
    static const char *const commands[] = {
        TUNE " --retune", "jitgemm pin " SHAPE,      "jitgemm forget " SHAPE,      "jitgemm forget --misses",
        "jitgemm prune",  "jitgemm merge tuning.db", "jitgemm import choices.csv",
    };
    shell(0, "jitgemm export >choices.csv && cp seed.db before.db && ln seed.db hard.db && ln -s seed.db soft.db");
    for (int index = 0; index < JG_COUNT(commands); ++index) {
        char line[160];
        snprintf(line, sizeof line, OVER_SEED "%s --db %s", commands[index], index % 2 ? "hard.db" : "soft.db");
        shell(1, line);
        assert_contains(messages, "a seed is never written");
    }
    shell(2, OVER_SEED "jitgemm explain " SHAPE " --cubin soft.db");
    shell(0, OVER_SEED TUNE " --db seed.db && cmp seed.db before.db");
    shell(1, "JITGEMM_SEED_DB=new.db " TUNE " --db new.db");
    cr_assert_neq(access(scratch_path("new.db"), F_OK), 0);
}

Test(layers, a_command_fails_without_its_result) {
    shell(1, TUNE " --db :memory:");
    assert_contains(messages, "would be lost");
    shell(0, OVER_SEED TUNE " --db :memory:");
    assert_contains(messages, "1 already stored, in the seed ");

    query("UPDATE winners SET effort = 'default'");
    shell(1, TUNE " --effort exhaustive"); /* a search that is cut short counts as a quick one */
    assert_contains(messages, "is outranked by the measured choice");

    shell(1, "jitgemm export 9x9x9");
    shell(1, "jitgemm export --device a100");
    shell(1, "jitgemm export " SHAPE " 9x9x9");
    assert_contains(output, "# end of choices");
    shell(1, "for command in export explain pin forget; do echo m,n,k | jitgemm $command - && exit 0; done; exit 1");
}

Test(layers, a_stale_row_gives_way_and_a_newer_versions_fails_the_command) {
    shell(0, "jitgemm export >choices.csv");
    static const char *const commands[] = {TUNE, "jitgemm import choices.csv", "jitgemm merge seed.db"};
    for (int index = 0; index < JG_COUNT(commands); ++index) {
        shell(0, "cp seed.db tuning.db"); /* the last command's winner may be of any family */
        query("UPDATE winners SET state = 'pinned', effort = 'exhaustive', " ILLEGAL);
        shell(0, "jitgemm prune");
        shell(0, commands[index]);
        assert_contains(messages, "which this version cannot use, is replaced by the ");
        shell(0, "jitgemm check");
    }
    query("UPDATE winners SET family = 'future', state = 'estimated'");
    for (int index = 0; index < JG_COUNT(commands); ++index) {
        shell(1, commands[index]);
        assert_contains(messages, "jitgemm forget removes");
        cr_assert_str_eq(query(CHOICE), "estimated|future");
    }
    assert_served_from("unusable the choice in tuning.db: there is no family 'future'\nseed seed.db\n");
}

Test(layers, a_pin_that_goes_is_named_and_the_variable_takes_no_choice_away) {
    shell(0, "JITGEMM_FORCE=portable " TUNE);
    assert_contains(messages, "JITGEMM_FORCE is set");
    cr_assert_str_eq(query(CHOICE), "measured|hopper");
    shell(0, "jitgemm pin " SHAPE " && jitgemm export >pin.csv && JITGEMM_FORCE=portable " TUNE " --retune");
    cr_assert_str_eq(query(CHOICE), "pinned|hopper");
    shell(0, "jitgemm import pin.csv");
    cr_assert_null(strstr(messages, "warning"), "%s", messages);

    shell(0, "JITGEMM_LOG=off " TUNE " --family portable");
    assert_contains(messages, "the stored pin hopper,");
    shell(0, "jitgemm import pin.csv");
    assert_contains(messages, "the incoming pin hopper,");
    shell(0, "jitgemm export | cat - pin.csv | jitgemm import - --db seed.db");
    assert_contains(messages, "the incoming pin hopper,");
}

Test(layers, prune_keeps_what_a_seed_needs_and_does_nothing_beside_an_absent_one) {
    scratch_query("seed.db", "DELETE FROM kernels");
    query("DELETE FROM winners");
    shell(1, "JITGEMM_SEED_DB=absent.db jitgemm prune");
    shell(0, OVER_SEED "jitgemm prune && " OVER_SEED TUNE " --check");
    shell(0, "jitgemm prune");
    cr_assert_str_eq(query("SELECT count(*) FROM kernels; PRAGMA freelist_count"), "0\n0");
}

Test(layers, no_cubin_leaves_a_file_that_every_user_can_write) {
    shell(0, "chmod 666 seed.db && jitgemm merge seed.db --db new.db");
    assert_contains(messages, "every user can write it");
    cr_assert_str_eq(scratch_query("new.db", "SELECT count(*) FROM choices; SELECT count(*) FROM kernels"), "1\n0");
    shell(1, "JITGEMM_NVRTC=/absent jitgemm explain " SHAPE " --db seed.db --cubin kernel.cubin");
    shell(1, "jitgemm check --db seed.db");
    assert_contains(output, "every user can write it");
    shell(1, OVER_SEED "jitgemm doctor");
    assert_contains(output, "every user can write it");
    shell(0, OVER_SEED "jitgemm run " SHAPE " --db :memory: | tr -s ' '");
    assert_contains(output, "/seed.db\n");
    assert_contains(output, "from the database (measured)\n");

    /* Strict mode has no other source of cubins, not even ready kernels. */
    shell(1, OVER_SEED "JITGEMM_TUNE=strict jitgemm run " SHAPE " --db :memory:");
    shell(0, "chmod 644 seed.db && " OVER_SEED "JITGEMM_TUNE=strict jitgemm run " SHAPE " --db :memory:");
}

Test(layers, stored_text_cannot_drive_the_terminal) {
    edit_seed("state = 'pinned', params = json_set(params, '$.band_tiles', 3)");
    for (const char *const *name = (const char *const[]){"tuning.db", "seed.db", NULL}; *name; ++name)
        scratch_query(*name, "UPDATE winners SET device = 'G\u00e4\u20ac' || char(27, 155, 10), state = 'pinned',"
                             " stored_at = char(27); UPDATE kernels SET compiler = char(27);"
                             "UPDATE candidates SET family = char(27), dropped = char(27)");
    shell(0,
          "{ jitgemm explain " SHAPE "; jitgemm merge seed.db; cp tuning.db bad.db; jitgemm forget " SHAPE "; } 2>&1");
    assert_contains(output, "G\u00e4\u20ac\\x1b\\xc2\\x9b\\x0a (sm_90a)");
    cr_assert_null(strpbrk(output, "\x1b\x9b"), "%s", output);

    scratch_query("bad.db", "UPDATE winners SET device = 'Simulator 0', family = char(27);"
                            "UPDATE kernels SET recipe = char(27) || id, cubin = x'00'");
    shell(0, "for command in check export prune 'pin " SHAPE "' 'explain " SHAPE "' 'tune " SHAPE "'; do"
             " jitgemm $command --db bad.db 2>&1; done; true");
    assert_contains(output, "there is no family '\\x1b'");
    cr_assert_null(strchr(output, '\x1b'), "%s", output);
}

Test(layers, explain_tells_what_stands_in_for_a_missing_choice) {
    shell(0, "jitgemm explain 64x24x64 --layout rcc | tr -s ' '");
    assert_contains(output, "served by a neighbour: 64x16x64\nstrict mode serves it\nkernel hopper,");
    shell(0, "CUDA_VISIBLE_DEVICES= jitgemm explain 512x64x64 | tr -s ' '");
    assert_contains(output, "device Simulator 0");
    assert_contains(output, "served by the cost model's pick\nstrict mode refuses it\n");
    shell(1, "jitgemm explain " SHAPE " --device 'no such GPU'");
    shell(1, "jitgemm explain 0x64x64");
    shell(0, "rm tuning.db && jitgemm explain " SHAPE " --device a100");
    assert_contains(output, "the cost model's pick");
    shell(1, "jitgemm explain " SHAPE " --device a100 --db tuning.db");
}

/* Each reader has more to say than a pipe holds, so it is still running when the writer comes. */
Test(layers, a_reader_that_waits_on_its_pipe_holds_no_lock) {
    shell(0, "jitgemm export | awk -F, -v OFS=, '/^16,/ { for ($1 = 17; $1 < 1200; $1++) print; next } 1' >many.csv &&"
             "jitgemm import many.csv && cp tuning.db bad.db");
    scratch_query("bad.db", "UPDATE winners SET family = 'future'");
    static const char *const readers[][2] = {{"export", "tuning.db"},
                                             {"export many.csv", "tuning.db"},
                                             {"explain many.csv", "tuning.db"},
                                             {"check", "bad.db"}};
    for (int index = 0; index < JG_COUNT(readers); ++index) {
        char line[256];
        snprintf(line, sizeof line, "jitgemm %s --db %s | { read -r _ && timeout 30 jitgemm forget --misses --db %s; }",
                 readers[index][0], readers[index][1], readers[index][1]);
        shell(0, line);
    }
}
