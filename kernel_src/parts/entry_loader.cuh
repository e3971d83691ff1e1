// Copies whole batch entries of an input into shared memory, at whatever alignment they turn out to have.
#pragma once

#include <arguments/tiny.h>
#include <parts/arithmetic.cuh>
#include <parts/indirect.cuh>

template <int ELEMENT_BYTES, bool IS_INDIRECT>
class EntryLoader {
  public:
    // The whole block starts the copies of `count` entries. It commits and waits for them itself. Returns where the
    // first entry will be.
    static INLINE SharedAddress start_copies(const jg_tiny_input &input, int first, int count) {
        const SharedAddress target = shared_base() + input.shared.offset;
        if (!IS_INDIRECT && input.is_one_run)
            return copy_run(target, input.address + first * input.batch_bytes, count * input.shared.entry_bytes);

        const int pieces =
            (input.shared.entry_bytes ? count : 1) * input.runs_per_entry.value * input.pieces_per_run.value;
#pragma unroll 1
        for (int piece = thread_index(); piece < pieces; piece += JG_TINY_THREADS) {
            const Division run = divide(piece, input.pieces_per_run),
                           entry = divide(run.quotient, input.runs_per_entry);
            const int batch = first + entry.quotient, byte = run.remainder * PIECE_BYTES;
            const GlobalAddress source =
                IS_INDIRECT ? address_in_array(input.address, batch) : input.address + batch * input.batch_bytes;
            copy_piece(
                target + entry.quotient * input.shared.entry_bytes + entry.remainder * input.shared.line_bytes + byte,
                source + entry.remainder * input.line_bytes + byte, smaller(input.run_bytes - byte, PIECE_BYTES));
        }
        return target;
    }

  private:
    static constexpr int PIECE_BYTES = JG_TINY_PIECE_BYTES;

    // The copy is as misaligned as its source, so only the pieces at its two ends are partial.
    static INLINE SharedAddress copy_run(SharedAddress target, GlobalAddress source, int bytes) {
        const int shift = source % PIECE_BYTES;
#pragma unroll 1
        for (int byte = thread_index() * PIECE_BYTES - shift; byte < bytes; byte += JG_TINY_THREADS * PIECE_BYTES) {
            const int begin = larger(byte, 0);
            copy_piece(target + shift + begin, source + begin, smaller(byte + PIECE_BYTES, bytes) - begin);
        }
        return target + shift;
    }

    static INLINE void copy_piece(SharedAddress target, GlobalAddress source, int bytes) {
        constexpr int WORD_BYTES = larger(ELEMENT_BYTES, 4);
        const u32 offsets = target | u32(source) | bytes;
        if (offsets % PIECE_BYTES == 0) return copy_async<PIECE_BYTES>(target, source, PIECE_BYTES);
        if (ELEMENT_BYTES == WORD_BYTES || offsets % WORD_BYTES == 0) {
#pragma unroll
            for (int byte = 0; byte < PIECE_BYTES; byte += WORD_BYTES)
                if (byte < bytes) copy_async<WORD_BYTES>(target + byte, source + byte, WORD_BYTES);
            return;
        }

        // cp.async moves nothing this narrow. All loads come first, so that they overlap.
        Bytes<ELEMENT_BYTES> elements[PIECE_BYTES / ELEMENT_BYTES];
#pragma unroll
        for (int byte = 0; byte < PIECE_BYTES; byte += ELEMENT_BYTES)
            elements[byte / ELEMENT_BYTES] =
                byte < bytes ? load_global<ELEMENT_BYTES>(source + byte) : Bytes<ELEMENT_BYTES>{};
#pragma unroll
        for (int byte = 0; byte < PIECE_BYTES; byte += ELEMENT_BYTES)
            if (byte < bytes) store_shared(target + byte, elements[byte / ELEMENT_BYTES]);
    }
};
