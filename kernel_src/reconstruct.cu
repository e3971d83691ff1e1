// Makes an emulated f64 product from its residues, by the Chinese remainder theorem, and applies the epilogue. The sum
// of the whole numbers is found exactly, and rounded at most twice.
#include <arguments/emulation.h>
#include <parts/run_writer.cuh>

constexpr int THREADS = JG_RECONSTRUCT_THREADS, LANES = JG_RECONSTRUCT_LANES, STORED_LANES = 2;
constexpr double LIMB = 1ll << JG_LIMB_BITS;
using Limbs = double[JG_LIMBS];

INLINE double joined(const Limbs &limbs) {
    return multiply_add(multiply_add(limbs[2], LIMB, limbs[1]), LIMB, limbs[0]);
}

// The number nearest zero that is congruent to the sum. The carry makes it exact wherever an f64 can hold it.
INLINE double reduced(Limbs &sum, const jg_remainder_table &table) {
    const double multiple = round_to_whole(multiply(joined(sum), table.reciprocal));
#pragma unroll
    for (int limb = 0; limb < JG_LIMBS; ++limb) sum[limb] = multiply_add(-multiple, table.product[limb], sum[limb]);
    const double carry = round_to_whole(multiply(sum[0], 1 / LIMB));
    return joined({multiply_add(-carry, LIMB, sum[0]), add(sum[1], carry), sum[2]});
}

INLINE double load_unit(GlobalAddress units, int channel) {
    return Vector<F64, 1>{load_global<8>(units + channel * 8ll)}[0];
}

INLINE void reconstruct(const jg_reconstruct_arguments &arguments, Epilogue &epilogue, const Place &place, int moduli) {
    const GlobalAddress first = arguments.residues + place.row * arguments.line_bytes + place.column;
    Vector<U8, LANES> residues[JG_MOST_MODULI] = {};
#pragma unroll
    for (int index = 0; index < JG_MOST_MODULI; ++index)
        if (index < JG_FEWEST_MODULI || index < moduli)
            residues[index].bytes = load_global<LANES>(first + index * arguments.matrix_bytes);
    const double row_unit = load_unit(arguments.row_units, place.row);

    const jg_remainder_table &table = arguments.tables[moduli - JG_FEWEST_MODULI];
    Limbs sums[LANES] = {};
#pragma unroll
    for (int index = 0; index < JG_MOST_MODULI; ++index) {
        if (index >= JG_FEWEST_MODULI && index >= moduli) break;
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane)
#pragma unroll
            for (int limb = 0; limb < JG_LIMBS; ++limb)
                sums[lane][limb] =
                    multiply_add(double(residues[index][lane]), table.weights[index][limb], sums[lane][limb]);
    }
#pragma unroll
    for (int start = 0; start < LANES; start += STORED_LANES) {
        double values[STORED_LANES];
#pragma unroll
        for (int lane = 0; lane < STORED_LANES; ++lane) {
            const int column = smaller(place.column + start + lane, arguments.d.columns - 1);
            const double unit = multiply(row_unit, load_unit(arguments.column_units, column));
            values[lane] = multiply(reduced(sums[start + lane], table), unit);
        }
        store_run(epilogue, place.moved(0, start), values);
    }
}

KERNEL(jitgemm_reconstruct, jg_reconstruct_arguments, THREADS, 3) {
    static_assert(D_ROW_MAJOR);
    const u32 run = u32(block_index()) * THREADS + thread_index();
    const Division row = divide(run, arguments.runs_per_row);

    wait_for_previous_kernel();
    let_next_kernel_start();
    const int moduli = load_global<4>(arguments.verdicts + JG_EMULATED_VERDICT_OFFSET).words[0];
    if (moduli == 0) return;
    Epilogue epilogue(arguments.d);
    if (run < arguments.runs) reconstruct(arguments, epilogue, {0, row.quotient, row.remainder * LANES}, moduli);
    epilogue.close();
}
