#include "plan/kernels.h"

#include "jit/jit.h"
#include "jit/ready.h"
#include "plan/failures.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* Losers are kept too, since the next problem's candidates are often the same. A cubin is some 40 KiB. */
enum { MAX_CUBINS = 2048, MAX_IDLE_KERNELS = 512 };

typedef struct loaded_kernel {
    struct loaded_kernel *older;
    const jg_context *context;
    jg_recipe recipe;
    jg_kernel *kernel;
} loaded_kernel;

struct jg_kernels {
    jg_store *store;
    jg_jit_limits limits;
    atomic_int compiled, loaded, version;
    atomic_bool is_sealed;
    jg_failures uncompilable, unloadable;

    pthread_mutex_t lock;
    jg_cubin *cubins[MAX_CUBINS]; /* a ring, in which the newest replaces the oldest */
    uint64_t hashes[MAX_CUBINS];  /* of their recipes */
    int next_cubin;
    loaded_kernel *newest;
};

struct jg_fetch {
    jg_kernels *kernels;
    jg_jit_batch *batch;
    int count, settled, given;

    /* Those that are at hand or known to fail come from the front, and those of the batch from the back. */
    struct {
        int place; /* in the caller's list */
        jg_cubin_id id;
    } order[];
};

jitgemm_status jg_kernels_open(jg_store *store, jg_kernels **kernels, jg_error *error) {
    *kernels = calloc(1, sizeof **kernels);
    if (!*kernels) return JG_FAIL_HOST_MEMORY(error);
    (*kernels)->store = store;
    (*kernels)->limits.most_threads = INT_MAX;
    pthread_mutex_init(&(*kernels)->lock, NULL);
    return JITGEMM_OK;
}

static void free_cubin(jg_cubin *cubin) {
    if (cubin) free(cubin->image);
    free(cubin);
}

static void release_loaded(loaded_kernel *list) {
    while (list) {
        loaded_kernel *older = list->older;
        jg_kernel_release(list->kernel);
        free(list);
        list = older;
    }
}

void jg_kernels_close(jg_kernels *kernels) {
    if (!kernels) return;
    release_loaded(kernels->newest);
    for (int index = 0; index < MAX_CUBINS; ++index) free_cubin(kernels->cubins[index]);
    jg_failures_free(&kernels->uncompilable);
    jg_failures_free(&kernels->unloadable);
    pthread_mutex_destroy(&kernels->lock);
    free(kernels);
}

void jg_kernels_restrict(jg_kernels *kernels, int most_threads, const atomic_bool *cancelled) {
    kernels->limits = (jg_jit_limits){.most_threads = most_threads, .cancelled = cancelled};
}

int jg_kernels_loaded(const jg_kernels *kernels) {
    return atomic_load(&kernels->loaded);
}

int jg_kernels_compiled(const jg_kernels *kernels) {
    return atomic_load(&kernels->compiled);
}

/* ---- Cubins ---- */

static uint64_t hash_of(const jg_recipe *recipe) {
    return XXH3_64bits(recipe->text, strlen(recipe->text));
}

/* With the lock held. NULL if there is none. */
static jg_cubin **cubin_slot(jg_kernels *kernels, const char *arch, const jg_recipe *recipe) {
    const uint64_t hash = hash_of(recipe);
    for (jg_cubin **slot = kernels->cubins; slot < kernels->cubins + MAX_CUBINS && *slot; ++slot)
        if (kernels->hashes[slot - kernels->cubins] == hash && strcmp((*slot)->id.recipe.text, recipe->text) == 0 &&
            strcmp((*slot)->id.arch, arch) == 0)
            return slot;
    return NULL;
}

static bool copy_cubin(const jg_cubin *cubin, jg_cubin *copy) {
    *copy = *cubin;
    copy->image = malloc(cubin->image_bytes);
    if (copy->image) memcpy(copy->image, cubin->image, cubin->image_bytes);
    return copy->image != NULL;
}

/* Without memory for it, the cubin will just be fetched again. */
static void remember(jg_kernels *kernels, const jg_cubin *cubin) {
    jg_cubin *kept = malloc(sizeof *kept);
    if (kept && copy_cubin(cubin, kept)) {
        pthread_mutex_lock(&kernels->lock);
        jg_cubin **slot = cubin_slot(kernels, cubin->id.arch, &cubin->id.recipe);
        if (!slot) {
            slot = &kernels->cubins[kernels->next_cubin];
            kernels->hashes[kernels->next_cubin] = hash_of(&cubin->id.recipe);
            kernels->next_cubin = (kernels->next_cubin + 1) % MAX_CUBINS;
        }
        jg_cubin *replaced = *slot;
        *slot = kept;
        kept = replaced;
        ++kernels->version;
        pthread_mutex_unlock(&kernels->lock);
    }
    free_cubin(kept);
}

static bool uses_ready(const jg_kernels *kernels) {
    return kernels->limits.most_threads > 0;
}

static bool is_ready(const jg_kernels *kernels, const char *arch, const jg_recipe *recipe) {
    return uses_ready(kernels) && jg_ready_find(arch, recipe);
}

static bool find_in_database(jg_kernels *kernels, const jg_cubin_id *id, jg_cubin *cubin) {
    if (!jg_store_find_cubin(kernels->store, id, cubin)) return false;
    remember(kernels, cubin);
    return true;
}

static bool find_cubin(jg_kernels *kernels, const jg_cubin_id *id, jg_cubin *cubin) {
    pthread_mutex_lock(&kernels->lock);
    jg_cubin **slot = cubin_slot(kernels, id->arch, &id->recipe);
    const bool copied = slot && copy_cubin(*slot, cubin);
    pthread_mutex_unlock(&kernels->lock);
    return copied || (uses_ready(kernels) && jg_ready_cubin(id, cubin)) || find_in_database(kernels, id, cubin);
}

static bool is_remembered(jg_kernels *kernels, const char *arch, const jg_recipe *recipe) {
    pthread_mutex_lock(&kernels->lock);
    const bool found = !kernels->is_sealed && cubin_slot(kernels, arch, recipe);
    pthread_mutex_unlock(&kernels->lock);
    return found;
}

bool jg_kernels_in_memory(jg_kernels *kernels, const char *arch, const jg_recipe *recipe) {
    return is_ready(kernels, arch, recipe) || is_remembered(kernels, arch, recipe);
}

bool jg_kernels_have(jg_kernels *kernels, const char *arch, const jg_recipe *recipes, int count, bool ready_counts) {
    for (const jg_recipe *recipe = recipes; recipe < recipes + count; ++recipe) {
        if ((ready_counts && is_ready(kernels, arch, recipe)) || is_remembered(kernels, arch, recipe)) continue;
        const jg_cubin_id id = jg_jit_identify(recipe, arch);
        jg_cubin cubin;
        if (kernels->is_sealed || !find_in_database(kernels, &id, &cubin)) return false;
        free(cubin.image);
    }
    return true;
}

void jg_kernels_list(jg_kernels *kernels, const char *arch, const jg_recipe *start, jg_recipe_visitor visit,
                     void *closure) {
    const size_t length = strlen(start->text);
    const jg_ready_kernel *ready = NULL;
    for (int left = uses_ready(kernels) ? jg_ready_find_all(arch, start->text, &ready) : 0; left > 0; --left, ++ready)
        if (ready->recipe[length] == ' ') visit(closure, ready->recipe + length, true);

    pthread_mutex_lock(&kernels->lock);
    for (int index = 0; index < MAX_CUBINS && kernels->cubins[index] && !kernels->is_sealed; ++index) {
        const jg_cubin *cubin = kernels->cubins[index];
        const jg_recipe *recipe = &cubin->id.recipe;
        if (recipe->text[length] == ' ' && memcmp(recipe->text, start->text, length) == 0 &&
            strcmp(cubin->id.arch, arch) == 0 && jg_cubin_is_fit(cubin) && !is_ready(kernels, arch, recipe))
            visit(closure, recipe->text + length, false);
    }
    pthread_mutex_unlock(&kernels->lock);
}

int jg_kernels_version(const jg_kernels *kernels) {
    return atomic_load(&kernels->version);
}

static jitgemm_status start_batch(const jg_kernels *kernels, const jg_cubin_id *ids, int count, jg_jit_batch **batch,
                                  jg_error *error) {
    if (kernels->is_sealed) return JG_FAIL(error, JITGEMM_NOT_TUNED, "%s is not ready", ids->recipe.text);
    if (kernels->limits.most_threads == 0)
        return JG_FAIL(error, JITGEMM_NOT_TUNED,
                       "strict mode compiles nothing, and no database has a usable cubin of %s", ids->recipe.text);
    jg_jit_limits limits = kernels->limits;
    limits.driver_version = jg_gpu_driver_version();
    return jg_jit_start(limits, ids, count, batch, error);
}

/* Keeps what came of a compile. */
static jitgemm_status note_compile(jg_kernels *kernels, const jg_cubin_id *id, jitgemm_status status,
                                   const jg_cubin *cubin, const jg_error *error) {
    if (status == JITGEMM_NO_COMPILER) jg_failures_add(&kernels->uncompilable, id, status, error);
    if (status != JITGEMM_OK) return status;
    atomic_fetch_add(&kernels->compiled, 1);
    remember(kernels, cubin);
    return JITGEMM_OK;
}

static jitgemm_status compile(jg_kernels *kernels, const jg_cubin_id *id, jg_cubin *cubin, jg_error *error) {
    jg_jit_batch *batch;
    JG_TRY(jg_failures_recall(&kernels->uncompilable, id, error));
    JG_TRY(start_batch(kernels, id, 1, &batch, error));
    const jitgemm_status status = jg_jit_next(batch, &(int){0}, cubin, error);
    jg_jit_finish(batch);
    return note_compile(kernels, id, status, cubin, error);
}

jitgemm_status jg_kernels_cubin(jg_kernels *kernels, const char *arch, const jg_recipe *recipe, jg_cubin *cubin,
                                jg_error *error) {
    const jg_cubin_id id = jg_jit_identify(recipe, arch);
    return find_cubin(kernels, &id, cubin) ? JITGEMM_OK : compile(kernels, &id, cubin, error);
}

jitgemm_status jg_fetch_start(jg_kernels *kernels, const char *arch, const jg_recipe *recipes, int count,
                              jg_fetch **fetch, jg_error *error) {
    jg_fetch *started = calloc(1, sizeof *started + (size_t)count * sizeof started->order[0]);
    jg_cubin_id *missing = malloc((size_t)count * sizeof *missing);
    jitgemm_status status = started && missing ? JITGEMM_OK : JG_FAIL_HOST_MEMORY(error);
    if (status != JITGEMM_OK) goto cleanup;

    started->kernels = kernels;
    int missing_count = 0;
    for (int index = 0; index < count; ++index) {
        const jg_cubin_id id = jg_jit_identify(&recipes[index], arch);
        const bool is_settled = jg_kernels_have(kernels, arch, &recipes[index], 1, true) ||
                                jg_failures_recall(&kernels->uncompilable, &id, error) != JITGEMM_OK;
        if (!is_settled) missing[missing_count++] = id;
        const int turn = is_settled ? started->settled++ : count - missing_count;
        started->order[turn].place = index;
        started->order[turn].id = id;
    }
    if (missing_count > 0) status = start_batch(kernels, missing, missing_count, &started->batch, error);
    if (status != JITGEMM_OK) goto cleanup;
    started->count = count;
    *fetch = started;
    started = NULL;
cleanup:
    free(missing);
    free(started);
    return status;
}

jitgemm_status jg_fetch_next(jg_fetch *fetch, int *index, jg_error *error) {
    if (fetch->given < fetch->settled) {
        *index = fetch->order[fetch->given].place;
        return jg_failures_recall(&fetch->kernels->uncompilable, &fetch->order[fetch->given++].id, error);
    }
    jg_cubin cubin = {0};
    int in_batch = 0;
    const jitgemm_status status = jg_jit_next(fetch->batch, &in_batch, &cubin, error);
    const int turn = fetch->count - 1 - in_batch;
    *index = fetch->order[turn].place;
    (void)note_compile(fetch->kernels, &fetch->order[turn].id, status, &cubin, error);
    free(cubin.image);
    return status;
}

void jg_fetch_finish(jg_fetch *fetch) {
    if (fetch) jg_jit_finish(fetch->batch);
    free(fetch);
}

void jg_kernels_bring(jg_kernels *kernels, const char *arch, const jg_recipe *recipes, int count) {
    jg_fetch *fetch;
    jg_error ignored;
    if (count == 0 || jg_fetch_start(kernels, arch, recipes, count, &fetch, &ignored) != JITGEMM_OK) return;
    for (int index; count > 0; --count) (void)jg_fetch_next(fetch, &index, &ignored);
    jg_fetch_finish(fetch);
}

/* ---- Loaded kernels ---- */

static jg_kernel *retain_loaded(jg_kernels *kernels, const jg_context *context, const jg_recipe *recipe) {
    pthread_mutex_lock(&kernels->lock);
    const loaded_kernel *entry = kernels->newest;
    while (entry && (entry->context != context || strcmp(entry->recipe.text, recipe->text) != 0)) entry = entry->older;
    jg_kernel *kernel = entry ? jg_kernel_retain(entry->kernel) : NULL;
    pthread_mutex_unlock(&kernels->lock);
    return kernel;
}

/* A stored cubin that the driver refuses, as it does one from too new a compiler, is compiled again. */
static jitgemm_status load(jg_kernels *kernels, jg_context *context, const jg_recipe *recipe, jg_kernel **kernel,
                           jg_error *error) {
    const jg_cubin_id id = jg_jit_identify(recipe, jg_context_device(context)->arch);
    JG_TRY(jg_failures_recall(&kernels->unloadable, &id, error));
    jg_cubin cubin;
    JG_TRY(jg_kernels_cubin(kernels, id.arch, recipe, &cubin, error));
    jitgemm_status status = jg_kernel_load(context, &cubin, kernel, error);
    free(cubin.image);
    if (status == JITGEMM_UNSUPPORTED && !cubin.is_fresh) {
        JG_TRY(compile(kernels, &id, &cubin, error));
        status = jg_kernel_load(context, &cubin, kernel, error);
        free(cubin.image);
    }
    if (status == JITGEMM_UNSUPPORTED) jg_failures_add(&kernels->unloadable, &id, status, error);
    return status;
}

/* Two threads may load the same kernel at once. Both copies are listed, and trimming drops the idle one in time. */
static jitgemm_status load_and_list(jg_kernels *kernels, jg_context *context, const jg_recipe *recipe,
                                    jg_kernel **kernel, jg_error *error) {
    loaded_kernel *entry = calloc(1, sizeof *entry);
    const jitgemm_status status =
        entry ? load(kernels, context, recipe, &entry->kernel, error) : JG_FAIL_HOST_MEMORY(error);
    if (status != JITGEMM_OK) {
        free(entry);
        return status;
    }
    entry->context = context;
    entry->recipe = *recipe;
    *kernel = jg_kernel_retain(entry->kernel);
    pthread_mutex_lock(&kernels->lock);
    entry->older = kernels->newest;
    kernels->newest = entry;
    ++kernels->loaded;
    pthread_mutex_unlock(&kernels->lock);
    return JITGEMM_OK;
}

jitgemm_status jg_kernels_load(jg_kernels *kernels, jg_context *context, const jg_recipe *recipe, jg_kernel **kernel,
                               jg_error *error) {
    *kernel = retain_loaded(kernels, context, recipe);
    if (*kernel) return JITGEMM_OK;
    if (!kernels->is_sealed) return load_and_list(kernels, context, recipe, kernel, error);
    return JG_FAIL(error, JITGEMM_NOT_TUNED, "%s is not loaded in this context", recipe->text);
}

jitgemm_status jg_kernels_seal(jg_kernels *kernels, jg_context *context, jg_error *error) {
    const jg_device *device = jg_context_device(context);
    const jg_ready_kernel *ready = NULL;
    const int count = uses_ready(kernels) ? jg_ready_find_all(device->arch, "", &ready) : 0;
    if (count == 0)
        return JG_UNSUPPORTED(error, "%s no ready kernels for the %s",
                              uses_ready(kernels) ? "this build has" : "strict mode uses", device->name);
    kernels->is_sealed = true;
    ++kernels->version;
    for (int index = 0; index < count; ++index) {
        jg_recipe recipe;
        snprintf(recipe.text, sizeof recipe.text, "%s", ready[index].recipe);
        jg_kernel *kernel = retain_loaded(kernels, context, &recipe);
        if (!kernel) JG_TRY(load_and_list(kernels, context, &recipe, &kernel, error));
        jg_kernel_release(kernel);
    }
    return JITGEMM_OK;
}

bool jg_kernels_are_sealed(const jg_kernels *kernels) {
    return kernels->is_sealed;
}

void jg_kernels_trim(jg_kernels *kernels) {
    if (kernels->is_sealed) return;
    loaded_kernel *dropped = NULL;
    int idle = 0;
    pthread_mutex_lock(&kernels->lock);
    for (loaded_kernel **link = &kernels->newest; *link;) {
        loaded_kernel *entry = *link;
        if (jg_kernel_is_shared(entry->kernel) || ++idle <= MAX_IDLE_KERNELS) {
            link = &entry->older;
            continue;
        }
        *link = entry->older;
        entry->older = dropped;
        dropped = entry;
        --kernels->loaded;
    }
    pthread_mutex_unlock(&kernels->lock);
    release_loaded(dropped);
}
