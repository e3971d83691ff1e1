#pragma once

#include <ptx/thread.cuh>

ClusterAddress in_block(SharedAddress address, int rank);

void arrive_at_cluster();
void wait_for_cluster();
void arrive_at_cluster_relaxed();

void initialise_barrier(SharedAddress barrier, int arrivals);
INLINE void publish_barriers() {}
void arrive_expecting(SharedAddress barrier, int bytes);
INLINE void arrive(SharedAddress barrier) {
    arrive_expecting(barrier, 0);
}
void arrive_after_copies(SharedAddress barrier);
void arrive_in_cluster(ClusterAddress barrier);
bool has_phase_ended(SharedAddress barrier, int parity);
void wait_for_phase(SharedAddress barrier, int parity);
