#include "cli/arguments.h"

#include "core/choice.h"
#include "core/real.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    ALL = ~0,
    ON_CHOICES = JG_COMMANDS_ON_CHOICES,
    ON_LISTS = JG_TUNE | JG_SHAPES | ON_CHOICES,
    ON_SHAPES = JG_RUN | ON_LISTS,
    HELP_COLUMN = 22,
};

static const jg_logger logger = {.level = JITGEMM_LOG_WARN};

static const struct {
    const char *name, *value;
    int commands;
    const char *help;
} options[JG_OPTIONS] = {
    [JG_OPTION_LAYOUT] = {"layout", "ORDERS", ON_SHAPES, "of A, B and D: r or c each (rcr, a linear layer)"},
    [JG_OPTION_TYPE] = {"type", "TYPE", ON_SHAPES, "of A and B, such as f16, i8, or bf16xi4 for packed weights (bf16)"},
    [JG_OPTION_OUT] = {"out", "TYPE", ON_SHAPES, "of D (A's; i32 for integers, bf16 for fp8)"},
    [JG_OPTION_BATCH] = {"batch", "N", ON_SHAPES, "the number of products, or of groups (1)"},
    [JG_OPTION_BIAS] = {"bias", "AXIS", ON_SHAPES, "none, or a value for each row or column of D (none)"},
    [JG_OPTION_BIAS_TYPE] = {"bias-type", "TYPE", ON_SHAPES, "of the bias (as --out; bf16 for fp8)"},
    [JG_OPTION_ACTIVATION] = {"activation", "NAME", ON_SHAPES, "none, relu, gelu_tanh, gelu_erf or silu (none)"},
    [JG_OPTION_C_TYPE] = {"c-type", "TYPE", ON_SHAPES, "of the addend C (as --out)"},
    [JG_OPTION_ADDEND] = {"addend", NULL, ON_SHAPES, "C is read: beta is not 0, or is in device memory"},
    [JG_OPTION_EPILOGUE] = {"epilogue", "TEXT", ON_SHAPES, "a program, as in 'gelu(acc + b:column) * g:matrix' (none)"},
    [JG_OPTION_SCALE_A] = {"scale-a", "KIND", ON_SHAPES, "none, tensor, channel, 1x128 or 128x128 (none)"},
    [JG_OPTION_SCALE_B] = {"scale-b", "KIND", ON_SHAPES, "those, 1x32 or 1x64 (none; 1x128 for packed weights)"},
    [JG_OPTION_DEVICE_FACTORS] = {"device-factors", NULL, ON_SHAPES, "alpha and beta are in device memory"},
    [JG_OPTION_GATED] = {"gated", NULL, ON_SHAPES, "B has 2 N columns: a gate's, then an up projection's"},
    [JG_OPTION_GROUPED] = {"grouped", NULL, ON_SHAPES, "the M rows are divided among --batch matrices B"},
    [JG_OPTION_GATHERED] = {"gathered", NULL, ON_SHAPES, "with --grouped: the rows of A are picked by their indices"},
    [JG_OPTION_POINTERS] = {"pointers", NULL, ON_SHAPES, "the batch is given by arrays of pointers"},
    [JG_OPTION_REPRODUCIBLE] = {"reproducible", NULL, ON_SHAPES, "only kernels that all give the same bits"},
    [JG_OPTION_TOKENS] = {"tokens", "N,A-B,...", ON_LISTS,
                          "for a config.json: token counts; A-B is A, B and the powers of two between"},
    [JG_OPTION_TENSOR_PARALLEL] = {"tensor-parallel", "N", ON_LISTS,
                                   "for a config.json: the GPUs that share each weight (1)"},
    [JG_OPTION_TRAINING] = {"training", NULL, ON_LISTS, "for a config.json: add the backward pass"},
    [JG_OPTION_MISSES] = {"misses", NULL, JG_TUNE | JG_SHAPES | JG_FORGET, "the misses that the database has recorded"},
    [JG_OPTION_SHARD] = {"shard", "I/N", JG_TUNE | JG_SHAPES, "only part I, from 0, of N parts of equal cost"},
    [JG_OPTION_DB] = {"db", "FILE", ALL, "the database (JITGEMM_DB, else ~/.cache/jitgemm/tuning.db)"},
    [JG_OPTION_DEVICE] = {"device", "NAME", JG_TUNE | ON_CHOICES,
                          "h100, h200, a100, a10, a6000, rtx3090, orin, l40s, l4, rtx4090, b200,\n"
                          "rtx5090 or rtxpro6000"},
    [JG_OPTION_CHECK] = {"check", NULL, JG_TUNE, "only list the shapes that would be tuned, and fail if there are any"},
    [JG_OPTION_RETUNE] = {"retune", NULL, JG_TUNE, "tune what is measured already too, but not what is pinned"},
    [JG_OPTION_FAMILY] = {"family", "NAME", JG_TUNE | JG_RUN, "try only this kernel family"},
    [JG_OPTION_KNOBS] = {"knobs", "NAME=N,...", JG_TUNE | JG_RUN, "fix these knobs, and tune the rest"},
    [JG_OPTION_EFFORT] = {"effort", "LEVEL", JG_TUNE | JG_RUN, "quick, default or exhaustive (default)"},
    [JG_OPTION_BUDGET_MS] = {"budget-ms", "N", JG_TUNE | JG_RUN, "settle for the best so far after this long"},
    [JG_OPTION_ALPHA] = {"alpha", "X", JG_RUN, "the factor of A * B (1)"},
    [JG_OPTION_BETA] = {"beta", "X", JG_RUN, "the factor of C (0; 1 with --addend)"},
    [JG_OPTION_INIT] = {"init", "KIND[:X,...]", JG_RUN,
                        "the operands' values (gaussian), one of\n"
                        "  uniform[:MIN,MAX]  (-1,1)\n"
                        "  gaussian[:MEAN,STDDEV]  (0,1; wider for integers)\n"
                        "  identity\n"
                        "  sequential[:START,ROW_DELTA,COLUMN_DELTA]  (0,1,1)"},
    [JG_OPTION_INT_SCALE] = {"int-scale", "N", JG_RUN,
                             "keep N fraction bits of random values, so that sums can be exact"},
    [JG_OPTION_SEED] = {"random-seed", "N", JG_RUN, "of random values (0)"},
    [JG_OPTION_SOURCE] = {"source", "FILE", JG_EXPLAIN, "write the kernel's CUDA source there"},
    [JG_OPTION_CUBIN] = {"cubin", "FILE", JG_EXPLAIN, "write the compiled kernel there"},
    [JG_OPTION_OTHER_VERSIONS] = {"other-versions", NULL, JG_PRUNE,
                                  "also remove the cubins of other versions of jitgemm"},
    [JG_OPTION_HELP] = {"help", NULL, ALL, "show this text"},
};

void jg_arguments_print_options(jg_command command) {
    for (jg_option option = 0; option < JG_OPTIONS; ++option) {
        if (!(options[option].commands & command)) continue;
        int column = printf("  --%s %s", options[option].name, options[option].value ? options[option].value : "");
        for (const char *line = options[option].help; *line; line += *line == '\n', column = 0) {
            const int length = (int)strcspn(line, "\n");
            printf("%*s %.*s\n", HELP_COLUMN - column, "", length, line);
            line += length;
        }
    }
}

jitgemm_status jg_arguments_parse(jg_command command, int argc, char **argv, jg_arguments *arguments, jg_error *error) {
    enum { FIRST_CODE = 256 }; /* past those of the short options */
    struct option table[JG_OPTIONS + 1] = {0};
    for (int option = 0; option < JG_OPTIONS; ++option)
        table[option] = (struct option){options[option].name, options[option].value != NULL, NULL, FIRST_CODE + option};

    *arguments = (jg_arguments){.command = command};
    for (int code; (code = getopt_long(argc, argv, ":h", table, NULL)) != -1;) {
        if (code == '?' && optopt > 0 && optopt < FIRST_CODE) return JG_INVALID(error, "unknown option -%c", optopt);
        if (code == '?') return JG_INVALID(error, "unknown option %s", argv[optind - 1]);
        const int option = code == 'h' ? JG_OPTION_HELP : (code == ':' ? optopt : code) - FIRST_CODE;
        const char *name = options[option].name;
        if (!(options[option].commands & command)) return JG_INVALID(error, "%s does not take --%s", argv[0], name);
        if (options[option].value && (code == ':' || !*optarg)) return JG_INVALID(error, "--%s needs a value", name);
        if (arguments->options[option]) return JG_INVALID(error, "--%s is given twice", name);
        arguments->options[option] = options[option].value ? optarg : "";
    }
    arguments->operands = argv + optind;
    arguments->operand_count = argc - optind;
    if (arguments->operand_count && (command & (JG_PRUNE | JG_CHECK | JG_DOCTOR)))
        return JG_INVALID(error, "%s takes only options, and \"%s\" is none: a database goes after --db", argv[0],
                          argv[optind]);
    return JITGEMM_OK;
}

jitgemm_status jg_arguments_integer(const jg_arguments *arguments, jg_option option, int64_t min, int64_t max,
                                    int64_t *value, jg_error *error) {
    const char *text = arguments->options[option];
    if (!text) return JITGEMM_OK;
    char *end = NULL;
    errno = 0;
    *value = strtoll(text, &end, 10);
    if (!*end && !errno && *value >= min && *value <= max) return JITGEMM_OK;
    return JG_INVALID(error, "--%s is \"%s\", but must be a whole number from %" PRId64 " to %" PRId64,
                      options[option].name, text, min, max);
}

jitgemm_status jg_arguments_real(const jg_arguments *arguments, jg_option option, double *value, jg_error *error) {
    const char *text = arguments->options[option];
    if (!text) return JITGEMM_OK;
    char *end = NULL;
    *value = jg_read_real(text, &end);
    if (!*end && isfinite(*value)) return JITGEMM_OK;
    return JG_INVALID(error, "--%s is \"%s\", but must be a finite number", options[option].name, text);
}

/* An unused option for a column is no error, since a script may give the same options for lists and for logs. */
jitgemm_status jg_arguments_name_unused(const jg_arguments *arguments, const jg_shapes *shapes, jg_error *error) {
    for (jg_option option = JG_OPTION_TOKENS; option <= JG_OPTION_TRAINING; ++option)
        if (arguments->options[option] && !shapes->model_count)
            return JG_INVALID(error, "--%s applies to a model's config.json, and none is given", options[option].name);
    for (jg_option option = JG_OPTION_LAYOUT; option <= JG_OPTION_REPRODUCIBLE; ++option)
        if (arguments->options[option] && !(shapes->used_defaults >> jg_column_named(options[option].name) & 1))
            jg_log(&logger, JITGEMM_LOG_WARN, "--%s applies to none of the inputs, and is ignored",
                   options[option].name);
    return JITGEMM_OK;
}

jitgemm_status jg_arguments_defaults(const jg_arguments *arguments, jg_shape_defaults *defaults, jg_error *error) {
    *defaults = (jg_shape_defaults){
        .is_reproducible = arguments->resolved.is_reproducible,
        .workload = {.tokens = arguments->options[JG_OPTION_TOKENS],
                     .is_training = arguments->options[JG_OPTION_TRAINING] != NULL},
    };
    for (jg_option option = JG_OPTION_LAYOUT; option <= JG_OPTION_POINTERS; ++option)
        if (arguments->options[option])
            defaults->cells[jg_column_named(options[option].name)] =
                options[option].value ? arguments->options[option] : "1";
    JG_TRY(jg_arguments_integer(arguments, JG_OPTION_TENSOR_PARALLEL, 1, INT32_MAX, &defaults->workload.tensor_parallel,
                                error));
    jg_error cause;
    if (jg_shapes_check_defaults(defaults, &cause) != JITGEMM_OK)
        return JG_INVALID(error, "in the options, %s", cause.message);
    return JITGEMM_OK;
}

jitgemm_status jg_arguments_resolve(jg_arguments *arguments, jg_error *error) {
    const bool reads_no_shapes =
        arguments->command == JG_EXPORT || (arguments->command == JG_FORGET && arguments->options[JG_OPTION_MISSES]);
    if (reads_no_shapes && !arguments->operand_count)
        JG_TRY(jg_arguments_name_unused(arguments, &(jg_shapes){0}, error));

    jitgemm_options *given = &arguments->given;
    *given = (jitgemm_options)JITGEMM_OPTIONS_INIT;
    given->db = arguments->options[JG_OPTION_DB];
    if (arguments->command != JG_RUN && arguments->command != JG_DOCTOR)
        given->tune = JITGEMM_TUNE_FIRST_CALL; /* whatever the environment says for the server beside it */
    if (arguments->options[JG_OPTION_REPRODUCIBLE]) given->reproducible = JITGEMM_ON;
    if (!getenv("JITGEMM_LOG")) given->log = JITGEMM_LOG_WARN;

    const char *effort = arguments->options[JG_OPTION_EFFORT];
    if (effort && !(given->effort = jg_effort_named(effort)))
        return JG_INVALID(error, "--effort is \"%s\", but must be quick, default or exhaustive", effort);

    int64_t budget_ms = 0;
    JG_TRY(jg_arguments_integer(arguments, JG_OPTION_BUDGET_MS, 1, INT32_MAX, &budget_ms, error));
    given->budget_ms = (int32_t)budget_ms;

    const char *family = arguments->options[JG_OPTION_FAMILY];
    const char *knobs = arguments->options[JG_OPTION_KNOBS];
    if (family || knobs) given->force = arguments->force.text;
    if ((size_t)snprintf(arguments->force.text, sizeof arguments->force.text, "%s%s%s", family ? family : "",
                         family && knobs ? "," : "", knobs ? knobs : "") >= sizeof arguments->force.text)
        return JG_INVALID(error, "--family and --knobs have more than %zu bytes", sizeof arguments->force.text - 1);
    return jg_options_resolve(given, &arguments->resolved, error);
}

jitgemm_status jg_arguments_open_runtime(const jg_arguments *arguments, jitgemm_runtime **runtime, jg_error *error) {
    jitgemm_options given = arguments->given;
    if (arguments->command == JG_TUNE) given.reproducible = JITGEMM_OFF; /* each key says that for itself */
    const jitgemm_status status = jitgemm_open(&given, runtime);
    return status == JITGEMM_OK ? status : JG_FAIL(error, status, "%s", jitgemm_last_error());
}
