/* Corrects the cost model by boosted trees that have learnt its errors on an H100. They know only kernels that the
 * model favours, so they rank the few at hand, and leave the many proposals to the model. */
#pragma once

#include "plan/candidate.h"

/* For a legal candidate. On a GPU of another architecture it is the cost model's time. */
double jg_corrected_estimate_us(const jg_candidate *candidate, const jg_key *key, const jg_device *device);
