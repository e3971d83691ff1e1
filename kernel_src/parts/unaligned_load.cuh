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

// Reads the two aligned vectors that cover the bytes, and shifts. Start several loads before finishing any, and give
// both halves the same arguments. Bytes past `valid_bytes`, which may be any number, come back as zeros.
template <int ELEMENT_BYTES>
class UnalignedLoad {
  public:
    INLINE void start(GlobalAddress address, int valid_bytes, const jg_span &span) {
        const int needed_bytes =
            is_covered(address, span) && valid_bytes > 0 ? address % 16 + smaller(valid_bytes, 16) : 0;
        low = high = {};
        if (needed_bytes > 0) low = load_global<16>(address & ~15ull);
        if (needed_bytes > 16) high = load_global<16>((address & ~15ull) + 16);
    }

    INLINE Bytes<16> finish(GlobalAddress address, int valid_bytes, const jg_span &span) const {
        if (valid_bytes > 0 && !is_covered(address, span)) return gather(address, valid_bytes);

        Bytes<16> loaded = bytes_from(low, high, address % 16);
        if (valid_bytes < 16)
#pragma unroll
            for (int word = 0; word < 4; ++word) {
                const int kept_bytes = valid_bytes - 4 * word;
                if (kept_bytes < 4) loaded.words[word] &= kept_bytes > 0 ? (1u << 8 * kept_bytes) - 1 : 0;
            }
        return loaded;
    }

  private:
    Bytes<16> low, high;

    // False only at the two ends of the whole operand, where aligned vectors would reach outside it.
    static INLINE bool is_covered(GlobalAddress address, const jg_span &span) {
        return (address & ~15ull) >= span.begin && (address & ~15ull) + 32 <= span.end;
    }

    static INLINE Bytes<16> gather(GlobalAddress address, int valid_bytes) {
        Bytes<16> loaded{};
#pragma unroll
        for (int byte = 0; byte < 16; byte += ELEMENT_BYTES)
            if (byte < valid_bytes)
                loaded.words[byte / 4] |= load_global<ELEMENT_BYTES>(address + byte).words[0] << byte % 4 * 8;
        return loaded;
    }
};
