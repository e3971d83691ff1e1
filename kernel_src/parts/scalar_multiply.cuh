// Consumes a stage of f32 with plain fused multiply-adds, in the order of K.
#pragma once

#include <parts/stage.cuh>

// A thread's COUNT rows of an operand, which it shares out with LANES - 1 others, four elements of K at a time. It
// reads vectors along whichever way the tile lies. MN-major is the faster: the elements of a K-major vector sit in
// alternate register banks, so one of any two must clash with the sum that both are added to.
template <typename Tile, int COUNT, int LANES>
struct ScalarFragment {
    static constexpr int RUN = Tile::K_MAJOR ? 1 : smaller(COUNT, 4);

    float values[4][COUNT];

    static INLINE u32 place_of(int index, u32 lane) { return (index / RUN * LANES + lane) * RUN + index % RUN; }

    // Makes values[k % 4] those of k, if they come in order.
    INLINE void load(SharedAddress tile, int mn, int first_k, int k, u32 lane) {
        constexpr int WIDTH = Tile::K_MAJOR ? 4 : RUN;
        if (Tile::K_MAJOR && k % 4 != 0) return;
#pragma unroll
        for (int index = 0; index < COUNT; index += RUN) {
            const Vector<F32, WIDTH> vector = {
                load_shared<4 * WIDTH>(tile + Tile::offset_of(mn + place_of(index, lane), first_k + k))};
#pragma unroll
            for (int part = 0; part < WIDTH; ++part)
                (Tile::K_MAJOR ? values[part][index] : values[k % 4][index + part]) = vector[part];
        }
    }
};

// A warp's ROWS x COLUMNS at (row, column) of the tile, over 8 x 4 lanes.
template <int ROWS, int COLUMNS>
struct ScalarMultiply {
    static constexpr int DOWN = ROWS / 8, ACROSS = COLUMNS / 4;
    using Sums = float[DOWN * ACROSS];
    using AFragment = ScalarFragment<ATile, DOWN, 8>;
    using BFragment = ScalarFragment<BTile, ACROSS, 4>;

    int row, column, lane;

    INLINE void add_stage(Sums &sums, SharedAddress stage) const {
#pragma unroll 1 // a longer loop would outgrow the instruction cache
        for (int first_k = 0; first_k < TILE_K; first_k += STEP_K) {
            AFragment a;
            BFragment b;
#pragma unroll
            for (int k = 0; k < STEP_K; ++k) {
                a.load(stage, row, first_k, k, row_lane());
                b.load(stage + B_TILE_OFFSET, column, first_k, k, column_lane());
#pragma unroll
                for (int index = 0; index < DOWN * ACROSS; ++index) {
                    // To and fro, so that each instruction reuses an operand of the one before.
                    const int down = index / ACROSS, across = down % 2 ? ACROSS - 1 - index % ACROSS : index % ACROSS;
                    float &sum = sums[down * ACROSS + across];
                    sum = multiply_add(a.values[k % 4][down], b.values[k % 4][across], sum);
                }
            }
        }
    }

    template <typename Tile>
    INLINE void put(const Sums &sums, const Tile &tile) const {
#pragma unroll
        for (int index = 0; index < DOWN * ACROSS; index += BFragment::RUN)
            tile.template put<BFragment::RUN>(row + AFragment::place_of(index / ACROSS, row_lane()),
                                              column + BFragment::place_of(index % ACROSS, column_lane()),
                                              sums + index);
    }

  private:
    // Every four lanes form a square. Shared memory then serves a vector to the warp in two passes rather than four.
    INLINE u32 row_lane() const {
        return u32(lane) / 8 * 2 + u32(lane) / 2 % 2;
    }
    INLINE u32 column_lane() const {
        return u32(lane) / 4 % 2 * 2 + u32(lane) % 2;
    }
};
