/* One product from plain C, on CUDA's driver API. The first run tunes it, and later runs find it in the database.
 *
 *     cc driver_api.c $(pkg-config --cflags --libs jitgemm) -I/usr/local/cuda/include -lcuda */
#include <cuda.h>
#include <jitgemm.h>

#include <stdio.h>
#include <stdlib.h>

enum { M = 96, N = 64, K = 48 };

#define CHECK_CUDA(call) check((call) == CUDA_SUCCESS, #call, "failed")

static void check(int succeeded, const char *what, const char *why) {
    if (succeeded) return;
    fprintf(stderr, "%s: %s\n", what, why);
    exit(1);
}

static void check_jitgemm(jitgemm_status status) {
    check(status == JITGEMM_OK, jitgemm_status_name(status), jitgemm_last_error());
}

static CUdeviceptr upload(const void *values, size_t bytes, CUstream stream) {
    CUdeviceptr address;
    CHECK_CUDA(cuMemAlloc(&address, bytes));
    CHECK_CUDA(cuMemcpyHtoDAsync(address, values, bytes, stream));
    return address;
}

int main(void) {
    static float x[M][K], w[N][K], y[M][N]; /* y = x * transpose(w), as in a linear layer */
    for (int k = 0; k < K; ++k) {
        for (int m = 0; m < M; ++m) x[m][k] = (float)((m + 2 * k) % 7);
        for (int n = 0; n < N; ++n) w[n][k] = (float)((3 * n + k) % 5);
    }

    CUdevice device;
    CUcontext context;
    CUstream stream;
    CHECK_CUDA(cuInit(0));
    CHECK_CUDA(cuDeviceGet(&device, 0));
    CHECK_CUDA(cuDevicePrimaryCtxRetain(&context, device));
    CHECK_CUDA(cuCtxSetCurrent(context));
    CHECK_CUDA(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    const CUdeviceptr a = upload(x, sizeof x, stream), b = upload(w, sizeof w, stream), d = upload(y, sizeof y, stream);

    jitgemm_runtime *runtime;
    check_jitgemm(jitgemm_open(NULL, &runtime));

    jitgemm_problem problem = JITGEMM_PROBLEM_INIT;
    problem.m = M;
    problem.n = N;
    problem.k = K;
    problem.a = (jitgemm_input){.data = (void *)a, .type = JITGEMM_F32, .order = JITGEMM_ROW_MAJOR};
    problem.b = (jitgemm_input){.data = (void *)b, .type = JITGEMM_F32, .order = JITGEMM_COL_MAJOR};
    problem.d = (jitgemm_output){.data = (void *)d, .type = JITGEMM_F32, .order = JITGEMM_ROW_MAJOR};
    check_jitgemm(jitgemm_gemm(runtime, &problem, stream));

    CHECK_CUDA(cuMemcpyDtoHAsync(y, d, sizeof y, stream));
    CHECK_CUDA(cuStreamSynchronize(stream));
    for (int m = 0; m < M; ++m) {
        for (int n = 0; n < N; ++n) {
            float sum = 0;
            for (int k = 0; k < K; ++k) sum += x[m][k] * w[n][k];
            check(y[m][n] == sum, "the product", "wrong");
        }
    }

    jitgemm_choice choice;
    check_jitgemm(jitgemm_query(runtime, &problem, stream, &choice));
    printf("right, by %s, from the %s\n", choice.kernel, choice.origin == JITGEMM_FROM_TUNER ? "tuner" : "database");
    jitgemm_close(runtime);
    return 0;
}
