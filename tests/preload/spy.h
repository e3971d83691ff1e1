/* A libjitgemm that only notes what it was given. */
#pragma once

#include "jitgemm.h"

typedef struct spy_state {
    jitgemm_status open_status, load_status, gemm_status, query_status; /* what those return */
    _Atomic int opens, loads, calls, parses;
    jitgemm_options options[2]; /* of the first two opens; each is also its runtime */
    void (*during_call)(void);  /* may be NULL */
} spy_state;
extern spy_state spy;

/* Of this thread's last call. The problem has a copy of its operands, and its `epilogue` points to the text. */
extern _Thread_local jitgemm_problem spied_problem;
extern _Thread_local void *spied_stream;
extern _Thread_local const jitgemm_options *spied_options;
