#include "gpu/workspace.h"

jitgemm_status jg_workspace_acquire(const jg_stream *stream, int64_t bytes, int64_t limit_bytes,
                                    jg_workspace *workspace, jg_error *error) {
    return stream->capturing ? jg_graph_workspace_acquire(stream, bytes, limit_bytes, workspace, error)
                             : jg_stream_workspace_acquire(stream, bytes, limit_bytes, workspace, error);
}

void jg_workspace_release(const jg_stream *stream, const jg_workspace *workspace) {
    if (stream->capturing)
        jg_graph_workspace_release(stream, workspace->buffer);
    else
        jg_stream_workspace_release(stream, workspace->buffer);
}
