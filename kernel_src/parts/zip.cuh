// Two fragments that travel as one.
#pragma once

#include <ptx/memory.cuh>

template <typename First, typename Second = First>
struct Zip {
    First first;
    Second second;

    // Loads, clears or advances both: calls visit(fragment, 0) and visit(fragment, 1).
    template <typename Visit>
    INLINE void each(Visit visit) {
        visit(first, 0);
        visit(second, 1);
    }
};

// Makes two fragments of one, word by word. `split` takes a word to a Zip of words.
template <typename Split>
INLINE Zip<Bytes<16>> unzip(const Bytes<16> &fragment, Split split) {
    Zip<Bytes<16>> parts;
#pragma unroll
    for (int word = 0; word < 4; ++word) {
        const Zip<u32> pair = split(fragment.words[word]);
        parts.first.words[word] = pair.first;
        parts.second.words[word] = pair.second;
    }
    return parts;
}
