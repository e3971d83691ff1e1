// A product in a CUDA graph, from C++ on CUDA's runtime API. Nothing is tuned during a capture, so prepare first.
//
//     nvcc runtime_graph.cpp $(pkg-config --cflags --libs jitgemm)
#include <cuda_runtime_api.h>
#include <jitgemm.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <vector>

namespace {

void check(cudaError_t error) {
    if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

void check(jitgemm_status status) {
    if (status != JITGEMM_OK) throw std::runtime_error(jitgemm_last_error());
}

using device_memory = std::unique_ptr<void, decltype(&cudaFree)>;

device_memory filled(size_t count, float value, cudaStream_t stream) {
    const std::vector<float> values(count, value);
    void *address = nullptr;
    check(cudaMalloc(&address, count * sizeof(float)));
    device_memory memory(address, cudaFree);
    check(cudaMemcpyAsync(address, values.data(), count * sizeof(float), cudaMemcpyHostToDevice, stream));
    check(cudaStreamSynchronize(stream));
    return memory;
}

void run() {
    constexpr size_t m = 96, n = 64, k = 48;
    constexpr int replays = 3;
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    const device_memory x = filled(m * k, 2, stream), w = filled(n * k, 0.5, stream), y = filled(m * n, 0, stream);

    jitgemm_runtime *runtime = nullptr;
    check(jitgemm_open(nullptr, &runtime));
    const std::unique_ptr<jitgemm_runtime, decltype(&jitgemm_close)> closer(runtime, jitgemm_close);

    jitgemm_problem problem = JITGEMM_PROBLEM_INIT; // y += x * transpose(w)
    problem.m = m;
    problem.n = n;
    problem.k = k;
    problem.beta = 1;
    problem.a = {x.get(), JITGEMM_F32, JITGEMM_ROW_MAJOR, 0, 0};
    problem.b = {w.get(), JITGEMM_F32, JITGEMM_COL_MAJOR, 0, 0};
    problem.d = {y.get(), JITGEMM_F32, JITGEMM_ROW_MAJOR, 0, 0};
    check(jitgemm_prepare(runtime, &problem, stream));

    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    check(jitgemm_gemm(runtime, &problem, stream));
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    check(cudaGraphDestroy(graph));
    for (int replay = 0; replay < replays; ++replay) check(cudaGraphLaunch(executable, stream));

    std::vector<float> result(m * n);
    check(cudaMemcpyAsync(result.data(), y.get(), m * n * sizeof(float), cudaMemcpyDeviceToHost, stream));
    check(cudaStreamSynchronize(stream));
    check(cudaGraphExecDestroy(executable));
    if (!std::all_of(result.begin(), result.end(), [](float value) { return value == replays * k; }))
        throw std::runtime_error("the product is wrong");
    std::printf("right after %d replays\n", replays);
}

} // namespace

int main() {
    try {
        run();
    } catch (const std::exception &failure) {
        std::fprintf(stderr, "%s\n", failure.what());
        return 1;
    }
}
