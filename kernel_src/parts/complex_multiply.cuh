// Consumes a stage of cf64 with the mma.sync of f64. The two parts of each element count as two depths of K, so A goes
// in as it is. One product with (real, -imaginary) of B gives the real parts, and one with (imaginary, real) the
// others.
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
            double a[ROWS / 16][8];
#pragma unroll
            for (int down = 0; down < ROWS / 16; ++down)
#pragma unroll
                for (int index = 0; index < 4; ++index) {
                    double *own = a[down] + index / 2 * 4 + index % 2;
                    load<ATile>(own[0], own[2], stage, row + ROW_STEP * down + index % 2 * 8, k + index / 2);
                }
#pragma unroll
            for (int across = 0; across < COLUMNS / 8; ++across) {
                double b[2][4]; // for the real parts, and for the imaginary ones
#pragma unroll
                for (int index = 0; index < 4; index += 2) {
                    double real, imaginary;
                    load<BTile>(real, imaginary, stage + B_TILE_OFFSET, column + 8 * across, k + index / 2);
                    b[0][index] = b[1][index + 1] = real;
                    b[0][index + 1] = negated_by(conjugation.b_mask ^ 1u << 31, imaginary);
                    b[1][index] = negated_by(conjugation.b_mask, imaginary);
                }
#pragma unroll
                for (int down = 0; down < ROWS / 16; ++down)
                    add_product(accumulators + (down * (COLUMNS / 8) + across) * 4, a[down], b);
            }
        }
    }

    INLINE void finish(Accumulators &accumulators) const {
#pragma unroll
        for (Complex<double> &sum : accumulators) sum = conjugated_by(conjugation.product_mask, sum);
    }

  private:
    // The lane's element among 8 channels from `mn` on. Lanes take every other depth, so that each load covers all
    // banks whichever way the tile lies.
    template <typename Tile>
    INLINE void load(double &real, double &imaginary, SharedAddress tile, int mn, int k) const {
        tile += mn * (Tile::K_MAJOR ? Tile::Layout::PANEL_BYTES : 16 * Tile::DEPTH); // whole swizzle patterns
        load_shared_f64(real, imaginary, tile + Tile::offset_of(u32(lane) / 4, k + u32(lane) % 4 * 2));
    }

    static INLINE void add_product(Complex<double> *accumulators, const double (&a)[8], const double (&b)[2][4]) {
        double reals[4], imaginaries[4];
#pragma unroll
        for (int index = 0; index < 4; ++index)
            reals[index] = accumulators[index].real, imaginaries[index] = accumulators[index].imaginary;
        multiply_warp(reals, a, b[0]);
        multiply_warp(imaginaries, a, b[1]);
#pragma unroll
        for (int index = 0; index < 4; ++index) accumulators[index] = {reals[index], imaginaries[index]};
    }
};
