/* A slow kernel that compiles several times faster than any other, for a call that cannot wait for a good one. It is
 * not in the list of families, so it is never proposed, forced or stored, and it has no knobs to reject and no
 * estimate. */
#pragma once

#include "core/family.h"

extern const jg_family jg_family_stopgap;
