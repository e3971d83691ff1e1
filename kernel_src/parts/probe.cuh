// Plain element-by-element access to matrices of any type, for filling and checking. Nothing here is shared with the
// kernels that are checked, beyond single instructions.
#pragma once

#include <arguments/probe.h>
#include <parts/types.cuh>

INLINE int bytes_of(int type) {
    return type == I8 ? 1 : type == F16 || type == BF16 ? 2 : 4;
}

INLINE GlobalAddress address_of(const jg_probe_matrix &matrix, i64 batch, i64 row, i64 column) {
    const i64 index = batch * matrix.batch_stride + row * matrix.row_stride + column * matrix.column_stride;
    return matrix.address + index * bytes_of(matrix.type);
}

INLINE u32 load_bits(int type, GlobalAddress address) {
    const int bytes = bytes_of(type);
    return bytes == 1   ? load_global<1>(address).words[0]
           : bytes == 2 ? load_global<2>(address).words[0]
                        : load_global<4>(address).words[0];
}

INLINE void store_bits(int type, GlobalAddress address, u32 bits) {
    const int bytes = bytes_of(type);
    if (bytes == 1) store_global(address, Bytes<1>{{bits}});
    if (bytes == 2) store_global(address, Bytes<2>{{bits}});
    if (bytes == 4) store_global(address, Bytes<4>{{bits}});
}

INLINE double value_of(int type, u32 bits) {
    switch (type) {
    case F16: return Type<F16>::widen(bits);
    case BF16: return Type<BF16>::widen(bits);
    case F32: return Type<F32>::widen(bits);
    case I8: return Type<I8>::widen(bits);
    default: return Type<I32>::widen(bits);
    }
}

// Rounds to nearest; integers saturate.
INLINE u32 bits_of(int type, double value) {
    if (type == F16) return round_to_f16_pair(static_cast<float>(value), 0);
    if (type == BF16) return round_to_bf16_pair(static_cast<float>(value), 0);
    if (type == F32) return bit_cast<u32>(static_cast<float>(value));
    const double limit = type == I8 ? 128.0 : 2147483648.0, whole = round_to_whole(value);
    return static_cast<int>(whole < -limit ? -limit : whole < limit ? whole : limit - 1);
}

// The SplitMix64 finaliser.
INLINE u64 scramble(u64 state) {
    state = (state ^ state >> 30) * 0xbf58476d1ce4e5b9;
    state = (state ^ state >> 27) * 0x94d049bb133111eb;
    return state ^ state >> 31;
}

// Shares the indices below `count` among the grid, and calls visit(index / length, index % length) for each, with
// few long divisions.
template <typename Visit>
INLINE void for_each_index(i64 count, i64 length, Visit visit) {
    const i64 line_step = JG_PROBE_THREADS / length, element_step = JG_PROBE_THREADS % length;
#pragma unroll 1
    for (i64 run = i64{block_index()} * JG_PROBE_RUN; run < count; run += i64{block_count()} * JG_PROBE_RUN) {
        i64 index = run + thread_index(), line = index / length, element = index - line * length;
#pragma unroll 1
        for (; index < run + JG_PROBE_RUN && index < count; index += JG_PROBE_THREADS) {
            visit(line, element);
            line += line_step;
            element += element_step;
            if (element >= length) element -= length, ++line;
        }
    }
}
