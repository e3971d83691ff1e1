#include "runtime/prepared.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

static size_t bucket_of(const jg_key *key) {
    return XXH3_64bits(key, sizeof *key) % JG_PREPARED_BUCKETS;
}

jg_prepared *jg_prepared_find(const jg_prepared_table *table, const jg_context *context, const jg_key *key) {
    jg_prepared *stopgap = NULL;
    for (jg_prepared *entry = atomic_load(&table->buckets[bucket_of(key)]); entry; entry = entry->next) {
        if (entry->context != context || memcmp(&entry->key, key, sizeof *key) != 0) continue;
        if (!entry->chosen.is_stopgap) return entry;
        if (!stopgap) stopgap = entry;
    }
    return stopgap;
}

void jg_prepared_add(jg_prepared_table *table, jg_prepared *entry) {
    _Atomic(jg_prepared *) *bucket = &table->buckets[bucket_of(&entry->key)];
    entry->next = atomic_load(bucket);
    while (!atomic_compare_exchange_weak(bucket, &entry->next, entry)) {
    }
}

void jg_prepared_destroy_all(jg_prepared_table *table) {
    for (int bucket = 0; bucket < JG_PREPARED_BUCKETS; ++bucket) {
        for (jg_prepared *entry = atomic_exchange(&table->buckets[bucket], NULL), *next; entry; entry = next) {
            jg_plan *fallback = atomic_load(&entry->fallback);
            next = entry->next;
            if (fallback) jg_plan_release(fallback);
            jg_plan_release(&entry->chosen.plan);
            free(fallback);
            free(entry);
        }
    }
}
