/* The command line. Its faults are INVALID_ARGUMENT, which main turns into exit status 2. */
#pragma once

#include "runtime/options.h"
#include "shapes/shapes.h"

/* Bits, so that an option can belong to several. */
typedef enum jg_command {
    JG_TUNE = 1 << 0,
    JG_RUN = 1 << 1,
    JG_SHAPES = 1 << 2,
    JG_EXPLAIN = 1 << 3,
    JG_EXPORT = 1 << 4,
    JG_IMPORT = 1 << 5,
    JG_MERGE = 1 << 6,
    JG_PIN = 1 << 7,
    JG_FORGET = 1 << 8,
    JG_PRUNE = 1 << 9,
    JG_CHECK = 1 << 10,
    JG_DOCTOR = 1 << 11,
} jg_command;

/* The commands whose shapes select stored choices. */
enum { JG_COMMANDS_ON_CHOICES = JG_EXPLAIN | JG_EXPORT | JG_PIN | JG_FORGET };

typedef enum jg_option {
    JG_OPTION_LAYOUT, /* up to JG_OPTION_REPRODUCIBLE, each is named after the column whose default it sets */
    JG_OPTION_TYPE,
    JG_OPTION_OUT,
    JG_OPTION_BATCH,
    JG_OPTION_BIAS,
    JG_OPTION_BIAS_TYPE,
    JG_OPTION_ACTIVATION,
    JG_OPTION_C_TYPE,
    JG_OPTION_ADDEND,
    JG_OPTION_EPILOGUE,
    JG_OPTION_SCALE_A,
    JG_OPTION_SCALE_B,
    JG_OPTION_DEVICE_FACTORS,
    JG_OPTION_GATED,
    JG_OPTION_GROUPED,
    JG_OPTION_GATHERED,
    JG_OPTION_POINTERS,
    JG_OPTION_REPRODUCIBLE,
    JG_OPTION_TOKENS,
    JG_OPTION_TENSOR_PARALLEL,
    JG_OPTION_TRAINING,
    JG_OPTION_MISSES,
    JG_OPTION_SHARD,
    JG_OPTION_DB,
    JG_OPTION_DEVICE,
    JG_OPTION_CHECK,
    JG_OPTION_RETUNE,
    JG_OPTION_FAMILY,
    JG_OPTION_KNOBS,
    JG_OPTION_EFFORT,
    JG_OPTION_BUDGET_MS,
    JG_OPTION_ALPHA,
    JG_OPTION_BETA,
    JG_OPTION_INIT,
    JG_OPTION_INT_SCALE,
    JG_OPTION_SEED,
    JG_OPTION_SOURCE,
    JG_OPTION_CUBIN,
    JG_OPTION_OTHER_VERSIONS,
    JG_OPTION_HELP,
    JG_OPTIONS,
} jg_option;

typedef struct jg_arguments {
    jg_command command;
    const char *options[JG_OPTIONS]; /* NULL if not given; empty for one that takes no value */
    char *const *operands;
    int operand_count;

    /* The library's options, as the command line gives them, and with the environment's and the defaults. */
    jitgemm_options given;
    jg_options resolved;
    jg_settings_text force; /* what given.force points to */
} jg_arguments;

/* `argv` starts with the command's name. */
jitgemm_status jg_arguments_parse(jg_command command, int argc, char **argv, jg_arguments *arguments, jg_error *error);

/* Sets `given` and `resolved`. */
jitgemm_status jg_arguments_resolve(jg_arguments *arguments, jg_error *error);

void jg_arguments_print_options(jg_command command);

/* These two leave *value as it is if the option was not given. */
jitgemm_status jg_arguments_integer(const jg_arguments *arguments, jg_option option, int64_t min, int64_t max,
                                    int64_t *value, jg_error *error);
jitgemm_status jg_arguments_real(const jg_arguments *arguments, jg_option option, double *value, jg_error *error);

/* What the options give to shapes that lack a cell, and to models. */
jitgemm_status jg_arguments_defaults(const jg_arguments *arguments, jg_shape_defaults *defaults, jg_error *error);

/* Warns of each option for a column that none of the shapes took. Fails if a model's option is given without a model.
 */
jitgemm_status jg_arguments_name_unused(const jg_arguments *arguments, const jg_shapes *shapes, jg_error *error);

/* Opens a runtime with the options given. It shows warnings unless JITGEMM_LOG says otherwise. */
jitgemm_status jg_arguments_open_runtime(const jg_arguments *arguments, jitgemm_runtime **runtime, jg_error *error);
