/* Each lock is one byte of an empty file that all users share, at the hash of its name. */
#include "tune/lock.h"

#include "core/base.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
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

bool jg_lock_take(jg_lock *lock, const char *name, int wait_ms, const atomic_bool *cancelled) {
    *lock = (jg_lock){.file = open_file()};
    if (lock->file < 0) return true;
    const struct flock byte = {.l_type = F_WRLCK, .l_start = (off_t)(XXH3_64bits(name, strlen(name)) >> 2), .l_len = 1};
    const double deadline_ms = jg_now_ms() + wait_ms;
    while (fcntl(lock->file, F_OFD_SETLK, &byte) != 0) {
        const bool is_anothers = errno == EAGAIN || errno == EACCES;
        if (!is_anothers || jg_now_ms() >= deadline_ms || atomic_load(cancelled)) {
            close(lock->file);
            return !is_anothers;
        }
        usleep(POLL_US);
    }
    lock->is_held = true;
    return true;
}

void jg_lock_release(jg_lock *lock) {
    if (!lock->is_held) return;
    /* Closing alone would leave it to a child that was forked meanwhile. */
    (void)fcntl(lock->file, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    close(lock->file);
    lock->is_held = false;
}
