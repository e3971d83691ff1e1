/* Random commands and calls over a database, two seeds and a source, into all of which random rows are planted,
 * unusable ones too. What must hold is stated here in SQL, apart from the product's rule. */
#include "cli/shell.h"
#include "core/base.h"
#include "support/random.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { SHAPES = 3, USUAL_STEPS = 150 };

static const char *const files[] = {"tuning.db", "seed1.db", "seed2.db", "source.db"};
static generator dice;
static int step, m;
static char history[4096]; /* of this step, for a failure's message */

__attribute__((format(printf, 1, 2))) static const char *text(const char *format, ...) {
    static char texts[8][2048];
    static int next;
    char *made = texts[next++ % JG_COUNT(texts)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made, sizeof texts[0], format, arguments);
    va_end(arguments);
    return made;
}

/* ---- Rows ---- */

/* A planted row is told from the others by a knob that needs no new kernel. */
static void plant(const char *file) {
    static const char *const states[] = {"estimated", "provisional", "measured", "measured", "pinned"};
    static const char *const efforts[] = {"quick", "default", "exhaustive"};
    static const char *const edits[] = {
        "search_version = 0",
        "search_version = 3",
        "search_version = 3",
        "search_version = 4",
        "search_version = 3, params = json_set(params, '$.stages', 16, '$.tile_k_bytes', 256, '$.tile_m', 256)",
        "search_version = 0, params = json_set(params, '$.odd_knob', 1)",
        "search_version = 3, params = json_set(params, '$.odd_knob', 1)",
        "search_version = 4, params = json_set(params, '$.odd_knob', 1), effort = 'endless'",
    };
    const char *state = RANDOM_ITEM(&dice, states), *effort = RANDOM_ITEM(&dice, efforts),
               *edit = RANDOM_ITEM(&dice, edits);
    const int time_us = (int)random_between(&dice, 1, 9), mark = (int)random_between(&dice, 3, 256);
    scratch_query(file,
                  text("ATTACH '%s' AS template; DELETE FROM winners WHERE key_m = %d;"
                       "CREATE TEMP TABLE row AS SELECT * FROM template.winners WHERE key_m = %d;"
                       "INSERT OR IGNORE INTO problems SELECT NULL, key, m, n, k, batch, layout, type, out, align_a,"
                       " align_b, align_d, bias, bias_type, activation, c_type, scale_a, scale_b, device_factors,"
                       " gated, grouped, reproducible FROM template.problems WHERE m = %d;"
                       "UPDATE row SET id = NULL, problem_id = (SELECT id FROM main.problems WHERE m = %d),"
                       " state = '%s', effort = '%s', time_us = %d, params = json_set(params, '$.band_tiles', %d);"
                       "UPDATE row SET %s; INSERT INTO winners SELECT * FROM row",
                       scratch_path("template.db"), m, m, m, m, state, effort, time_us, mark, edit));
}

/* The table `rows` has those of all files, with `age` 0 before the command and 1 after it. */
static void record_rows(int age) {
    for (int file = 0; file < JG_COUNT(files); ++file)
        scratch_query(
            "rows.db",
            text("PRAGMA synchronous = OFF; ATTACH '%s' AS f; DELETE FROM rows WHERE age >= %d AND file = %d;"
                 "INSERT INTO rows SELECT %d, %d, key_m, family || params, json_extract(params, '$.band_tiles'),"
                 " instr('estimated provisional measured pinned', state), state = 'pinned',"
                 " params NOT LIKE '%%odd_knob%%' AND params NOT LIKE '%%\"stages\":16%%',"
                 " params LIKE '%%odd_knob%%' AND search_version > 0 FROM f.winners",
                 scratch_path(files[file]), age, file, age, file));
}

static int64_t ask(const char *sql) {
    return strtoll(scratch_query("rows.db", sql), NULL, 10);
}

#define REQUIRE(condition, what)                                                                                       \
    cr_assert(condition, "step %d: %s\n%s\nage|file|m|mark|rank|usable|newer\n%s", step, what, history,                \
              scratch_query("rows.db", "SELECT age, file, m, mark, rank, usable, newer FROM rows"))

/* ---- Commands ---- */

typedef struct command {
    const char *line; /* $s is the shape */
    enum { KEEPS_ALL_PINS, KEEPS_USABLE_PINS, NAMES_LOST_PINS } pins;
    bool takes_source, may_lower_rank, removes_newer;
    bool must_serve; /* the database's row, unless a pin was there */
} command;

static const command commands[] = {
    {"jitgemm run $s --budget-ms 1", .pins = KEEPS_ALL_PINS},
    {"jitgemm prune", .pins = KEEPS_ALL_PINS},
    {"jitgemm pin $s", KEEPS_ALL_PINS, .must_serve = true},
    {"jitgemm tune $s --budget-ms 1", .pins = KEEPS_USABLE_PINS},
    {"JITGEMM_FORCE=portable jitgemm tune $s --budget-ms 1", .pins = KEEPS_USABLE_PINS},
    {"jitgemm tune $s --budget-ms 1 --retune", KEEPS_USABLE_PINS, .may_lower_rank = true, .must_serve = true},
    {"jitgemm tune $s --budget-ms 1 --family portable", NAMES_LOST_PINS, .must_serve = true},
    {"jitgemm merge source.db", NAMES_LOST_PINS, .takes_source = true},
    {"jitgemm export --db source.db 2>/dev/null | jitgemm import -", NAMES_LOST_PINS, .takes_source = true},
    {"jitgemm forget $s", NAMES_LOST_PINS, .may_lower_rank = true, .removes_newer = true},
};

#define GONE(file)                                                                                                     \
    " FROM rows r WHERE age = 0 AND file = " file " AND NOT EXISTS (SELECT 1 FROM rows WHERE age = 1 AND file = 0"     \
    " AND (m, kernel) = (r.m, r.kernel) AND pinned >= r.pinned)"
#define BEST(age, files)                                                                                               \
    "(SELECT ifnull(max(rank), 0) FROM rows WHERE usable AND m = r.m AND age = " age " AND " files ")"

static void require_named(const char *lost_marks, const char *said) {
    for (char *end; *lost_marks; lost_marks = end + (*end != '\0'))
        REQUIRE(strstr(said, text("band_tiles=%ld,", strtol(lost_marks, &end, 10))), "a pin went in silence");
}

static void require_nothing_lost(const command *c, bool has_succeeded, const char *said) {
    require_named(scratch_query("rows.db", "SELECT mark" GONE("0") " AND pinned AND NOT newer"), said);
    if (c->pins != NAMES_LOST_PINS)
        REQUIRE(!ask(text("SELECT count(*)" GONE("0") " AND pinned AND (usable OR %d)", c->pins == KEEPS_ALL_PINS)),
                "a pin was replaced");
    REQUIRE(c->removes_newer || !ask("SELECT count(*)" GONE("0") " AND newer"), "a newer version's row was replaced");
    REQUIRE(c->may_lower_rank ||
                !ask("SELECT count(*) FROM rows r WHERE " BEST("1", "file < 3") " < " BEST("0", "file < 3")),
            "the best usable choice was lost");
    if (!c->takes_source || !has_succeeded) return;
    REQUIRE(!ask("SELECT count(*) FROM rows r WHERE " BEST("1", "file = 0") " < " BEST("0", "file = 3")),
            "the source's better choice was not taken");
    require_named(scratch_query("rows.db", "SELECT mark" GONE("3") " AND pinned AND usable"), said);
}

/* A retune is the one thing that serves before a seed's higher state. */
static void require_best_serves(const command *c, bool has_succeeded) {
    shell(0, "jitgemm explain $s | sed -n \"s,^\\(database\\|seed\\) *$PWD/,,p\"");
    int file = 0;
    while (file < JG_COUNT(files) && strncmp(output, files[file], strlen(files[file])) != 0) ++file;
    const char *shape = text("SELECT max(rank) FROM rows WHERE age = 1 AND usable AND m = %d AND file", m);
    const int64_t best = ask(text("%s < 3", shape)), serving = ask(text("%s = %d", shape, file));
    const bool is_pinned = ask(text("%s < 3 AND pinned", shape)) > 0;
    REQUIRE(serving == best || (file == 0 && serving > 0 && !is_pinned && *query("PRAGMA table_info(retunes)") &&
                                *query(text("SELECT id FROM retunes, winners WHERE id = winner_id AND key_m = %d", m))),
            "the best usable choice does not serve");
    if (c->must_serve && has_succeeded && !(c->may_lower_rank && is_pinned))
        REQUIRE(file == 0, "what was pinned or retuned does not serve");
}

static void take_step(void) {
    for (int64_t plants = random_between(&dice, 0, 2); plants > 0; --plants) {
        m = 8 * (int)random_between(&dice, 1, SHAPES);
        plant(RANDOM_ITEM(&dice, files));
    }
    m = 8 * (int)random_between(&dice, 1, SHAPES);
    setenv("s", text("%dx64x64", m), 1);
    const command *c = &RANDOM_ITEM(&dice, commands);
    record_rows(0);
    shell(0, text("cksum seed*.db source.db >sums; %s >/dev/null; echo $?; cksum seed*.db source.db | cmp - sums",
                  c->line));
    const bool has_succeeded = strcmp(output, "0\n") == 0;
    const char *said = messages;
    snprintf(history, sizeof history, "s=%s; %s\nstatus %s%s", getenv("s"), c->line, output, said);
    record_rows(1);

    /* Only an unusable row, or the lack of any, is a reason to fail. A search that is cut short can be outranked. */
    REQUIRE(has_succeeded || strstr(said, "no choice for") || strstr(said, "is outranked") ||
                (c != commands && ask("SELECT count(*) FROM rows WHERE age = 0 AND file = 0 AND NOT usable")),
            "the command failed");
    require_nothing_lost(c, has_succeeded, said);
    require_best_serves(c, has_succeeded);
}

static int64_t number_from(const char *variable, int64_t otherwise) {
    return getenv(variable) ? strtoll(getenv(variable), NULL, 10) : otherwise;
}

Test(random_commands, lose_no_pin_and_not_the_best_usable_choice, .init = shell_open, .fini = scratch_remove) {
    setenv("JITGEMM_EFFORT", "quick", 1);
    shell(0, "jitgemm tune 8x64x64 16x64x64 24x64x64 --budget-ms 1 --family hopper --knobs tile_n=32,swap=1 --db "
             "template.db");
    for (int file = 0; file < JG_COUNT(files); ++file) {
        shell(0, text("cp template.db %s", files[file]));
        scratch_query(files[file], "DELETE FROM winners");
    }
    scratch_query("rows.db", "CREATE TABLE rows (age, file, m, kernel, mark, rank, pinned, usable, newer)");
    setenv("JITGEMM_SEED_DB", "seed1.db:seed2.db", 1);
    dice = (generator){(uint64_t)number_from("JITGEMM_TEST_SEED", 1)};
    for (step = 0; step < number_from("JITGEMM_TEST_STEPS", USUAL_STEPS); ++step) take_step();
}
