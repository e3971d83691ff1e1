#include "loop_peer.h"

#include "families/families.h"

#include <stdlib.h>

typedef struct loop_size {
    int64_t rows;
    lt_gemm gemm;
    int algorithms[LOOP_CONTENDERS];
} loop_size;

static const loop_size *find_size(const loop_peer *self, int64_t rows) {
    for (const loop_size *size = self->sizes; size < self->sizes + self->size_count; ++size)
        if (size->rows == rows) return size;
    return NULL;
}

static jitgemm_status queue_call(const contender *entry, int set, jg_error *error) {
    const loop_peer *self = entry->context;
    for (const group *part = self->list->items; part < self->list->items + self->list->count; ++part) {
        const loop_size *size = find_size(self, part->rows);
        const jg_problem problem = group_problem(self->list, part, entry->operands, set);
        JG_TRY(lt_queue(&size->gemm, size->algorithms[entry->algorithm], &problem, entry->stream, error));
    }
    return JITGEMM_OK;
}

static jitgemm_status race_algorithms(loop_size *size, const jg_rotation *operands, const jg_stream *stream,
                                      jg_error *error) {
    contender entries[RACE_MAX_CONTENDERS];
    heat_winners winners;
    const int count = lt_enter(&size->gemm, operands, stream, entries);
    const double floor_us = jg_floor_us(&operands->key, jg_context_device(stream->context));
    const jitgemm_status status = race_heats(entries, count, floor_us, &winners, error);
    race_release(entries, count);
    JG_TRY(status);
    if (!winners.first) return JG_UNSUPPORTED(error, "cuBLASLt cannot run %s", jg_key_describe(&operands->key).text);
    size->algorithms[LOOP_FIRST_PICKS] = winners.first->algorithm;
    size->algorithms[LOOP_FASTEST_PICKS] = winners.fastest->algorithm;
    return JITGEMM_OK;
}

/* On operands of its own, since within the loop, too, a group does not find its weights in the L2. */
static jitgemm_status prepare_size(loop_size *size, const lt_library *library, const jg_problem *problem,
                                   jg_kernels *kernels, const jg_stream *stream, jg_error *error) {
    size->rows = problem->key.m;
    JG_TRY(lt_prepare(&size->gemm, library, problem, error));
    jg_rotation operands = race_lay_out_for_heats(&problem->key);
    JG_TRY(jg_memory_allocate(operands.bytes, &operands.memory, error));
    jitgemm_status status = race_fill(&operands, kernels, stream, error);
    if (status == JITGEMM_OK) status = race_algorithms(size, &operands, stream, error);
    jg_memory_free(operands.memory);
    return status;
}

jitgemm_status loop_peer_prepare(loop_peer *self, const groups *list, const lt_library *library,
                                 const jg_rotation *operands, jg_kernels *kernels, const jg_stream *stream,
                                 contender entries[LOOP_CONTENDERS], jg_error *error) {
    *self = (loop_peer){list, .sizes = calloc((size_t)list->count, sizeof *self->sizes)};
    if (!self->sizes) return JG_FAIL_HOST_MEMORY(error);
    for (const group *part = list->items; part < list->items + list->count; ++part) {
        if (find_size(self, part->rows)) continue;
        const jg_problem problem = group_problem(list, part, operands, 0);
        JG_TRY(prepare_size(&self->sizes[self->size_count++], library, &problem, kernels, stream, error));
    }
    for (int picks = 0; picks < LOOP_CONTENDERS; ++picks)
        entries[picks] =
            (contender){"a loop of cuBLASLt calls", operands, stream, queue_call, self, .algorithm = picks};
    return JITGEMM_OK;
}

void loop_peer_release(loop_peer *self) {
    for (int index = 0; index < self->size_count; ++index) lt_release(&self->sizes[index].gemm);
    free(self->sizes);
    *self = (loop_peer){0};
}
