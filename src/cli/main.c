#include "cli/commands.h"
#include "cli/compiler_pool.h"
#include "cli/compiler_process.h"
#include "cli/inputs.h"
#include "core/printable.h"

#include <errno.h>
#include <string.h>

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_BAD_INPUT = 2 };

/* The commands that compile in child processes. `run` and `doctor` show what the library does, and so do not. */
enum { COMPILES_MANY = JG_TUNE | JG_IMPORT };

void jg_command_print_error(const jg_error *error) {
    fputs("jitgemm: ", stderr);
    jg_printable_lines(stderr, error->message, "");
}

static jitgemm_status print_shapes(const jg_arguments *arguments, jg_error *error) {
    jg_shapes shapes;
    const jitgemm_status status = jg_inputs_read(arguments, &shapes, error);
    if (status == JITGEMM_OK) jg_shapes_write(&shapes, stdout);
    jg_shapes_free(&shapes);
    return status;
}

#define SHAPES_HELP                                                                                                    \
    "SHAPES are sizes, as in 4096x6144x4096, or files, with - for stdin: CSV with the columns m,n,k,\n"                \
    "PyTorch's TunableOp files, cuBLASLt logs (CUBLASLT_LOG_LEVEL=2), a Hugging Face config.json or its folder,\n"     \
    "or a database, for its misses. The options from --layout to --pointers apply to sizes, and where\n"               \
    "a CSV list has no such cell. Of them, only --type, --scale-a and --scale-b apply to a config.json.\n"
#define CHOICES_HELP "SHAPES are as for tune. --device takes only one GPU's choices, and may also be its full name.\n"

static const struct command {
    const char *name, *operands, *summary, *details;
    jg_command bit;
    jitgemm_status (*run)(const jg_arguments *, jg_error *);
} commands[] = {
    {"tune", "SHAPES...", "Find the fastest kernel for each shape, and store it",
     SHAPES_HELP "What is measured already is skipped. A result of --family or --knobs is stored as pinned.\n"
                 "With --device no GPU is used: the cost model's picks for that one are compiled and stored.\n",
     JG_TUNE, jg_command_tune},
    {"run", "MxNxK", "Verify and time one GEMM, and tell where its kernel came from",
     "D[M,N] = activation(alpha * A[M,K] * B[K,N] + beta * C + bias), or the program of --epilogue,\n"
     "through the public API.\n",
     JG_RUN, jg_command_run},
    {"shapes", "SHAPES...", "Print shapes as one clean list, without repeats", SHAPES_HELP, JG_SHAPES, print_shapes},
    {"explain", "SHAPES...", "Show what serves a shape, and the candidates that it beat", CHOICES_HELP, JG_EXPLAIN,
     jg_command_explain},
    {"export", "[SHAPES...]", "Print choices as text, without their cubins",
     "Without SHAPES, all are printed.\n" CHOICES_HELP, JG_EXPORT, jg_command_export},
    {"import", "FILES...", "Store exported choices, and compile their cubins",
     "It needs NVRTC, but no GPU. A bad file is refused whole. - is stdin.\n", JG_IMPORT, jg_command_import},
    {"merge", "DATABASES...", "Join databases into that of --db",
     "For each problem and GPU the usable choice of the highest rank stays, and of those the fastest.\n", JG_MERGE,
     jg_command_merge},
    {"pin", "SHAPES...", "Keep stored choices from being tuned again", CHOICES_HELP, JG_PIN, jg_command_pin},
    {"forget", "SHAPES...", "Remove choices, pinned or not, with their trials",
     CHOICES_HELP "With --misses it removes all recorded misses instead.\n", JG_FORGET, jg_command_forget},
    {"prune", "", "Remove the cubins that no choice needs, and shrink the file",
     "The choices of the seeds in JITGEMM_SEED_DB count too.\n", JG_PRUNE, jg_command_prune},
    {"check", "", "Look for damage, unusable choices and missing cubins", "", JG_CHECK, jg_command_check},
    {"doctor", "", "Tell which GPU, driver, NVRTC and database are found", "", JG_DOCTOR, jg_command_doctor},
};

static void print_usage(FILE *file) {
    fputs("Usage: jitgemm COMMAND [OPTIONS]\n\n"
          "Matrix multiplication on NVIDIA GPUs, with kernels generated and tuned for each problem.\n\n"
          "Commands:\n",
          file);
    for (const struct command *command = commands; command < commands + JG_COUNT(commands); ++command)
        fprintf(file, "  %-7s %-12s  %s\n", command->name, command->operands, command->summary);
    fputs("\nExamples:\n"
          "  jitgemm tune 4096x6144x4096 16x6144x4096 --type f16\n"
          "  jitgemm tune 16x14336x4096 --type bf16xi4 --gated --activation silu\n"
          "  jitgemm tune 4096x4096x4096 --epilogue 'acc * gate:matrix + residual:matrix'\n"
          "  jitgemm tune shapes.csv --device h100 --db tuning.db\n"
          "  jitgemm tune config.json --tokens 1,8,64-4096 --tensor-parallel 2\n"
          "  jitgemm shapes tunableop_untuned0.csv cublaslt.log\n"
          "  jitgemm export > choices.csv; jitgemm import choices.csv --db image/tuning.db\n"
          "  jitgemm run 512x512x512 --init uniform:-2,2 --int-scale 0\n\n"
          "jitgemm COMMAND --help lists a command's options, and jitgemm --version gives the version.\n"
          "Exit status: 0 done, 1 failed, 2 bad usage or input.\n",
          file);
}

static jitgemm_status run_command(const struct command *command, int argc, char **argv, jg_error *error) {
    jg_arguments arguments;
    jg_error cause;
    if (jg_arguments_parse(command->bit, argc, argv, &arguments, &cause) != JITGEMM_OK)
        return JG_INVALID(error, "%s; see jitgemm %s --help", cause.message, command->name);
    if (!arguments.options[JG_OPTION_HELP]) {
        JG_TRY(jg_arguments_resolve(&arguments, error));
        if (command->bit & COMPILES_MANY) jg_compiler_pool_open();
        const jitgemm_status status = command->run(&arguments, error);
        jg_compiler_pool_close();
        return status;
    }

    printf("Usage: jitgemm %s %s%s[OPTIONS]\n\n%s.\n%s\nOptions, with their defaults:\n", command->name,
           command->operands, *command->operands ? " " : "", command->summary, command->details);
    jg_arguments_print_options(command->bit);
    return JITGEMM_OK;
}

static jitgemm_status dispatch(int argc, char **argv, jg_error *error) {
    for (const struct command *command = commands; command < commands + JG_COUNT(commands); ++command)
        if (strcmp(argv[0], command->name) == 0) return run_command(command, argc, argv, error);
    if (strcmp(argv[0], JG_COMPILER_PROCESS_COMMAND) == 0) return jg_compiler_process_serve(error);

    if (strcmp(argv[0], "--version") == 0)
        printf("jitgemm %s\n", jitgemm_version());
    else if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0)
        print_usage(stdout);
    else
        return JG_INVALID(error, "unknown command \"%s\"; see jitgemm --help", argv[0]);
    return JITGEMM_OK;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_BAD_INPUT;
    }
    jg_error error;
    jitgemm_status status = dispatch(argc - 1, argv + 1, &error);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == JITGEMM_OK)
        status = JG_UNSUPPORTED(&error, "cannot write the output: %s", strerror(errno));
    if (status == JITGEMM_OK) return EXIT_DONE;
    jg_command_print_error(&error);
    return status == JITGEMM_INVALID_ARGUMENT ? EXIT_BAD_INPUT : EXIT_FAILED;
}
