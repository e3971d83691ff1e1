#include "peer.h"

#include <stdio.h>
#include <stdlib.h>

static void report_absence(const jg_key *key, const jg_error *cause) {
    fprintf(stderr, "jitgemm-bench: %s lacks a peer: %s\n", jg_key_describe(key).text, cause->message);
}

static jitgemm_status make_dense(peer *self, jg_key key, jg_kernels *kernels, const jg_stream *stream,
                                 jg_error *error) {
    key.formats[JG_B].type = key.formats[JG_A].type;
    key.fusions[JG_B].scaling = JITGEMM_NO_SCALES;
    self->dense = race_lay_out(&key);
    JG_TRY(jg_memory_allocate(self->dense.bytes, &self->dense.memory, error));
    return race_fill(&self->dense, kernels, stream, error);
}

/* Either of the two can race without the other. */
static jitgemm_status prepare_for_groups(peer *self, const lt_library *library, const jg_rotation *operands,
                                         jg_kernels *kernels, const jg_stream *stream, jg_error *error) {
    JG_TRY(groups_list(&operands->key, &self->list, error));
    if (loop_peer_prepare(&self->loop, &self->list, library, operands, kernels, stream, self->entries, error) ==
        JITGEMM_OK)
        self->count = LOOP_CONTENDERS;
    else
        report_absence(&operands->key, error);
    JG_TRY(grouped_peer_prepare(&self->grouped, &self->list, library, operands, stream, &self->entries[self->count],
                                error));
    ++self->count;
    return JITGEMM_OK;
}

static jitgemm_status prepare(peer *self, const lt_library *library, const jg_rotation *operands, jg_kernels *kernels,
                              const jg_stream *stream, jg_error *error) {
    if (jg_key_has_packed_weights(&operands->key)) {
        JG_TRY(make_dense(self, operands->key, kernels, stream, error));
        operands = &self->dense;
    }
    if (jg_key_is_grouped(&operands->key)) return prepare_for_groups(self, library, operands, kernels, stream, error);
    if (jg_key_is_gated(&operands->key))
        return gated_peer_prepare(&self->gated, library, operands, stream, self->entries, &self->count, error);
    const jg_problem first = jg_rotation_problem(operands, 0);
    JG_TRY(lt_prepare(&self->gemm, library, &first, error));
    self->count = lt_enter(&self->gemm, operands, stream, self->entries);
    return JITGEMM_OK;
}

void peer_prepare(peer *self, const lt_library *library, const jg_rotation *operands, jg_kernels *kernels,
                  const jg_stream *stream) {
    *self = (peer){0};
    jg_error cause;
    if (prepare(self, library, operands, kernels, stream, &cause) != JITGEMM_OK) report_absence(&operands->key, &cause);
}

void peer_release(peer *self) {
    race_release(self->entries, self->count);
    grouped_peer_release(&self->grouped);
    loop_peer_release(&self->loop);
    free(self->list.items);
    gated_peer_release(&self->gated);
    lt_release(&self->gemm);
    jg_memory_free(self->dense.memory);
}
