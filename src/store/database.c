#include "store/database.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Script i takes the schema from version i to the next. */
static const struct {
    const char *path, *text;
} scripts[] = {
#include "schema.inc"
};

enum {
    APPLICATION_ID = 0x4a47454d, /* "JGEM" */
    SCHEMA_VERSION = JG_COUNT(scripts),
    POLL_US = 1000,
    CROWD_FACTOR = 4, /* by which a wait may outlast its patience while others commit */
};

/* ---- The path ---- */

static const char memory_path[] = ":memory:";

static char *joined(const char *folder, const char *name) {
    const size_t bytes = strlen(folder) + strlen(name) + 2;
    char *path = malloc(bytes);
    if (path) snprintf(path, bytes, "%s/%s", folder, name);
    return path;
}

static char *default_path(void) {
    const char *cache = secure_getenv("XDG_CACHE_HOME");
    const char *home = secure_getenv("HOME");
    if (cache && cache[0] == '/') return joined(cache, "jitgemm/tuning.db");
    const bool has_home = home && home[0] == '/' && access(home, F_OK) == 0;
    return has_home ? joined(home, ".cache/jitgemm/tuning.db") : strdup(memory_path);
}

/* An absolute path outlasts a chdir, and SQLite cannot take it for a URI. */
static char *absolute_path(const char *path) {
    if (path[0] == '/') return strdup(path);
    char *folder = getcwd(NULL, 0);
    if (!folder && errno == ENOMEM) return NULL;
    char *absolute = joined(folder ? folder : ".", path);
    free(folder);
    return absolute;
}

bool jg_database_init(jg_database *database, const char *path) {
    *database = (jg_database){.is_default = !path, .wait_ms = JG_WAIT_MS};
    if (!path)
        database->path = default_path();
    else
        database->path = strcmp(path, memory_path) == 0 ? strdup(path) : absolute_path(path);
    if (!database->path) return false;
    database->in_memory = strcmp(database->path, memory_path) == 0;
    pthread_mutex_init(&database->mutex, NULL);
    return true;
}

void jg_database_destroy(jg_database *database) {
    jg_sql_close(database->kept_connection);
    pthread_mutex_destroy(&database->mutex);
    free(database->path);
}

/* ---- The file ---- */

static void fail_with_errno(jg_sql *sql) {
    const bool may_pass = errno == ENOSPC || errno == EDQUOT || errno == EMFILE || errno == ENFILE || errno == EIO;
    JG_SQL_FAIL(sql, may_pass ? SQLITE_IOERR : SQLITE_CANTOPEN, "%s", strerror(errno));
}

/* SQLite would make neither the folders nor a file that the group may write, whatever the umask. */
static void create_file(const jg_database *database, jg_sql *sql) {
    const mode_t allowed = database->is_default ? S_IRWXU : ACCESSPERMS;
    char *path = strdup(database->path);
    if (!path) {
        jg_sql_check(sql, SQLITE_NOMEM);
        return;
    }
    for (char *slash = path; !sql->cause && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (access(path, F_OK) != 0 && mkdir(path, allowed) != 0 && errno != EEXIST) fail_with_errno(sql);
        *slash = '/';
    }
    free(path);
    if (sql->cause) return;

    /* Never a file that exists: closing it would drop the locks that other threads hold on it. */
    const int file = open(database->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, allowed & DEFFILEMODE);
    if (file >= 0)
        close(file);
    else if (errno != EEXIST)
        fail_with_errno(sql);
}

static void check_file(const jg_database *database, jg_access access, jg_sql *sql) {
    struct stat facts;
    if (stat(database->path, &facts) != 0) {
        if (errno != ENOENT)
            fail_with_errno(sql);
        else if (access == JG_READ)
            JG_SQL_FAIL(sql, JG_SQL_ABSENT, "it does not exist");
        else
            create_file(database, sql);
    } else if (!S_ISREG(facts.st_mode)) {
        JG_SQL_FAIL(sql, JG_SQL_FOREIGN, "it is not a regular file");
    } else if (facts.st_size == 1) { /* which SQLite takes for an empty one */
        jg_sql_check(sql, SQLITE_NOTADB);
    } else if (database->is_default && (facts.st_uid != geteuid() || (facts.st_mode & (S_IWGRP | S_IWOTH)))) {
        JG_SQL_FAIL(sql, JG_SQL_NOT_PRIVATE,
                    "it holds code, and another user can write it; name it in JITGEMM_DB if you trust them");
    } else {
        sql->file = (jg_file_state){getpid(),      (int64_t)facts.st_dev, (int64_t)facts.st_ino,
                                    facts.st_size, facts.st_ctim.tv_sec,  facts.st_ctim.tv_nsec};
    }
}

/* Readers too ask for writing, which a read-only file waives: they may have to roll back a killed writer's journal. */
static void open_connection(const jg_database *database, jg_sql *sql) {
    if (sql->cause) return;
    const int access = database->is_seed ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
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
    const int64_t version = jg_sql_run(sql, "PRAGMA user_version", JG_NO_VALUES);
    if (application == 0 && version == 0 && !jg_sql_run(sql, "SELECT count(*) FROM sqlite_master", JG_NO_VALUES))
        return 0;
    if (application != APPLICATION_ID || version < 1)
        JG_SQL_FAIL(sql, JG_SQL_FOREIGN, "it belongs to another program");
    else if (version > SCHEMA_VERSION)
        JG_SQL_FAIL(sql, JG_SQL_TOO_NEW, "it is from a newer jitgemm: its format is %lld, and this version knows %d",
                    (long long)version, SCHEMA_VERSION);
    return version;
}

static void run_script(jg_sql *sql, const char *text) {
    if (!sql->cause) jg_sql_check(sql, sqlite3_exec(sql->connection, text, NULL, NULL, NULL));
}

static void upgrade(jg_sql *sql, int64_t version) {
    for (; version < SCHEMA_VERSION; ++version) run_script(sql, scripts[version].text);
    char marks[96];
    snprintf(marks, sizeof marks, "PRAGMA application_id = %d; PRAGMA user_version = %d", APPLICATION_ID,
             SCHEMA_VERSION);
    run_script(sql, marks);
}

/* ---- Transactions ---- */

/* From 1. SQLite counts commits in the file's header, which its own descriptor can read without a lock. */
static int64_t last_commit(sqlite3_file *file) {
    enum { COUNTER_OFFSET = 24 };
    uint32_t counter = 0;
    (void)file->pMethods->xRead(file, &counter, sizeof counter, COUNTER_OFFSET);
    return 1 + (int64_t)counter;
}

/* Tells a crowd, in which others commit and our turn will come, from an owner that does not let go. SQLite's own
 * handler cannot, and sleeps ever longer, so that those who came first starve. */
static int wait_for_lock(void *closure, int tries) {
    jg_wait *wait = closure;
    const double now_ms = jg_now_ms();
    const int64_t commit = last_commit(wait->file);
    if (tries == 0) wait->start_ms = now_ms;
    if (tries == 0 || commit != wait->commit) wait->progress_ms = now_ms;
    wait->commit = commit;
    if (commit == wait->stuck_at || now_ms - wait->progress_ms >= wait->patience_ms ||
        now_ms - wait->start_ms >= CROWD_FACTOR * wait->patience_ms)
        return false;
    usleep(POLL_US);
    return true;
}

void jg_database_begin(jg_database *database, jg_access access, jg_sql *sql) {
    *sql = (jg_sql){0};
    if (database->in_memory) {
        pthread_mutex_lock(&database->mutex);
        sql->connection = database->kept_connection;
    } else {
        check_file(database, access, sql);
        if (access == JG_READ) exchange_connection(database, sql);
    }
    if (!sql->connection) open_connection(database, sql);
    if (sql->cause) return;

    sql->wait.patience_ms = access == JG_WRITE_IF_FREE ? JG_BRIEF_WAIT_MS : database->wait_ms;
    sql->wait.stuck_at = database->stuck_at;
    sqlite3_file_control(sql->connection, NULL, SQLITE_FCNTL_FILE_POINTER, &sql->wait.file);
    sqlite3_busy_handler(sql->connection, wait_for_lock, &sql->wait);
    /* A writer locks at once, since SQLite does not wait for a reader that turns into one. NORMAL saves one fsync. */
    if (access != JG_READ) run_script(sql, "PRAGMA synchronous = NORMAL");
    jg_sql_run(sql, access != JG_READ ? "BEGIN IMMEDIATE" : "BEGIN", JG_NO_VALUES);
    const int64_t version = read_version(sql);
    if (sql->cause) return;
    if (access != JG_READ && version < SCHEMA_VERSION) upgrade(sql, version);
    if (access == JG_READ && version == 0) JG_SQL_FAIL(sql, JG_SQL_ABSENT, "it is empty");
}

void jg_database_end(jg_database *database, jg_access access, jg_sql *sql) {
    jg_sql_run(sql, "COMMIT", JG_NO_VALUES);
    if (sql->cause == SQLITE_BUSY && access != JG_WRITE_IF_FREE) database->stuck_at = sql->wait.commit;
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
