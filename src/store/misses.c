/* The table `missed`. */
#include "store/tables.h"

bool jg_misses_save(jg_sql *sql, const jg_device *device, const jg_key *key) {
    if (jg_sql_run(sql, "SELECT count(*) FROM missed", JG_NO_VALUES) >= JG_MAX_MISSES) return false;
    const int64_t problem_id = jg_problems_save(sql, key);
    /* Another process may have stored a choice since this one looked. */
    jg_sql_run(sql,
               "INSERT OR IGNORE INTO missed (problem_id, arch, device) SELECT ?1, ?2, ?3"
               " WHERE NOT EXISTS (SELECT 1 FROM winners WHERE problem_id = ?1 AND arch = ?2)",
               JG_VALUES(jg_integer(problem_id), jg_text(device->arch), jg_text(device->name)));
    return true;
}
