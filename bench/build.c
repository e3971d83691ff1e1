#include "build.h"

#include "core/public.h"

#include <dlfcn.h>
#include <stdlib.h>

build build_linked(const jitgemm_options *options) {
    return (build){.name = "jitgemm",
                   .options = *options,
                   .open = jitgemm_open,
                   .close = jitgemm_close,
                   .gemm = jitgemm_gemm,
                   .last_error = jitgemm_last_error,
                   .epilogue_create = jitgemm_epilogue_create,
                   .epilogue_destroy = jitgemm_epilogue_destroy};
}

jitgemm_status build_load(build *self, const char *library, const jitgemm_options *options, jg_error *error) {
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    if (!handle) return JG_INVALID(error, "cannot load the other build: %s", dlerror());
#define FIND(function) .function = (__typeof__(jitgemm_##function) *)dlsym(handle, "jitgemm_" #function)
    *self = (build){.name = "the other build",
                    .options = *options,
                    FIND(open),
                    FIND(close),
                    FIND(gemm),
                    FIND(last_error),
                    FIND(epilogue_create),
                    FIND(epilogue_destroy)};
#undef FIND
    if (self->open && self->close && self->gemm && self->last_error) return JITGEMM_OK;
    return JG_INVALID(error, "%s is not a libjitgemm.so: it lacks the functions of jitgemm.h", library);
}

static jitgemm_status check(const build *self, jitgemm_status status, jg_error *error) {
    return status == JITGEMM_OK ? status : JG_FAIL(error, status, "%s", self->last_error());
}

jitgemm_status build_open(build *self, jg_error *error) {
    self->last_epilogue = calloc(1, sizeof *self->last_epilogue);
    if (!self->last_epilogue) return JG_FAIL_HOST_MEMORY(error);
    return check(self, self->open(&self->options, &self->runtime), error);
}

void build_close(build *self) {
    if (self->runtime) self->close(self->runtime);
    if (self->last_epilogue && self->last_epilogue->parsed) self->epilogue_destroy(self->last_epilogue->parsed);
    free(self->last_epilogue);
    self->runtime = NULL;
    self->last_epilogue = NULL;
}

/* A jitgemm_epilogue belongs to the build that made it, so a program passes from one to another as text. */
static jitgemm_status parse_epilogue(const build *self, const jg_program *program, jg_error *error) {
    struct build_epilogue *last = self->last_epilogue;
    if (!self->epilogue_create) return JG_UNSUPPORTED(error, "it has no epilogue programs");
    if (last->parsed && memcmp((const char *)&last->program, (const char *)program, sizeof *program) == 0)
        return JITGEMM_OK;
    if (last->parsed) self->epilogue_destroy(last->parsed);
    *last = (struct build_epilogue){.program = *program};
    return check(self, self->epilogue_create(jg_program_describe(program).text, &last->parsed), error);
}

static jitgemm_status queue_call(const contender *entry, int set, jg_error *error) {
    const build *self = entry->context;
    const jg_problem problem = jg_rotation_problem(entry->operands, set);
    const bool has_program = problem.key.program.node_count;
    if (has_program) JG_TRY(parse_epilogue(self, &problem.key.program, error));

    jg_public holder;
    jitgemm_problem *given = jg_problem_public(&problem, &holder);
    given->epilogue = has_program ? self->last_epilogue->parsed : NULL;
    given->workspace = (void *)self->workspace;
    given->workspace_bytes = problem.key.math == JITGEMM_MATH_SPLIT ? self->workspace_bytes : LT_WORKSPACE_BYTES;
    return check(self, self->gemm(self->runtime, given, entry->stream->handle), error);
}

contender build_enter(const build *self, const jg_rotation *operands, const jg_stream *stream) {
    return (contender){self->name, operands, stream, queue_call, self, .is_jitgemm = true};
}
