/* Other work on a real GPU: a kernel on a stream of its own that keeps every SM's memory pipeline full of scattered
 * stores, as a transpose does. It leaves room for a GEMM beside it, whose loads it delays far beyond their usual time.
 */
#pragma once

/* Returns once that kernel is queued. It runs for so long; on the simulator there is none. Threads are for each SM. */
void crowd_gpu(int threads, int duration_us);
