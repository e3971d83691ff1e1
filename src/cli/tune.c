/* jitgemm tune */
#include "cli/commands.h"
#include "core/validate.h"
#include "runtime/runtime.h"

#include <string.h>

typedef struct tuning {
    jitgemm_runtime *runtime;
    const jg_device *absent_device; /* that of --device, or NULL for the GPU */
    int problem_width;
    int stored, already_stored, empty, unsupported, failed;
} tuning;

static void print_outcome(const tuning *self, const jg_key *key, const jg_outcome *outcome) {
    const jg_choice *choice = &outcome->choice;
    printf("%-*s  %-11s %-9s", self->problem_width, jg_key_describe(key).text, jg_state_name(choice->state),
           choice->winner.family);
    if (choice->time_us > 0)
        printf(" %10.2f us %7.1f TFLOP/s", choice->time_us, jg_key_operations(key) / choice->time_us * 1e-6);
    if (outcome->origin == JG_FROM_DATABASE)
        printf("  (already stored)\n");
    else
        printf("  (%d compiled, %d timed, %.2f s)\n", outcome->compiled_kernels, outcome->timed_candidates,
               outcome->elapsed_ms * 1e-3);
    fflush(stdout);
}

/* Fails only if the shapes that follow would fail too. */
static jitgemm_status tune_shape(tuning *self, const jg_key *key, jg_error *error) {
    if (jg_validate_support(key, error) != JITGEMM_OK) {
        fprintf(stderr, "jitgemm: skipping %s: %s\n", jg_key_describe(key).text, error->message);
        ++self->unsupported;
        return JITGEMM_OK;
    }
    if (jg_key_is_empty(key) || key->k == 0) {
        ++self->empty;
        return JITGEMM_OK;
    }

    jg_outcome outcome;
    jg_error cause;
    const jitgemm_status status = jg_runtime_tune(self->runtime, key, self->absent_device, &outcome, &cause);
    if (status == JITGEMM_OK) {
        ++*(outcome.origin == JG_FROM_DATABASE ? &self->already_stored : &self->stored);
        print_outcome(self, key, &outcome);
        return JITGEMM_OK;
    }
    jg_error_format(error, "%s: %s", jg_key_describe(key).text, cause.message);
    if (status != JITGEMM_UNSUPPORTED && status != JITGEMM_OUT_OF_MEMORY) return status;
    fprintf(stderr, "jitgemm: %s\n", error->message);
    ++self->failed;
    return JITGEMM_OK;
}

static void print_summary(const tuning *self) {
    fprintf(stderr, "%d %s, %d already stored", self->stored, self->absent_device ? "estimated" : "tuned",
            self->already_stored);
    if (self->empty) fprintf(stderr, ", %d with nothing to multiply", self->empty);
    if (self->unsupported) fprintf(stderr, ", %d unsupported", self->unsupported);
    if (self->failed) fprintf(stderr, ", %d failed", self->failed);
    fprintf(stderr, ", in %s\n", jg_runtime_database_path(self->runtime));
    if (self->absent_device && self->stored)
        fprintf(stderr,
                "Nothing was timed: these are the cost model's picks for the %s. A first call there measures them.\n",
                self->absent_device->name);
}

static jitgemm_status find_gpu(jg_error *error) {
    jg_error cause;
    const jitgemm_status status = jg_gpu_use_first_device(&cause);
    if (status == JITGEMM_OK) return status;
    return JG_FAIL(error, status, "%s\nTo compile kernels without a GPU, name one: --device h100, h200, a100 or l40s.",
                   cause.message);
}

static jitgemm_status tune_shapes(tuning *self, const jg_shapes *shapes, jg_error *error) {
    if (!self->absent_device) JG_TRY(find_gpu(error));
    for (int index = 0; index < shapes->count; ++index)
        self->problem_width =
            (int)jg_max(self->problem_width, (int64_t)strlen(jg_key_describe(&shapes->items[index].key).text));
    for (int index = 0; index < shapes->count; ++index) JG_TRY(tune_shape(self, &shapes->items[index].key, error));

    print_summary(self);
    if (self->failed) return JG_FAIL(error, JITGEMM_UNSUPPORTED, "%d of %d shapes failed", self->failed, shapes->count);
    if (self->unsupported && self->unsupported == shapes->count)
        return JG_FAIL(error, JITGEMM_UNSUPPORTED, "none of the shapes is supported");
    return JITGEMM_OK;
}

jitgemm_status jg_command_tune(const jg_arguments *arguments, jg_error *error) {
    const char *device_name = arguments->options[JG_OPTION_DEVICE];
    jg_device device;
    if (device_name) JG_TRY(jg_device_named(device_name, &device, error));

    tuning self = {.absent_device = device_name ? &device : NULL};
    jg_shapes shapes;
    jitgemm_status status = jg_arguments_shapes(arguments, &shapes, error);
    if (status == JITGEMM_OK) status = jg_arguments_open_runtime(arguments, &self.runtime, error);
    if (status == JITGEMM_OK) status = tune_shapes(&self, &shapes, error);
    jitgemm_close(self.runtime);
    jg_shapes_free(&shapes);
    return status;
}
