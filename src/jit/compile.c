#include "jit/compile.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RECIPE_BYTES = sizeof(jg_recipe), MAX_DEFINES = RECIPE_BYTES / 2 };

typedef struct command_line {
    int count;
    const char *options[8 + MAX_DEFINES];
    char target[32];
    char defines[RECIPE_BYTES + 2 * MAX_DEFINES];
} command_line;

static void add_option(command_line *line, const char *option) {
    line->options[line->count++] = option;
}

static void write_command_line(const jg_compiler *compiler, const jg_cubin_id *id, command_line *line) {
    line->count = 0;
    snprintf(line->target, sizeof line->target, "-arch=%s", compiler->target);
    add_option(line, line->target);
    add_option(line, "--std=c++17");
    add_option(line, "-default-device");
    add_option(line, "--minimal");
    add_option(line, "-Xptxas=-v");
    add_option(line, "--modify-stack-limit=false"); /* the limit is the host program's */
    /* NVRTC's own cache initialises the driver, and a hit in it has no assembler's report. */
    if (jg_compiler_is_at_least(compiler, 12, 9)) add_option(line, "--no-cache");

    jg_recipe words = id->recipe;
    char *rest = NULL;
    char *end = line->defines;
    strtok_r(words.text, " ", &rest); /* the file's name */
    for (const char *word; (word = strtok_r(NULL, " ", &rest));) {
        add_option(line, end);
        end += sprintf(end, "-D%s", word) + 1;
    }
}

/* The largest number that stands just before `words` in the log, which has a report for each function. */
static int largest_count(const char *log, const char *words) {
    int largest = 0;
    for (const char *found = strstr(log, words); found; found = strstr(found + 1, words)) {
        const char *digits = found;
        while (digits > log && digits[-1] >= '0' && digits[-1] <= '9') --digits;
        largest = (int)jg_max(largest, strtol(digits, NULL, 10));
    }
    return largest;
}

/* The codes of the assembler's notes vary between versions, and their words do not. */
static void read_report(const char *log, jg_cubin *cubin) {
    cubin->registers = largest_count(log, " registers");
    cubin->spill_bytes = largest_count(log, " bytes stack frame");
    cubin->serialised = strstr(log, "instructions are serialized") || strstr(log, "warpgroup.wait is injected") ||
                        strstr(log, "wgmma.wait_group is injected");
}

/* A message has room for only a part of the log, so it skips the warnings. */
static const char *from_first_error(const char *log) {
    const char *line = strstr(log, "error");
    if (!line) return log;
    while (line > log && line[-1] != '\n') --line;
    return line;
}

static jitgemm_status check(const jg_compiler *compiler, nvrtcResult result, const jg_cubin_id *id, const char *log,
                            jg_error *error) {
    if (result == NVRTC_SUCCESS) return JITGEMM_OK;
    return JG_FAIL(error, result == NVRTC_ERROR_OUT_OF_MEMORY ? JITGEMM_OUT_OF_MEMORY : JITGEMM_NO_COMPILER,
                   "NVRTC %d.%d could not compile %s for %s: %s%s%s", compiler->major, compiler->minor, id->recipe.text,
                   id->arch, compiler->error_string(result), *log ? "\n" : "", from_first_error(log));
}

/* The log or the cubin, in memory from malloc. */
static nvrtcResult take_output(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, size_t *),
                               nvrtcResult (*get)(nvrtcProgram, char *), char **output, size_t *bytes) {
    nvrtcResult result = get_size(program, bytes);
    if (result != NVRTC_SUCCESS) return result;
    char *copy = calloc(*bytes + 1, 1);
    if (!copy) return NVRTC_ERROR_OUT_OF_MEMORY;
    result = get(program, copy);
    if (result == NVRTC_SUCCESS)
        *output = copy;
    else
        free(copy);
    return result;
}

static jitgemm_status build(const jg_compiler *compiler, nvrtcProgram program, const jg_cubin_id *id, jg_cubin *cubin,
                            jg_error *error) {
    command_line line;
    write_command_line(compiler, id, &line);
    nvrtcResult result = compiler->compile_program(program, line.count, line.options);

    char *log = NULL;
    char *image = NULL;
    size_t bytes = 0;
    const nvrtcResult log_result = take_output(program, compiler->log_size, compiler->log, &log, &bytes);
    if (result == NVRTC_SUCCESS) result = log_result;
    if (result == NVRTC_SUCCESS) result = take_output(program, compiler->cubin_size, compiler->cubin, &image, &bytes);
    if (result == NVRTC_SUCCESS) {
        *cubin = (jg_cubin){.id = *id, .image = image, .image_bytes = bytes, .is_fresh = true};
        snprintf(cubin->compiler, sizeof cubin->compiler, "NVRTC %d.%d", compiler->major, compiler->minor);
        read_report(log, cubin);
    }
    const jitgemm_status status = check(compiler, result, id, log ? log : "", error);
    free(log);
    return status;
}

jitgemm_status jg_compile(const jg_compiler *compiler, const jg_cubin_id *id, const jg_sources *sources,
                          jg_compile_stopper should_stop, void *closure, jg_cubin *cubin, jg_error *error) {
    if (should_stop(closure, NULL)) return JG_FAIL_CANCELLED(error);
    if (sources->count == 0) return JG_FAIL(error, JITGEMM_NO_COMPILER, "no source file for %s", id->recipe.text);
    char text[2 * RECIPE_BYTES + 128];
    snprintf(text, sizeof text,
             "#include <%s>\n"
             "extern \"C\" { __device__ char jitgemm_recipe[] = \"" JG_RECIPE_MARK "%s\"; }\n",
             sources->paths[0], id->recipe.text);

    nvrtcProgram program = NULL;
    const nvrtcResult created =
        compiler->create_program(&program, text, "recipe", sources->count, sources->texts, sources->paths);
    JG_TRY(check(compiler, created, id, "", error));
    /* Without the callback the compile merely runs to its end. */
    if (compiler->set_flow_callback) (void)compiler->set_flow_callback(program, should_stop, closure);
    const jitgemm_status status = build(compiler, program, id, cubin, error);
    (void)compiler->destroy_program(&program);
    return status != JITGEMM_OK && should_stop(closure, NULL) ? JG_FAIL_CANCELLED(error) : status;
}
