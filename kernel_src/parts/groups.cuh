// Walks the groups that offsets in device memory cut D's lines into: in a mixture of experts (MoE), each expert's
// tokens.
#pragma once

#include <parts/arithmetic.cuh>
#include <ptx/memory.cuh>

INLINE GlobalAddress address_of_offset(const jg_groups &groups, int group) {
    return groups.offsets + 4 * larger(group - groups.first_stored, 0);
}

// Where the caller starts a group, but no further than the lines reach. Reads global memory.
INLINE int offset_of_group(const jg_groups &groups, int group) {
    const int stored = load_constant<4>(address_of_offset(groups, group)).words[0];
    return group < groups.first_stored ? 0 : smaller(stored, groups.lines);
}

// A cursor that starts before the first group. Whatever the offsets are, the groups lie within the lines, in order and
// apart.
struct GroupWalk {
    int index = -2, first_line = 0, end_line = 0;

    // Moves to the next group, and is false past the last. Reads global memory.
    INLINE bool advance(const jg_groups &groups) {
        if (index + 1 >= groups.count) return false;
        if (index < -1) take_offset(groups);
        take_offset(groups);
        return true;
    }

  private:
    INLINE void take_offset(const jg_groups &groups) {
        first_line = end_line;
        end_line = larger(offset_of_group(groups, ++index + 1), first_line);
    }
};
