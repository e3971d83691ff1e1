/* The problems that a runtime is ready to launch, by context and canonical key. Thread-safe. Entries stay valid until
 * the table is destroyed, so a call holds no lock while it launches. */
#pragma once

#include "choose/choose.h"

typedef struct jg_prepared {
    const jg_context *context;
    jg_key key;
    jg_chosen chosen;
    _Atomic(jg_plan *) fallback; /* from malloc, once a call has had too little workspace */
    struct jg_prepared *next;    /* in its bucket */
} jg_prepared;

enum { JG_PREPARED_BUCKETS = 4096 };

/* All zeros is an empty table. */
typedef struct jg_prepared_table {
    _Atomic(jg_prepared *) buckets[JG_PREPARED_BUCKETS];
} jg_prepared_table;

/* The newest entry that is no stopgap, else the newest, else NULL. */
jg_prepared *jg_prepared_find(const jg_prepared_table *table, const jg_context *context, const jg_key *key);

/* The table takes over the entry, which is from malloc. */
void jg_prepared_add(jg_prepared_table *table, jg_prepared *entry);

void jg_prepared_destroy_all(jg_prepared_table *table);
