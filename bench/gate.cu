// SiLU of a gate times an up projection, as the kernel of its own that follows a plain GEMM. Each thread takes 16 bytes
// of each, so it runs at the speed of memory.
#include <gate_arguments.h>

struct alignas(16) Vector {
    unsigned pairs[GATE_VECTOR_ELEMENTS / 2];
};

__device__ __forceinline__ float gated(unsigned gate_bits, unsigned up_bits) {
    const float gate = __uint_as_float(gate_bits);
    return __fdividef(gate, 1 + __expf(-gate)) * __uint_as_float(up_bits);
}

__device__ __forceinline__ unsigned gated_pair(unsigned gate, unsigned up) {
    const float low = gated(gate << 16, up << 16), high = gated(gate & 0xffff0000, up & 0xffff0000);
    unsigned pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

extern "C" __global__ void __launch_bounds__(GATE_THREADS) jitgemm_gate(const gate_arguments arguments) {
    const unsigned index = blockIdx.x * GATE_THREADS + threadIdx.x;
    if (index >= arguments.vectors) return;
    const Vector *gates = reinterpret_cast<const Vector *>(arguments.projections) + index +
                          index / arguments.row_vectors * arguments.row_vectors;
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory"); // the launch may overlap the end of the GEMM
#endif
    const Vector gate = gates[0], up = gates[arguments.row_vectors];
    Vector result;
#pragma unroll
    for (int pair = 0; pair < GATE_VECTOR_ELEMENTS / 2; ++pair)
        result.pairs[pair] = gated_pair(gate.pairs[pair], up.pairs[pair]);
    reinterpret_cast<Vector *>(arguments.result)[index] = result;
}
