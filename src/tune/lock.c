/* Each lock is one byte of an empty file that all users share, at the hash of its name. */
#include "tune/lock.h"

#include "core/base.h"
#include "core/exit.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum { POLL_US = 500 };

static int open_file(void) {
    const char *folder = secure_getenv("TMPDIR");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/jitgemm.lock", folder && *folder ? folder : "/tmp");

    /* Linux may refuse O_CREAT alone on another user's file in a shared folder. */
    const int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    const int created = open(path, flags | O_CREAT | O_EXCL, DEFFILEMODE);
    if (created < 0) return open(path, flags);
    (void)fchmod(created, DEFFILEMODE);
    return created;
}

/* ---- The open files ----
 *
 * A lock lasts until every copy of its descriptor is closed, so a forked child closes its copies at once. Otherwise it
 * would keep the locks of a parent that is killed. */

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static jg_lock *open_locks;

static void before_fork(void) {
    pthread_mutex_lock(&mutex);
}

static void in_parent(void) {
    pthread_mutex_unlock(&mutex);
}

static void in_child(void) {
    for (; open_locks; open_locks = open_locks->next) {
        close(open_locks->file);
        open_locks->is_open = false;
    }
    pthread_mutex_unlock(&mutex);
}

static void watch_forks(void) {
    (void)pthread_atfork(before_fork, in_parent, in_child);
}

static void open_lock(jg_lock *lock) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&mutex);
    *lock = (jg_lock){.file = open_file(), .next = open_locks};
    lock->is_open = lock->file >= 0;
    if (lock->is_open) open_locks = lock;
    pthread_mutex_unlock(&mutex);
}

void jg_lock_release(jg_lock *lock) {
    if (!lock->is_open) return;
    /* A child of posix_spawn runs no handlers, and has a copy until it executes its program. */
    (void)fcntl(lock->file, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    pthread_mutex_lock(&mutex);
    jg_lock **link = &open_locks;
    while (*link != lock) link = &(*link)->next;
    *link = lock->next;
    close(lock->file);
    lock->is_open = false;
    pthread_mutex_unlock(&mutex);
}

/* ---- Taking ---- */

bool jg_lock_take(jg_lock *lock, const char *name, int wait_ms, const atomic_bool *cancelled) {
    open_lock(lock);
    const struct flock byte = {.l_type = F_WRLCK, .l_start = (off_t)(XXH3_64bits(name, strlen(name)) >> 2), .l_len = 1};
    const double deadline_ms = jg_now_ms() + wait_ms;
    while (lock->is_open && fcntl(lock->file, F_OFD_SETLK, &byte) != 0) {
        const bool is_anothers = errno == EAGAIN || errno == EACCES;
        if (!is_anothers || jg_now_ms() >= deadline_ms || jg_is_cancelled(cancelled)) {
            jg_lock_release(lock);
            return !is_anothers;
        }
        usleep(POLL_US);
    }
    return true;
}
