#include "store/keys.h"

#include "core/columns.h"
#include "core/sizes.h"

#include <inttypes.h>
#include <stdio.h>

#define SIZES "%" PRId64 "x%" PRId64 "x%" PRId64 "x%" PRId64

jg_stored_key jg_stored_key_of(const jg_key *key) {
    jg_stored_key stored = {.canonical = jg_key_canonical(key)};
    key = &stored.canonical;
    const jg_key_columns columns = jg_key_spell(key);
    char bias[32] = "";
    if (columns.bias_type) snprintf(bias, sizeof bias, " bias=%s,%s", columns.bias, columns.bias_type);
    snprintf(stored.kind, sizeof stored.kind, "%s %s %s %d,%d,%d%s%s", columns.layout, columns.type, columns.out,
             key->formats[JG_A].align_bytes, key->formats[JG_B].align_bytes, key->formats[JG_D].align_bytes, bias,
             key->reproducible ? " reproducible" : "");
    snprintf(stored.text, sizeof stored.text, SIZES " %s", key->m, key->n, key->k, key->batch, stored.kind);
    snprintf(stored.cell, sizeof stored.cell, SIZES, jg_power_of_two_from(key->m), jg_power_of_two_from(key->n),
             jg_power_of_two_from(key->k), jg_power_of_two_from(key->batch));
    return stored;
}

int64_t jg_problems_save(jg_sql *sql, const jg_key *key) {
    const jg_stored_key stored = jg_stored_key_of(key);
    const jg_key_columns columns = jg_key_spell(key);
    jg_sql_run(sql,
               "INSERT INTO problems (key, m, n, k, batch, layout, type, out, align_a, align_b, align_d, bias,"
               " bias_type, reproducible) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
               " ON CONFLICT (key) DO NOTHING",
               JG_VALUES(jg_text(stored.text), jg_integer(key->m), jg_integer(key->n), jg_integer(key->k),
                         jg_integer(key->batch), jg_text(columns.layout), jg_text(columns.type), jg_text(columns.out),
                         jg_integer(key->formats[JG_A].align_bytes), jg_integer(key->formats[JG_B].align_bytes),
                         jg_integer(key->formats[JG_D].align_bytes), jg_text(columns.bias), jg_text(columns.bias_type),
                         jg_integer(key->reproducible != 0)));
    return jg_sql_run(sql, "SELECT id FROM problems WHERE key = ?", JG_VALUES(jg_text(stored.text)));
}
