// Brings the matrices that the epilogue reads by TMA, as further stages of the ring after each tile's K tiles. They
// load while the last of those are multiplied, and need no shared memory of their own.
#pragma once

#include <parts/ring.cuh>
#include <parts/slab.cuh>

// A stage holds some slabs of each of a tile's PARTS, the consumers that share it. Every role walks these stages.
template <typename Slabs, int PARTS>
class OperandStages {
    static constexpr int ELEMENTS = JG_WGMMA_ROWS * Slabs::COLUMNS;
    static constexpr int SLAB_BYTES = larger(OperandSet<STAGED_MATRICES>::bytes_of(ELEMENTS, 1024), 1);
    static constexpr int STAGE_SLABS = STAGE_BYTES / (PARTS * SLAB_BYTES);
    static_assert(STAGE_SLABS > 0, "a stage holds a slab of every matrix for every consumer");

  public:
    INLINE OperandStages(Ring &ring, const Epilogue &epilogue)
        : ring(ring), epilogue(epilogue), count(stages_matrices(epilogue) ? divide_up(Slabs::COUNT, STAGE_SLABS) : 0) {}

    // The stages that follow each tile's K tiles.
    INLINE int stage_count() const { return count; }

    // The producer's step. Slabs outside D are left out, since TMA is slow to fill them with zeros.
    INLINE void load(int stage, const jg_tensor_map *maps, const Place &origin) const {
        int bytes = 0;
#pragma unroll 1
        for (int index = 0; index < PARTS * smaller(STAGE_SLABS, Slabs::COUNT - stage * STAGE_SLABS); ++index) {
            const Place place =
                Slabs::place_of(origin.moved(index % PARTS * Slabs::ROWS, 0), stage * STAGE_SLABS + index / PARTS);
            if (place.row >= epilogue.end().row || place.column >= epilogue.end().column) continue;
            if (has_stray_matrix(epilogue, place.batch)) break;
            bytes += ELEMENTS * OperandSet<STAGED_MATRICES>::ALL_BYTES;
            for_each_operand<STAGED_MATRICES>([&](auto matrix) {
                using Own = decltype(matrix);
                using Before = OperandSet<operands_before(STAGED_MATRICES, Own::INDEX)>;
                const auto entry = box_entry<Own>(epilogue, place.batch);
                Slabs::template for_each_box<Own>(ring.tiles() + index * SLAB_BYTES + Before::bytes_of(ELEMENTS, 1024),
                                                  place, [&](SharedAddress target, int element, int line) {
                                                      load_box(target, maps[Before::COUNT], element, line, entry,
                                                               ring.filled());
                                                  });
            });
        }
        arrive_expecting(ring.filled(), bytes);
    }

    // A consumer that takes turns must see all its stages filled before the next may wait for later ones, or that one
    // could mistake the lap. The ring is longer than they are many.
    INLINE void wait_until_all_filled() const {
        Ring ahead = ring;
#pragma unroll 1
        for (int stage = 0; stage < count; ++stage, ahead.advance()) ahead.wait_until_filled();
    }

    // A consumer reads every slab in order. release() tells the producers of the stage at hand.
    template <typename Release>
    INLINE void read(int slab, int part, u32 thread, Inputs<2> (&pairs)[Slabs::PAIRS], const Release &release) const {
        if (slab % STAGE_SLABS == 0) ring.wait_until_filled();
        const SharedAddress own = ring.tiles() + (slab % STAGE_SLABS * PARTS + part) * SLAB_BYTES;
        for_each_operand<STAGED_MATRICES>([&](auto matrix) {
            using Before = OperandSet<operands_before(STAGED_MATRICES, decltype(matrix)::INDEX)>;
            Slabs::template read<decltype(matrix)>(own + Before::bytes_of(ELEMENTS, 1024), thread, pairs);
        });
        if ((slab + 1) % STAGE_SLABS != 0 && slab + 1 < Slabs::COUNT) return;
        finish_stage_loads();
        release();
        ring.advance();
    }

  private:
    Ring &ring;
    const Epilogue &epilogue;
    const int count;
};
