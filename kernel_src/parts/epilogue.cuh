// From sums to the elements of D. Every kernel that writes D does it through finish(), so all round alike.
//
// Recipe: SUM_TYPE, D_TYPE, D_ROW_MAJOR, D_ALIGN_BYTES, BIAS_TYPE, BIAS_AXIS.
#pragma once

#include <parts/arithmetic.cuh>
#include <parts/types.cuh>

using Sum = Type<SUM_TYPE>::Scalar;
constexpr int FACTOR_TYPE = D_TYPE == F64 || D_TYPE == I32 ? D_TYPE : F32; // in which alpha, beta and the bias apply
using Factor = Type<FACTOR_TYPE>::Scalar;
constexpr int D_BYTES = Type<D_TYPE>::BITS / 8;

// As in jitgemm_axis.
enum { PER_ROW = 1, PER_COLUMN = 2 };

struct Place {
    int batch, row, column;

    INLINE Place moved(int rows, int columns) const { return {batch, row + rows, column + columns}; }

    // The same in the terms of D's memory: lines, and elements along them.
    INLINE int line() const { return D_ROW_MAJOR ? row : column; }
    INLINE int element() const { return D_ROW_MAJOR ? column : row; }
    INLINE Place moved_in_memory(int lines, int elements) const {
        return D_ROW_MAJOR ? moved(lines, elements) : moved(elements, lines);
    }
};

class Epilogue {
  public:
    INLINE explicit Epilogue(const jg_output_arguments &d) : d(d) {}

    INLINE bool reads_d() const { return d.beta_bits != 0; }
    INLINE u64 line_bytes() const { return d.line_bytes; }
    INLINE Place end() const { return {0, d.rows, d.columns}; }

    INLINE GlobalAddress address_of(const Place &place) const {
        return d.address + place.batch * d.batch_bytes + place.line() * d.line_bytes +
               static_cast<i64>(place.element()) * D_BYTES;
    }

    // alpha * sums + bias + beta * addend, rounded once. The lanes run from `place` along a row or down a column, and
    // may lie outside D. The addend counts only if `has_addend`.
    template <bool ALONG_ROW, int LANES>
    INLINE Vector<D_TYPE, LANES> finish(const Place &place, const Sum (&sums)[LANES], bool has_addend = false,
                                        const Vector<D_TYPE, LANES> &addend = {}) const {
        const Factor alpha = factor_of(d.alpha_bits), beta = factor_of(d.beta_bits);
        Factor values[LANES];
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane) {
            const Place own = ALONG_ROW ? place.moved(0, lane) : place.moved(lane, 0);
            values[lane] = scale_and_bias<BIAS_TYPE>(alpha, sums[lane], own);
            if (has_addend) values[lane] = multiply_add(beta, Factor(addend[lane]), values[lane]);
        }
        return Vector<D_TYPE, LANES>::from(values);
    }

    // Reads the old element if it counts, and writes the new one.
    INLINE void store_element(const Place &place, Sum sum) const {
        Vector<D_TYPE, 1> addend{};
        if (reads_d()) addend.bytes = load_global<D_BYTES>(address_of(place));
        store_global(address_of(place), finish<true>(place, {sum}, reads_d(), addend).bytes);
    }

    // Starts to bring a tile's old elements near, while its sums are being computed.
    template <int ROWS, int COLUMNS, int THREADS>
    INLINE void prefetch(const Place &origin, int thread) const {
        constexpr int LINES = D_ROW_MAJOR ? ROWS : COLUMNS, STEP = 128 / D_BYTES;
        constexpr int STEPS = divide_up(D_ROW_MAJOR ? COLUMNS : ROWS, STEP);
        if (!reads_d()) return;
#pragma unroll 1
        for (u32 index = thread; index < LINES * STEPS; index += THREADS) {
            const Place place = origin.moved_in_memory(index / STEPS, index % STEPS * STEP);
            if (place.row < d.rows && place.column < d.columns) prefetch_to_l2(address_of(place));
        }
    }

  private:
    const jg_output_arguments &d;

    static INLINE Factor factor_of(u64 bits) {
        return Vector<FACTOR_TYPE, 8 / sizeof(Factor)>{bit_cast<Bytes<8>>(bits)}[0];
    }

    template <int TYPE>
    INLINE Factor scale_and_bias(Factor alpha, Factor sum, const Place &place) const {
        if constexpr (TYPE == 0) {
            return multiply(alpha, sum);
        } else {
            using Bias = Vector<TYPE, 1>;
            const i64 index =
                BIAS_AXIS == PER_ROW ? smaller(place.row, d.rows - 1) : smaller(place.column, d.columns - 1);
            return multiply_add(alpha, sum, Factor(Bias{load_global<Bias::BYTES>(d.bias + index * Bias::BYTES)}[0]));
        }
    }
};
