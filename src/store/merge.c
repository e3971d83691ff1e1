/* Merging. Wherever two databases disagree, the row that stays is the first in a total order of the rows' contents.
 * Taking a minimum is commutative, associative and idempotent, and so then is merging. */
#include "store/catalog_parts.h"
#include "store/tables.h"

/* NULL for what this version does not know, which then outranks nothing and is outranked by nothing. */
#define STATE_RANK(row)                                                                                                \
    "CASE " row                                                                                                        \
    ".state WHEN 'pinned' THEN 0 WHEN 'measured' THEN 1 WHEN 'provisional' THEN 2 WHEN 'estimated' THEN 3 END"
#define EFFORT_RANK(row)                                                                                               \
    "CASE ifnull(" row ".effort, '') WHEN 'exhaustive' THEN 0 WHEN 'default' THEN 1 WHEN 'quick' THEN 2"               \
    " WHEN '' THEN 3 END"
#define PLACE(schema, row)                                                                                             \
    "(" STATE_RANK(row) ", -" row                                                                                      \
                        ".search_version, " EFFORT_RANK(row) ", ifnull(" row ".time_us, 9e999), " row                  \
                                                             ".stored_at, " row ".family, " row ".params, ifnull(" row \
                                                             ".fallback_family || " row ".fallback_params, ''),"       \
                                                             " -(SELECT count(*) FROM " schema                         \
                                                             ".candidates WHERE winner_id = " row ".id))"

#define WINNER_COLUMNS "arch, device, " JG_CHOICE_COLUMNS ", stored_at, kind, key_m, key_n, key_k, key_batch, cell"
#define CANDIDATE_COLUMNS "position, family, params, estimate_us, time_us, rounds, dropped, registers"
#define KERNEL_FACTS "compiler, registers, spill_bytes, serialised, checksum, cubin"

/* clang-format off */
static const char script[] =
    /* Of a problem's two twins, the one whose D is row-major is shown. */
    "INSERT INTO main.problems (" JG_PROBLEM_COLUMNS ") SELECT " JG_PROBLEM_COLUMNS " FROM source.problems WHERE true"
    " ON CONFLICT (key) DO UPDATE SET m = excluded.m, n = excluded.n, layout = excluded.layout, type = excluded.type,"
    "  align_a = excluded.align_a, align_b = excluded.align_b, bias = excluded.bias, scale_a = excluded.scale_a,"
    "  scale_b = excluded.scale_b"
    " WHERE substr(excluded.layout, 3) > substr(layout, 3);"
    "CREATE TEMP TABLE twins (source_problem_id INTEGER PRIMARY KEY, main_problem_id);"
    "INSERT INTO twins SELECT s.id, m.id FROM source.problems s JOIN main.problems m USING (key);"

    "CREATE TEMP TABLE taken AS SELECT s.id AS source_id, m.id AS replaced_id, main_problem_id,"
    "  row_number() OVER (ORDER BY s.id) + (SELECT ifnull(max(id), 0) FROM main.winners) AS new_id"
    " FROM source.winners s JOIN twins ON source_problem_id = s.problem_id"
    " LEFT JOIN main.winners m ON (m.problem_id, m.arch, m.device) = (main_problem_id, s.arch, s.device)"
    " WHERE m.id IS NULL OR (" EFFORT_RANK("m") " NOT NULL AND " PLACE("source", "s") " < " PLACE("main", "m") ");"
    "DELETE FROM main.winners WHERE id IN (SELECT replaced_id FROM taken);"
    "INSERT INTO main.winners (id, problem_id, " WINNER_COLUMNS ")"
    " SELECT new_id, main_problem_id, " WINNER_COLUMNS " FROM taken JOIN source.winners ON id = source_id;"
    "INSERT INTO main.candidates (winner_id, " CANDIDATE_COLUMNS ")"
    " SELECT new_id, " CANDIDATE_COLUMNS " FROM taken JOIN source.candidates ON winner_id = source_id;"

    "INSERT INTO main.missed (problem_id, arch, device, missed_at)"
    " SELECT main_problem_id, arch, device, missed_at FROM source.missed s JOIN twins ON source_problem_id = problem_id"
    " WHERE NOT EXISTS (SELECT 1 FROM main.winners w WHERE w.problem_id = main_problem_id AND w.arch = s.arch)"
    " ON CONFLICT (problem_id, arch, device) DO UPDATE SET missed_at = excluded.missed_at"
    " WHERE excluded.missed_at < missed_at;"

    /* An older compiler's cubin loads on more drivers. */
    "INSERT INTO main.kernels (recipe, arch, source_hash, " KERNEL_FACTS ")"
    " SELECT recipe, arch, source_hash, " KERNEL_FACTS " FROM source.kernels WHERE checksum = checksum_of(cubin)"
    " ON CONFLICT (recipe, arch, source_hash) DO UPDATE SET (" KERNEL_FACTS ") = (excluded.compiler,"
    "  excluded.registers, excluded.spill_bytes, excluded.serialised, excluded.checksum, excluded.cubin)"
    " WHERE (excluded.compiler, excluded.checksum) < (compiler, checksum) OR checksum <> checksum_of(cubin);";
/* clang-format on */

static void checksum_of(sqlite3_context *context, int count, sqlite3_value **values) {
    (void)count;
    const void *image = sqlite3_value_blob(values[0]);
    const jg_checksum sum = jg_cubins_checksum(image, (size_t)sqlite3_value_bytes(values[0]));
    sqlite3_result_text(context, sum.text, -1, SQLITE_TRANSIENT);
}

jitgemm_status jg_catalog_check_ranks(jg_catalog *catalog, jg_error *error) {
    if (jg_sql_run(&catalog->sql, "SELECT 1 FROM winners w WHERE " STATE_RANK("w") " + " EFFORT_RANK("w") " IS NULL",
                   JG_NO_VALUES))
        JG_SQL_FAIL(&catalog->sql, JG_SQL_UNREADABLE_CHOICE, "it has a choice that this version cannot rank");
    return jg_catalog_status(catalog, error);
}

jitgemm_status jg_catalog_merge(jg_catalog *catalog, const char *source_path, jg_merged *merged, jg_error *error) {
    jg_sql *sql = &catalog->sql;
    *merged = (jg_merged){0};
    jg_sql_run(sql, "ATTACH ? AS source", JG_VALUES(jg_text(source_path)));
    if (!jg_sql_run(sql, "PRAGMA source.user_version", JG_NO_VALUES)) return jg_catalog_status(catalog, error);

    if (jg_sql_check(sql, sqlite3_create_function(sql->connection, "checksum_of", 1, SQLITE_UTF8, NULL, checksum_of,
                                                  NULL, NULL)))
        jg_sql_check(sql, sqlite3_exec(sql->connection, script, NULL, NULL, NULL));
    jg_sql_run(sql,
               "DELETE FROM main.missed WHERE (problem_id, arch, device) IN (SELECT problem_id, arch, device FROM"
               " main.missed JOIN main.problems ON id = problem_id ORDER BY missed_at, key, device LIMIT -1 OFFSET ?)",
               JG_VALUES(jg_integer(JG_MAX_MISSES)));

    merged->choices = jg_sql_run(sql, "SELECT count(*) FROM source.winners", JG_NO_VALUES);
    merged->taken_choices = jg_sql_run(sql, "SELECT count(*) FROM taken", JG_NO_VALUES);
    merged->damaged_cubins =
        jg_sql_run(sql, "SELECT count(*) FROM source.kernels WHERE checksum <> checksum_of(cubin)", JG_NO_VALUES);
    return jg_catalog_status(catalog, error);
}
