// Consumes a stage with wgmma.
#pragma once

#include <parts/convert.cuh>
#include <parts/descriptor.cuh>
#include <parts/promotion.cuh>
#include <parts/ring.cuh>

// ROWS rows of the tile, from `row` on. The accumulators are 64 rows after 64 rows.
template <int ROWS>
class WarpgroupMultiply {
    using Accumulator = Type<A_TYPE>::Scalar;
    static constexpr int COUNT = TILE_N / 2; // of a thread's accumulators, in 64 rows

    // f32 passes through registers to be split, transposed or rounded.
    static constexpr int A_PARTS = MATH == MATH_SPLIT ? 2 : A_TYPE == F32 && !(A_K_MAJOR && ATile::FITS_BOXES);
    static constexpr int GROUP_K = smaller(TILE_K, JG_GROUP_K_BYTES * 8 / INPUT_BITS), GROUP_STEPS = GROUP_K / STEP_K;

  public:
    using Order = TensorOrder;
    using Accumulators = Accumulator[ROWS / JG_WGMMA_ROWS * COUNT];
    static constexpr int REGISTERS = JG_MULTIPLY_REGISTERS(PROMOTES, A_PARTS, TILE_N, TILE_K_BYTES) +
                                     (SCALES_BLOCKS && BTile::Scales::RUN == 1) * JG_COLUMN_SCALE_REGISTERS(TILE_N);

    // Whether a stage's multiplications run on, as one group, after add_stage. If not, another consumer's fill the
    // gaps.
    static constexpr bool RUNS_ON = REGISTERS == 0;

    // Whether it pays for consumers to start their groups in turn. For promotion alone it does not.
    static constexpr bool TAKES_TURNS = A_PARTS > 0;

    // The main loop's own instructions come between a promotion and the next group, where the tensor cores wait for
    // them. Narrow tiles wait for memory instead, and a promotion without scales spills when it is unrolled.
    static constexpr int UNROLLED_STAGES = SCALES_BLOCKS && TILE_N >= 96 ? larger(4 * GROUP_K / TILE_K, 1) : 1;

    // The scales of the grouped input lie `scale_shift` words late.
    INLINE WarpgroupMultiply(Accumulators &accumulators, int row, int thread, int scale_shift, jg_conjugation)
        : accumulators(accumulators), row(row), thread(thread), scale_shift(scale_shift) {
        clear(accumulators);
        if constexpr (PROMOTES) {
            clear(partial);
            pin_all(partial);
        } else {
            pin_all(accumulators);
        }
    }

    template <typename Turns>
    INLINE void add_stage(SharedAddress stage, int /*k_tile*/, Turns &turns) {
        if constexpr (RUNS_ON) {
            begin_multiplies();
#pragma unroll
            for (int k = 0; k < TILE_K; k += STEP_K)
#pragma unroll
                for (int down = 0; down < ROWS; down += JG_WGMMA_ROWS)
                    multiply_warpgroup(accumulators_at(down), a_block<ATile>(stage, down, k), b_block(stage, k), true);
            commit_multiplies();
        } else {
#pragma unroll
            for (int k = 0; k < TILE_K; k += GROUP_K)
#pragma unroll
                for (int down = 0; down < ROWS; down += JG_WGMMA_ROWS) add_group<A_PARTS>(stage, down, k, turns);
        }
    }

    INLINE void finish() {
        wait_until_multiplies_pending<0>();
        pin_all(accumulators);
    }

  private:
    Accumulators &accumulators;
    const int row;
    const u32 thread;
    const int scale_shift;
    Accumulator partial[PROMOTES ? COUNT : 1];

    INLINE Accumulator *accumulators_at(int down) {
        return accumulators + down / JG_WGMMA_ROWS * COUNT;
    }

    template <typename Tile>
    INLINE u64 a_block(SharedAddress stage, int down, int k) const {
        constexpr u32 UNITS_PER_64_ROWS =
            Tile::Layout::unswizzled_offset(Tile::line_of(64, 0), Tile::byte_of(64, 0)) / 16;
        return descriptor_of<Tile>(units_of(stage) + row / JG_WGMMA_ROWS * UNITS_PER_64_ROWS,
                                   Tile::line_of(ATile::spread<ROWS>(down), k),
                                   Tile::byte_of(ATile::spread<ROWS>(down), k));
    }

    // Multiplies 64 rows by GROUP_K of K, and waits for the result.
    template <int PARTS, typename Turns>
    INLINE void add_group(SharedAddress stage, int down, int first_k, Turns &turns) {
        Zip<Bytes<16>> a[GROUP_STEPS];
        if constexpr (PARTS > 0) {
#pragma unroll
            for (int step = 0; step < GROUP_STEPS; ++step) {
                Fragment<ATile>::load(a[step].first, stage, row + down + thread / WARP_THREADS * 16,
                                      first_k + step * STEP_K, thread % WARP_THREADS);
                if constexpr (PARTS == 2) a[step] = unzip(a[step].first, split_f32);
                if (MATH == MATH_TF32 && !ATile::FITS_BOXES) round_all_to_tf32(a[step].first);
                a[step].each([](Bytes<16> &part, int index) {
                    if (index < PARTS) pin_all(part.words);
                });
            }
        }

        const Promotion<TILE_N> promotion(stage,
                                          row + ATile::spread<ROWS>(down) + thread / WARP_THREADS * 16 +
                                              ATile::Scales::IS_SHIFTED * scale_shift,
                                          BTile::Scales::IS_SHIFTED * scale_shift, first_k, thread % WARP_THREADS);
        Accumulator *target = PROMOTES ? partial : accumulators_at(down);
        turns.take();
        begin_multiplies();
        if constexpr (PARTS == 2) { // the small products first, which are then truncated less
#pragma unroll
            for (int step = 0; step < GROUP_STEPS; ++step) {
                multiply_warpgroup(target, a[step].second.words, b_block(stage, first_k + step * STEP_K), step > 0);
                multiply_warpgroup(target, a[step].first.words, b_block(stage, first_k + step * STEP_K, true), true);
            }
        }
        if constexpr (MATH == JG_F16_PAIRS) { // likewise; even steps hold the high parts
#pragma unroll
            for (int step = 0; step < GROUP_STEPS; ++step)
                multiply_warpgroup(target, a_block<ATile>(stage, down, first_k + step * STEP_K),
                                   b_block(stage, first_k + (step ^ 1) * STEP_K), step > 0);
        }
#pragma unroll
        for (int step = 0; step < GROUP_STEPS; step += MATH == JG_F16_PAIRS ? 2 : 1) {
            const int k = first_k + step * STEP_K;
            if constexpr (PARTS > 0)
                multiply_warpgroup(target, a[step].first.words, b_block(stage, k), true);
            else
                multiply_warpgroup(target, a_block<ATile>(stage, down, k), b_block(stage, k),
                                   step > 0 || MATH == JG_F16_PAIRS);
        }
        commit_multiplies();
        turns.pass();
        const bool is_last = first_k + GROUP_K == TILE_K && down + JG_WGMMA_ROWS == ROWS;
        if ((PARTS > 0 || SCALES_BLOCKS) && is_last) finish_stage_loads(); // while the tensor cores are busy
        wait_until_multiplies_pending<0>();

        if constexpr (PROMOTES) {
            pin_all(partial);
            promotion.add_to(accumulators_at(down), partial);
        }
    }
};
