/* What a failure of the database means to its callers. */
#include "store/store.h"

#include "store/backlog.h"
#include "store/database.h"
#include "store/tables.h"

#include <stdlib.h>

struct jg_store {
    const jg_logger *logger;
    jg_database database;
    jg_backlog backlog;
    atomic_uint_least64_t warned_causes; /* a bit for each */
};

jitgemm_status jg_store_open(const char *path, const jg_logger *logger, jg_store **store, jg_error *error) {
    jg_store *opened = calloc(1, sizeof *opened);
    if (!opened || !jg_database_init(&opened->database, path)) {
        free(opened);
        return JG_FAIL_HOST_MEMORY(error);
    }
    opened->logger = logger;
    pthread_mutex_init(&opened->backlog.mutex, NULL);
    *store = opened;
    return JITGEMM_OK;
}

const char *jg_store_path(const jg_store *store) {
    return store->database.path;
}

static void end_lookup(jg_store *store, jg_sql *sql) {
    jg_database_end(&store->database, JG_READ, sql);
    if (!sql->cause || sql->cause == JG_SQL_ABSENT) return;
    const uint64_t bit = (uint64_t)1 << (sql->cause % 64);
    if (!(atomic_fetch_or(&store->warned_causes, bit) & bit))
        jg_log(store->logger, JITGEMM_LOG_WARN, "cannot read the database %s: %s", jg_store_path(store),
               sql->error.message);
}

bool jg_store_find_choice(jg_store *store, const jg_device *device, const jg_key *key, jg_choice *choice,
                          bool *borrowed) {
    jg_sql sql;
    jg_database_begin(&store->database, JG_READ, &sql);
    const bool found = jg_choices_find(&sql, device, key, choice, borrowed);
    end_lookup(store, &sql);
    return found;
}

bool jg_store_find_cubin(jg_store *store, const jg_cubin_id *id, jg_cubin *cubin) {
    jg_sql sql;
    jg_database_begin(&store->database, JG_READ, &sql);
    const bool found = jg_cubins_find(&sql, id, cubin);
    end_lookup(store, &sql);
    return found;
}

static bool may_pass(int cause) {
    return cause == SQLITE_BUSY || cause == SQLITE_FULL || cause == SQLITE_IOERR || cause == SQLITE_NOMEM;
}

/* False if an unreadable row is in the way of the choice. */
static bool write_record(jg_sql *sql, const jg_record *record) {
    for (int index = 0; index < record->cubin_count; ++index) jg_cubins_save(sql, &record->cubins[index]);
    return !record->choice || jg_choices_save(sql, record);
}

jitgemm_status jg_store_save(jg_store *store, const jg_record *record, jg_error *error) {
    jg_kept_record *earlier = jg_backlog_take(&store->backlog);
    jg_sql sql;
    jg_database_begin(&store->database, JG_WRITE, &sql);
    for (const jg_kept_record *kept = earlier; kept && !sql.cause; kept = kept->next)
        (void)write_record(&sql, &kept->record);
    const bool is_written = write_record(&sql, record);
    jg_database_end(&store->database, JG_WRITE, &sql);

    if (may_pass(sql.cause)) {
        jg_backlog_put_back(&store->backlog, earlier);
        jg_backlog_keep(&store->backlog, record);
    } else {
        jg_backlog_free(earlier);
    }
    if (!is_written)
        JG_SQL_FAIL(&sql, JG_SQL_UNREADABLE_CHOICE, "it has a choice for %s that this version does not understand",
                    jg_key_describe(record->key).text);
    if (!sql.cause) return JITGEMM_OK;
    return JG_FAIL(error, JITGEMM_UNSUPPORTED, "cannot write the database %s: %s", jg_store_path(store),
                   sql.error.message);
}

void jg_store_close(jg_store *store) {
    if (!store) return;
    if (store->backlog.first) {
        store->database.was_locked[JG_WRITE] = false; /* the last chance is worth a whole wait */
        jg_error error;
        if (jg_store_save(store, &(jg_record){0}, &error) != JITGEMM_OK)
            jg_log(store->logger, JITGEMM_LOG_WARN, "%s", error.message);
    }
    jg_backlog_free(store->backlog.first);
    pthread_mutex_destroy(&store->backlog.mutex);
    jg_database_destroy(&store->database);
    free(store);
}
