#include "cli/commands.h"

#include <errno.h>
#include <string.h>

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_BAD_INPUT = 2 };

static jitgemm_status print_shapes(const jg_arguments *arguments, jg_error *error) {
    jg_shapes shapes;
    const jitgemm_status status = jg_arguments_shapes(arguments, &shapes, error);
    if (status == JITGEMM_OK) jg_shapes_write(&shapes, stdout);
    jg_shapes_free(&shapes);
    return status;
}

#define SHAPES_HELP                                                                                                    \
    "SHAPES are sizes, as in 4096x6144x4096, or files, with - for stdin: CSV with the columns m,n,k,\n"                \
    "PyTorch's TunableOp files, cuBLASLt logs (CUBLASLT_LOG_LEVEL=2) or a Hugging Face config.json.\n"                 \
    "The options from --layout to --bias-type apply to sizes, and where a CSV list has no such cell.\n"                \
    "--type also replaces the type in a config.json.\n"

static const struct command {
    const char *name, *operands, *summary, *details;
    jg_command bit;
    jitgemm_status (*run)(const jg_arguments *, jg_error *);
} commands[] = {
    {"tune", "SHAPES...", "Find the fastest kernel for each shape, and store it",
     SHAPES_HELP "What is measured already is skipped. A result of --family or --knobs is stored as pinned.\n", JG_TUNE,
     jg_command_tune},
    {"run", "MxNxK", "Verify and time one GEMM, and tell where its kernel came from",
     "D[M,N] = alpha * A[M,K] * B[K,N] + beta * D + bias, through the public API.\n", JG_RUN, jg_command_run},
    {"shapes", "SHAPES...", "Print shapes as one clean list, without repeats", SHAPES_HELP, JG_SHAPES, print_shapes},
};

static void print_usage(FILE *file) {
    fputs("Usage: jitgemm COMMAND [OPTIONS]\n\n"
          "Matrix multiplication on NVIDIA GPUs, with kernels generated and tuned for each problem.\n\n"
          "Commands:\n",
          file);
    for (const struct command *command = commands; command < commands + JG_COUNT(commands); ++command)
        fprintf(file, "  %-6s %-10s  %s\n", command->name, command->operands, command->summary);
    fputs("\nExamples:\n"
          "  jitgemm tune 4096x6144x4096 16x6144x4096 --type f16\n"
          "  jitgemm tune shapes.csv --device h100 --db tuning.db\n"
          "  jitgemm tune config.json --tokens 1,8,64-4096 --tensor-parallel 2\n"
          "  jitgemm shapes tunableop_untuned0.csv cublaslt.log\n"
          "  jitgemm run 512x512x512 --init uniform:-2,2 --int-scale 0\n\n"
          "jitgemm COMMAND --help lists a command's options, and jitgemm --version gives the version.\n"
          "Exit status: 0 done, 1 failed, 2 bad usage or input.\n",
          file);
}

static jitgemm_status run_command(const struct command *command, int argc, char **argv, jg_error *error) {
    jg_arguments arguments;
    jg_error cause;
    if (jg_arguments_parse(command->bit, argc, argv, &arguments, &cause) != JITGEMM_OK)
        return JG_FAIL(error, JITGEMM_INVALID_ARGUMENT, "%s; see jitgemm %s --help", cause.message, command->name);
    if (!arguments.options[JG_OPTION_HELP]) return command->run(&arguments, error);

    printf("Usage: jitgemm %s %s [OPTIONS]\n\n%s.\n%s\nOptions, with their defaults:\n", command->name,
           command->operands, command->summary, command->details);
    jg_arguments_print_options(command->bit);
    return JITGEMM_OK;
}

static jitgemm_status dispatch(int argc, char **argv, jg_error *error) {
    for (const struct command *command = commands; command < commands + JG_COUNT(commands); ++command)
        if (strcmp(argv[0], command->name) == 0) return run_command(command, argc, argv, error);

    if (strcmp(argv[0], "--version") == 0)
        printf("jitgemm %s\n", jitgemm_version());
    else if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0)
        print_usage(stdout);
    else
        return JG_FAIL(error, JITGEMM_INVALID_ARGUMENT, "unknown command \"%s\"; see jitgemm --help", argv[0]);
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
        status = JG_FAIL(&error, JITGEMM_UNSUPPORTED, "cannot write the output: %s", strerror(errno));
    if (status == JITGEMM_OK) return EXIT_DONE;
    fprintf(stderr, "jitgemm: %s\n", error.message);
    return status == JITGEMM_INVALID_ARGUMENT ? EXIT_BAD_INPUT : EXIT_FAILED;
}
