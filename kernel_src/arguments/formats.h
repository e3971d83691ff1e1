/* The number formats, for the host and the kernels. A new one is a row here, its conversions in parts/types.cuh, and
 * the products that take it in src/core/support.c. */
#pragma once

/* A JG_FINITE_FLOAT has no infinity, and only its last bit pattern is not a number. A JG_PACKED_FLOAT is only ever
 * a source of packed weights. A JG_COMPLEX is two floats, and has the fraction of each. */
enum { JG_UNSIGNED, JG_SIGNED, JG_PACKED_FLOAT, JG_COMPLEX, JG_FLOAT, JG_FINITE_FLOAT };

/* Each has its value of jitgemm_type, its name, its bits and those of its fraction, its kind, the format of its
 * accumulators, and the oldest architecture that converts it. */
#define JG_FOR_PUBLIC_FORMATS(X)                                                                                       \
    X(F16, 1, "f16", 16, 10, JG_FLOAT, F32, 80)                                                                        \
    X(BF16, 2, "bf16", 16, 7, JG_FLOAT, F32, 80)                                                                       \
    X(F32, 3, "f32", 32, 23, JG_FLOAT, F32, 80)                                                                        \
    X(F64, 4, "f64", 64, 52, JG_FLOAT, F64, 80)                                                                        \
    X(E4M3, 5, "e4m3", 8, 3, JG_FINITE_FLOAT, F32, 89)                                                                 \
    X(E5M2, 6, "e5m2", 8, 2, JG_FLOAT, F32, 89)                                                                        \
    X(I8, 7, "i8", 8, 0, JG_SIGNED, I32, 80)                                                                           \
    X(U8, 8, "u8", 8, 0, JG_UNSIGNED, I32, 80)                                                                         \
    X(I4, 9, "i4", 4, 0, JG_SIGNED, I32, 80)                                                                           \
    X(U4, 10, "u4", 4, 0, JG_UNSIGNED, I32, 80)                                                                        \
    X(B1, 11, "b1", 1, 0, JG_UNSIGNED, I32, 80)                                                                        \
    X(I32, 12, "i32", 32, 0, JG_SIGNED, I32, 80)                                                                       \
    X(E2M1, 13, "e2m1", 4, 1, JG_PACKED_FLOAT, F32, 80)                                                                \
    X(E8M0, 14, "e8m0", 8, 0, JG_PACKED_FLOAT, F32, 80)                                                                \
    X(CF32, 15, "cf32", 64, 23, JG_COMPLEX, CF32, 80)                                                                  \
    X(CF64, 16, "cf64", 128, 52, JG_COMPLEX, CF64, 80)

/* Formats that exist only in workspace count down from 127, so that no public type will take their numbers.
 *
 * A TF32_PAIR is an f32 that is split into two tf32. Along a line, 8 high parts are followed by their low ones. */
#define JG_FOR_FORMATS(X) JG_FOR_PUBLIC_FORMATS(X) X(TF32_PAIR, 127, 0, 64, 23, JG_FLOAT, F32, 80)

#define JG_FORMAT_ENUMERATOR(id, number, ...) JG_FORMAT_##id = (number),
enum { JG_FOR_FORMATS(JG_FORMAT_ENUMERATOR) };
