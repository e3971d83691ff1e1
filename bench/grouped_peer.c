#include "grouped_peer.h"

#include "core/support.h"

#include <complex.h>
#include <stdlib.h>

/* The call's arguments that have an element for each group. */
typedef struct grouped_arrays {
    cublasOperation_t transposes[2][JG_GROUP_LIMIT];
    int m[JG_GROUP_LIMIT], n[JG_GROUP_LIMIT], k[JG_GROUP_LIMIT], lds[JG_MATRICES][JG_GROUP_LIMIT],
        gemms[JG_GROUP_LIMIT];
    float alphas[JG_GROUP_LIMIT], betas[JG_GROUP_LIMIT];
} grouped_arrays;

/* cuBLAS's D is column-major, and ours is not. */
static jg_problem form_of(const groups *list, int index, const jg_rotation *operands, int set) {
    const jg_problem problem = group_problem(list, &list->items[index], operands, set);
    return jg_problem_transposed(&problem);
}

static int64_t first_pointer(const grouped_peer *self, int set, jg_operand operand) {
    return ((int64_t)set * JG_MATRICES + operand) * self->group_count;
}

static jitgemm_status queue_call(const contender *entry, int set, jg_error *error) {
    const grouped_peer *self = entry->context;
    const grouped_arrays *arrays = self->arrays;
    void *pointers[JG_MATRICES];
    for (jg_operand operand = JG_A; operand < JG_MATRICES; ++operand)
        pointers[operand] = (void *)(self->pointers + (uint64_t)first_pointer(self, set, operand) * sizeof(uint64_t));
    return lt_check(cublasGemmGroupedBatchedEx(self->classic.handle, arrays->transposes[JG_A], arrays->transposes[JG_B],
                                               arrays->m, arrays->n, arrays->k, arrays->alphas, pointers[JG_A],
                                               self->types[JG_A], arrays->lds[JG_A], pointers[JG_B], self->types[JG_B],
                                               arrays->lds[JG_B], arrays->betas, pointers[JG_D], self->types[JG_D],
                                               arrays->lds[JG_D], self->group_count, arrays->gemms, CUBLAS_COMPUTE_32F),
                    error);
}

static void describe_group(grouped_arrays *arrays, int index, const jg_problem *form) {
    for (jg_operand input = JG_A; input <= JG_B; ++input)
        arrays->transposes[input][index] =
            form->key.formats[input].order == JITGEMM_COL_MAJOR ? CUBLAS_OP_N : CUBLAS_OP_T;
    for (jg_operand operand = JG_A; operand < JG_MATRICES; ++operand)
        arrays->lds[operand][index] = (int)form->storage[operand].ld;
    arrays->m[index] = (int)form->key.m;
    arrays->n[index] = (int)form->key.n;
    arrays->k[index] = (int)form->key.k;
    arrays->gemms[index] = 1;
    arrays->alphas[index] = (float)creal(form->alpha);
    arrays->betas[index] = 0;
}

static jitgemm_status write_pointers(grouped_peer *self, const groups *list, const jg_rotation *operands,
                                     const jg_stream *stream, jg_error *error) {
    const size_t bytes = (size_t)first_pointer(self, operands->sets, JG_A) * sizeof(uint64_t);
    JG_TRY(jg_memory_allocate((int64_t)bytes, &self->pointers, error));
    uint64_t *pointers = malloc(bytes);
    if (!pointers) return JG_FAIL_HOST_MEMORY(error);
    for (int set = 0; set < operands->sets; ++set)
        for (int index = 0; index < list->count; ++index) {
            const jg_problem form = form_of(list, index, operands, set);
            for (jg_operand operand = JG_A; operand < JG_MATRICES; ++operand)
                pointers[first_pointer(self, set, operand) + index] = form.storage[operand].address;
        }
    const jitgemm_status status = jg_memory_write(stream, self->pointers, pointers, bytes, error);
    free(pointers);
    return status;
}

jitgemm_status grouped_peer_prepare(grouped_peer *self, const groups *list, const lt_library *library,
                                    const jg_rotation *operands, const jg_stream *stream, contender *entry,
                                    jg_error *error) {
    const jg_key *key = &operands->key;
    *self = (grouped_peer){.group_count = list->count};
    if (jg_type_bits(key->formats[JG_A].type) != 16 || jg_max(key->n, key->k) > INT32_MAX / 2)
        return JG_UNSUPPORTED(
            error, "the benchmark gives cuBLAS's grouped call only f16 and bf16, with sizes that fit an int");
    for (jg_operand operand = JG_A; operand < JG_MATRICES; ++operand)
        JG_TRY(lt_data_type(key->formats[operand].type, &self->types[operand], error));
    if (!(self->arrays = malloc(sizeof *self->arrays))) return JG_FAIL_HOST_MEMORY(error);
    for (int index = 0; index < list->count; ++index) {
        const jg_problem form = form_of(list, index, operands, 0);
        describe_group(self->arrays, index, &form);
    }
    JG_TRY(write_pointers(self, list, operands, stream, error));
    JG_TRY(classic_open(library, stream, &self->classic, error));

    /* The call takes its sizes from host memory, and a graph that came to read those later could fault the GPU. */
    *entry = (contender){"cuBLAS's grouped call", operands, stream, queue_call, self, .is_eager = true};
    return JITGEMM_OK;
}

void grouped_peer_release(grouped_peer *self) {
    classic_close(&self->classic);
    jg_memory_free(self->pointers);
    free(self->arrays);
    *self = (grouped_peer){0};
}
