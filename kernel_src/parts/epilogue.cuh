// From accumulators to the elements of D and the other outputs, by the graph. Every kernel that has its graph
// compiled in writes D through finish(), so all round alike.
//
// Recipe: ACCUMULATOR_TYPE, GRAPH_LITERALS, GATED, GROUPED, and those of the operands and the graph.
#pragma once

#include <parts/amax.cuh>
#include <parts/indirect.cuh>
#include <parts/operands.cuh>
#include <parts/operations.cuh>

using Accumulator = Type<ACCUMULATOR_TYPE>::Scalar;
constexpr int ACCUMULATOR_BYTES = sizeof(Accumulator);
constexpr int HALVES = GATED ? 2 : 1; // the accumulators that make one element of D

constexpr int FACTOR_TYPE = Operand<JG_ALPHA>::TYPE; // in which the graph computes
using Factor = Type<FACTOR_TYPE>::Scalar;
constexpr u64 LITERAL_BITS[] = {GRAPH_LITERALS};

constexpr bool HAS_C = READ_MATRICES >> JG_C & 1; // and then it is the only matrix read, and only while beta is not 0

// What each node is worth in LANES neighbouring elements.
template <int LANES>
struct Values {
    Factor of[LANES][NODE_COUNT];
};

// The first node from `place` on that has this code and names an operand of the kinds, a bit for each; or NODE_COUNT.
INLINE constexpr int find_node(int code, u32 kinds, int place = 0) {
    while (place < NODE_COUNT && !(field_of(NODE_FIELDS[place], 0) == code &&
                                   kinds >> field_of(OPERAND_FIELDS[field_of(NODE_FIELDS[place], 1) - JG_D], 1) & 1))
        ++place;
    return place;
}

INLINE constexpr int find_store(int operand) {
    int place = find_node(JG_NODE_STORE, ~0u);
    while (field_of(NODE_FIELDS[place], 1) != operand) place = find_node(JG_NODE_STORE, ~0u, place + 1);
    return place;
}

// Calls visit(node, operand) for each node that loads an operand of the KINDS. Every visit costs compile time, so the
// other nodes get none.
template <u32 KINDS, int PLACE = find_node(JG_NODE_OPERAND, KINDS), typename Visit>
INLINE void for_each_load(const Visit &visit) {
    if constexpr (PLACE < NODE_COUNT) {
        visit(Node<PLACE>{}, Operand<Node<PLACE>::FIRST>{});
        for_each_load<KINDS, find_node(JG_NODE_OPERAND, KINDS, PLACE + 1)>(visit);
    }
}
constexpr u32 COLUMN_KIND = 1 << JG_PER_COLUMN, VECTOR_KINDS = 1 << JG_PER_ROW | COLUMN_KIND | 1 << JG_SCALAR;

// A place by its address in each matrix, which moves down the lines in fewer instructions than a Place does.
struct Cursor {
    GlobalAddress addresses[JG_EPILOGUE_OPERANDS];
};

class Epilogue {
  public:
    // Reads global memory.
    INLINE explicit Epilogue(const jg_output_arguments &output) : output(output) {
        forget_entries();
        for_each_load<1 << JG_FACTOR>([&](auto, auto operand) {
            using Own = decltype(operand);
            Factor &factor = factors[Own::INDEX - JG_ALPHA];
            const u64 address = output.operands[Own::INDEX - JG_D].address;
            if (Own::FLAGS & JG_HAS_ADDRESS && address)
                factor = Vector<FACTOR_TYPE, 1>{load_constant<sizeof(Factor)>(address)}[0];
            else if constexpr (Own::INDEX == JG_D_SCALE)
                factor = 1;
            else
                factor = factor_of(output.factor_bits[Own::INDEX - JG_ALPHA],
                                   output.operands[Own::INDEX - JG_D].imaginary_bits);
        });
    }

    // Frees the registers that hold the addresses of indirect entries, from their last use up to here.
    INLINE void forget_entries() {
        if constexpr (D_IS_INDIRECT) found[0] = found[JG_C - JG_D] = {-1, 0};
    }

    INLINE bool reads_matrices() const {
        if constexpr (HAS_C)
            return factors[JG_BETA - JG_ALPHA] != 0;
        else
            return READ_MATRICES != 0;
    }

    template <int OPERAND>
    INLINE const jg_operand_arguments &arguments_of() const {
        return output.operands[OPERAND - JG_D];
    }

    // Where D's lines are grouped, it ends with the group at hand.
    INLINE void end_group_at(int line) { group_end = line; }
    INLINE Place end() const {
        return {0, GROUPED == JG_PER_ROW ? group_end : output.rows,
                GROUPED == JG_PER_COLUMN ? group_end : output.columns};
    }

    // The columns that D has in a row from `place` on; 0 or less outside D.
    INLINE int columns_left(const Place &place) const {
        return place.row < end().row ? end().column - place.column : 0;
    }

    // The address of a matrix's element.
    template <int OPERAND>
    INLINE GlobalAddress address_of(const Place &place) const {
        const jg_operand_arguments &matrix = arguments_of<OPERAND>();
        constexpr bool IS_INDIRECT = Operand<OPERAND>::FLAGS & JG_IS_INDIRECT;
        return (IS_INDIRECT ? indirect_entry(OPERAND, place.batch)
                            : matrix.address + place.batch * matrix.batch_bytes) +
               place.line() * matrix.line_bytes + static_cast<i64>(place.element()) * Operand<OPERAND>::BYTES;
    }

    template <int OPERAND>
    INLINE GlobalAddress address_of(const Cursor &cursor) const {
        return cursor.addresses[OPERAND - JG_D];
    }

    INLINE Cursor cursor_at(const Place &place) const {
        Cursor cursor = {};
        for_each_operand<READ_MATRICES | WRITTEN_MATRICES>([&](auto matrix) {
            constexpr int INDEX = decltype(matrix)::INDEX;
            if (WRITTEN_MATRICES >> INDEX & 1 || reads_matrices())
                cursor.addresses[INDEX - JG_D] = address_of<INDEX>(place);
        });
        return cursor;
    }

    INLINE void move_down(Cursor &cursor, int lines) const {
        for_each_operand<READ_MATRICES | WRITTEN_MATRICES>([&](auto matrix) {
            constexpr int INDEX = decltype(matrix)::INDEX;
            cursor.addresses[INDEX - JG_D] += lines * arguments_of<INDEX>().line_bytes;
        });
    }

    // The address of the vector's or scalar's value that a node loads. A place outside D takes the nearest one.
    template <typename Load>
    INLINE GlobalAddress address_of_value(const Place &place) const {
        using Own = Operand<Load::FIRST>;
        const jg_operand_arguments &vector = arguments_of<Load::FIRST>();
        const int length = Own::KIND == JG_PER_ROW ? output.rows : output.columns;
        const u32 index =
            smaller(Own::KIND == JG_PER_ROW ? place.row : place.column, length - 1) + Load::SECOND * length;
        return vector.address + place.batch * vector.batch_bytes +
               (Own::KIND == JG_SCALAR ? 0 : u64{index} * Own::BYTES);
    }

    // Sets the nodes that load vectors of the KINDS. The lanes run from `place` along a row or down a column.
    template <bool ALONG_ROW, u32 KINDS = VECTOR_KINDS, int LANES>
    INLINE void load_vectors(const Place &place, Values<LANES> &values) const {
        for_each_load<KINDS>([&](auto node, auto operand) {
            using Load = decltype(node);
            using Element = Vector<decltype(operand)::TYPE, 1>;
#pragma unroll
            for (int lane = 0; lane < LANES; ++lane) {
                const GlobalAddress address =
                    address_of_value<Load>(ALONG_ROW ? place.moved(0, lane) : place.moved(lane, 0));
                values.of[lane][Load::INDEX] = Element{load_constant<Element::BYTES>(address)}[0];
            }
        });
    }

    // Evaluates the graph, given `values` with the vectors loaded. The inputs count only if `has_inputs`. Lanes may lie
    // outside D, so only the first `stored_lanes` go into an amax.
    template <int LANES>
    INLINE Outputs<LANES> finish(Values<LANES> &values, const Accumulator (&accumulators)[HALVES][LANES],
                                 int stored_lanes, bool has_inputs = false, const Inputs<LANES> &inputs = {}) {
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane) {
            const Accumulator own[2] = {accumulators[0][lane], accumulators[HALVES - 1][lane]};
            Factor matrices[JG_EPILOGUE_OPERANDS];
            for_each_operand<READ_MATRICES>([&](auto matrix) {
                matrices[decltype(matrix)::INDEX - JG_D] = inputs.template get<decltype(matrix)::INDEX>()[lane];
            });
            evaluate(values.of[lane], own, matrices, has_inputs, lane < stored_lanes);
        }
        Outputs<LANES> outputs;
        for_each_operand<WRITTEN_MATRICES>([&](auto matrix) {
            using Own = decltype(matrix);
            constexpr int PLACE = find_store(Own::INDEX);
            Factor stored[LANES];
#pragma unroll
            for (int lane = 0; lane < LANES; ++lane) stored[lane] = values.of[lane][Node<PLACE>::SECOND];
            outputs.template set<Own::INDEX>(Vector<Own::TYPE, LANES>::from(stored).bytes);
        });
        return outputs;
    }

    // These three take a run along a line of D, which is aligned to its size and lies within D. `Where` is a Place or a
    // Cursor.
    template <int LANES, typename Where>
    INLINE Inputs<LANES> load_inputs(const Where &place) const {
        Inputs<LANES> inputs;
        for_each_operand<READ_MATRICES>([&](auto matrix) {
            using Own = decltype(matrix);
            constexpr int PIECE = PIECE_BYTES<Own, LANES>;
            const GlobalAddress address = address_of<Own::INDEX>(place);
            inputs.template set<Own::INDEX>(
                gather_pieces<LANES * Own::BYTES, PIECE>([&](int byte) { return load_global<PIECE>(address + byte); }));
        });
        return inputs;
    }

    template <int LANES, typename Where>
    INLINE void store_outputs(const Where &place, const Outputs<LANES> &outputs) const {
        for_each_operand<WRITTEN_MATRICES>([&](auto matrix) {
            using Own = decltype(matrix);
            const GlobalAddress address = address_of<Own::INDEX>(place);
            scatter_pieces<PIECE_BYTES<Own, LANES>>(
                outputs.template get<Own::INDEX>().bytes,
                [&](int byte, const auto &piece) { store_global(address + byte, piece); });
        });
    }

    template <int LANES>
    INLINE void store(const Place &place, const Accumulator (&accumulators)[HALVES][LANES]) {
        const Inputs<LANES> inputs = reads_matrices() ? load_inputs<LANES>(place) : Inputs<LANES>{};
        Values<LANES> values;
        load_vectors<D_ROW_MAJOR>(place, values);
        store_outputs(place, finish(values, accumulators, LANES, reads_matrices(), inputs));
    }

    // Prefetches what a tile's epilogue will read, while its accumulators are being computed. Matrices that come by TMA
    // are better left out: their prefetch only delays the first K tiles.
    template <int ROWS, int COLUMNS, int THREADS, bool WITH_MATRICES = true>
    INLINE void prefetch(const Place &origin, int thread) const {
        for_each_load<VECTOR_KINDS>([&](auto node, auto operand) { // a thread for every 8 values
            constexpr int KIND = decltype(operand)::KIND;
            if (8 * thread < (KIND == JG_PER_ROW ? ROWS : KIND == JG_PER_COLUMN ? COLUMNS : 1))
                prefetch_to_l1(address_of_value<decltype(node)>(origin.moved(8 * thread, 8 * thread)));
        });
        if (D_IS_INDIRECT && thread == 0) prefetch_to_l1(arguments_of<JG_D>().address + i64{origin.batch} * 8);
        if (!WITH_MATRICES || !reads_matrices()) return;
        for_each_operand<READ_MATRICES>([&](auto matrix) {
            constexpr int LINES = D_ROW_MAJOR ? ROWS : COLUMNS, STEP = 128 / decltype(matrix)::BYTES;
            constexpr int STEPS = divide_up(D_ROW_MAJOR ? COLUMNS : ROWS, STEP);
#pragma unroll 1
            for (u32 index = thread; index < LINES * STEPS; index += THREADS) {
                const Place place = origin.moved_in_memory(index / STEPS, index % STEPS * STEP);
                if (place.row < end().row && place.column < end().column)
                    prefetch_to_l2(address_of<decltype(matrix)::INDEX>(place));
            }
        });
    }

    // Whole warps call it last.
    template <int PLACE = find_node(JG_NODE_AMAX, ~0u)>
    INLINE void close() const {
        if constexpr (PLACE < NODE_COUNT) raise_amax_at(arguments_of<Node<PLACE>::FIRST>().address, amax);
    }

  private:
    const jg_output_arguments &output;
    Factor factors[JG_D_SCALE - JG_ALPHA + 1];
    int group_end = 0;
    float amax = 0;

    // The entries of an indirect D and C that were found last. Without them each store would wait for a load.
    mutable struct {
        int batch;
        GlobalAddress address;
    } found[JG_C - JG_D + 1];

    INLINE GlobalAddress indirect_entry(int matrix, int batch) const {
        auto &last = found[matrix - JG_D];
        if (last.batch != batch)
            last.batch = batch, last.address = address_in_array(output.operands[matrix - JG_D].address, batch);
        return last.address;
    }

    // Evaluates one element, from node PLACE on. `matrices` has its values by operand, from D on.
    template <int PLACE = 0>
    INLINE void evaluate(Factor (&values)[NODE_COUNT], const Accumulator (&accumulators)[2],
                         const Factor (&matrices)[JG_EPILOGUE_OPERANDS], bool has_inputs, bool is_stored) {
        using Own = Node<PLACE>;
        if constexpr (Own::CODE < JG_OPERATIONS) {
            values[PLACE] = apply_operation<Own::CODE>(values[Own::FIRST], values[Own::SECOND], values[Own::THIRD]);
        } else if constexpr (Own::CODE == JG_NODE_ACCUMULATOR) {
            values[PLACE] = accumulators[Own::FIRST];
        } else if constexpr (Own::CODE == JG_NODE_LITERAL) {
            constexpr u64 BITS = LITERAL_BITS[Own::FIRST];
            values[PLACE] = factor_of(BITS);
        } else if constexpr (Own::CODE == JG_NODE_READS_C) {
            values[PLACE] = has_inputs;
        } else if constexpr (Own::CODE == JG_NODE_AMAX) {
            if (is_stored) amax = greatest_or_nan(amax, magnitude(float(values[Own::SECOND])));
        } else if constexpr (Own::CODE == JG_NODE_OPERAND) {
            if constexpr (Operand<Own::FIRST>::KIND == JG_MATRIX) values[PLACE] = matrices[Own::FIRST - JG_D];
            if constexpr (Operand<Own::FIRST>::KIND == JG_FACTOR) values[PLACE] = factors[Own::FIRST - JG_ALPHA];
        }
        if constexpr (PLACE + 1 < NODE_COUNT)
            evaluate<PLACE + 1>(values, accumulators, matrices, has_inputs, is_stored);
    }

    template <int TYPE = FACTOR_TYPE>
    static INLINE typename Type<TYPE>::Scalar factor_of(u64 bits, u64 imaginary_bits = 0) {
        constexpr int PART = TYPE == CF32 ? F32 : F64;
        if constexpr (is_complex(TYPE))
            return {factor_of<PART>(bits), factor_of<PART>(imaginary_bits)};
        else
            return Vector<TYPE, 64 / Type<TYPE>::BITS>{bit_cast<Bytes<8>>(bits)}[0];
    }
};
