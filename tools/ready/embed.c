/* Usage: embed-ready CACHE TABLE PACKED LIST...
 * Compiles the kernels of each LIST, which is an export of choices, with all that their plans and searches need beside
 * them. It writes the two files that src/ready/embedded.c takes in. */
#include "choose/recipes.h"
#include "plan/clear.h"
#include "plan/helpers.h"
#include "plan/unfused.h"
#include "ready/cache.h"
#include "shapes/export.h"

#include <errno.h>
#include <stdlib.h>
#include <zdict.h>
#include <zstd.h>

enum { MAX_RECIPES = 4096, COMPRESSION_LEVEL = 15, DICTIONARY_BYTES = 110 << 10 };

typedef struct list {
    const jg_device *device;
    int count;
    jg_recipe recipes[MAX_RECIPES];
    jg_cubin cubins[MAX_RECIPES];
} list;

static jitgemm_status add_recipe(list *l, const jg_recipe *recipe, jg_error *error) {
    for (int index = 0; index < l->count; ++index)
        if (strcmp(l->recipes[index].text, recipe->text) == 0) return JITGEMM_OK;
    if (l->count == MAX_RECIPES) return JG_INVALID(error, "the list needs over %d cubins", MAX_RECIPES);
    l->recipes[l->count++] = *recipe;
    return JITGEMM_OK;
}

/* Repacking and the interpreter let the row's kernel serve other alignments, other epilogues, and arrays of pointers.
 */
static jitgemm_status add_row(void *closure, const jg_export_row *row, jg_error *error) {
    list *l = closure;
    const jg_key key = jg_key_canonical(&row->key);
    if (jg_judge_choice(&row->choice, &key, l->device, error) != JG_USABLE) return JITGEMM_INVALID_ARGUMENT;
    jg_recipe recipes[JG_MAX_CHOICE_RECIPES + 5 + JG_HELPERS];
    int count =
        jg_choice_recipes(&row->choice, &key, l->device, JG_FOR_WINNER | JG_FOR_ZERO_ALPHA | JG_FOR_TUNING, recipes);
    jg_key other = key;
    for (other.indirect = 0; other.indirect <= JG_ALL_INDIRECT; other.indirect += JG_ALL_INDIRECT) {
        recipes[count++] = jg_repack_recipe(&other);
        if (!jg_key_is_complex(&key)) recipes[count++] = jg_unfused_recipe(&other);
    }
    recipes[count++] = jg_clear_recipe();
    for (jg_helper helper = 0; helper < JG_HELPERS; ++helper) recipes[count++] = jg_helper_recipe(helper, l->device);
    for (int index = 0; index < count; ++index) JG_TRY(add_recipe(l, &recipes[index], error));
    return JITGEMM_OK;
}

static int by_text(const void *left, const void *right) {
    return strcmp(left, right);
}

/* Each cubin is unpacked alone, so what they have in common goes into a dictionary. Returns its bytes, or 0. */
static size_t train_dictionary(const list *l, void *dictionary) {
    size_t sizes[MAX_RECIPES], total_bytes = 0;
    for (int index = 0; index < l->count; ++index) total_bytes += sizes[index] = l->cubins[index].image_bytes;
    char *samples = malloc(total_bytes + 1), *end = samples;
    if (!samples) return 0;
    for (int index = 0; index < l->count; ++index) end = mempcpy(end, l->cubins[index].image, sizes[index]);
    const size_t bytes = ZDICT_trainFromBuffer(dictionary, DICTIONARY_BYTES, samples, sizes, (unsigned)l->count);
    free(samples);
    return ZDICT_isError(bytes) ? 0 : bytes;
}

static jitgemm_status write_kernel(const jg_cubin *cubin, ZSTD_CCtx *packer, FILE *table, FILE *packed,
                                   jg_error *error) {
    if (!jg_cubin_is_fit(cubin))
        fprintf(stderr, "embed-ready: warning: with %s, this spills or serialises: %s\n", cubin->compiler,
                cubin->id.recipe.text);
    const size_t room_bytes = ZSTD_compressBound(cubin->image_bytes);
    void *frame = malloc(room_bytes);
    const size_t bytes = frame ? ZSTD_compress2(packer, frame, room_bytes, cubin->image, cubin->image_bytes) : 0;
    const bool is_packed = frame && !ZSTD_isError(bytes);
    if (is_packed) {
        fprintf(table, "    {\"%s\", %d, %d, %zu, %ld, %zu},\n", cubin->id.recipe.text, cubin->registers,
                cubin->spill_bytes, cubin->image_bytes, ftell(packed), bytes);
        fwrite(frame, 1, bytes, packed);
    }
    free(frame);
    return is_packed ? JITGEMM_OK : JG_FAIL_HOST_MEMORY(error);
}

static jitgemm_status write_kernels(const list *l, FILE *table, FILE *packed, jg_error *error) {
    static char dictionary[DICTIONARY_BYTES];
    const size_t dictionary_bytes = train_dictionary(l, dictionary);
    ZSTD_CCtx *packer = ZSTD_createCCtx();
    const bool can_pack = dictionary_bytes && packer &&
                          !ZSTD_isError(ZSTD_CCtx_setParameter(packer, ZSTD_c_compressionLevel, COMPRESSION_LEVEL)) &&
                          !ZSTD_isError(ZSTD_CCtx_loadDictionary(packer, dictionary, dictionary_bytes));
    jitgemm_status status =
        can_pack ? JITGEMM_OK : JG_UNSUPPORTED(error, "zstd cannot make a dictionary of the cubins");
    fwrite(dictionary, 1, dictionary_bytes, packed);
    fprintf(table, "#define READY_ARCH \"%s\"\n#define READY_COMPILER \"%s\"\n#define READY_DICTIONARY_BYTES %zu\n",
            l->device->arch, l->cubins[0].compiler, dictionary_bytes);
    fputs("static const jg_ready_kernel kernels[] = {\n", table);
    for (int index = 0; index < l->count && status == JITGEMM_OK; ++index)
        status = write_kernel(&l->cubins[index], packer, table, packed, error);
    fputs("};\n", table);
    ZSTD_freeCCtx(packer);
    return status;
}

static jitgemm_status write_files(const list *l, const char *table_path, const char *packed_path, jg_error *error) {
    FILE *table = fopen(table_path, "w"), *packed = fopen(packed_path, "wb");
    const jitgemm_status status = table && packed ? write_kernels(l, table, packed, error) : JITGEMM_OK;
    const bool has_table = table && !(ferror(table) | fclose(table)),
               has_packed = packed && !(ferror(packed) | fclose(packed));
    if (has_table && has_packed) return status;
    return JG_UNSUPPORTED(error, "cannot write %s: %s", has_table ? packed_path : table_path, strerror(errno));
}

static jitgemm_status embed(char **paths, jg_ready_cache *cache, list *l, jg_error *error) {
    JG_TRY(jg_ready_cache_open(paths[0], cache, error));
    l->device = &cache->device;
    for (char **path = paths + 3; *path; ++path) JG_TRY(jg_export_read(*path, add_row, l, error));
    if (l->count == 0) return JG_INVALID(error, "the lists have no kernel");
    qsort(l->recipes, (size_t)l->count, sizeof l->recipes[0], by_text);
    JG_TRY(jg_ready_cache_fetch(cache, l->recipes, l->count, l->cubins, error));
    return write_files(l, paths[1], paths[2], error);
}

int main(int argc, char **argv) {
    static list l;
    static jg_ready_cache cache;
    jg_error error;
    const jitgemm_status status = argc >= 5 ? embed(argv + 1, &cache, &l, &error)
                                            : JG_INVALID(&error, "usage: embed-ready CACHE TABLE PACKED LIST...");
    if (status != JITGEMM_OK) fprintf(stderr, "embed-ready: %s\n", error.message);
    for (int index = 0; index < l.count; ++index) free(l.cubins[index].image);
    jg_ready_cache_close(&cache);
    return status == JITGEMM_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
