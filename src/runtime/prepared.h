/* The problems that a runtime is ready to launch, by context and canonical key. Thread-safe.
 *
 * Finding one takes no lock. Entries are reused but never freed, so a reader may follow any pointer that it has seen;
 * it takes a reference, and then checks that the entry is still the one that it wanted. */
#pragma once

#include "choose/choose.h"

enum { JG_MAX_PLANS = 16384, JG_MAX_KEPT_PLANS = JG_MAX_PLANS / 2, JG_PREPARED_BUCKETS = JG_MAX_PLANS / 2 };

/* Why the background is to replace a temporary plan. */
typedef enum jg_demand { JG_NO_DEMAND, JG_REPAID, JG_ASKED_FOR } jg_demand;

typedef struct jg_prepared {
    /* Private. */
    _Atomic(struct jg_prepared *) next; /* in its bucket */
    _Atomic(uint64_t) hash;
    atomic_int references; /* one is the table's while it is listed */
    atomic_bool was_used;
    bool is_listed;

    /* Constant while there is a reference. */
    jg_context *context;
    jg_key key;
    bool is_transposed; /* the key that was first given is this one's twin */
    jg_chosen chosen;
    jitgemm_status failure; /* why there is no plan, if there is none */
    char *failure_message;  /* The failure's message, from malloc. NULL for strict mode's refusal. */

    atomic_bool is_kept;      /* it was prepared ahead, so it is not evicted, and no call looks for a better one */
    _Atomic(double) retry_ms; /* when a temporary plan or a failure may be looked at again; INFINITY for the rest */
    _Atomic(int64_t) calls_to_repay; /* that a temporary plan has left before it is JG_REPAID */
    _Atomic(jg_demand) demand;
    _Atomic(jg_plan *) fallback; /* from malloc, once it has been needed */
} jg_prepared;

/* All zeros but the mutex is an empty table. */
typedef struct jg_prepared_table {
    _Atomic(jg_prepared *) buckets[JG_PREPARED_BUCKETS];

    pthread_mutex_t mutex; /* for writers, who never hold it across a call into the driver */
    jg_prepared *entries[JG_MAX_PLANS];
    int count, kept, clock_hand, next_due;
    atomic_int listed;
} jg_prepared_table;

/* The functions that return an entry give the caller a reference to it. */

/* Finds the entry for a key in a context. NULL if there is none. */
jg_prepared *jg_prepared_find(jg_prepared_table *table, const jg_context *context, const jg_key *key);

/* Lists a copy of `draft`, and takes over its plans. An entry for the same key is replaced if it is worse, and returned
 * otherwise. A full table evicts one that has not been used lately. NULL for lack of memory. */
jg_prepared *jg_prepared_add(jg_prepared_table *table, jg_prepared *draft);

/* The next temporary plan that has at least this demand and whose time has come, else NULL. Sets *are_more if others
 * have any demand. */
jg_prepared *jg_prepared_next_due(jg_prepared_table *table, jg_demand least, bool *are_more);

/* Protects the entry's key from eviction. Does nothing once JG_MAX_KEPT_PLANS are protected. */
void jg_prepared_keep(jg_prepared_table *table, jg_prepared *entry);

static inline void jg_prepared_release(jg_prepared *entry) {
    if (entry) atomic_fetch_sub_explicit(&entry->references, 1, memory_order_release);
}

/* Releases the plans of a draft that will not be added to the table. */
void jg_prepared_release_plans(jg_prepared *draft);

void jg_prepared_destroy_all(jg_prepared_table *table);
