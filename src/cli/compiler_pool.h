/* Has the command's kernels compiled by child processes. Part of each NVRTC compile is serial within a process, so
 * threads alone leave cores idle. */
#pragma once

/* From now on each thread of a batch borrows a child for each kernel. A child starts when none is idle, and stays for
 * later batches. If none can start, the threads compile as before, after a warning.
 *
 * A child that dies fails only its kernel: with OUT_OF_MEMORY after SIGKILL, which is how the system ends a process for
 * lack of memory, and otherwise with NO_COMPILER. */
void jg_compiler_pool_open(void);

/* Ends the children, once no batch runs. The pool need not be open. */
void jg_compiler_pool_close(void);
