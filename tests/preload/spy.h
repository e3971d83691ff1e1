/* A libjitgemm that only notes what it was given. */
#pragma once

#include "jitgemm.h"

typedef struct spy_state {
    jitgemm_status open_status, gemm_status, query_status; /* what those return */
    _Atomic int opens, calls;
} spy_state;
extern spy_state spy;

/* Of this thread's last call. */
extern _Thread_local jitgemm_problem spied_problem;
extern _Thread_local void *spied_stream;
