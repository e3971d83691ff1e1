// The ring of stages between a producer and its consumers, and the mbarriers that guard it.
#pragma once

#include <arguments/hopper.h>
#include <parts/stage.cuh>
#include <ptx/cluster.cuh>
#include <ptx/tma.cuh>

// A warp that has read a stage by ordinary loads calls this before it releases the stage. An arrival at an mbarrier
// does not wait for loads in flight, so the producer's next copy could overtake them.
INLINE void finish_stage_loads() {
    fence_async_proxy();
    sync_warp();
}

// One role's position in the ring.
class Ring {
  public:
    static INLINE SharedAddress filled_barrier(int stage) { return shared_base() + stage * 16; }
    static INLINE SharedAddress emptied_barrier(int stage) { return shared_base() + stage * 16 + 8; }
    static INLINE SharedAddress spare_barrier(int index) { return shared_base() + JG_MAX_STAGES * 16 + index * 8; }
    static INLINE SharedAddress start() { return shared_base() + JG_BARRIER_BYTES; }

    INLINE explicit Ring(int stages) : stages(stages) {}

    INLINE SharedAddress tiles() const { return stage_tiles; }
    INLINE SharedAddress filled() const { return stage_barriers; }
    INLINE SharedAddress emptied() const { return stage_barriers + 8; }

    INLINE void wait_until_filled() const { wait_for_phase(filled(), lap_parity); }
    INLINE void wait_until_emptied() const { wait_for_phase(emptied(), lap_parity ^ 1); } // at once on the first lap

    INLINE void advance() {
        const bool wraps = stage + 1 == stages;
        move(wraps ? 1 - stages : 1, wraps);
    }

    INLINE void skip(int count) {
        const int laps = static_cast<u32>(stage + count) / stages;
        move(count - laps * stages, laps);
    }

  private:
    const int stages;
    int stage = 0, lap_parity = 0;

    // Kept rather than derived, since the compiler would fetch the shared base anew in every step of a main loop.
    SharedAddress stage_tiles = start(), stage_barriers = filled_barrier(0);

    INLINE void move(int by_stages, int laps) {
        stage += by_stages;
        stage_tiles += by_stages * STAGE_BYTES;
        stage_barriers += by_stages * 16;
        lap_parity ^= laps & 1;
    }
};
