// Consumes a stage of complex numbers with the mma.sync of f64. The two parts of each element count as two depths of K,
// so B goes in as it is. An instruction takes 8 rows of A twice: as (real, -imaginary) for the real parts of the sums,
// and as (imaginary, real) for the others.
#pragma once

#include <parts/fragment.cuh>

// A warp's ROWS x COLUMNS from (row, column) of the tile on, in blocks of 16 rows that start ROW_STEP apart.
template <int ROWS, int COLUMNS, int ROW_STEP>
struct ComplexMultiply {
    using Order = TensorOrder;
    using Accumulators = Complex<double>[ROWS * COLUMNS / WARP_THREADS];

    int row, column, lane;
    jg_conjugation conjugation;

    INLINE void add_stage(Accumulators &accumulators, SharedAddress stage, int /*k_tile*/) const {
#pragma unroll
        for (int k = 0; k < TILE_K; k += STEP_K) {
            double a[ROWS / 8][8];
#pragma unroll
            for (int down = 0; down < ROWS / 8; ++down) {
                double parts[4];
                load<ATile>(parts, stage, row + down / 2 * ROW_STEP + down % 2 * 8, k);
#pragma unroll
                for (int index = 0; index < 4; index += 2) {
                    double *own = a[down] + 2 * index;
                    own[0] = parts[index];
                    own[1] = parts[index + 1];
                    own[2] = negated_by(conjugation.b_mask ^ 1u << 31, own[1]);
                    own[3] = negated_by(conjugation.b_mask, own[0]);
                }
            }
#pragma unroll
            for (int across = 0; across < COLUMNS / 8; ++across) {
                double b[4];
                load<BTile>(b, stage + B_TILE_OFFSET, column + 8 * across, k);
#pragma unroll
                for (int down = 0; down < ROWS / 8; ++down)
                    add_product(accumulators + (down / 2 * (COLUMNS / 8) + across) * 4 + down % 2 * 2, a[down], b);
            }
        }
    }

    // Moves the accumulators to new registers. Stored straight from their own, the parts of each would have to be
    // neighbours, and the main loop would move them for every instruction.
    INLINE void finish(Accumulators &accumulators) const {
#pragma unroll
        for (Complex<double> &sum : accumulators)
            sum = add(conjugated_by(conjugation.product_mask, sum), Complex<double>(0));
    }

  private:
    // The lane's two elements among 8 channels from `mn` on. They are neighbours along K, so that a load of cf64 covers
    // all banks whichever way the tile lies.
    template <typename Tile>
    INLINE void load(double (&parts)[4], SharedAddress tile, int mn, int first_k) const {
        const int k = first_k + u32(lane) % 4 * 2;
        if constexpr (Tile::TYPE == CF64) {
            tile += mn * (Tile::K_MAJOR ? Tile::Layout::PANEL_BYTES : 16 * Tile::DEPTH); // whole swizzle patterns
#pragma unroll
            for (int index = 0; index < 4; index += 2)
                load_shared_f64(parts[index], parts[index + 1], tile + Tile::offset_of(u32(lane) / 4, k + index / 2));
        } else {
            constexpr int BYTES = Tile::K_MAJOR ? 16 : 8;
#pragma unroll
            for (int first = 0; first < 4; first += BYTES / 4) {
                const Bytes<BYTES> loaded =
                    load_shared<BYTES>(tile + Tile::offset_of(mn + u32(lane) / 4, k + first / 2));
#pragma unroll
                for (int word = 0; word < BYTES / 4; ++word) parts[first + word] = bit_cast<float>(loaded.words[word]);
            }
        }
    }

    static INLINE void add_product(Complex<double> *pair, const double (&a)[8], const double (&b)[4]) {
        double sums[4] = {pair[0].real, pair[1].real, pair[0].imaginary, pair[1].imaginary};
        multiply_warp(sums, a, b);
        pair[0] = {sums[0], sums[2]};
        pair[1] = {sums[1], sums[3]};
    }
};
