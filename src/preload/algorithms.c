#include "preload/algorithms.h"

#include "preload/request.h"

#include <xxhash.h>

/* The hashes of the heuristic's free choices. One that another displaces only has its calls served without split-K. */
enum { FREE_CHOICES = 8192 };
static _Atomic uint64_t free_choices[FREE_CHOICES];

/* Once anyone in the process has restricted split-K, no algorithm is free: that caller's may have the same bytes. */
static atomic_bool is_restricted;

static uint64_t hash_of(const void *algorithm) {
    return XXH3_64bits(algorithm, JG_CUBLASLT_ALGORITHM_BYTES);
}

static bool read_attribute(jg_attribute_getter get, const void *source, int attribute, void *value, size_t bytes) {
    return get && get(source, attribute, value, bytes, &(size_t){0}) == JG_CUBLAS_STATUS_SUCCESS;
}

bool jg_preload_algorithm_forbids_split_k(const jg_cublas *cublas, const void *algorithm) {
    const uint64_t hash = hash_of(algorithm);
    if (!is_restricted && free_choices[hash % FREE_CHOICES] == hash) return false;
    uint32_t scheme = 0;
    return !read_attribute(cublas->get_algorithm_attribute, algorithm, JG_CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME,
                           &scheme, sizeof scheme) ||
           scheme == JG_CUBLASLT_REDUCTION_SCHEME_NONE;
}

static bool preference_allows_split_k(const jg_cublas *cublas, const void *preference) {
    const jg_attribute_getter get = cublas->get_preference_attribute;
    uint32_t schemes = 0;
    uint64_t bytes = 0;
    return read_attribute(get, preference, JG_CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &schemes, sizeof schemes) &&
           read_attribute(get, preference, JG_CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &bytes, sizeof bytes) &&
           schemes != JG_CUBLASLT_REDUCTION_SCHEME_NONE && (bytes == 0 || bytes > JG_TOKEN_WORKSPACE_BYTES);
}

/* A caller who asks for several results picks among them, by rules that cannot be seen here. */
JG_INTERPOSED int cublasLtMatmulAlgoGetHeuristic(void *handle, void *matmul, void *a_layout, void *b_layout,
                                                 void *c_layout, void *d_layout, void *preference, int wanted,
                                                 void *results, int *found) {
    JG_FIND_CUBLAS(cublas);
    JG_FORWARD(status, cublas, cublasLtMatmulAlgoGetHeuristic, handle, matmul, a_layout, b_layout, c_layout, d_layout,
               preference, wanted, results, found);
    if (status != JG_CUBLAS_STATUS_SUCCESS || jg_preload_is_inner_call(cublas)) return status;
    if (!preference_allows_split_k(cublas, preference)) {
        is_restricted = true;
    } else if (wanted == 1 && *found == 1) {
        const uint64_t hash = hash_of(results);
        free_choices[hash % FREE_CHOICES] = hash;
    }
    return status;
}

JG_INTERPOSED int cublasLtMatmulAlgoConfigSetAttribute(void *algorithm, int attribute, const void *value,
                                                       size_t bytes) {
    JG_FIND_CUBLAS(cublas);
    JG_FORWARD(status, cublas, cublasLtMatmulAlgoConfigSetAttribute, algorithm, attribute, value, bytes);
    if (!jg_preload_is_inner_call(cublas) &&
        (attribute == JG_CUBLASLT_ALGO_CONFIG_SPLITK_NUM || attribute == JG_CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME))
        is_restricted = true;
    return status;
}
