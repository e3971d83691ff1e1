/* The ready kernels of a build that has none. */
#include "jit/ready.h"

const jg_ready_set jg_ready = {0};
