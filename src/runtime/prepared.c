#include "runtime/prepared.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* A constant length lets the compiler reduce the hash to a few multiplications. */
static uint64_t hash_of(const jg_key *key) {
    const uint64_t hash = XXH3_64bits(key, offsetof(jg_key, program));
    return key->program.node_count ? hash ^ XXH3_64bits(&key->program, sizeof key->program) : hash;
}

static _Atomic(jg_prepared *) *bucket_of(jg_prepared_table *table, uint64_t hash) {
    return &table->buckets[hash % JG_PREPARED_BUCKETS];
}

static bool retain(jg_prepared *entry) {
    int references = atomic_load_explicit(&entry->references, memory_order_relaxed);
    while (references > 0 && !atomic_compare_exchange_weak(&entry->references, &references, references + 1)) {
    }
    return references > 0;
}

/* Finds and retains an entry. Without the mutex it can miss one, if an earlier entry of the bucket is reused
 * meanwhile. */
static jg_prepared *search(jg_prepared_table *table, uint64_t hash, const jg_context *context, const jg_key *key) {
    for (jg_prepared *entry = *bucket_of(table, hash); entry; entry = entry->next) {
        if (entry->hash != hash || !retain(entry)) continue;
        if (entry->context == context && jg_key_compare(&entry->key, key) == 0) return entry;
        jg_prepared_release(entry);
    }
    return NULL;
}

jg_prepared *jg_prepared_find(jg_prepared_table *table, const jg_context *context, const jg_key *key) {
    const uint64_t hash = hash_of(key);
    jg_prepared *entry = search(table, hash, context, key);
    if (!entry) {
        pthread_mutex_lock(&table->mutex);
        entry = search(table, hash, context, key);
        pthread_mutex_unlock(&table->mutex);
    }
    if (entry) atomic_store_explicit(&entry->was_used, true, memory_order_relaxed);
    return entry;
}

/* This unloads no kernel, since the runtime's cache holds a reference to each. */
void jg_prepared_release_plans(jg_prepared *draft) {
    jg_plan *fallback = draft->fallback;
    if (fallback) jg_plan_release(fallback);
    free(fallback);
    jg_plan_release(&draft->chosen.plan);
    free(draft->failure_message);
}

/* ---- With the mutex held ---- */

static void unlist(jg_prepared_table *table, jg_prepared *entry) {
    _Atomic(jg_prepared *) *link = bucket_of(table, entry->hash);
    while (*link != entry) link = &(*link)->next;
    *link = entry->next;
    entry->is_listed = false;
    --table->listed;
    table->kept -= entry->is_kept;
    jg_prepared_release(entry);
}

/* An entry without references or plans. */
static jg_prepared *vacant_entry(jg_prepared_table *table) {
    if (table->count < JG_MAX_PLANS) {
        jg_prepared *entry = calloc(1, sizeof *entry);
        if (entry) table->entries[table->count++] = entry;
        return entry;
    }
    for (int passed = 0;; ++passed) {
        jg_prepared *entry = table->entries[table->clock_hand];
        table->clock_hand = (table->clock_hand + 1) % JG_MAX_PLANS;
        const bool is_spared = atomic_exchange(&entry->was_used, false) && passed < JG_MAX_PLANS;
        if (entry->is_listed && !entry->is_kept && !is_spared) unlist(table, entry);
        if (entry->references > 0) continue;
        jg_prepared_release_plans(entry);
        return entry;
    }
}

static int worth(const jg_chosen *chosen) {
    return !jg_chosen_has_plan(chosen) ? 0 : chosen->is_temporary ? 1 : 2;
}

static void list(jg_prepared_table *table, jg_prepared *entry, const jg_prepared *draft, uint64_t hash, bool is_kept) {
    entry->context = draft->context;
    entry->key = draft->key;
    entry->is_transposed = draft->is_transposed;
    entry->chosen = draft->chosen;
    entry->failure = draft->failure;
    entry->failure_message = draft->failure_message;
    entry->retry_ms = draft->retry_ms;
    entry->calls_to_repay = draft->calls_to_repay;
    entry->demand = JG_NO_DEMAND;
    entry->fallback = draft->fallback;
    entry->is_kept = is_kept;
    entry->is_listed = true;
    entry->hash = hash;
    entry->next = *bucket_of(table, hash);
    entry->references = 2;
    *bucket_of(table, hash) = entry;
    ++table->listed;
    table->kept += is_kept;
}

/* ---- Writing ---- */

jg_prepared *jg_prepared_add(jg_prepared_table *table, jg_prepared *draft) {
    const uint64_t hash = hash_of(&draft->key);
    pthread_mutex_lock(&table->mutex);
    jg_prepared *old = search(table, hash, draft->context, &draft->key);
    jg_prepared *entry = old && worth(&old->chosen) >= worth(&draft->chosen) ? old : vacant_entry(table);
    const bool is_new = entry && entry != old;
    if (is_new) list(table, entry, draft, hash, old && old->is_kept);
    if (is_new && old && old->is_listed) unlist(table, old);
    pthread_mutex_unlock(&table->mutex);
    if (entry != old) jg_prepared_release(old);
    if (!is_new) jg_prepared_release_plans(draft);
    return entry;
}

jg_prepared *jg_prepared_next_due(jg_prepared_table *table, jg_demand least, bool *are_more) {
    const double now_ms = jg_now_ms();
    jg_prepared *due = NULL;
    *are_more = false;
    pthread_mutex_lock(&table->mutex);
    for (int passed = 0; passed < table->count && !due; ++passed) {
        table->next_due %= table->count;
        jg_prepared *entry = table->entries[table->next_due++];
        if (!entry->is_listed || entry->demand == JG_NO_DEMAND || entry->retry_ms == INFINITY) continue;
        *are_more = true;
        if (entry->demand >= least && entry->retry_ms <= now_ms && retain(entry)) due = entry;
    }
    pthread_mutex_unlock(&table->mutex);
    return due;
}

void jg_prepared_keep(jg_prepared_table *table, jg_prepared *entry) {
    pthread_mutex_lock(&table->mutex);
    /* The background may just have replaced the entry, so keep whichever is listed for its key. */
    jg_prepared *listed = search(table, entry->hash, entry->context, &entry->key);
    if (listed && !listed->is_kept && table->kept < JG_MAX_KEPT_PLANS) {
        listed->is_kept = true;
        ++table->kept;
    }
    pthread_mutex_unlock(&table->mutex);
    jg_prepared_release(listed);
}

void jg_prepared_destroy_all(jg_prepared_table *table) {
    for (int index = 0; index < table->count; ++index) {
        jg_prepared_release_plans(table->entries[index]);
        free(table->entries[index]);
    }
    pthread_mutex_destroy(&table->mutex);
}
