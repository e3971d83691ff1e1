// Consumes a stage of f32 or cf32 with plain fused multiply-adds, in the order of K.
#pragma once

#include <parts/stage.cuh>

constexpr int SCALAR_TYPE = A_TYPE == CF32 ? CF32 : F32, SCALAR_BYTES = Type<SCALAR_TYPE>::BITS / 8;
using Scalar = Type<SCALAR_TYPE>::Scalar;

// Where a lane's accumulators lie in 16 rows of COLUMNS. It has four rows, and runs of columns that B can give as
// vectors.
template <int COLUMNS>
struct ScalarOrder {
    static constexpr int RUN = !B_K_MAJOR && COLUMNS % 32 == 0 ? 16 / SCALAR_BYTES : 2;
    static constexpr bool HAS_PAIRS = true, HAS_SQUARES = false;

    // Every four lanes form a square. Shared memory then serves a vector to the warp in two passes rather than four.
    static INLINE u32 row_of(int index, u32 lane) { return (lane / 16 * 2 + lane / 2 % 2) * 4 + index / RUN % 4; }
    static INLINE u32 column_of(int index, u32 lane) {
        return (index / (4 * RUN) * 8 + lane / 4 % 4 * 2 + lane % 2) * RUN + index % RUN;
    }
};

// A thread's COUNT rows of an operand, which lie in runs of RUN. It reads vectors along whichever way the tile lies.
// MN-major is the faster: the elements of a K-major vector sit in alternate register banks, so one of any two must
// clash with the sum that both are added to.
template <typename Tile, int COUNT, int RUN>
struct ScalarFragment {
    Scalar values[4][COUNT];

    // Makes values[k % 4] those of first_k + k, if the calls come in order.
    template <typename PlaceOf>
    INLINE void load(SharedAddress tile, int first_k, int k, PlaceOf place_of) {
        constexpr int WIDTH = smaller(Tile::K_MAJOR ? 4 : RUN, 16 / SCALAR_BYTES);
        if (Tile::K_MAJOR && k % WIDTH != 0) return;
#pragma unroll
        for (int index = 0; index < COUNT; index += Tile::K_MAJOR ? 1 : WIDTH) {
            const Vector<SCALAR_TYPE, WIDTH> vector = {
                load_shared<SCALAR_BYTES * WIDTH>(tile + Tile::offset_of(place_of(index), first_k + k))};
#pragma unroll
            for (int part = 0; part < WIDTH; ++part)
                (Tile::K_MAJOR ? values[k % 4 + part][index] : values[k % 4][index + part]) = vector[part];
        }
    }
};

// A warp's ROWS x COLUMNS from (row, column) of the tile on, in blocks of 16 rows that start ROW_STEP apart.
template <int ROWS, int COLUMNS, int ROW_STEP>
struct ScalarMultiply {
    using Order = ScalarOrder<COLUMNS>;
    using Accumulators = Scalar[ROWS * COLUMNS / WARP_THREADS];

    int row, column, lane;
    jg_conjugation conjugation = {};

    INLINE void add_stage(Accumulators &accumulators, SharedAddress stage, int /*k_tile*/) const {
        const auto row_of = [&](int down) { return row + down / 4 * ROW_STEP + Order::row_of(down % 4 * RUN, lane); };
        const auto column_of = [&](int across) {
            return column + Order::column_of(across / RUN * 4 * RUN + across % RUN, lane);
        };
#pragma unroll 1 // a longer loop would outgrow the instruction cache
        for (int first_k = 0; first_k < TILE_K; first_k += STEP_K) {
            ScalarFragment<ATile, DOWN, 4> a;
            ScalarFragment<BTile, ACROSS, RUN> b;
#pragma unroll
            for (int k = 0; k < STEP_K; ++k) {
                a.load(stage, first_k, k, row_of);
                b.load(stage + B_TILE_OFFSET, first_k, k, column_of);
                add_outer_product(accumulators, a.values[k % 4], b.values[k % 4]);
            }
        }
    }

    // Moves the accumulators to new registers. Stored straight from their own as vectors, they could not be in the
    // banks that suit the main loop, which would take about a fifth longer.
    INLINE void finish(Accumulators &accumulators) const {
#pragma unroll
        for (Scalar &sum : accumulators) sum = add(conjugated_by(conjugation.product_mask, sum), Scalar(0));
    }

  private:
    static constexpr int DOWN = ROWS / 4, ACROSS = COLUMNS / 8, RUN = Order::RUN;

    static INLINE constexpr int place_of(int down, int across) {
        return down / 4 * 4 * ACROSS + (across / RUN * 4 + down % 4) * RUN + across % RUN;
    }

    // To and fro, so that each instruction reuses an operand of the one before.
    static INLINE constexpr int swept_at(int index, int sweep) {
        return index / sweep % 2 ? sweep - 1 - index % sweep : index % sweep;
    }

    INLINE void add_outer_product(float *sums, const float *a, const float *b) const {
        constexpr int SWEEP = A_K_MAJOR ? ACROSS : DOWN;
#pragma unroll
        for (int index = 0; index < DOWN * ACROSS; ++index) {
            const int kept = index / SWEEP, swept = swept_at(index, SWEEP);
            const int down = A_K_MAJOR ? kept : swept, across = A_K_MAJOR ? swept : kept;
            sums[place_of(down, across)] = multiply_add(a[down], b[across], sums[place_of(down, across)]);
        }
    }

    // Two real outer products: B's real parts meet A, and its imaginary ones a copy of i A. Without the copy, a sum
    // would meet both parts of A, and share a register bank with one.
    INLINE void add_outer_product(Complex<float> *sums, const Complex<float> *a, const Complex<float> *b) const {
        constexpr int SWEEP = 2 * DOWN;
        float parts[2][SWEEP];
#pragma unroll
        for (int down = 0; down < DOWN; ++down) {
            parts[0][2 * down] = a[down].real;
            parts[0][2 * down + 1] = a[down].imaginary;
            parts[1][2 * down] = negated_by(conjugation.b_mask ^ 1u << 31, a[down].imaginary);
            parts[1][2 * down + 1] = negated_by(conjugation.b_mask, a[down].real);
        }
#pragma unroll
        for (int index = 0; index < 2 * ACROSS * SWEEP; ++index) {
            const int pass = index / (ACROSS * SWEEP), across = index / SWEEP % ACROSS, swept = swept_at(index, SWEEP);
            Complex<float> &sum = sums[place_of(swept / 2, across)];
            float &part = swept % 2 ? sum.imaginary : sum.real;
            part = multiply_add(parts[pass][swept], pass ? b[across].imaginary : b[across].real, part);
        }
    }
};
