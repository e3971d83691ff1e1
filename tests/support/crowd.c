#include "support/crowd.h"

#include "support/device.h"

/* Each thread's stores lie 132 bytes from its neighbour's, and stride through 256 MiB. */
enum { MEMORY_BYTES = 1 << 28 };
static const char scatter_ptx[] = ".version 7.0\n.target sm_80\n.address_size 64\n"
                                  ".visible .entry scatter(.param .u64 memory, .param .u64 duration_ns) {\n"
                                  "  .reg .u32 at, step, threads, turn;\n"
                                  "  .reg .u64 start, address, end, now;\n"
                                  "  .reg .pred goes_on;\n"
                                  "  ld.param.u64 start, [memory];\n"
                                  "  ld.param.u64 end, [duration_ns];\n"
                                  "  mov.u64 now, %globaltimer;\n"
                                  "  add.u64 end, end, now;\n"
                                  "  mov.u32 threads, %ntid.x;\n"
                                  "  mov.u32 at, %ctaid.x;\n"
                                  "  mov.u32 turn, %tid.x;\n"
                                  "  mad.lo.u32 at, at, threads, turn;\n"
                                  "  mul.lo.u32 at, at, 132;\n"
                                  "  mov.u32 step, %nctaid.x;\n"
                                  "  mul.lo.u32 step, step, threads;\n"
                                  "  mad.lo.u32 step, step, 132, 16;\n"
                                  "burst:\n"
                                  "  mov.u32 turn, 64;\n"
                                  "store:\n"
                                  "  and.b32 at, at, 0x0ffffffc;\n"
                                  "  cvt.u64.u32 address, at;\n"
                                  "  add.u64 address, address, start;\n"
                                  "  st.volatile.global.u32 [address], turn;\n"
                                  "  add.u32 at, at, step;\n"
                                  "  sub.u32 turn, turn, 1;\n"
                                  "  setp.ne.u32 goes_on, turn, 0;\n"
                                  "  @goes_on bra store;\n"
                                  "  mov.u64 now, %globaltimer;\n"
                                  "  setp.lt.u64 goes_on, now, end;\n"
                                  "  @goes_on bra burst;\n"
                                  "  ret;\n}\n";

void crowd_gpu(int threads, int duration_us) {
    static CUfunction scatter;
    static CUdeviceptr memory;
    static CUstream stream;
    if (device.simulated) return;
    if (!scatter) {
        CUmodule module = NULL;
        MUST(jg_driver.cuModuleLoadData(&module, scatter_ptx));
        MUST(jg_driver.cuModuleGetFunction(&scatter, module, "scatter"));
        /* An SM changes its share of shared memory only when it is empty, so a GEMM needs it set already. */
        MUST(jg_driver.cuFuncSetAttribute(scatter, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, 100));
        MUST(jg_driver.cuMemAlloc(&memory, MEMORY_BYTES));
        stream = stream_create();
    }
    const CUlaunchConfig config = {(unsigned)device.facts.sm_count, 1, 1, (unsigned)threads, 1, 1, .hStream = stream};
    MUST(jg_driver.cuStreamSynchronize(stream));
    MUST(jg_driver.cuLaunchKernelEx(&config, scatter, (void *[]){&memory, &(int64_t){1000L * duration_us}}, NULL));
}
