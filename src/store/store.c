/* The layers of a store, and what a failure of one means to its callers. */
#include "store/store.h"

#include "store/backlog.h"
#include "store/database.h"
#include "store/tables.h"

#include <stdlib.h>

enum { WRITABLE, REMEMBERED, FIRST_SEED, CLOSING_WAIT_MS = 300 };

typedef struct layer {
    jg_database database;
    atomic_uint_least64_t warned_causes; /* a bit for each */
} layer;

struct jg_store {
    const jg_logger *logger;
    jg_backlog backlog;
    atomic_bool has_remembered, misses_are_over;
    int layer_count;
    layer layers[FIRST_SEED + JG_MAX_SEEDS];
};

static bool add_layer(jg_store *store, const char *path) {
    if (!jg_database_init(&store->layers[store->layer_count].database, path)) return false;
    ++store->layer_count;
    return true;
}

jitgemm_status jg_store_open(const char *path, const jg_logger *logger, jg_store **store, jg_error *error) {
    jg_store *opened = calloc(1, sizeof *opened);
    if (!opened) return JG_FAIL_HOST_MEMORY(error);
    opened->logger = logger;
    pthread_mutex_init(&opened->backlog.mutex, NULL);
    if (!add_layer(opened, path) || !add_layer(opened, ":memory:")) {
        jg_store_close(opened);
        return JG_FAIL_HOST_MEMORY(error);
    }
    if (jg_store_is_homeless(opened))
        jg_log(logger, JITGEMM_LOG_WARN, "there is no home folder, so choices are kept only in memory; set JITGEMM_DB");
    *store = opened;
    return JITGEMM_OK;
}

jitgemm_status jg_store_add_seed(jg_store *store, const char *path, jg_error *error) {
    if (store->layer_count == JG_COUNT(store->layers))
        return JG_INVALID(error, "seed_db or JITGEMM_SEED_DB names more than %d databases", JG_MAX_SEEDS);
    if (!add_layer(store, path)) return JG_FAIL_HOST_MEMORY(error);
    store->layers[store->layer_count - 1].database.is_seed = true;
    return JITGEMM_OK;
}

jitgemm_status jg_store_check_seeds(jg_store *store, jg_error *error) {
    for (layer *seed = store->layers + FIRST_SEED; seed < store->layers + store->layer_count; ++seed) {
        jg_sql sql;
        jg_database_begin(&seed->database, JG_READ, &sql);
        jg_sql_run(&sql, "SELECT (SELECT max(id) FROM winners), (SELECT max(id) FROM kernels)", JG_NO_VALUES);
        jg_database_end(&seed->database, JG_READ, &sql);
        if (sql.cause) return JG_INVALID(error, "cannot read the seed %s: %s", seed->database.path, sql.error.message);
    }
    return JITGEMM_OK;
}

const char *jg_store_path(const jg_store *store) {
    return store->layers[WRITABLE].database.path;
}

bool jg_store_is_homeless(const jg_store *store) {
    const jg_database *database = &store->layers[WRITABLE].database;
    return database->is_default && database->in_memory;
}

static void warn_once(const jg_store *store, layer *source, const char *action, const jg_sql *sql) {
    if (!sql->cause || (sql->cause == JG_SQL_ABSENT && !source->database.is_seed)) return;
    const uint64_t bit = (uint64_t)1 << (sql->cause % 64);
    if (!(atomic_fetch_or(&source->warned_causes, bit) & bit))
        jg_log(store->logger, JITGEMM_LOG_WARN, "cannot %s the database %s: %s", action, source->database.path,
               sql->error.message);
}

/* ---- Reading ---- */

/* Calls `look` in a transaction on each layer, until it returns true. Seeds come before what this store remembered, and
 * that before the writable file. */
static bool look_in_layers(jg_store *store, bool (*look)(jg_sql *sql, void *closure), void *closure) {
    bool is_done = false;
    for (int index = store->layer_count - 1; index >= 0 && !is_done; --index) {
        if (index == REMEMBERED && !store->has_remembered) continue;
        layer *source = &store->layers[index];
        jg_sql sql;
        jg_database_begin(&source->database, JG_READ, &sql);
        is_done = !sql.cause && look(&sql, closure);
        jg_database_end(&source->database, JG_READ, &sql);
        warn_once(store, source, "read", &sql);
    }
    return is_done;
}

typedef struct choice_search {
    const jg_device *device;
    const jg_key *key;
    bool has_best;
    jg_stored_choice best;
} choice_search;

static bool look_for_choice(jg_sql *sql, void *closure) {
    choice_search *search = closure;
    jg_stored_choice found;
    if (jg_choices_find(sql, search->device, search->key, &found) &&
        (!search->has_best || jg_choices_precedes(&found, &search->best))) {
        search->best = found;
        search->has_best = true;
    }
    return false;
}

bool jg_store_find_choice(jg_store *store, const jg_device *device, const jg_key *key, jg_choice *choice,
                          bool *borrowed) {
    choice_search search = {.device = device, .key = key};
    look_in_layers(store, look_for_choice, &search);
    if (!search.has_best) return false;
    *choice = search.best.choice;
    *borrowed = search.best.borrowed;
    if (*borrowed) jg_choice_borrow(choice);
    return true;
}

typedef struct neighbour_search {
    const jg_device *device;
    const jg_key *key;
    jg_neighbours *neighbours;
} neighbour_search;

static bool look_for_neighbours(jg_sql *sql, void *closure) {
    const neighbour_search *search = closure;
    jg_neighbours_find(sql, search->device, search->key, search->neighbours);
    return false;
}

void jg_store_find_neighbours(jg_store *store, const jg_device *device, const jg_key *key, jg_neighbours *neighbours) {
    neighbours->count = 0;
    look_in_layers(store, look_for_neighbours, &(neighbour_search){device, key, neighbours});
}

typedef struct cubin_search {
    const jg_cubin_id *id;
    jg_cubin *cubin;
} cubin_search;

static bool look_for_cubin(jg_sql *sql, void *closure) {
    const cubin_search *search = closure;
    return jg_cubins_find(sql, search->id, search->cubin);
}

bool jg_store_find_cubin(jg_store *store, const jg_cubin_id *id, jg_cubin *cubin) {
    return look_in_layers(store, look_for_cubin, &(cubin_search){id, cubin});
}

/* ---- Writing ---- */

static void begin_writing(jg_database *database, jg_access access, int64_t limit_bytes, jg_sql *sql) {
    jg_database_begin(database, access, sql);
    if (!limit_bytes) return;
    const int64_t pages =
        jg_sql_run(sql, "PRAGMA page_count", JG_NO_VALUES) - jg_sql_run(sql, "PRAGMA freelist_count", JG_NO_VALUES);
    if (pages * jg_sql_run(sql, "PRAGMA page_size", JG_NO_VALUES) >= limit_bytes)
        JG_SQL_FAIL(sql, JG_SQL_TOO_LARGE, "it holds %lld MiB, past which only the jitgemm command adds to it",
                    (long long)(limit_bytes / JG_MIB));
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
    jg_database *database = &store->layers[WRITABLE].database;
    jg_kept_record *earlier = jg_backlog_take(&store->backlog);
    jg_sql sql;
    const jg_access access = record->can_be_late ? JG_WRITE_IF_FREE : JG_WRITE;
    begin_writing(database, access, record->limit_bytes, &sql);
    for (const jg_kept_record *kept = earlier; kept && !sql.cause; kept = kept->next)
        (void)write_record(&sql, &kept->record);
    const bool is_written = write_record(&sql, record);
    jg_database_end(database, access, &sql);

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
    return JG_UNSUPPORTED(error, "cannot write the database %s: %s", database->path, sql.error.message);
}

void jg_store_remember(jg_store *store, const jg_device *device, const jg_key *key, const jg_choice *choice) {
    jg_database *database = &store->layers[REMEMBERED].database;
    jg_sql sql;
    begin_writing(database, JG_WRITE, JG_REMEMBERED_LIMIT_BYTES, &sql);
    (void)write_record(&sql, &(jg_record){.device = device, .key = key, .choice = choice});
    jg_database_end(database, JG_WRITE, &sql);
    store->has_remembered = true;
}

void jg_store_record_miss(jg_store *store, const jg_device *device, const jg_key *key) {
    if (store->misses_are_over) return;
    layer *writable = &store->layers[WRITABLE];
    jg_sql sql;
    jg_database_begin(&writable->database, JG_WRITE, &sql);
    if (!jg_misses_save(&sql, device, key))
        JG_SQL_FAIL(&sql, JG_SQL_TOO_LARGE, "it has %d misses already", JG_MAX_MISSES);
    jg_database_end(&writable->database, JG_WRITE, &sql);
    if (sql.cause && !may_pass(sql.cause)) store->misses_are_over = true;
    warn_once(store, writable, "record a miss in", &sql);
}

void jg_store_be_patient(jg_store *store) {
    store->layers[WRITABLE].database.wait_ms = JG_PATIENT_WAIT_MS;
}

void jg_store_close(jg_store *store) {
    if (!store) return;
    if (store->backlog.first) {
        jg_database *database = &store->layers[WRITABLE].database;
        database->stuck_at = 0; /* the last chance is worth a wait */
        database->wait_ms = CLOSING_WAIT_MS;
        jg_error error;
        if (jg_store_save(store, &(jg_record){0}, &error) != JITGEMM_OK)
            jg_log(store->logger, JITGEMM_LOG_WARN, "%s", error.message);
    }
    jg_backlog_free(store->backlog.first);
    pthread_mutex_destroy(&store->backlog.mutex);
    for (int index = 0; index < store->layer_count; ++index) jg_database_destroy(&store->layers[index].database);
    free(store);
}
