/* jitgemm-precompile: fills a database with the cubins that an H100's searches would compile first. It needs no GPU. */
#include "core/printable.h"
#include "core/validate.h"
#include "ready/cache.h"
#include "shapes/shapes.h"
#include "tune/tuner.h"

#include <stdlib.h>
#include <string.h>

enum { EXIT_BAD_USAGE = 2, MAX_RECIPES = 1 << 16, FETCHED_AT_ONCE = 256 };

typedef struct wish_list {
    jg_recipe recipes[MAX_RECIPES];
    int count;
} wish_list;

static jitgemm_status add_if_missing(wish_list *wishes, const jg_ready_cache *cache, const jg_recipe *recipe,
                                     jg_error *error) {
    for (int index = 0; index < wishes->count; ++index)
        if (strcmp(wishes->recipes[index].text, recipe->text) == 0) return JITGEMM_OK;
    if (jg_kernels_have(cache->kernels, cache->device.arch, recipe, 1, true)) return JITGEMM_OK;
    if (wishes->count == MAX_RECIPES) return JG_INVALID(error, "the shapes need over %d kernels", MAX_RECIPES);
    wishes->recipes[wishes->count++] = *recipe;
    return JITGEMM_OK;
}

/* All are listed before any is compiled, since a search favours the kernels that are in memory. */
static jitgemm_status list_missing(wish_list *wishes, const jg_ready_cache *cache, const jg_search *search,
                                   const jg_shapes *shapes, jg_error *error) {
    for (const jg_shape *shape = shapes->items; shape < shapes->items + shapes->count; ++shape) {
        if (jg_key_operations(&shape->key) == 0 || jg_validate_support(&shape->key, error) != JITGEMM_OK) continue;
        const jg_key key = jg_key_canonical(&shape->key);
        jg_recipe recipes[JG_MAX_HEAT_RECIPES];
        const int count = jg_tune_first_recipes(search, &key, &cache->device, recipes);
        for (int index = 0; index < count; ++index) JG_TRY(add_if_missing(wishes, cache, &recipes[index], error));
    }
    return JITGEMM_OK;
}

static jitgemm_status compile(const wish_list *wishes, jg_ready_cache *cache, jg_error *error) {
    jitgemm_status status = JITGEMM_OK;
    for (int first = 0; first < wishes->count && status == JITGEMM_OK; first += FETCHED_AT_ONCE) {
        jg_cubin cubins[FETCHED_AT_ONCE] = {0};
        const int count = (int)jg_min(FETCHED_AT_ONCE, wishes->count - first);
        status = jg_ready_cache_fetch(cache, wishes->recipes + first, count, cubins, error);
        for (int index = 0; index < count; ++index) free(cubins[index].image);
    }
    return status;
}

static jitgemm_status precompile(char **paths, bool is_for_first_calls, jg_shapes *shapes, jg_ready_cache *cache,
                                 jg_at_hand *at_hand, jg_error *error) {
    static wish_list wishes;
    for (char **list = paths + 1; *list; ++list) JG_TRY(jg_shapes_read(shapes, *list, NULL, error));
    JG_TRY(jg_ready_cache_open(paths[0], cache, error));
    JG_TRY(jg_store_check_lasting(cache->store, error));
    at_hand->kernels = cache->kernels;
    const jg_search search = {cache->kernels, at_hand, shapes->logger, .effort = JITGEMM_EFFORT_DEFAULT,
                              .spares_compiles = is_for_first_calls};
    JG_TRY(list_missing(&wishes, cache, &search, shapes, error));
    fprintf(stderr, "%d kernel%s to compile\n", JG_COUNTED(wishes.count));
    return compile(&wishes, cache, error);
}

int main(int argc, char **argv) {
    const bool is_for_first_calls = argc > 1 && strcmp(argv[1], "--first-calls") == 0;
    char **paths = argv + 1 + is_for_first_calls;
    if (argc - is_for_first_calls < 3 || paths[0][0] == '-') {
        fputs(
            "Usage: jitgemm-precompile [--first-calls] DATABASE LIST...\n"
            "Compiles the kernels that `jitgemm tune` would race on an H100 at the default effort, or the fewer that\n"
            "first calls would. A rerun goes on where the last stopped.\n",
            stderr);
        return EXIT_BAD_USAGE;
    }
    static const jg_logger logger = {.level = JITGEMM_LOG_WARN};
    jg_shapes shapes = {&logger, .label_column = "suite"};
    jg_ready_cache cache = {0};
    jg_at_hand at_hand = {.mutex = PTHREAD_MUTEX_INITIALIZER};
    jg_error error;
    const jitgemm_status status = precompile(paths, is_for_first_calls, &shapes, &cache, &at_hand, &error);
    if (status != JITGEMM_OK) {
        fputs("jitgemm-precompile: ", stderr);
        jg_printable_lines(stderr, error.message, "");
    }
    jg_at_hand_destroy(&at_hand);
    jg_ready_cache_close(&cache);
    jg_shapes_free(&shapes);
    return status == JITGEMM_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
