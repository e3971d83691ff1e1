#include "store/database.h"

#include "store/locking.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct script {
    const char *path, *text;
} script;

/* Script i takes the tables from version i to the next. */
static const script scripts[] = {
#include "schema.inc"
};

static const script views[] = {
#include "views.inc"
};

enum {
    APPLICATION_ID = 0x4a47454d, /* "JGEM" */
    SCHEMA_VERSION = JG_COUNT(scripts),
    PATIENT_WAIT_MS = 3000,
    PATIENT_READER_WAIT_MS = 60000,
};

bool jg_database_init(jg_database *database, const char *path) {
    *database = (jg_database){.path = jg_path_resolve(path), .is_default = !path, .wait_ms = JG_WAIT_MS};
    if (!database->path) return false;
    database->in_memory = strcmp(database->path, JG_MEMORY_PATH) == 0;
    pthread_mutex_init(&database->mutex, NULL);
    return true;
}

bool jg_database_init_temporary(jg_database *database) {
    if (!jg_database_init(database, JG_MEMORY_PATH)) return false;
    database->path[0] = '\0';
    return true;
}

void jg_database_be_patient(jg_database *database) {
    database->wait_ms = PATIENT_WAIT_MS;
    database->reader_wait_ms = PATIENT_READER_WAIT_MS;
}

void jg_database_destroy(jg_database *database) {
    jg_sql_close(database->kept_connection);
    pthread_mutex_destroy(&database->mutex);
    jg_seeds_free(&database->seeds);
    free(database->path);
}

jitgemm_status jg_database_status(const jg_database *database, jg_access access, const jg_sql *sql, jg_error *error) {
    if (!sql->cause) return JITGEMM_OK;
    return JG_UNSUPPORTED(error, "cannot %s the database %s: %s", access == JG_READ ? "read" : "write", database->path,
                          sql->error.message);
}

/* ---- The file ---- */

static void fail_with_errno(jg_sql *sql) {
    const bool may_pass = errno == ENOSPC || errno == EDQUOT || errno == EMFILE || errno == ENFILE || errno == EIO;
    JG_SQL_FAIL(sql, may_pass ? SQLITE_IOERR : SQLITE_CANTOPEN, "%s", strerror(errno));
}

void jg_database_refuse_seed(const jg_database *database, jg_sql *sql) {
    if (jg_seeds_include(&database->seeds, database->path))
        JG_SQL_FAIL(sql, JG_SQL_IS_SEED,
                    "it is also a seed, and a seed is never written; take it out of JITGEMM_SEED_DB to change it");
}

/* SQLite would make neither the folders nor a file that the group may write, whatever the umask. */
static void provide_file(const jg_database *database, jg_sql *sql) {
    jg_database_refuse_seed(database, sql);
    if (sql->cause || access(database->path, F_OK) == 0) return;
    if (!jg_path_create(database->path, database->is_default ? S_IRWXU : ACCESSPERMS & ~S_IWOTH)) fail_with_errno(sql);
    jg_database_refuse_seed(database, sql); /* only files that exist can be told to be one under two names */
}

/* Whoever names a file trusts its owner and its group. Nobody chose the default one. */
static const char *exposure_of(const jg_database *database, const struct stat *facts) {
    if (facts->st_mode & S_IWOTH) return "every user can write it (chmod o-w ends that)";
    if (!database->is_default || (facts->st_uid == geteuid() && !(facts->st_mode & S_IWGRP))) return NULL;
    return "another user can write it (name it in JITGEMM_DB if you trust them)";
}

static void check_file(const jg_database *database, jg_sql *sql) {
    struct stat facts;
    if (stat(database->path, &facts) != 0) {
        if (errno == ENOENT) JG_SQL_FAIL(sql, JG_SQL_ABSENT, "it does not exist");
        fail_with_errno(sql);
    } else if (!S_ISREG(facts.st_mode)) {
        JG_SQL_FAIL(sql, JG_SQL_FOREIGN, "it is not a regular file");
    } else if (facts.st_size == 1) { /* which SQLite takes for an empty one */
        jg_sql_check(sql, SQLITE_NOTADB);
    } else {
        sql->exposure = exposure_of(database, &facts);
        sql->file = (jg_file_state){getpid(),      (int64_t)facts.st_dev, (int64_t)facts.st_ino,
                                    facts.st_size, facts.st_ctim.tv_sec,  facts.st_ctim.tv_nsec};
    }
}

/* Readers too ask for writing, which a read-only file waives: they may have to roll back a killed writer's journal. */
static void open_connection(const jg_database *database, jg_sql *sql) {
    if (sql->cause) return;
    const bool is_seed = database->is_seed || jg_seeds_include(&database->seeds, database->path);
    const int access = is_seed ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
    const int result = sqlite3_open_v2(database->path, &sql->connection, access | SQLITE_OPEN_NOMUTEX, NULL);
    const int number = result == SQLITE_CANTOPEN ? sqlite3_system_errno(sql->connection) : 0;
    if (number) {
        errno = number;
        fail_with_errno(sql);
    }
    if (jg_sql_check(sql, result)) return;
    jg_sql_close(sql->connection);
    sql->connection = NULL;
}

/* Exchanges the reader's connection, or its lack of one, for the one that is kept. Gives that back only if it was
 * opened on the same file, and closes it otherwise. */
static void exchange_connection(jg_database *database, jg_sql *sql) {
    pthread_mutex_lock(&database->mutex);
    sqlite3 *kept = database->kept_connection;
    const bool is_fresh = !sql->cause && memcmp(&database->kept_for, &sql->file, sizeof sql->file) == 0;
    database->kept_connection = sql->connection;
    database->kept_for = sql->file;
    pthread_mutex_unlock(&database->mutex);
    if (!is_fresh) jg_sql_close(kept);
    sql->connection = is_fresh ? kept : NULL;
}

/* ---- The schema ---- */

/* 0 for a database with nothing in it. */
static int64_t read_version(jg_sql *sql) {
    const int64_t application = jg_sql_run(sql, "PRAGMA application_id", JG_NO_VALUES);
    const int64_t version = jg_sql_run(sql, JG_SQL_READ_VERSION, JG_NO_VALUES);
    if (application == 0 && version == 0 && !jg_sql_run(sql, "SELECT count(*) FROM sqlite_master", JG_NO_VALUES))
        return 0;
    if (application != APPLICATION_ID || version < 1)
        JG_SQL_FAIL(sql, JG_SQL_FOREIGN, "it belongs to another program");
    else if (version > SCHEMA_VERSION)
        JG_SQL_FAIL(sql, JG_SQL_TOO_NEW, "it is from a newer jitgemm: its format is %lld, and this version knows %d",
                    (long long)version, SCHEMA_VERSION);
    return version;
}

static void upgrade(jg_sql *sql, int64_t version) {
    for (; version < SCHEMA_VERSION; ++version) jg_sql_run_script(sql, scripts[version].text);
    char marks[96];
    snprintf(marks, sizeof marks, "PRAGMA application_id = %d; PRAGMA user_version = %d", APPLICATION_ID,
             SCHEMA_VERSION);
    jg_sql_run_script(sql, marks);
}

/* Views have no version, since no release of the library reads them. Those that have this version's last column are
 * left alone, for they may be a newer version's. */
static void provide_views(jg_sql *sql) {
    if (!jg_sql_run(sql, "SELECT 1 FROM sqlite_master WHERE name = 'shapes' AND instr(sql, 'AS pointers')",
                    JG_NO_VALUES))
        jg_sql_run_script(sql, views[0].text);
}

/* ---- Transactions ---- */

/* NORMAL saves one fsync. Only a new file can be made to shrink a few pages at a time, which lets prune share it. These
 * statements read the file, so they can meet a lock, and neither is worth failing for. */
static void configure_writer(const jg_database *database, const jg_sql *sql) {
    if (database->in_memory) return;
    if (sql->file.bytes == 0) (void)sqlite3_exec(sql->connection, "PRAGMA auto_vacuum = INCREMENTAL", NULL, NULL, NULL);
    (void)sqlite3_exec(sql->connection, "PRAGMA synchronous = NORMAL", NULL, NULL, NULL);
}

void jg_database_begin(jg_database *database, jg_access access, jg_sql *sql) {
    *sql = (jg_sql){0};
    if (database->in_memory) {
        pthread_mutex_lock(&database->mutex);
        sql->connection = database->kept_connection;
    } else {
        if (access != JG_READ) provide_file(database, sql);
        check_file(database, sql);
        if (access == JG_READ) exchange_connection(database, sql);
    }
    if (!sql->connection) open_connection(database, sql);
    if (sql->cause) return;

    sql->wait.patience_ms = access == JG_WRITE_IF_FREE ? JG_BRIEF_WAIT_MS : database->wait_ms;
    sql->wait.reader_patience_ms = access == JG_WRITE ? database->reader_wait_ms : 0;
    sql->wait.stuck_at = access == JG_READ ? database->reading_stuck_at : database->writing_stuck_at;
    if (access != JG_READ) configure_writer(database, sql);
    jg_locking_begin(sql, access != JG_READ);
    const int64_t version = read_version(sql);
    if (sql->cause) return;
    if (access != JG_READ && version < SCHEMA_VERSION) upgrade(sql, version);
    if (access != JG_READ) provide_views(sql);
    if (access == JG_READ && version == 0) JG_SQL_FAIL(sql, JG_SQL_ABSENT, "it is empty");
}

void jg_database_end(jg_database *database, jg_access access, jg_sql *sql) {
    if (!sql->cause && !sqlite3_get_autocommit(sql->connection)) jg_sql_run(sql, "COMMIT", JG_NO_VALUES);
    if (sql->cause == SQLITE_BUSY && access != JG_WRITE_IF_FREE) {
        database->writing_stuck_at = sql->wait.commit;
        if (!sql->wait.met_reader) database->reading_stuck_at = sql->wait.commit;
    }
    if (!database->in_memory) {
        if (access == JG_READ && !sql->cause) exchange_connection(database, sql);
        jg_sql_close(sql->connection);
        return;
    }
    if (sql->connection && !sqlite3_get_autocommit(sql->connection))
        (void)sqlite3_exec(sql->connection, "ROLLBACK", NULL, NULL, NULL);
    database->kept_connection = sql->connection;
    pthread_mutex_unlock(&database->mutex);
}
