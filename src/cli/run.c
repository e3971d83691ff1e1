/* jitgemm run */
#include "cli/commands.h"
#include "cli/values.h"
#include "core/median.h"
#include "core/validate.h"
#include "runtime/runtime.h"
#include "tune/check.h"

#include <math.h>

enum { PLACE_BYTES = 1024, MAX_SETS = 256, ENOUGH_CALLS = 16, ROUNDS = 5 };

/* One allocation holds the check's state, the bias, and copies of the operands at equal distances. Timed calls take
 * those in turn, so that none finds its data in the L2. */
typedef struct run {
    jg_problem problem; /* with offsets into the allocation as its addresses */
    jg_distribution values;
    int64_t head_bytes, set_bytes;
    int sets;

    jitgemm_runtime *runtime;
    jg_stream default_stream, stream;
    uint64_t memory;
    double first_call_ms;
} run;

/* ---- The problem ---- */

static jitgemm_status read_key(const jg_arguments *arguments, jg_key *key, jg_error *error) {
    if (arguments->operand_count != 1 || !jg_shapes_is_sizes(arguments->operands[0]))
        return JG_INVALID(error, "run takes one shape, MxNxK, as in 4096x6144x4096");
    jg_shapes shapes;
    const jitgemm_status status = jg_arguments_shapes(arguments, &shapes, error);
    if (status == JITGEMM_OK) *key = shapes.items[0].key;
    jg_shapes_free(&shapes);
    return status;
}

static void lay_out(run *self, const jg_key *key) {
    self->problem = jg_problem_packed(key);
    self->problem.bias_address = key->bias_type ? JG_CHECK_STATE_BYTES : 0;
    const int64_t bias_bytes = key->bias_type ? jg_max(key->m, key->n) * jg_type_bytes(key->bias_type) : 0;
    self->head_bytes = jg_round_up(JG_CHECK_STATE_BYTES + bias_bytes, PLACE_BYTES);
    for (jg_operand operand = JG_A; operand < JG_OPERANDS; ++operand) {
        const int64_t guard_bytes = operand == JG_D ? JG_GUARD_BYTES : 0;
        self->problem.storage[operand].address = (uint64_t)(self->head_bytes + self->set_bytes + guard_bytes);
        self->set_bytes += jg_round_up(jg_problem_span_bytes(&self->problem, operand) + 2 * guard_bytes, PLACE_BYTES);
    }
}

/* Finds all that is wrong with the arguments, without a GPU. */
static jitgemm_status read_problem(run *self, const jg_arguments *arguments, jg_error *error) {
    jg_key key;
    JG_TRY(read_key(arguments, &key, error));
    lay_out(self, &key);
    jitgemm_problem given = jg_problem_public(&self->problem);
    JG_TRY(jg_arguments_real(arguments, JG_OPTION_ALPHA, &given.alpha, error));
    JG_TRY(jg_arguments_real(arguments, JG_OPTION_BETA, &given.beta, error));
    JG_TRY(jg_values_read(arguments, given.a.type, &self->values, error));
    JG_TRY(jg_validate_problem(&given, &self->problem, error));
    if (jg_key_is_empty(&key)) return JG_INVALID(error, "D is empty, so there is nothing to run");
    return jg_values_check_range(&self->values, &self->problem, error);
}

static jg_problem problem_in_set(const run *self, int set) {
    jg_problem problem = self->problem;
    for (jg_operand operand = JG_A; operand < JG_OPERANDS; ++operand)
        problem.storage[operand].address += self->memory + (uint64_t)(set * self->set_bytes);
    if (problem.key.bias_type) problem.bias_address += self->memory;
    return problem;
}

static jitgemm_status multiply(const run *self, int set, jg_error *error) {
    const jg_problem problem = problem_in_set(self, set);
    const jitgemm_problem given = jg_problem_public(&problem);
    const jitgemm_status status = jitgemm_gemm(self->runtime, &given, self->stream.handle);
    return status == JITGEMM_OK ? status : JG_FAIL(error, status, "%s", jitgemm_last_error());
}

/* ---- The first call ---- */

/* It comes before the operands are filled, which would warm the compiler and the database for it. Its time includes
 * opening the runtime and meeting the context, but not what a program does anyway: making that, and allocating. */
static jitgemm_status make_first_call(run *self, const jg_arguments *arguments, jg_error *error) {
    double start_ms = jg_now_ms();
    JG_TRY(jg_arguments_open_runtime(arguments, &self->runtime, error));
    self->first_call_ms = jg_now_ms() - start_ms;

    JG_TRY(jg_gpu_use_first_device(error));
    start_ms = jg_now_ms();
    JG_TRY(jg_gpu_enter(jg_runtime_gpu(self->runtime), NULL, 0, &self->default_stream, error));
    self->first_call_ms += jg_now_ms() - start_ms;

    jg_context *context = self->default_stream.context;
    self->sets = (int)jg_min(2 * jg_context_device(context)->l2_bytes / self->set_bytes + 1, MAX_SETS);
    const int64_t bytes = self->head_bytes + self->sets * self->set_bytes;
    JG_TRY(jg_stream_create(context, &self->stream, error));
    JG_TRY(jg_memory_allocate(bytes, &self->memory, error));
    JG_TRY(jg_memory_set(&self->stream, self->memory, 0, bytes, error));
    JG_TRY(jg_stream_wait(&self->stream, error));

    start_ms = jg_now_ms();
    JG_TRY(multiply(self, 0, error));
    self->first_call_ms += jg_now_ms() - start_ms;
    return jg_stream_wait(&self->stream, error);
}

static void print_kernel(const run *self) {
    printf("problem     %s\n", jg_key_describe(&self->problem.key).text);
    printf("device      %s\n", jg_context_device(self->stream.context)->name);
    printf("database    %s\n", jg_runtime_database_path(self->runtime));

    jg_outcome outcome;
    if (jg_runtime_outcome(self->runtime, self->stream.context, &self->problem.key, &outcome) &&
        outcome.origin != JG_FROM_RULES) {
        jg_settings knobs = outcome.choice.winner;
        knobs.family[0] = '\0';
        printf("family      %s\n", outcome.choice.winner.family);
        printf("knobs       %s\n", jg_settings_describe(&knobs).text);
        printf("from        %s (%s)\n", jg_origin_name(outcome.origin), jg_state_name(outcome.choice.state));
        printf("compiled    %d kernels\n", outcome.compiled_kernels);
        printf("timed       %d candidates\n", outcome.timed_candidates);
    } else {
        printf("family      none: the product is zero\n");
    }
    printf("first call  %.2f ms\n", self->first_call_ms);
    fflush(stdout);
}

/* ---- Verifying ---- */

/* Gives each operand, and the bias after them, a seed of its own. */
static jg_distribution values_of(const run *self, int operand) {
    jg_distribution values = self->values;
    values.seed = values.seed * (JG_OPERANDS + 1) + (uint64_t)operand;
    return values;
}

static jitgemm_status fill(const run *self, int set, jg_operand operand, jg_error *error) {
    const jg_problem problem = problem_in_set(self, set);
    const jg_distribution values = values_of(self, operand);
    return jg_fill_operand(jg_runtime_kernels(self->runtime), &self->stream, &problem, operand, &values, error);
}

static jitgemm_status fill_inputs(const run *self, jg_error *error) {
    for (int set = 0; set < self->sets && self->problem.key.k > 0; ++set) {
        JG_TRY(fill(self, set, JG_A, error));
        JG_TRY(fill(self, set, JG_B, error));
    }
    const jg_problem problem = problem_in_set(self, 0);
    const jg_distribution values = values_of(self, JG_OPERANDS);
    return jg_fill_bias(jg_runtime_kernels(self->runtime), &self->stream, &problem, &values, error);
}

static jitgemm_status verify(const run *self, jg_error *error) {
    const jg_check check = {
        .kernels = jg_runtime_kernels(self->runtime),
        .stream = &self->stream,
        .problem = problem_in_set(self, 0),
        .state = self->memory,
        .exact = jg_values_are_exact(&self->values, &self->problem),
    };
    JG_TRY(fill_inputs(self, error));
    JG_TRY(jg_check_poison(&check, error));
    if (self->problem.beta != 0) JG_TRY(fill(self, 0, JG_D, error));
    JG_TRY(jg_check_expect(&check, error));
    JG_TRY(multiply(self, 0, error));
    jg_verdict verdict;
    JG_TRY(jg_check_compare(&check, &verdict, error));
    if (!verdict.passed) return JG_FAIL(error, JITGEMM_DEVICE_ERROR, "the result is wrong: %s", verdict.reason);
    printf("verified    %s, on %d samples\n", check.exact ? "bit for bit" : "within the error bound", verdict.samples);
    return JITGEMM_OK;
}

/* ---- Timing ---- */

/* Whole rotations, with enough calls to hide the launch of their graph. */
static int calls_a_round(const run *self) {
    const double operations_a_round = 1e12;
    const double wanted = operations_a_round / (1 + jg_key_operations(&self->problem.key));
    return (int)jg_round_up((int64_t)ceil(fmin(wanted, ENOUGH_CALLS)), self->sets);
}

static jitgemm_status queue_round(void *closure, const jg_stream *stream, jg_error *error) {
    (void)stream;
    const run *self = closure;
    for (int call = 0; call < calls_a_round(self); ++call) JG_TRY(multiply(self, call % self->sets, error));
    return JITGEMM_OK;
}

static jitgemm_status measure(run *self, jg_error *error) {
    jg_recording *rounds[1 + ROUNDS]; /* the first only warms up */
    double times_us[1 + ROUNDS];
    JG_TRY(jg_recording_create(&self->stream, queue_round, self, &rounds[0], error));
    for (int round = 1; round <= ROUNDS; ++round) rounds[round] = rounds[0];
    const jitgemm_status status = jg_recordings_time(&self->stream, rounds, 1 + ROUNDS, times_us, error);
    jg_recording_destroy(rounds[0]);
    JG_TRY(status);

    const double time_us = jg_median(times_us + 1, ROUNDS) / calls_a_round(self);
    printf("time        %.2f us, %.1f %s\n", time_us,
           time_us > 0 ? jg_key_operations(&self->problem.key) / time_us * 1e-6 : 0,
           jg_command_speed_unit(&self->problem.key));
    return JITGEMM_OK;
}

static jitgemm_status run_steps(run *self, const jg_arguments *arguments, jg_error *error) {
    JG_TRY(read_problem(self, arguments, error));
    JG_TRY(make_first_call(self, arguments, error));
    print_kernel(self);
    JG_TRY(verify(self, error));
    return measure(self, error);
}

jitgemm_status jg_command_run(const jg_arguments *arguments, jg_error *error) {
    run self = {0};
    const jitgemm_status status = run_steps(&self, arguments, error);
    jg_stream_destroy(&self.stream);
    jg_memory_free(self.memory);
    if (self.default_stream.context) jg_gpu_leave(&self.default_stream);
    jitgemm_close(self.runtime);
    return status;
}
