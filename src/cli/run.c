/* jitgemm run */
#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/values.h"
#include "core/printable.h"
#include "core/public.h"
#include "core/validate.h"
#include "runtime/runtime.h"
#include "verify/contents.h"
#include "verify/timing.h"

#include <complex.h>
#include <math.h>

enum { MAX_SETS = 256, ENOUGH_CALLS = 16, ROUNDS = 5 };
enum { LEAST_L2_PASSES = 2, MOST_L2_PASSES = 20 };

typedef struct run {
    jg_problem problem; /* only its key, alpha and beta count */
    jg_distribution values;
    jg_rotation operands;

    jitgemm_runtime *runtime;
    jg_stream default_stream, stream;
    double first_call_ms;
} run;

/* ---- The problem ---- */

static jitgemm_status read_key(const jg_arguments *arguments, jg_key *key, jg_error *error) {
    if (arguments->operand_count != 1 || !jg_shapes_is_sizes(arguments->operands[0]))
        return JG_INVALID(error, "run takes one shape, MxNxK, as in 4096x6144x4096");
    jg_shapes shapes;
    const jitgemm_status status = jg_inputs_read(arguments, &shapes, error);
    if (status == JITGEMM_OK) *key = shapes.items[0].key;
    jg_shapes_free(&shapes);
    return status;
}

/* Reads alpha and beta, and gives the problem as the library sees it when they come from the host: rounded, and without
 * K if alpha is 0. */
static jitgemm_status read_factors(jg_key key, const jg_arguments *arguments, jg_problem *checked, jg_error *error) {
    double beta = key.has_addend;
    JG_TRY(jg_arguments_real(arguments, JG_OPTION_BETA, &beta, error));
    if (beta != 0 && key.program.node_count)
        return JG_INVALID(error, "--epilogue takes the place of --beta: add a matrix operand in the program");
    if (beta == 0 && key.has_addend && !key.device_factors)
        return JG_INVALID(error, "the problem has an addend, so --beta must not be 0");
    key.has_addend = beta != 0;
    key.device_factors = 0;
    jg_rotation operands = jg_rotation_lay_out(&key, 0, 1);
    operands.beta = beta;
    JG_TRY(jg_arguments_real(arguments, JG_OPTION_ALPHA, &operands.alpha, error));
    const jg_problem problem = jg_rotation_problem(&operands, 0);
    jg_public holder;
    const jitgemm_problem given = *jg_problem_public(&problem, &holder);
    return jg_validate_problem(&given, checked, error);
}

/* Finds all that is wrong with the arguments, without a GPU. */
static jitgemm_status read_problem(run *self, const jg_arguments *arguments, jg_error *error) {
    jg_key key;
    JG_TRY(read_key(arguments, &key, error));
    JG_TRY(jg_values_read(arguments, key.formats[JG_A].type, &self->values, error));
    if (jg_key_is_empty(&key)) return JG_INVALID(error, "D is empty, so there is nothing to run");
    JG_TRY(read_factors(key, arguments, &self->problem, error));
    if (key.device_factors) { /* beta is then in device memory too, unless a program takes its place */
        key.has_addend = key.program.node_count == 0 && key.k > 0;
        self->problem.key = key;
    }
    return jg_values_check_range(&self->values, &self->problem, error);
}

static jitgemm_status multiply(const void *closure, int set, jg_error *error) {
    const run *self = closure;
    const jg_problem problem = jg_rotation_problem(&self->operands, set);
    jg_public holder;
    const jitgemm_problem given = *jg_problem_public(&problem, &holder);
    const jitgemm_status status = jitgemm_gemm(self->runtime, &given, self->stream.handle);
    return status == JITGEMM_OK ? status : JG_FAIL(error, status, "%s", jitgemm_last_error());
}

/* ---- The first call ---- */

/* Loads with an eviction hint would find part of a small rotation in the L2, so it is as large as memory easily allows.
 */
static jitgemm_status lay_out(const jg_key *key, const jg_device *device, jg_rotation *operands, jg_error *error) {
    int64_t free_bytes;
    JG_TRY(jg_memory_available(&free_bytes, error));
    const int64_t traffic_bytes = jg_min(MOST_L2_PASSES * device->l2_bytes, free_bytes / 8);
    *operands = jg_rotation_lay_out(key, jg_max(traffic_bytes, LEAST_L2_PASSES * device->l2_bytes), MAX_SETS);
    return JITGEMM_OK;
}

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
    jg_rotation *operands = &self->operands;
    JG_TRY(lay_out(&self->problem.key, jg_context_device(context), operands, error));
    operands->alpha = creal(self->problem.alpha);
    operands->beta = creal(self->problem.beta);
    JG_TRY(jg_stream_create(context, &self->stream, error));
    JG_TRY(jg_memory_allocate(operands->bytes, &operands->memory, error));
    JG_TRY(jg_memory_set(&self->stream, operands->memory, 0, operands->bytes, error));
    JG_TRY(jg_contents_write_pointers(operands, jg_runtime_kernels(self->runtime), &self->stream, error));
    JG_TRY(jg_stream_wait(&self->stream, error));

    start_ms = jg_now_ms();
    JG_TRY(multiply(self, 0, error));
    self->first_call_ms += jg_now_ms() - start_ms;
    return jg_stream_wait(&self->stream, error);
}

static void print_kernel(const run *self) {
    printf("problem     %s\n", jg_key_describe(&self->problem.key).text);
    printf("device      %s\n", jg_context_device(self->stream.context)->name);

    jg_outcome outcome;
    const bool has_choice = jg_runtime_outcome(self->runtime, self->stream.context, &self->problem.key, &outcome) &&
                            outcome.origin != JG_FROM_RULES;
    const char *holder = has_choice ? outcome.path : NULL;
    printf("database    %s%s\n", jg_printable("%s", holder ? holder : jg_runtime_database_path(self->runtime)).text,
           has_choice && !holder ? ", which does not hold this choice" : "");
    if (has_choice) {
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

static jitgemm_status verify(const run *self, jg_error *error) {
    jg_check check = jg_rotation_check(&self->operands, jg_runtime_kernels(self->runtime), &self->stream);
    check.exact = jg_values_are_exact(&self->values, &self->problem);
    const jg_contents contents = {{self->values, self->values}, self->values, .has_exact_scales = check.exact};
    JG_TRY(jg_contents_fill(&contents, &self->operands, check.kernels, check.stream, error));
    JG_TRY(jg_check_poison(&check, error));
    JG_TRY(jg_contents_refill(&contents, &self->operands, check.kernels, check.stream, error));
    JG_TRY(jg_check_expect(&check, error));
    JG_TRY(multiply(self, 0, error));
    jg_verdict verdict;
    JG_TRY(jg_check_compare(&check, &verdict, error));
    if (!verdict.passed) return JG_FAIL(error, JITGEMM_DEVICE_ERROR, "the result is wrong: %s", verdict.reason);
    printf("verified    %s, on %d samples\n", verdict.is_bit_for_bit ? "bit for bit" : "within the error bound",
           verdict.samples);
    return JITGEMM_OK;
}

/* ---- Timing ---- */

/* Whole rotations, with enough calls to hide the launch of their graph. */
static int calls_a_turn(const run *self) {
    const double operations_a_turn = 1e12;
    const double wanted = operations_a_turn / (1 + jg_key_operations(&self->problem.key));
    return jg_turn_whole_rotations(&self->operands, fmin(wanted, ENOUGH_CALLS));
}

static jitgemm_status measure(const run *self, jg_error *error) {
    jg_turn turn = {multiply, self, &self->operands, .calls = calls_a_turn(self)};
    JG_TRY(jg_turn_record(&turn, &self->stream, error));
    const jg_race race = {.turns = &(jg_turn *){&turn}, .count = 1, .rounds = ROUNDS};
    const jitgemm_status status = jg_race_run(&race, &self->stream, error);
    jg_turn_release(&turn);
    JG_TRY(status);

    const double time_us = turn.call_us;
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
    jg_memory_free(self.operands.memory);
    if (self.default_stream.context) jg_gpu_leave(&self.default_stream);
    jitgemm_close(self.runtime);
    return status;
}
