#include "wrappers.h"

#include <sqlite3.h>

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

wrapped_calls allocation_calls, sqlite_calls;

static bool fails(wrapped_calls *kind, const char *function) {
    if (++kind->calls != kind->failing_call) return false;
    kind->failed_function = function;
    errno = ENOMEM;
    return true;
}

/* CMakeLists.txt reads the function's name from each use. */
#define WRAP(name, kind, Result, failure, parameters, arguments)                                                       \
    Result __real_##name parameters;                                                                                   \
    Result __wrap_##name parameters {                                                                                  \
        return fails(&(kind), #name) ? (failure) : __real_##name arguments;                                            \
    }

/* clang-format off */
WRAP(malloc, allocation_calls, void *, NULL, (size_t bytes), (bytes))
WRAP(calloc, allocation_calls, void *, NULL, (size_t count, size_t bytes), (count, bytes))
WRAP(realloc, allocation_calls, void *, NULL, (void *old, size_t bytes), (old, bytes))
WRAP(aligned_alloc, allocation_calls, void *, NULL, (size_t alignment, size_t bytes), (alignment, bytes))
WRAP(strdup, allocation_calls, char *, NULL, (const char *text), (text))
WRAP(pthread_create, allocation_calls, int, EAGAIN,
     (pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *), void *argument),
     (thread, attributes, start, argument))

WRAP(sqlite3_open_v2, sqlite_calls, int, (*connection = NULL, SQLITE_NOMEM),
     (const char *path, sqlite3 **connection, int flags, const char *system), (path, connection, flags, system))
WRAP(sqlite3_exec, sqlite_calls, int, SQLITE_FULL,
     (sqlite3 *connection, const char *text, sqlite3_callback callback, void *closure, char **message),
     (connection, text, callback, closure, message))
WRAP(sqlite3_prepare_v2, sqlite_calls, int, (*statement = NULL, SQLITE_NOMEM),
     (sqlite3 *connection, const char *text, int bytes, sqlite3_stmt **statement, const char **rest),
     (connection, text, bytes, statement, rest))
WRAP(sqlite3_step, sqlite_calls, int, SQLITE_IOERR, (sqlite3_stmt *statement), (statement))
WRAP(sqlite3_bind_int64, sqlite_calls, int, SQLITE_NOMEM,
     (sqlite3_stmt *statement, int place, sqlite3_int64 value), (statement, place, value))
WRAP(sqlite3_bind_double, sqlite_calls, int, SQLITE_NOMEM,
     (sqlite3_stmt *statement, int place, double value), (statement, place, value))
WRAP(sqlite3_bind_text, sqlite_calls, int, SQLITE_NOMEM,
     (sqlite3_stmt *statement, int place, const char *text, int bytes, sqlite3_destructor_type destroy),
     (statement, place, text, bytes, destroy))
WRAP(sqlite3_bind_blob64, sqlite_calls, int, SQLITE_NOMEM,
     (sqlite3_stmt *statement, int place, const void *blob, sqlite3_uint64 bytes, sqlite3_destructor_type destroy),
     (statement, place, blob, bytes, destroy))
WRAP(sqlite3_column_text, sqlite_calls, const unsigned char *, NULL,
     (sqlite3_stmt *statement, int column), (statement, column))
WRAP(sqlite3_column_blob, sqlite_calls, const void *, NULL, (sqlite3_stmt *statement, int column), (statement, column))
/* clang-format on */
