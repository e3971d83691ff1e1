/* What the command and the benchmark may ask of a runtime beyond the public API. */
#pragma once

#include "choose/choose.h"

/* The runtime's parts, for filling and checking operands. */
jg_gpu *jg_runtime_gpu(jitgemm_runtime *runtime);
jg_kernels *jg_runtime_kernels(jitgemm_runtime *runtime);
const char *jg_runtime_database_path(const jitgemm_runtime *runtime);

/* Makes the first GPU current on this thread, for good, and gives its facts. */
jitgemm_status jg_runtime_use_first_gpu(jitgemm_runtime *runtime, jg_device *device, jg_error *error);

/* Makes sure that the database holds a choice for a supported key, with its cubins. With a NULL `device` it tunes in
 * the current context, unless the stored choice is pinned, or measured by this search at this effort or more.
 * Otherwise it needs no GPU, and stores the cost model's pick for that device unless there is a choice already.
 * If the runtime forces a family or knobs, the result is stored as pinned; the option `force` also replaces any stored
 * choice, which JITGEMM_FORCE does not. It fails unless a lasting database then serves such a choice. */
jitgemm_status jg_runtime_tune(jitgemm_runtime *runtime, const jg_key *key, const jg_device *device,
                               jg_outcome *outcome, jg_error *error);

/* The kernels that jg_runtime_tune would need first, some perhaps twice, on a device that `is_present` or is not.
 * Returns how many: 0 if it would do nothing. It compiles and writes nothing. */
int jg_runtime_recipes_to_tune(jitgemm_runtime *runtime, const jg_key *key, const jg_device *device, bool is_present,
                               jg_recipe recipes[JG_MAX_FIRST_RECIPES]);

/* From now on jg_runtime_tune searches again, and replaces any choice but a pin. */
void jg_runtime_retune(jitgemm_runtime *runtime);

/* From now on calls tune each size by itself, however many there are. */
void jg_runtime_tune_every_size(jitgemm_runtime *runtime);

/* Makes this and every later search or compile fail soon with NOT_TUNED, storing nothing. Safe in a signal handler. */
void jg_runtime_cancel(jitgemm_runtime *runtime);

/* How strict mode would serve a supported key on this device. It needs no GPU, and writes nothing. */
jg_coverage jg_runtime_coverage(jitgemm_runtime *runtime, const jg_key *key, const jg_device *device);

/* What would serve a supported key on this device where nothing is tuned: a stored choice, a neighbour's or the cost
 * model's. It needs no GPU, and writes nothing. */
jitgemm_status jg_runtime_untuned(jitgemm_runtime *runtime, const jg_key *key, const jg_device *device,
                                  jg_outcome *outcome, jg_error *error);

/* How the plan that serves this key in this context came about. False if no call has prepared one. */
bool jg_runtime_outcome(jitgemm_runtime *runtime, const jg_context *context, const jg_key *key, jg_outcome *outcome);
