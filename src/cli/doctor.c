/* jitgemm doctor. Each part is tried, not just looked for. */
#include "cli/commands.h"
#include "cli/stored.h"
#include "jit/jit.h"
#include "jit/ready.h"
#include "runtime/runtime.h"
#include "verify/distribution.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct doctor {
    const jg_arguments *arguments;
    jg_gpu *gpu;
    jg_stream stream; /* without a context if there is no usable GPU */
    int faults;
} doctor;

static void print_fault(doctor *self, const char *part, const char *cause, const char *remedy) {
    printf("%-10s  NOT OK: ", part);
    jg_printable_lines(stdout, cause, "            ");
    printf("%-10s  -> %s\n", "", remedy);
    ++self->faults;
}

typedef struct library {
    const char *name;
    char path[PATH_MAX]; /* empty if it is not loaded */
} library;

static int match_library(struct dl_phdr_info *loaded, size_t bytes, void *closure) {
    (void)bytes;
    library *wanted = closure;
    return strstr(loaded->dlpi_name, wanted->name) && realpath(loaded->dlpi_name, wanted->path);
}

/* The file behind the links, whose name has the version. */
static library find_loaded(const char *name) {
    library found = {.name = name};
    dl_iterate_phdr(match_library, &found);
    return found;
}

static void examine_gpu(doctor *self) {
    jg_error cause;
    jitgemm_status status = jg_gpu_use_first_device(&cause);
    if (status == JITGEMM_OK) status = jg_gpu_enter(self->gpu, NULL, 0, &self->stream, &cause);
    const library driver = find_loaded("libcuda.so");
    if (driver.path[0]) printf("driver      %s\n", driver.path);
    if (status == JITGEMM_OK) {
        const jg_device *device = jg_context_device(self->stream.context);
        printf("GPU         %s (%s, %d SMs)\n", device->name, device->arch, device->sm_count);
        return;
    }
    self->stream.context = NULL;
    if (driver.path[0]) {
        print_fault(self, "GPU", cause.message,
                    "See that nvidia-smi lists an A100 or newer, and that CUDA_VISIBLE_DEVICES does not hide it.");
    } else {
        print_fault(self, "driver", cause.message, "Install NVIDIA's driver, or start the container with --gpus all.");
        printf("GPU         none without a driver\n");
    }
    printf("%-10s  -> Only tune and run need a GPU, and tune --device does without.\n", "");
}

static void examine_compiler(doctor *self) {
    const jg_recipe recipe = jg_fill_recipe();
    jg_context *context = self->stream.context;
    const jg_cubin_id id = jg_jit_identify(&recipe, context ? jg_context_device(context)->arch : "sm_90a");
    jg_cubin cubin;
    jg_error cause;
    if (jg_stored_compile(&id, &cubin, &cause) != JITGEMM_OK) {
        print_fault(self, "NVRTC", cause.message,
                    "Install the CUDA toolkit or pip's nvidia-cuda-nvrtc, or name a libnvrtc.so in JITGEMM_NVRTC. "
                    "Serving from a preseeded database does without.");
        return;
    }
    printf("NVRTC       %s compiles for %s, from %s\n", cubin.compiler, id.arch, find_loaded("libnvrtc.so").path);
    jg_kernel *kernel = NULL;
    if (context && jg_kernel_load(context, &cubin, &kernel, &cause) != JITGEMM_OK)
        print_fault(self, "kernels", cause.message, "Update the driver, or name an older NVRTC in JITGEMM_NVRTC.");
    jg_kernel_release(kernel);
    free(cubin.image);
}

static void print_ready_kernels(void) {
    if (jg_ready.count)
        printf("ready       %d kernels for %s, compiled by %s\n", jg_ready.count, jg_ready.arch, jg_ready.compiler);
    else
        printf("ready       no kernels, so first calls wait for the compiler: build with JITGEMM_READY_KERNELS\n");
}

/* Whether the file, if it exists, and the nearest folder above it that does can be written. */
static bool is_writable(const char *path) {
    if (access(path, W_OK) != 0 && errno != ENOENT) return false;
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    char *folder = dirname(copy);
    while (access(folder, F_OK) != 0 && errno == ENOENT && strlen(folder) > 1) folder = dirname(folder);
    return access(folder, W_OK) == 0;
}

/* `named` is as for jg_stored_open. */
static void examine_contents(doctor *self, const char *part, const char *named, const char *access_note) {
    int choices = 0, misses = 0;
    jg_catalog *catalog;
    jg_error cause;
    jitgemm_status status = jg_stored_open(self->arguments, named, JG_CATALOG_READ, &catalog, &cause);
    if (status == JITGEMM_OK) status = jg_catalog_count(catalog, &choices, &misses, &cause);
    if (status == JITGEMM_OK)
        JG_PRINT_LINE(stdout, "%-10s  %s: %d choice%s, %d missed%s", part, jg_catalog_path(catalog),
                      JG_COUNTED(choices), misses, access_note);
    if (status == JITGEMM_OK && jg_catalog_exposure(catalog))
        print_fault(self, part, jg_catalog_exposure(catalog),
                    "Until then its cubins are not used: each process compiles its choices anew.");
    if (jg_catalog_close(catalog, status, &cause) != JITGEMM_OK)
        print_fault(self, part, cause.message, "Name another file, or mend this one or move it away.");
}

static void examine_database(doctor *self, const jg_seeds *seeds) {
    const jg_arguments *arguments = self->arguments;
    jitgemm_runtime *runtime;
    jg_error cause;
    if (jg_arguments_open_runtime(arguments, &runtime, &cause) != JITGEMM_OK) {
        print_fault(self, "options", cause.message, "Correct or unset that variable.");
        return;
    }
    const char *path = jg_runtime_database_path(runtime);
    if (strcmp(path, JG_MEMORY_PATH) == 0)
        printf("database    in memory, so each process tunes anew: JITGEMM_DB can name a file\n");
    else if (jg_seeds_include(seeds, path))
        print_fault(self, "database", "it is also a seed, so nothing is stored",
                    "Name another file in JITGEMM_DB, or take this one out of JITGEMM_SEED_DB.");
    else if (access(path, F_OK) == 0)
        examine_contents(self, "database", arguments->resolved.db, is_writable(path) ? "" : "; read-only");
    else if (is_writable(path))
        JG_PRINT_LINE(stdout, "database    %s: not made yet; jitgemm tune or a first call will make it", path);
    else
        print_fault(self, "database", path, "That file cannot be made: name one that can in JITGEMM_DB.");
    jitgemm_close(runtime);
}

static void examine_layers(doctor *self) {
    jg_seeds seeds;
    jg_error ignored; /* opening the runtime fails for the same cause */
    (void)jg_seeds_parse(self->arguments->resolved.seed_db, &seeds, &ignored);
    examine_database(self, &seeds);
    for (int seed = 0; seed < seeds.count; ++seed) examine_contents(self, "seed", seeds.paths[seed], "");
    jg_seeds_free(&seeds);
}

jitgemm_status jg_command_doctor(const jg_arguments *arguments, jg_error *error) {
    doctor self = {.arguments = arguments};
    JG_TRY(jg_gpu_open(&self.gpu, error));
    printf("jitgemm     %s\n", jitgemm_version());
    for (char **variable = environ; *variable; ++variable)
        if (strncmp(*variable, "JITGEMM_", strlen("JITGEMM_")) == 0) JG_PRINT_LINE(stdout, "variable    %s", *variable);
    examine_gpu(&self);
    examine_compiler(&self);
    print_ready_kernels();
    if (self.stream.context) jg_gpu_leave(&self.stream);
    jg_gpu_close(self.gpu);
    examine_layers(&self);
    if (!self.faults) return JITGEMM_OK;
    return JG_UNSUPPORTED(error, "%d part%s not OK", JG_COUNTED(self.faults));
}
