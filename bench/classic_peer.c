#include "classic_peer.h"

#include "verify/probe.h"

/* Setting the stream would reset the workspace, so it comes first. */
jitgemm_status classic_open(const lt_library *library, const jg_stream *stream, classic *self, jg_error *error) {
    *self = (classic){.library = library};
    JG_TRY(lt_check(cublasCreate(&self->handle), error));
    JG_TRY(lt_check(cublasSetStream(self->handle, stream->handle), error));
    JG_TRY(lt_check(cublasSetMathMode(self->handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION), error));
    return lt_check(library->set_workspace(self->handle, (void *)library->workspace, (size_t)library->workspace_bytes),
                    error);
}

void classic_close(classic *self) {
    if (self->handle) (void)cublasDestroy(self->handle);
    *self = (classic){0};
}

bool classic_can_say(const jg_key *key) {
    return !jg_probe_is_fused(key) && !key->bias_type && !key->has_addend && !jg_type_is_fp8(key->formats[JG_A].type);
}

bool classic_peer_suits(const jg_key *key) {
    enum { TINY_SIDE = 32 };
    const bool is_tiny = key->batch > 1 && jg_max(jg_max(key->m, key->n), key->k) <= TINY_SIDE;
    return (is_tiny || key->indirect || jg_key_is_complex(key)) && classic_can_say(key);
}

static cublasOperation_t operation_of(const jg_key *key, jg_operand input) {
    return key->formats[input].order == JITGEMM_COL_MAJOR ? CUBLAS_OP_N : CUBLAS_OP_T;
}

static jitgemm_status queue_call(const contender *entry, int set, jg_error *error) {
    const classic *self = entry->context;
    const lt_library *library = self->library;
    const jg_problem problem = jg_rotation_problem(entry->operands, set), form = lt_column_major_form(&problem);
    const jg_key *key = &form.key;
    const jg_storage *a = &form.storage[JG_A], *b = &form.storage[JG_B], *d = &form.storage[JG_D];
    const lt_factor alpha = lt_factor_of(key, form.alpha), beta = lt_factor_of(key, 0);
    cudaDataType_t types[JG_MATRICES];
    for (jg_operand matrix = JG_A; matrix < JG_MATRICES; ++matrix)
        JG_TRY(lt_data_type(key->formats[matrix].type, &types[matrix], error));
    if (key->indirect)
        return lt_check(library->gemm_batched(self->handle, operation_of(key, JG_A), operation_of(key, JG_B), key->m,
                                              key->n, key->k, &alpha, lt_data_of(&form, JG_A), types[JG_A], a->ld,
                                              lt_data_of(&form, JG_B), types[JG_B], b->ld, &beta,
                                              lt_data_of(&form, JG_D), types[JG_D], d->ld, key->batch,
                                              lt_compute_type(library, key), CUBLAS_GEMM_DEFAULT),
                        error);
    return lt_check(library->gemm_strided(self->handle, operation_of(key, JG_A), operation_of(key, JG_B), key->m,
                                          key->n, key->k, &alpha, lt_data_of(&form, JG_A), types[JG_A], a->ld,
                                          a->batch_stride, lt_data_of(&form, JG_B), types[JG_B], b->ld, b->batch_stride,
                                          &beta, lt_data_of(&form, JG_D), types[JG_D], d->ld, d->batch_stride,
                                          key->batch, lt_compute_type(library, key), CUBLAS_GEMM_DEFAULT),
                    error);
}

contender classic_peer_enter(const classic *self, const jg_rotation *operands, const jg_stream *stream) {
    return (contender){"cuBLAS", operands, stream, queue_call, .context = self};
}
