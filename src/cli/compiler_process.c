#include "cli/compiler_process.h"

#include "core/thread.h"
#include "jit/jit.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHANNEL = STDIN_FILENO };

bool jg_compiler_process_send(int channel, const void *data, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        const ssize_t sent = TEMP_FAILURE_RETRY(send(channel, (const char *)data + done, bytes - done, MSG_NOSIGNAL));
        if (sent < 0) return false;
        done += (size_t)sent;
    }
    return true;
}

/* The socket closes however the parent dies. PR_SET_PDEATHSIG would not do: it follows the thread that started this
 * process, which ends with its batch. */
static void *exit_with_parent(void *unused) {
    (void)unused;
    struct pollfd hang_up = {.fd = CHANNEL, .events = POLLRDHUP};
    (void)TEMP_FAILURE_RETRY(poll(&hang_up, 1, -1));
    _exit(EXIT_SUCCESS);
}

static jitgemm_status compile(const jg_compile_request *request, jg_cubin *cubin, jg_error *error) {
    jg_jit_batch *batch;
    JG_TRY(jg_jit_start((jg_jit_limits){.driver_version = request->driver_version}, &request->id, 1, &batch, error));
    const jitgemm_status status = jg_jit_next(batch, &(int){0}, cubin, error);
    jg_jit_finish(batch);
    return status;
}

/* False once the parent is gone. */
static bool answer_request(void) {
    jg_compile_request request;
    if (TEMP_FAILURE_RETRY(recv(CHANNEL, &request, sizeof request, MSG_WAITALL)) != sizeof request) return false;
    jg_compile_reply reply = {0};
    reply.status = compile(&request, &reply.cubin, &reply.error);
    const bool is_sent = jg_compiler_process_send(CHANNEL, &reply, sizeof reply) &&
                         jg_compiler_process_send(CHANNEL, reply.cubin.image, reply.cubin.image_bytes);
    free(reply.cubin.image);
    return is_sent;
}

jitgemm_status jg_compiler_process_serve(jg_error *error) {
    struct stat input;
    if (fstat(CHANNEL, &input) != 0 || !S_ISSOCK(input.st_mode))
        return JG_INVALID(error, JG_COMPILER_PROCESS_COMMAND " is only for jitgemm itself to run; see jitgemm --help");
    (void)prctl(PR_SET_NAME, "jitgemm-compile"); /* or ps would show "exe" */

    pthread_t watcher;
    const int refusal = jg_thread_start(&watcher, exit_with_parent, NULL);
    if (refusal)
        return JG_FAIL(error, JITGEMM_OUT_OF_MEMORY, "a compiler process cannot start a thread: %s", strerror(refusal));
    for (bool has_parent = jg_compiler_process_send(CHANNEL, "", 1); has_parent;) has_parent = answer_request();
    _exit(EXIT_SUCCESS);
}
