#include "cli/compiler_pool.h"

#include "cli/compiler_process.h"
#include "jit/jit.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STOP_POLL_MS = 10 };

typedef struct child {
    pid_t id;
    int channel;
    struct child *next_idle;
} child;

static pthread_mutex_t idle_mutex = PTHREAD_MUTEX_INITIALIZER;
static child *first_idle;
static atomic_bool has_given_up; /* on starting children */

/* A batch's question of whether a compile is still wanted. */
typedef struct stopper {
    jg_compile_stopper should_stop;
    void *closure;
} stopper;

static bool is_stopped(stopper stop) {
    return stop.should_stop(stop.closure, NULL);
}

/* ---- One child ---- */

/* False if the child has died, or the compile is stopped. */
static bool receive(const child *from, void *data, size_t bytes, stopper stop) {
    for (size_t done = 0; done < bytes;) {
        if (is_stopped(stop)) return false;
        if (poll(&(struct pollfd){.fd = from->channel, .events = POLLIN}, 1, STOP_POLL_MS) <= 0) continue;
        const ssize_t received = recv(from->channel, (char *)data + done, bytes - done, 0);
        if (received <= 0) return false;
        done += (size_t)received;
    }
    return true;
}

/* Frees the child, and returns its status as waitpid gives it. One that is already dying keeps its own cause. */
static int end_child(child *ended) {
    int wait_status = 0;
    (void)kill(ended->id, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitpid(ended->id, &wait_status, 0));
    close(ended->channel);
    free(ended);
    return wait_status;
}

typedef struct death_text {
    char text[96];
} death_text;

static death_text describe_death(int wait_status) {
    death_text death;
    if (WIFSIGNALED(wait_status))
        snprintf(death.text, sizeof death.text, "died of signal %d (%s)", WTERMSIG(wait_status),
                 strsignal(WTERMSIG(wait_status)));
    else
        snprintf(death.text, sizeof death.text, "exited with status %d", WEXITSTATUS(wait_status));
    return death;
}

/* Returns an error number, or 0. Ctrl-C and `timeout` signal the whole process group, and what follows is for the
 * parent to decide, so the child runs with those two signals blocked. /proc/self/exe is this very program, even if an
 * upgrade has replaced its file. */
static int spawn(int childs_channel, pid_t *id) {
    char *const arguments[] = {"jitgemm", JG_COMPILER_PROCESS_COMMAND, NULL};
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGINT);
    sigaddset(&blocked, SIGTERM);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);

    int refusal = posix_spawn_file_actions_adddup2(&actions, childs_channel, STDIN_FILENO);
    if (!refusal) refusal = posix_spawn(id, "/proc/self/exe", &actions, &attributes, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return refusal;
}

/* NULL on failure. No other child inherits the socket, so it closes when either side dies. */
static child *start_child(stopper stop, jg_error *error) {
    int channels[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channels) != 0)
        return JG_FAIL(error, NULL, "cannot start: %s", strerror(errno));
    child *started = calloc(1, sizeof *started);
    const int refusal = started ? spawn(channels[1], &started->id) : ENOMEM;
    close(channels[1]);
    if (refusal) {
        close(channels[0]);
        free(started);
        return JG_FAIL(error, NULL, "cannot start: %s", strerror(refusal));
    }
    started->channel = channels[0];
    if (receive(started, &(char){0}, 1, stop)) return started;
    return JG_FAIL(error, NULL, "%s as it started", describe_death(end_child(started)).text);
}

/* ---- The idle children ---- */

static child *take_idle(void) {
    pthread_mutex_lock(&idle_mutex);
    child *taken = first_idle;
    if (taken) first_idle = taken->next_idle;
    pthread_mutex_unlock(&idle_mutex);
    return taken;
}

static void put_idle(child *idle) {
    pthread_mutex_lock(&idle_mutex);
    idle->next_idle = first_idle;
    first_idle = idle;
    pthread_mutex_unlock(&idle_mutex);
}

/* NULL if there is none to be had. A child that died while it was idle costs no kernel. */
static child *borrow(stopper stop) {
    child *borrowed;
    while ((borrowed = take_idle())) {
        if (poll(&(struct pollfd){.fd = borrowed->channel, .events = POLLRDHUP}, 1, 0) <= 0) return borrowed;
        (void)end_child(borrowed);
    }
    if (has_given_up) return NULL;
    jg_error cause;
    borrowed = start_child(stop, &cause);
    if (!borrowed && !is_stopped(stop) && !atomic_exchange(&has_given_up, true))
        fprintf(stderr, "jitgemm: warning: compiling on threads, since a compiler process %s\n", cause.message);
    return borrowed;
}

/* ---- A compile ---- */

/* The child compiles on the CPUs of the thread that it stands in for, which may spare one for timing. */
static void pass_on_cpus(const child *to) {
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) == 0) (void)sched_setaffinity(to->id, sizeof cpus, &cpus);
}

/* False if the child is of no further use. On success the caller owns reply->cubin.image. */
static bool ask(const child *asked, const jg_compile_request *request, stopper stop, jg_compile_reply *reply) {
    if (!jg_compiler_process_send(asked->channel, request, sizeof *request) ||
        !receive(asked, reply, sizeof *reply, stop))
        return false;
    if (reply->status != JITGEMM_OK) return true;
    reply->cubin.image = malloc(reply->cubin.image_bytes);
    if (reply->cubin.image && receive(asked, reply->cubin.image, reply->cubin.image_bytes, stop)) return true;
    free(reply->cubin.image);
    return false;
}

static jitgemm_status compile_in_child(const jg_cubin_id *id, int driver_version, jg_compile_stopper should_stop,
                                       void *closure, jg_cubin *cubin, jg_error *error) {
    const stopper stop = {should_stop, closure};
    if (is_stopped(stop)) return JG_FAIL_CANCELLED(error);
    child *borrowed = borrow(stop);
    if (!borrowed) return JITGEMM_UNSUPPORTED;
    pass_on_cpus(borrowed);

    jg_compile_reply reply;
    if (ask(borrowed, &(jg_compile_request){*id, driver_version}, stop, &reply)) {
        put_idle(borrowed);
        if (reply.status == JITGEMM_OK)
            *cubin = reply.cubin;
        else
            *error = reply.error;
        return reply.status;
    }
    const int wait_status = end_child(borrowed);
    if (is_stopped(stop)) return JG_FAIL_CANCELLED(error);
    const bool was_killed = WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGKILL;
    return JG_FAIL(error, was_killed ? JITGEMM_OUT_OF_MEMORY : JITGEMM_NO_COMPILER,
                   "the compiler process %s%s while it compiled for %s: %s", describe_death(wait_status).text,
                   was_killed ? ", perhaps for lack of memory," : "", id->arch, id->recipe.text);
}

void jg_compiler_pool_open(void) {
    (void)signal(SIGCHLD, SIG_DFL); /* If it came ignored, a dead child's status and id would be lost at once. */
    jg_jit_set_delegate(compile_in_child);
}

void jg_compiler_pool_close(void) {
    jg_jit_set_delegate(NULL);
    for (child *idle; (idle = take_idle());) (void)end_child(idle);
}
