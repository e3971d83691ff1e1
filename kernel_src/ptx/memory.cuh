// Loads, stores, atomics and cp.async. Every address is aligned to the size of its access.
#pragma once

#include <ptx/thread.cuh>

// 1, 2, 4, 8 or 16 bytes in registers. Fewer than 4 sit in the low bits of a word, and are loaded with zeros above.
template <int BYTES>
struct Bytes {
    u32 words[(BYTES + 3) / 4];
};

// One instruction for each size. The address is operand 0 of a store, and the last operand of a load.
#define DEFINE_LOAD(name, instruction, Address, constraint)                                                            \
    template <int BYTES>                                                                                               \
    INLINE Bytes<BYTES> name(Address address) {                                                                        \
        Bytes<BYTES> loaded;                                                                                           \
        u32 *words = loaded.words;                                                                                     \
        if constexpr (BYTES <= 4)                                                                                      \
            asm volatile(instruction ".u%2 %0, [%1];"                                                                  \
                         : "=r"(words[0])                                                                              \
                         : constraint(address), "n"(8 * BYTES)                                                         \
                         : "memory");                                                                                  \
        else if constexpr (BYTES == 8)                                                                                 \
            asm volatile(instruction ".v2.u32 {%0, %1}, [%2];"                                                         \
                         : "=r"(words[0]), "=r"(words[1])                                                              \
                         : constraint(address)                                                                         \
                         : "memory");                                                                                  \
        else                                                                                                           \
            asm volatile(instruction ".v4.u32 {%0, %1, %2, %3}, [%4];"                                                 \
                         : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])                              \
                         : constraint(address)                                                                         \
                         : "memory");                                                                                  \
        return loaded;                                                                                                 \
    }

#define DEFINE_STORE(name, instruction, Address, constraint)                                                           \
    template <int BYTES>                                                                                               \
    INLINE void name(Address address, const Bytes<BYTES> &stored) {                                                    \
        const u32 *words = stored.words;                                                                               \
        if constexpr (BYTES <= 4)                                                                                      \
            asm volatile(instruction ".u%2 [%0], %1;" ::constraint(address), "r"(words[0]), "n"(8 * BYTES)             \
                         : "memory");                                                                                  \
        else if constexpr (BYTES == 8)                                                                                 \
            asm volatile(instruction ".v2.u32 [%0], {%1, %2};" ::constraint(address), "r"(words[0]), "r"(words[1])     \
                         : "memory");                                                                                  \
        else                                                                                                           \
            asm volatile(instruction ".v4.u32 [%0], {%1, %2, %3, %4};" ::constraint(address), "r"(words[0]),           \
                         "r"(words[1]), "r"(words[2]), "r"(words[3])                                                   \
                         : "memory");                                                                                  \
    }

DEFINE_LOAD(load_global, "ld.global", GlobalAddress, "l")
DEFINE_LOAD(load_global_past_l1, "ld.global.cg", GlobalAddress, "l") // for what other blocks of this launch wrote
DEFINE_LOAD(load_shared, "ld.shared", SharedAddress, "r")
DEFINE_LOAD(load_cluster, "ld.shared::cluster", ClusterAddress, "r")
DEFINE_STORE(store_global, "st.global", GlobalAddress, "l")
DEFINE_STORE(store_shared, "st.shared", SharedAddress, "r")

// Stores to another block of the cluster, and then counts the bytes at an mbarrier there. sm_90 and later.
INLINE void store_async(ClusterAddress address, const Bytes<16> &stored, ClusterAddress barrier) {
    const u32 *words = stored.words;
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32"
                 " [%0], {%1, %2, %3, %4}, [%5];" ::"r"(address),
                 "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]), "r"(barrier)
                 : "memory");
}

// Bytes that this launch does not write. The compiler may merge and reorder such loads between any two of the
// other accesses.
template <int BYTES>
INLINE Bytes<BYTES> load_constant(GlobalAddress address) {
    const void *pointer = __cvta_global_to_generic(address);
    if constexpr (BYTES == 16) {
        const Bytes<8> low = load_constant<8>(address), high = load_constant<8>(address + 8);
        return {{low.words[0], low.words[1], high.words[0], high.words[1]}};
    } else if constexpr (BYTES == 8) {
        const u64 both = *static_cast<const u64 *>(pointer);
        return {{u32(both), u32(both >> 32)}};
    } else {
        return {{BYTES == 4   ? *static_cast<const u32 *>(pointer)
                 : BYTES == 2 ? *static_cast<const u16 *>(pointer)
                              : *static_cast<const u8 *>(pointer)}};
    }
}

// Doubles that are loaded as words get copied before the tensor cores take them.
INLINE void load_shared_f64(double &value, SharedAddress address) {
    asm volatile("ld.shared.f64 %0, [%1];" : "=d"(value) : "r"(address) : "memory");
}
INLINE void load_shared_f64(double &first, double &second, SharedAddress address) {
    asm volatile("ld.shared.v2.f64 {%0, %1}, [%2];" : "=d"(first), "=d"(second) : "r"(address) : "memory");
}

// The address need not be aligned.
INLINE void prefetch_to_l2(GlobalAddress address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

INLINE void prefetch_to_l1(GlobalAddress address) {
    asm volatile("prefetch.global.L1 [%0];" ::"l"(address));
}

// The address and the size are multiples of 16. sm_90 and later.
INLINE void prefetch_run_to_l2(GlobalAddress address, int bytes) {
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address), "r"(bytes));
}

// Atomics that order memory across the GPU. Those that write return the old value.
INLINE u64 load_acquire(GlobalAddress address) {
    u64 value;
    asm volatile("ld.acquire.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
    return value;
}

INLINE u64 compare_and_swap(GlobalAddress address, u64 expected, u64 desired) {
    u64 old;
    asm volatile("atom.acq_rel.gpu.global.cas.b64 %0, [%1], %2, %3;"
                 : "=l"(old)
                 : "l"(address), "l"(expected), "l"(desired)
                 : "memory");
    return old;
}

INLINE u64 fetch_and_add(GlobalAddress address, u64 addend) {
    u64 old;
    asm volatile("atom.acq_rel.gpu.global.add.u64 %0, [%1], %2;" : "=l"(old) : "l"(address), "l"(addend) : "memory");
    return old;
}

// An atomic maximum, which orders nothing.
INLINE void raise_to(GlobalAddress address, u32 value) {
    asm volatile("red.relaxed.gpu.global.max.u32 [%0], %1;" ::"l"(address), "r"(value) : "memory");
}

// Starts copying 4, 8 or 16 bytes. Only the first `valid_bytes` are read; the rest of the target becomes zero.
template <int BYTES>
INLINE void copy_async(SharedAddress target, GlobalAddress source, int valid_bytes) {
    if constexpr (BYTES == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(target), "l"(source), "r"(valid_bytes)
                     : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(target), "l"(source), "r"(valid_bytes),
                     "n"(BYTES)
                     : "memory");
}

// Likewise for all of 4 or 16 bytes, or none. L2 fetches the whole line around 16.
//
// It names no eviction policy: with one, the assembler of CUDA 13.0 at times emits an illegal instruction.
template <int BYTES>
INLINE void copy_async_or_clear(SharedAddress target, GlobalAddress source, bool is_wanted) {
#define COPY_OR_CLEAR(instruction)                                                                                     \
    asm volatile("{ .reg .pred clears; setp.eq.u32 clears, %2, 0;" instruction                                         \
                 " [%0], [%1], %3, clears; }" ::"r"(target),                                                           \
                 "l"(source), "r"(u32{is_wanted}), "n"(BYTES)                                                          \
                 : "memory")
    if constexpr (BYTES == 16)
        COPY_OR_CLEAR("cp.async.cg.shared.global.L2::128B");
    else
        COPY_OR_CLEAR("cp.async.ca.shared.global");
}

// Makes a group, which may be empty, of this thread's copies since the last.
INLINE void commit_copies() {
    asm volatile("cp.async.commit_group;" ::: "memory");
}

template <int GROUPS>
INLINE void wait_until_copies_pending() {
    asm volatile("cp.async.wait_group %0;" ::"n"(GROUPS) : "memory");
}
