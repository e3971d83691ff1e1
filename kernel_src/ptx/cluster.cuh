// Clusters and mbarriers; sm_90 and later. Block b has rank b % size in cluster b / size.
#pragma once

#include <ptx/thread.cuh>

// The same place in the shared memory of the cluster's block `rank`.
INLINE ClusterAddress in_block(SharedAddress address, int rank) {
    ClusterAddress mapped;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(mapped) : "r"(address), "r"(rank));
    return mapped;
}

// The two halves of a barrier among all threads of the cluster that have not exited. Whole warps call them, in turn.
INLINE void arrive_at_cluster() {
    asm volatile("barrier.cluster.arrive.release.aligned;" ::: "memory");
}
INLINE void wait_for_cluster() {
    asm volatile("barrier.cluster.wait.acquire.aligned;" ::: "memory");
}

// An arrival that publishes none of the thread's writes, and so waits for none, nor for its arrivals at mbarriers.
INLINE void arrive_at_cluster_relaxed() {
    asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
}

// An mbarrier is 8 aligned bytes. Its phase ends when all arrivals, and all the bytes that they announced, are in.
INLINE void initialise_barrier(SharedAddress barrier, int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

// Followed by a block or cluster barrier, even a relaxed one, makes this thread's new mbarriers usable.
INLINE void publish_barriers() {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

INLINE void arrive(SharedAddress barrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

// Arrives once all of this thread's cp.async so far have landed, which those who wait may then read.
INLINE void arrive_after_copies(SharedAddress barrier) {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

INLINE void arrive_in_cluster(ClusterAddress barrier) {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(barrier) : "memory");
}

INLINE void arrive_expecting(SharedAddress barrier, int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}

// Whether wait_for_phase would return at once.
INLINE bool has_phase_ended(SharedAddress barrier, int parity) {
    u32 has_ended;
    asm volatile("{ .reg .pred ended; mbarrier.test_wait.parity.shared::cta.b64 ended, [%1], %2;"
                 "selp.u32 %0, 1, 0, ended; }"
                 : "=r"(has_ended)
                 : "r"(barrier), "r"(parity)
                 : "memory");
    return has_ended;
}

// Waits until the phase of this parity has ended. On a new mbarrier, parity 1 passes at once.
//
// Before 13.0 the first try stands outside the loop. Where this loop and the caller's begin at the same instruction,
// NVRTC 12.4 does not rejoin the lanes of a warp that diverged before them, and its wgmma then hangs.
INLINE void wait_for_phase(SharedAddress barrier, int parity) {
#if __CUDACC_VER_MAJOR__ < 13
    asm volatile("{ .reg .pred ended; mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1; @ended bra done;"
                 "again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1; @!ended bra again; done: }"
                 :
                 : "r"(barrier), "r"(parity)
                 : "memory");
#else
    asm volatile("{ .reg .pred ended; again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;"
                 "@!ended bra again; }" ::"r"(barrier),
                 "r"(parity)
                 : "memory");
#endif
}
