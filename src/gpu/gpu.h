/* Contexts, kernels, memory and launches. The only user of the CUDA driver, which is opened at its first use.
 * Thread-safe, and no lock is held across a driver call that can wait for running kernels. */
#pragma once

#include "core/device.h"
#include "core/launch.h"
#include "core/recipe.h"

/* ---- Contexts and streams ---- */

typedef struct jg_gpu jg_gpu;         /* the contexts that one runtime has met */
typedef struct jg_context jg_context; /* lives as long as its jg_gpu; a CUDA context's id is never reused */

/* A stream whose context is current on this thread. */
typedef struct jg_stream {
    jg_context *context;
    void *handle;
    unsigned long long id; /* the driver's, or 0 where entering had no need of it */
    bool capturing;        /* by the caller */
    bool pushed;           /* the context was not current before */
} jg_stream;

/* Does not touch the driver. */
jitgemm_status jg_gpu_open(jg_gpu **gpu, jg_error *error);

/* Frees every workspace that no graph holds, once its work is done. Release all kernels first. NULL is allowed. */
void jg_gpu_close(jg_gpu *gpu);

/* Makes the context of the caller's stream current until jg_gpu_leave. For the NULL, legacy and per-thread streams
 * that is the current context, or else the one that owns `address`, or for 0 the first GPU's primary one. Fails with
 * NO_DEVICE without a driver or a GPU, and with UNSUPPORTED on a GPU older than JG_OLDEST_SM. On the path of every
 * call, so it is cheap. */
jitgemm_status jg_gpu_enter(jg_gpu *gpu, void *handle, uint64_t address, jg_stream *stream, jg_error *error);
void jg_gpu_leave(const jg_stream *stream);

/* Fails with INVALID_ARGUMENT unless the stream or the thread has a context, so that entering would create none. */
jitgemm_status jg_gpu_check_context(void *handle, jg_error *error);

/* The CUDA version of the driver, as in 12040, or 0 if there is none. It does not start CUDA. */
int jg_gpu_driver_version(void);

/* For programs that bring no context: makes the first GPU's primary context current on this thread, for good. */
jitgemm_status jg_gpu_use_first_device(jg_error *error);

/* Whether this process was forked from one in which the library had started CUDA; and whether `gpu` dates from then. */
bool jg_gpu_is_forked(void);
bool jg_gpu_is_inherited(const jg_gpu *gpu);

const jg_device *jg_context_device(const jg_context *context);

/* Tells the GPU from all others, in any process. */
const char *jg_context_uuid(const jg_context *context);

/* For a thread of the library's own: makes the context current and relaxes the capture mode until jg_context_leave.
 * False if the context is gone. */
bool jg_context_enter(const jg_context *context, int *capture_mode);
void jg_context_leave(int capture_mode);

/* A call tells that it queues work, which is cheap. The tuner asks whether any has since it last asked. */
void jg_context_note_work(jg_context *context);
bool jg_context_had_work(jg_context *context);

/* A non-blocking stream of the library's own in the current context. jg_stream_destroy waits for its work, and accepts
 * a zeroed stream. */
jitgemm_status jg_stream_create(jg_context *context, jg_stream *stream, jg_error *error);
void jg_stream_destroy(jg_stream *stream);
jitgemm_status jg_stream_wait(const jg_stream *stream, jg_error *error);
bool jg_stream_is_busy(const jg_stream *stream); /* not while it is capturing */

/* Between these two, a capture by this or another thread does not forbid this thread to allocate, load or wait on its
 * own streams. The first returns the mode that the second restores. */
int jg_gpu_relax_capture(void);
void jg_gpu_restore_capture(int mode);

/* Frees what destroyed graphs have let go of, and outgrown workspaces. It can wait for running kernels,
 * so it is for callers that do so anyway, and never under capture. */
void jg_gpu_collect(jg_context *context);

/* ---- Kernels ---- */

typedef struct jg_kernel jg_kernel; /* counts its references */

/* Loads into the current context, allowing the kernel all the shared memory that a block can have. It can wait for
 * running kernels. An image that the driver refuses is UNSUPPORTED. The caller gets one reference. */
jitgemm_status jg_kernel_load(jg_context *context, const jg_cubin *cubin, jg_kernel **kernel, jg_error *error);
jg_kernel *jg_kernel_retain(jg_kernel *kernel);
bool jg_kernel_is_shared(const jg_kernel *kernel); /* has more than one reference */

/* The last reference unloads it, whichever context is current. NULL is allowed. */
void jg_kernel_release(jg_kernel *kernel);

/* How many clusters of the kernel run at once when each block takes all of an SM's shared memory. */
jitgemm_status jg_kernel_resident_clusters(const jg_kernel *kernel, int threads, int cluster_blocks, int *clusters,
                                           jg_error *error);

/* Encodes the tensor maps into launch->argument and launches. If the stream is capturing, its graph holds the kernel
 * for as long as it or an instance of it lives. Every failure is DEVICE_ERROR. */
jitgemm_status jg_kernel_launch(jg_kernel *kernel, const jg_stream *stream, jg_launch *launch, jg_error *error);

/* The same for a kernel without maps, clusters or shared memory, whose argument may be larger than a jg_launch holds.
 */
jitgemm_status jg_kernel_launch_plainly(jg_kernel *kernel, const jg_stream *stream, int blocks, int threads,
                                        const void *argument, jg_error *error);

/* False if the stream's next launch goes into a graph, behind a node that shows no sign of using PDL. */
bool jg_pdl_may_pay(const jg_stream *stream);

/* Tells that the stream's last launch lets the next one start early. */
void jg_pdl_note_launch(const jg_stream *stream);

/* ---- Memory of the current context ---- */

jitgemm_status jg_memory_allocate(int64_t bytes, uint64_t *address, jg_error *error);
void jg_memory_free(uint64_t address); /* can wait for running kernels; 0 is allowed */
jitgemm_status jg_memory_available(int64_t *bytes, jg_error *error);
jitgemm_status jg_memory_set(const jg_stream *stream, uint64_t address, uint8_t byte, int64_t bytes, jg_error *error);

/* Both wait for the stream. */
jitgemm_status jg_memory_write(const jg_stream *stream, uint64_t address, const void *host, size_t bytes,
                               jg_error *error);
jitgemm_status jg_memory_read(const jg_stream *stream, uint64_t address, void *host, size_t bytes, jg_error *error);

/* ---- Workspace ---- */

/* A buffer that is lent to one call. */
typedef struct jg_workspace {
    uint64_t address; /* 256-byte aligned */
    void *buffer;     /* private */
} jg_workspace;

/* Lends at least `bytes` to the work that is queued on the stream until jg_workspace_release. Neither call waits for
 * kernels, and calls share a buffer only if one is done before the other starts.
 *
 * A stream's buffers grow in powers of two, but not past `limit_bytes`. Under capture the graph holds the buffer, even
 * past jg_gpu_close, and it is freed when the graph dies. It is OUT_OF_MEMORY for a context's graphs to hold more than
 * `limit_bytes` together, after a short wait for the room of any that have just died. */
jitgemm_status jg_workspace_acquire(const jg_stream *stream, int64_t bytes, int64_t limit_bytes,
                                    jg_workspace *workspace, jg_error *error);
void jg_workspace_release(const jg_stream *stream, const jg_workspace *workspace);

/* ---- Timing ---- */

/* Launches recorded as a graph, so that replaying them measures the GPU and not the host. The recording holds no
 * kernel or memory: its maker keeps those alive. */
typedef struct jg_recording jg_recording;

/* Records the kernels that `queue` launches through this module on the stream, and uploads the graph. */
typedef jitgemm_status (*jg_queue_function)(void *closure, const jg_stream *stream, jg_error *error);
jitgemm_status jg_recording_create(const jg_stream *stream, jg_queue_function queue, void *closure,
                                   jg_recording **recording, jg_error *error);

/* Likewise from a CUgraph, which stays the caller's. */
jitgemm_status jg_recording_of_graph(void *graph, const jg_stream *stream, jg_recording **recording, jg_error *error);
void jg_recording_destroy(jg_recording *recording); /* NULL is allowed */

/* Replays the recordings back to back with an event between each two, waits once, and gives the time of each. One
 * recording may stand in the list several times. */
jitgemm_status jg_recordings_time(const jg_stream *stream, jg_recording *const *recordings, int count, double *times_us,
                                  jg_error *error);
