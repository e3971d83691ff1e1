/* Runtimes in each mode, and what they chose. Like tests/support, it aborts on a failure that is not the subject. */
#pragma once

#include "../tune/fixture.h"

#include <sys/types.h>

jitgemm_runtime *open_with(const jitgemm_options *options);
jitgemm_runtime *open_in(jitgemm_tune tune);

/* usual_plan with so many rows. */
product_plan plan_with(int64_t m);

/* usual_plan with a misaligned A, so that every call takes workspace. */
product_plan repacked_plan(void);

jitgemm_status prepare(jitgemm_runtime *runtime, const product_plan *plan);
jitgemm_choice choice_for(jitgemm_runtime *runtime, const product_plan *plan);

/* Waits for the background. */
jitgemm_choice final_choice_for(jitgemm_runtime *runtime, const product_plan *plan);

/* As `jitgemm tune --device` would for the simulator. */
void store_estimate(const product_plan *plan);

/* As `jitgemm tune --knobs` would for the simulator, without timing. */
void pin(const product_plan *plan, const char *force);

/* The product_digest of one call on inexact operands. */
uint64_t digest_in(jitgemm_runtime *runtime, const product_plan *plan);

/* Zeroed memory that children share. */
void *shared_memory(size_t bytes);

enum { NO_GPU = 77 }; /* the exit status of a child that finds none */

/* A child that runs `body` and exits normally, and that ends with its parent. */
pid_t child_start(void (*body)(int argument), int argument);
int child_status(pid_t child);

/* The time that this thread has spent waiting for a CPU; 0 where the kernel does not tell. */
double thread_queued_ms(void);

/* A count that a variable can change. */
int64_t count_from(const char *variable, int64_t otherwise);
