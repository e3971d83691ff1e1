#include "ready/cache.h"

#include "choose/usability.h"

jitgemm_status jg_ready_cache_open(const char *path, jg_ready_cache *cache, jg_error *error) {
    static const jg_logger logger = {.level = JITGEMM_LOG_WARN};
    *cache = (jg_ready_cache){0};
    JG_TRY(jg_device_named(JG_READY_DEVICE, &cache->device, error));
    JG_TRY(jg_store_open(path, jg_judge_choice, &logger, &cache->store, error));
    return jg_kernels_open(cache->store, &cache->kernels, error);
}

void jg_ready_cache_close(jg_ready_cache *cache) {
    jg_kernels_close(cache->kernels);
    jg_store_close(cache->store);
}

/* Each cubin is saved as it arrives, so an interrupted run loses little. */
jitgemm_status jg_ready_cache_fetch(jg_ready_cache *cache, const jg_recipe *recipes, int count, jg_cubin *cubins,
                                    jg_error *error) {
    jg_fetch *fetch = NULL;
    jitgemm_status status = jg_fetch_start(cache->kernels, cache->device.arch, recipes, count, &fetch, error);
    for (int received = 0; received < count && status == JITGEMM_OK; ++received) {
        int index = 0;
        status = jg_fetch_next(fetch, &index, error);
        if (status == JITGEMM_OK)
            status = jg_kernels_cubin(cache->kernels, cache->device.arch, &recipes[index], &cubins[index], error);
        if (status == JITGEMM_OK && cubins[index].is_fresh)
            status = jg_store_save(cache->store, &(jg_record){.cubins = &cubins[index], .cubin_count = 1}, error);
    }
    jg_fetch_finish(fetch);
    return status;
}
