/* The cost of tuning, and lists split by it. */
#pragma once

#include "shapes/shapes.h"

enum { JG_MAX_SHARDS = 1024 };

/* Roughly the seconds that tuning a key takes. It depends on nothing else, so that all shards agree on it. */
double jg_tuning_cost(const jg_key *key);

/* Keeps, in their order, the shapes of one shard. The split does not depend on the order of the list. */
jitgemm_status jg_shard_keep(jg_shapes *shapes, int shard, int shard_count, jg_error *error);
