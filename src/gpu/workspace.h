/* The two owners of workspace: streams and graphs. Private to src/gpu. Lending is as gpu.h describes it. */
#pragma once

#include "gpu/context.h"

/* ---- stream_workspace.c ---- */

jitgemm_status jg_stream_workspace_acquire(const jg_stream *stream, int64_t bytes, int64_t limit_bytes,
                                           jg_workspace *workspace, jg_error *error);
void jg_stream_workspace_release(const jg_stream *stream, jg_stream_buffer *buffer);

/* Frees the context's retired buffers once their work is done. */
void jg_stream_workspace_collect(jg_context *context);

/* Leaves every buffer to the next collection. No thread uses the context. */
void jg_stream_workspace_retire_all(jg_context *context);

/* ---- graph_workspace.c ---- */

typedef struct jg_graph_buffer jg_graph_buffer;
jitgemm_status jg_graph_workspace_acquire(const jg_stream *stream, int64_t bytes, int64_t limit_bytes,
                                          jg_workspace *workspace, jg_error *error);
void jg_graph_workspace_release(const jg_stream *stream, jg_graph_buffer *buffer);

/* Returns once the buffers of all graphs that have died are freed, which also happens unasked. */
void jg_graph_workspace_collect(void);
