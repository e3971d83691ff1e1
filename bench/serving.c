/* jitgemm-serving: how long calls are held up in a server, and what that costs in speed. */
#include "core/median.h"
#include "core/public.h"
#include "core/validate.h"
#include "runtime/runtime.h"
#include "verify/distribution.h"

#include <ftw.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SETS = 4, TURN_CALLS = 2 * SETS, ROUNDS = 9, TURNS = 2 * ROUNDS, POLL_US = 1000 };

static int64_t shrink = 1; /* divides every size, for the simulator */
static char folder[] = "/tmp/jitgemm-serving-XXXXXX";
static jg_error error;

static void must(jitgemm_status status, const char *message) {
    if (status == JITGEMM_OK) return;
    fprintf(stderr, "jitgemm-serving: %s\n", message);
    exit(EXIT_FAILURE);
}
#define MUST(call) must(call, error.message)
#define MUST_CALL(call) must(call, jitgemm_last_error())

/* ---- Operands and runtimes ---- */

typedef struct shape {
    int64_t m, n, k;
    const char *layout;
    jitgemm_type type;
} shape;

/* Several sets of operands, so that a weight does not stay in the L2. */
typedef struct bench {
    jg_stream stream;
    jitgemm_problem sets[SETS];
} bench;

static bench bench_create(shape s) {
    jg_key key = {.m = jg_max(1, s.m / shrink), .n = s.n / shrink, .k = s.k / shrink, .batch = 1};
    for (jg_operand operand = JG_A; operand < JG_MATRICES; ++operand)
        key.formats[operand] = (jg_format){s.type, s.layout[operand] == 'r' ? JITGEMM_ROW_MAJOR : JITGEMM_COL_MAJOR,
                                           jg_type_bytes(s.type)};
    bench self;
    MUST(jg_gpu_use_first_device(&error));
    MUST(jg_stream_create(NULL, &self.stream, &error));
    for (int set = 0; set < SETS; ++set) {
        jg_problem problem = jg_problem_packed(&key);
        for (jg_operand operand = JG_A; operand < JG_MATRICES; ++operand)
            MUST(jg_memory_allocate(jg_problem_span_bytes(&problem, operand), &problem.storage[operand].address,
                                    &error));
        jg_public holder;
        self.sets[set] = *jg_problem_public(&problem, &holder);
    }
    return self;
}

static jitgemm_runtime *open_named(const char *name, jitgemm_tune tune) {
    char path[sizeof folder + 32];
    snprintf(path, sizeof path, "%s/%s.db", folder, name);
    jitgemm_options options = JITGEMM_OPTIONS_INIT;
    options.db = path;
    options.tune = tune;
    jitgemm_runtime *runtime;
    MUST_CALL(jitgemm_open(&options, &runtime));
    return runtime;
}

static jitgemm_runtime *open_empty(jitgemm_tune tune) {
    static int count;
    char name[24];
    snprintf(name, sizeof name, "%d-%d", (int)getpid(), ++count);
    return open_named(name, tune);
}

static jitgemm_choice choice_of(jitgemm_runtime *runtime, const bench *self) {
    jitgemm_choice choice;
    MUST_CALL(jitgemm_query(runtime, &self->sets[0], self->stream.handle, &choice));
    return choice;
}

static const char *state_name(const jitgemm_choice *choice) {
    return jg_state_name((jg_state)(choice->state - JITGEMM_ESTIMATED));
}

static void call(jitgemm_runtime *runtime, const bench *self) {
    MUST_CALL(jitgemm_gemm(runtime, &self->sets[0], self->stream.handle));
}

static void set_rows(bench *self, int64_t m) {
    for (int set = 0; set < SETS; ++set) self->sets[set].m = m;
}

/* Each experiment has a process of its own, in which nothing has been compiled. */
static pid_t start(void (*experiment)(const shape *), const shape *s) {
    fflush(stdout);
    const pid_t child = fork();
    if (child != 0) return child;
    experiment(s);
    exit(EXIT_SUCCESS);
}

static bool succeeds(pid_t child) {
    int status = 1;
    return waitpid(child, &status, 0) == child && status == 0;
}

/* ---- Background mode ---- */

static void first_call_in_background(const shape *s) {
    const bench self = bench_create(*s);
    const double start_ms = jg_now_ms();
    jitgemm_runtime *runtime = open_empty(JITGEMM_TUNE_BACKGROUND);
    const double opened_ms = jg_now_ms();
    call(runtime, &self);
    const double called_ms = jg_now_ms();
    MUST(jg_stream_wait(&self.stream, &error));
    const double ran_ms = jg_now_ms();
    jitgemm_choice choice;
    while (!(choice = choice_of(runtime, &self)).is_final) usleep(POLL_US);
    printf("%5" PRId64 " %5" PRId64 " %5" PRId64
           " %s %-4s  open %3.0f ms, first call %3.0f ms, its kernel %.2f ms, winner after %5.0f ms, %s\n",
           s->m, s->n, s->k, s->layout, jg_type_name(s->type), opened_ms - start_ms, called_ms - opened_ms,
           ran_ms - called_ms, jg_now_ms() - start_ms, state_name(&choice));
    jitgemm_close(runtime);
}

/* The host's time for calls with every m up to the shape's, in a scattered order, on an idle GPU. */
static void new_shapes_in_background(const shape *s) {
    enum { STRIDE = 1237 }; /* a prime */
    bench self = bench_create(*s);
    jitgemm_runtime *runtime = open_empty(JITGEMM_TUNE_BACKGROUND);
    const int count = (int)self.sets[0].m;
    double *times_us = calloc((size_t)count, sizeof *times_us), total_us = 0;
    if (!times_us) exit(EXIT_FAILURE);
    call(runtime, &self);
    for (int index = 0; index < count - 1; ++index) {
        set_rows(&self, 1 + (int64_t)index * STRIDE % (count - 1));
        MUST(jg_stream_wait(&self.stream, &error));
        const double start_ms = jg_now_ms();
        call(runtime, &self);
        total_us += times_us[index] = 1e3 * (jg_now_ms() - start_ms);
    }
    printf("%d further shapes held up the host for %.0f us at the median and %.0f us on average, and compiled %" PRId64
           " kernels\n",
           count - 1, jg_median(times_us, count - 1), total_us / (count - 1),
           jitgemm_count(runtime, JITGEMM_COUNT_COMPILES));
    free(times_us);
    jitgemm_close(runtime);
}

/* The second runtime is left to the process's exit. */
static void close_in_mid_tune(const shape *s) {
    const bench self = bench_create(*s);
    jitgemm_runtime *runtime = open_empty(JITGEMM_TUNE_BACKGROUND);
    MUST_CALL(jitgemm_prepare(runtime, &self.sets[0], self.stream.handle));
    usleep(1500 * POLL_US);
    const double start_ms = jg_now_ms();
    jitgemm_close(runtime);
    printf("closing in mid-tune took %.0f ms\n", jg_now_ms() - start_ms);
    MUST_CALL(jitgemm_prepare(open_empty(JITGEMM_TUNE_BACKGROUND), &self.sets[0], self.stream.handle));
    usleep(100 * POLL_US);
}

static bool show_background(void) {
    static const shape shapes[] = {
        {4096, 4096, 4096, "rrr", JITGEMM_BF16},
        {32, 6144, 4096, "rcr", JITGEMM_BF16},
        {1000, 1001, 1002, "ccc", JITGEMM_F16},
    };
    bool all = true;
    for (int index = 0; index < JG_COUNT(shapes); ++index)
        all &= succeeds(start(first_call_in_background, &shapes[index]));
    all &= succeeds(start(new_shapes_in_background, &(shape){2048, 4096, 4096, "rcr", JITGEMM_BF16}));
    return succeeds(start(close_in_mid_tune, &shapes[0])) && all;
}

/* ---- Beside another process ---- */

static int is_busy[2]; /* a pipe */

static void keep_busy(const shape *s) {
    const bench self = bench_create(*s);
    jitgemm_runtime *runtime = open_empty(JITGEMM_TUNE_NEVER);
    call(runtime, &self);
    close(is_busy[1]);
    for (const pid_t parent = getppid(); getppid() == parent;) call(runtime, &self);
}

static void tune_beside_it(const shape *s) {
    const bench self = bench_create(*s);
    jitgemm_runtime *runtime = open_empty(JITGEMM_TUNE_FIRST_CALL);
    call(runtime, &self);
    const jitgemm_choice choice = choice_of(runtime, &self);
    printf("tuned beside a busy process: %s\n", state_name(&choice));
    jitgemm_close(runtime);
}

static bool show_busy(void) {
    if (pipe(is_busy) != 0) return false;
    const pid_t busy = start(keep_busy, &(shape){2048, 4096, 4096, "rcr", JITGEMM_BF16});
    char byte;
    close(is_busy[1]);
    const bool is_shown = busy > 0 && read(is_busy[0], &byte, 1) == 0 &&
                          succeeds(start(tune_beside_it, &(shape){32, 4096, 4096, "rcr", JITGEMM_BF16}));
    if (busy > 0 && kill(busy, SIGKILL) == 0) (void)succeeds(busy);
    return is_shown;
}

/* ---- Every m ---- */

static void fill(jitgemm_runtime *runtime, const bench *self) {
    jg_stream stream;
    MUST(jg_gpu_enter(jg_runtime_gpu(runtime), self->stream.handle, 0, &stream, &error));
    for (int set = 0; set < SETS; ++set) {
        jg_problem problem;
        MUST(jg_validate_problem(&self->sets[set], &problem, &error));
        for (jg_operand input = JG_A; input <= JG_B; ++input) {
            const jg_distribution values = jg_distribution_for_timing(problem.key.formats[input].type, input);
            MUST(jg_fill_operand(jg_runtime_kernels(runtime), &stream, &problem, input, &values, &error));
        }
    }
    jg_gpu_leave(&stream);
    MUST(jg_stream_wait(&self->stream, &error));
}

typedef struct turn {
    jitgemm_runtime *runtime;
    const bench *operands;
} turn;

static jitgemm_status queue_turn(void *closure, const jg_stream *stream, jg_error *unused) {
    const turn *t = closure;
    (void)unused;
    for (int index = 0; index < TURN_CALLS; ++index)
        MUST_CALL(jitgemm_gemm(t->runtime, &t->operands->sets[index % SETS], stream->handle));
    return JITGEMM_OK;
}

/* The first runtime's time over the second's, from turns side by side. */
static double time_ratio(jitgemm_runtime *first, jitgemm_runtime *second, const bench *self, double *second_us) {
    jg_recording *turns[TURNS];
    double turns_us[TURNS], ratios[ROUNDS];
    MUST_CALL(jitgemm_prepare(second, &self->sets[0], self->stream.handle));
    MUST(jg_recording_create(&self->stream, queue_turn, &(turn){first, self}, &turns[0], &error));
    MUST(jg_recording_create(&self->stream, queue_turn, &(turn){second, self}, &turns[1], &error));
    for (int index = 2; index < TURNS; ++index) turns[index] = turns[index % 2];
    MUST(jg_recordings_time(&self->stream, turns, TURNS, turns_us, &error));
    jg_recording_destroy(turns[0]);
    jg_recording_destroy(turns[1]);
    for (size_t round = 0; round < ROUNDS; ++round) ratios[round] = turns_us[2 * round] / turns_us[2 * round + 1];
    *second_us = turns_us[TURNS - 1] / TURN_CALLS;
    return jg_median(ratios, ROUNDS);
}

enum { SAMPLES = 20, SAMPLES_PER_PROCESS = 4 };
static const int64_t samples[SAMPLES] = {5,   23,   47,   90,   150,  217,  333,  480,  601,  777,
                                         950, 1100, 1399, 1700, 2049, 2345, 2800, 3210, 3600, 4001};
static int first_sample;

/* Several processes compile faster than one. */
static void tune_samples(const shape *s) {
    bench self = bench_create(*s);
    jitgemm_runtime *exact = open_named("exact", JITGEMM_TUNE_FIRST_CALL);
    for (int index = first_sample; index < first_sample + SAMPLES_PER_PROCESS; ++index) {
        set_rows(&self, jg_divide_up(samples[index], shrink));
        MUST_CALL(jitgemm_prepare(exact, &self.sets[0], self.stream.handle));
    }
    jitgemm_close(exact);
}

static void call_every_m(const shape *s) {
    bench self = bench_create(*s);
    jitgemm_runtime *exact = open_named("exact", JITGEMM_TUNE_NEVER), *swept = open_empty(JITGEMM_TUNE_FIRST_CALL);
    fill(exact, &self);

    const double start_ms = jg_now_ms();
    const int64_t most = self.sets[0].m;
    for (int64_t m = 1; m <= most; ++m) {
        set_rows(&self, m);
        call(swept, &self);
        MUST(jg_stream_wait(&self.stream, &error));
    }
    printf("m = 1 to %" PRId64 ": %.1f s in all, %.1f s in misses, %.1f s in %" PRId64 " searches, %" PRId64
           " kernels compiled\n",
           most, (jg_now_ms() - start_ms) * 1e-3, (double)jitgemm_count(swept, JITGEMM_COUNT_MISS_US) * 1e-6,
           (double)jitgemm_count(swept, JITGEMM_COUNT_TUNE_US) * 1e-6, jitgemm_count(swept, JITGEMM_COUNT_TUNES),
           jitgemm_count(swept, JITGEMM_COUNT_COMPILES));

    double log_sum = 0, worst = 0;
    for (int index = 0; index < JG_COUNT(samples); ++index) {
        set_rows(&self, jg_divide_up(samples[index], shrink));
        double exact_us;
        const double ratio = time_ratio(swept, exact, &self, &exact_us);
        const jitgemm_choice served = choice_of(swept, &self), best = choice_of(exact, &self);
        printf("m = %4" PRId64 ": %.3f times the %7.2f us of exact tuning (%s)\n", self.sets[0].m, ratio, exact_us,
               state_name(&best));
        if (ratio > 1.04) fprintf(stderr, "  served: %s\n  exact:  %s\n", served.kernel, best.kernel);
        log_sum += log(ratio);
        worst = fmax(worst, ratio);
    }
    printf("geometric mean %.3f, worst %.3f\n", exp(log_sum / JG_COUNT(samples)), worst);
    jitgemm_close(swept);
    jitgemm_close(exact);
}

static bool show_sweep(void) {
    const shape largest = {4096, 4096, 4096, "rcr", JITGEMM_BF16};
    pid_t tuners[SAMPLES / SAMPLES_PER_PROCESS];
    for (first_sample = 0; first_sample < SAMPLES; first_sample += SAMPLES_PER_PROCESS)
        tuners[first_sample / SAMPLES_PER_PROCESS] = start(tune_samples, &largest);
    bool all = true;
    for (int index = 0; index < JG_COUNT(tuners); ++index) all &= succeeds(tuners[index]);
    return all && succeeds(start(call_every_m, &largest));
}

/* ---- The program ---- */

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

int main(int count, char **arguments) {
    static const struct {
        const char *name;
        bool (*show)(void);
    } experiments[] = {{"background", show_background}, {"busy", show_busy}, {"sweep", show_sweep}};
    int index = 0;
    while (count > 1 && index < JG_COUNT(experiments) && strcmp(arguments[1], experiments[index].name) != 0) ++index;
    if (count == 3) shrink = strtol(arguments[2], NULL, 10);
    if (count < 2 || count > 3 || index == JG_COUNT(experiments) || shrink < 1 || shrink > 512) {
        fprintf(stderr, "Usage: %s background|busy|sweep [DIVISOR]\nThe divisor, up to 512, shrinks every size.\n",
                arguments[0]);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (!mkdtemp(folder)) must(JITGEMM_UNSUPPORTED, "cannot make a folder in /tmp");
    const bool is_shown = experiments[index].show();
    nftw(folder, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
    return is_shown ? EXIT_SUCCESS : EXIT_FAILURE;
}
