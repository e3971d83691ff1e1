// What the compiler is warmed up with.
#include <ptx/thread.cuh>

KERNEL(jitgemm_empty, int, WARP_THREADS, 1) {}
