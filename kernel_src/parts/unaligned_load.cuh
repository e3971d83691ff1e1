// Loads 16 bytes from any address, nearly as fast as from an aligned one.
#pragma once

#include <parts/arithmetic.cuh>
#include <ptx/memory.cuh>

// The 16 bytes that start at byte `first` of `low`, and run on into `high`.
INLINE Bytes<16> bytes_from(const Bytes<16> &low, const Bytes<16> &high, u32 first) {
    u32 words[8];
#pragma unroll
    for (int word = 0; word < 8; ++word) words[word] = word < 4 ? low.words[word] : high.words[word - 4];
#pragma unroll
    for (int word = 0; word < 6; ++word) words[word] = first & 8 ? words[word + 2] : words[word];
#pragma unroll
    for (int word = 0; word < 5; ++word) words[word] = first & 4 ? words[word + 1] : words[word];
    Bytes<16> shifted;
#pragma unroll
    for (int word = 0; word < 4; ++word)
        shifted.words[word] = permute_bytes(words[word], words[word + 1], 0x3210 + 0x1111 * (first % 4));
    return shifted;
}

// Zeros all but the first `count` bits, which may be any number.
INLINE Bytes<16> first_bits(Bytes<16> bytes, int count) {
#pragma unroll
    for (int word = 0; word < 4; ++word) {
        const int kept = count - 32 * word;
        bytes.words[word] &= kept >= 32 ? ~0u : kept > 0 ? (1u << kept) - 1 : 0;
    }
    return bytes;
}

// Reads the two aligned vectors that cover the bytes, and shifts. Start several loads before finishing any. Bytes past
// `valid_bytes`, which may be any number, come back as anything.
class UnalignedLoad {
  public:
    // False only at the two ends of the whole operand, where aligned vectors would reach outside it.
    static INLINE bool can_reach(GlobalAddress address, i64 bytes, const jg_span &span) {
        return (address & ~15ull) >= span.begin && address + bytes + 16 <= span.end;
    }

    // The address is `aligned` + `shift`. A load that is not `wanted` gives zeros.
    INLINE void start(GlobalAddress aligned, int shift, int valid_bytes, bool wanted) {
        low = high = {};
        if (wanted && valid_bytes > 0) low = load_global<16>(aligned);
        if (wanted && shift + smaller(valid_bytes, 16) > 16) high = load_global<16>(aligned + 16);
    }

    INLINE Bytes<16> finish(int shift) const { return bytes_from(low, high, shift); }

  private:
    Bytes<16> low, high;
};

// The same an element at a time, for where an UnalignedLoad cannot reach.
template <int BITS>
INLINE Bytes<16> gather(GlobalAddress address, int valid_bytes) {
    constexpr int ELEMENT_BYTES = smaller(divide_up(BITS, 8), 4);
    Bytes<16> loaded{};
#pragma unroll
    for (int byte = 0; byte < 16; byte += ELEMENT_BYTES)
        if (byte < valid_bytes)
            loaded.words[byte / 4] |= load_global<ELEMENT_BYTES>(address + byte).words[0] << byte % 4 * 8;
    return loaded;
}
