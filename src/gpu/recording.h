/* Where launches go while a recording is being made. Private to src/gpu. */
#pragma once

#include "gpu/driver.h"
#include "gpu/gpu.h"

/* Whether this thread's launches on the stream are recorded and not run. */
bool jg_recording_is_open(const jg_stream *stream);

/* Of the open recording; NULL if it is empty. */
CUgraphNode jg_recording_last_node(void);

/* Tells the open recording from this thread's earlier ones. It is not 0. */
unsigned long long jg_recording_number(void);

/* Adds what cuLaunchKernelEx would do with these to the open recording. */
CUresult jg_recording_add(const CUlaunchConfig *config, CUfunction function, void **parameters);
