#include "preloaded.h"

#include <dlfcn.h>

jitgemm_status preloaded_open(preloaded *self, const char *path, const lt_library *real, uint64_t workspace,
                              int64_t workspace_bytes, const jg_stream *stream, jg_error *error) {
    void *file = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!file) return JG_INVALID(error, "cannot load the preload library: %s", dlerror());
    lt_library *library = &self->library;
    *library = (lt_library){real->handle, workspace, workspace_bytes, .asks_for_emulation = true};
    if (!(library->matmul = dlsym(file, "cublasLtMatmul")) ||
        !(library->gemm_batched = dlsym(file, "cublasGemmBatchedEx_64")) ||
        !(library->gemm_strided = dlsym(file, "cublasGemmStridedBatchedEx_64")) ||
        !(library->set_workspace = dlsym(file, "cublasSetWorkspace_v2")))
        return JG_INVALID(error, "%s is not a libjitgemm_cublas.so: it lacks cuBLAS's functions", path);
    return classic_open(library, stream, &self->classic, error);
}

void preloaded_close(preloaded *self) {
    lt_release(&self->gemm);
    classic_close(&self->classic);
}

/* As PyTorch does, it turns to cuBLASLt only for what cuBLAS's own functions cannot say. */
bool preloaded_enter(preloaded *self, const jg_rotation *operands, const jg_stream *stream, contender *entry) {
    const jg_key *key = &operands->key;
    const jg_problem first = jg_rotation_problem(operands, 0);
    jg_error ignored;
    lt_release(&self->gemm);
    if (!lt_is_one_call(key) || lt_describe(&self->gemm, &self->library, &first, &ignored) != JITGEMM_OK) return false;
    if (classic_can_say(key))
        *entry = classic_peer_enter(&self->classic, operands, stream);
    else if (!key->indirect)
        *entry = lt_contender(&self->gemm, LT_NO_ALGORITHM, operands, stream);
    else
        return false;
    entry->name = "the preload library";
    return true;
}
