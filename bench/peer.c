#include "peer.h"

#include "runtime/runtime.h"

#include <math.h>
#include <stdio.h>

static void report_absence(const jg_key *key, const jg_error *cause) {
    fprintf(stderr, "jitgemm-bench: %s lacks a peer: %s\n", jg_key_describe(key).text, cause->message);
}

static jitgemm_status make_own_operands(peer *self, const jg_key *key, jg_kernels *kernels, const jg_stream *stream,
                                        jg_error *error) {
    self->own_operands = race_lay_out(key);
    JG_TRY(jg_memory_allocate(self->own_operands.bytes, &self->own_operands.memory, error));
    return race_fill(&self->own_operands, kernels, stream, error);
}

static jg_key with_dense_weights(jg_key key) {
    if (jg_key_has_narrow_weights(&key, JG_B)) key.formats[JG_A].type = JITGEMM_BF16;
    key.formats[JG_B].type = key.formats[JG_A].type;
    key.fusions[JG_A].scaling = key.fusions[JG_B].scaling = JITGEMM_NO_SCALES;
    key.math = JITGEMM_MATH_DEFAULT;
    return key;
}

/* The product of the same A and B, stored whole: both halves of a gate, and in bf16 where D is fp8. */
static jg_key without_program(jg_key key) {
    key.program = (jg_program){0};
    key.n = jg_key_channels(&key, JG_B);
    key.fusions[JG_B].is_gated = 0;
    jg_format *d = &key.formats[JG_D];
    if (jg_type_is_fp8(d->type)) *d = (jg_format){JITGEMM_BF16, d->order, JG_FULL_ALIGN_BYTES};
    return key;
}

/* What a call without an addend must read and write. */
static double traffic_bytes(const jg_key *key) {
    double bytes = 0;
    JG_FOR_OPERANDS (operand, jg_key_operands(key)) {
        const jg_operand_facts facts = jg_key_operand(key, operand);
        if (!facts.is_optional) bytes += jg_key_operand_bytes(key, operand) * (facts.is_read + facts.is_written);
    }
    return bytes;
}

static jitgemm_status prepare_for_program(peer *self, const build *ours, const jg_key *key, const jg_stream *stream,
                                          jg_error *error) {
    const jg_key plain = without_program(*key);
    JG_TRY(make_own_operands(self, &plain, jg_runtime_kernels(ours->runtime), stream, error));
    self->entries[0] = build_enter(ours, &self->own_operands, stream);
    self->entries[0].name = "jitgemm's plain product";
    self->count = 1;
    self->extra_bytes_us =
        fmax(traffic_bytes(key) - traffic_bytes(&plain), 0) / jg_context_device(stream->context)->memory_bytes_per_us;
    return JITGEMM_OK;
}

/* The loop and the grouped call each race even if the other cannot be set up. */
static jitgemm_status prepare_for_groups(peer *self, const lt_library *library, const jg_rotation *operands,
                                         jg_kernels *kernels, const jg_stream *stream, jg_error *error) {
    JG_TRY(groups_list(operands, stream, &self->list, error));
    if (loop_peer_prepare(&self->loop, &self->list, library, operands, kernels, stream, self->entries, error) ==
        JITGEMM_OK)
        self->count = LOOP_CONTENDERS;
    else
        report_absence(&operands->key, error);
    if (self->list.scales) return JITGEMM_OK; /* the grouped call has no scales */
    JG_TRY(grouped_peer_prepare(&self->grouped, &self->list, library, operands, stream, &self->entries[self->count],
                                error));
    ++self->count;
    return JITGEMM_OK;
}

static jitgemm_status prepare(peer *self, const lt_library *library, const build *ours, const jg_rotation *operands,
                              const jg_stream *stream, jg_error *error) {
    jg_kernels *kernels = jg_runtime_kernels(ours->runtime);
    if (operands->key.program.node_count) return prepare_for_program(self, ours, &operands->key, stream, error);
    if (operands->key.is_gathered) return JG_UNSUPPORTED(error, "cuBLAS does not gather rows");
    if (jg_key_has_packed_weights(&operands->key)) {
        const jg_key dense = with_dense_weights(operands->key);
        JG_TRY(make_own_operands(self, &dense, kernels, stream, error));
        operands = &self->own_operands;
    }
    if (jg_key_is_grouped(&operands->key)) return prepare_for_groups(self, library, operands, kernels, stream, error);
    if (jg_key_is_gated(&operands->key))
        return gated_peer_prepare(&self->gated, library, operands, stream, self->entries, &self->count, error);
    const jg_problem first = jg_rotation_problem(operands, 0);
    if (classic_peer_suits(&operands->key)) { /* it races even if cuBLASLt has nothing */
        JG_TRY(classic_open(library, stream, &self->classic, error));
        self->entries[self->count++] = classic_peer_enter(&self->classic, operands, stream);
    }
    JG_TRY(lt_prepare(&self->gemm, library, &first, error));
    self->gemm.algorithm_count = (int)jg_min(self->gemm.algorithm_count, RACE_MAX_CONTENDERS - self->count);
    self->count += lt_enter(&self->gemm, operands, stream, self->entries + self->count);
    return JITGEMM_OK;
}

void peer_prepare(peer *self, const lt_library *library, const build *ours, const jg_rotation *operands,
                  const jg_stream *stream) {
    *self = (peer){0};
    jg_error cause;
    if (prepare(self, library, ours, operands, stream, &cause) != JITGEMM_OK) report_absence(&operands->key, &cause);
}

void peer_release(peer *self) {
    race_release(self->entries, self->count);
    grouped_peer_release(&self->grouped);
    loop_peer_release(&self->loop);
    groups_release(&self->list);
    gated_peer_release(&self->gated);
    lt_release(&self->gemm);
    classic_close(&self->classic);
    jg_memory_free(self->own_operands.memory);
}
