/* Runs parts/packing.h on the host. */
#include "core/base.h"
#include "core/pack.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 32")

INLINE unsigned read_byte(uint64_t address) {
    return *(const uint8_t *)(uintptr_t)address;
}
INLINE void write_word(uint64_t address, unsigned word) {
    memcpy((void *)(uintptr_t)address, &word, sizeof word);
}
INLINE void write_run(uint64_t address, const unsigned *words) {
    memcpy((void *)(uintptr_t)address, words, JG_RUN_BITS / 8);
}

enum { SHARERS = 1 };
INLINE int sharer(void) {
    return 0;
}
INLINE unsigned greatest_of_sharers(unsigned own) {
    return own;
}

#include <parts/packing.h>

/* So many lines are filled side by side, so that a source whose rows run across them is read from the cache. */
enum { CHANNELS_AT_ONCE = 64, RUNS_AT_ONCE = 4 };

static void pack_entry(const jg_pack_arguments *job, int64_t batch) {
    const int64_t runs = job->line_bytes / (JG_RUN_BITS / 8);
    for (int64_t first = 0; first < job->channels; first += CHANNELS_AT_ONCE) {
        const int64_t end = jg_min(first + CHANNELS_AT_ONCE, job->channels);
        for (int64_t channel = first; channel < end; ++channel) pack_scales(job, batch, channel);
        for (int64_t first_run = 0; first_run < runs; first_run += RUNS_AT_ONCE)
            for (int64_t channel = first; channel < end; ++channel)
                for (int run = 0; run < RUNS_AT_ONCE; ++run) pack_run(job, batch, channel, first_run + run);
    }
}

jitgemm_status jg_pack(const jg_pack_request *request, jg_error *error) {
    jg_pack_arguments job;
    JG_TRY(jg_pack_describe(request, &job, error));
    for (int64_t batch = 0; batch < job.batch && job.packed; ++batch) pack_entry(&job, batch);
    return JITGEMM_OK;
}
