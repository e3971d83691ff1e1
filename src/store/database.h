/* The database's file: where it is, whether it is ours, and transactions on it. Thread-safe.
 *
 * Each transaction has a connection of its own. So none crosses a fork or a thread, and the file may be replaced or
 * removed at any time between two of them. */
#pragma once

#include "store/sql.h"

#include <pthread.h>
#include <stdatomic.h>

typedef enum jg_access { JG_READ, JG_WRITE, JG_ACCESSES } jg_access;

typedef struct jg_database {
    char *path; /* absolute or ":memory:"; empty if it is the default one and the user has no home */
    bool is_default;
    bool in_memory;
    atomic_bool was_locked[JG_ACCESSES]; /* the last wait ran out, so the next ones are token */

    /* A database in memory lives in one connection, which transactions take in turn. */
    pthread_mutex_t memory_mutex;
    sqlite3 *memory_connection;
} jg_database;

/* A NULL path means the default one. False for lack of memory. */
bool jg_database_init(jg_database *database, const char *path);
void jg_database_destroy(jg_database *database);

/* Starts a transaction on our schema, or sets sql->cause. Only writing creates or upgrades the file. */
void jg_database_begin(jg_database *database, jg_access access, jg_sql *sql);

/* Follows every jg_database_begin. Commits if all is well, and otherwise leaves the file as it was. */
void jg_database_end(jg_database *database, jg_access access, jg_sql *sql);
