// Applies an epilogue to a bare product in workspace. The graph, the operands' types and all alignments are run-time
// arguments, so one cubin serves every epilogue. It takes each operation and each conversion from the parts that
// Epilogue::finish uses, and so gives the same bits.
//
// Recipe: ACCUMULATOR_TYPE, FACTOR_TYPE, and INDIRECT for D and C.
#include <arguments/interpreter.h>
#include <parts/amax.cuh>
#include <parts/indirect.cuh>
#include <parts/operations.cuh>

constexpr int THREADS = JG_INTERPRETER_THREADS;
using Factor = Type<FACTOR_TYPE>::Scalar;
constexpr int LANES = JG_INTERPRETER_BYTES / sizeof(Factor);
using Values = Factor[LANES];

// Calls visit(Vector<TYPE, 1>{}) for a type that an operand can have.
template <int FACTOR = FACTOR_TYPE, typename Visit>
INLINE void with_type(int type, const Visit &visit) {
    if constexpr (FACTOR == I32) {
        visit(Vector<I32, 1>{});
    } else {
        switch (type) {
        case F16: return visit(Vector<F16, 1>{});
        case BF16: return visit(Vector<BF16, 1>{});
        case F32: return visit(Vector<F32, 1>{});
        case F64: return visit(Vector<F64, 1>{});
        case E4M3: return visit(Vector<E4M3, 1>{});
        case E5M2: return visit(Vector<E5M2, 1>{});
        default: return visit(Vector<I8, 1>{});
        }
    }
}

// Integers have only the operations that a problem's fields need.
template <int CODE, typename Number>
INLINE void apply(Number (&values)[LANES], const Values &first, const Values &second, const Values &third) {
    if constexpr (FACTOR_TYPE != I32 || CODE == JG_OP_MULTIPLY || CODE == JG_OP_FMA || CODE == JG_OP_SELECT ||
                  CODE == JG_OP_RELU) {
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane)
            values[lane] = apply_operation<CODE, Number>(first[lane], second[lane], third[lane]);
    }
}

// A thread's elements, which lie a warp apart along one line of D.
class Interpreter {
  public:
    INLINE Interpreter(const jg_interpreter_arguments &arguments, u32 run) : arguments(arguments) {
        const Division along = divide(run, arguments.runs_per_line);
        const Division matrix = divide(along.quotient, arguments.lines_per_matrix);
        product = arguments.product + along.quotient * arguments.product_line_bytes;
        batch = matrix.quotient;
        line = matrix.remainder;
        first_element = along.remainder * LANES * WARP_THREADS + u32(thread_index()) % WARP_THREADS;
        elements_left = (arguments.is_row_major ? arguments.d.columns : arguments.d.rows) - first_element;
    }

    INLINE void evaluate(int place) const {
        const jg_node node = arguments.nodes[place];
        Values values = {};
        if (node.code < JG_OPERATIONS)
            operate(node, values);
        else if (node.code == JG_NODE_ACCUMULATOR)
            load<Vector<ACCUMULATOR_TYPE, 1>>(product, true, values);
        else if (node.code == JG_NODE_LITERAL)
            repeat(factor_of(arguments.literal_bits[node.arguments[0]]), values);
        else if (node.code == JG_NODE_READS_C)
            repeat(factor(JG_BETA) != 0, values);
        else if (node.code == JG_NODE_OPERAND)
            load_operand(node.arguments[0], values);
        store_shared(slot(place), Vector<FACTOR_TYPE, LANES>::from(values).bytes);
    }

    // Comes after all nodes are evaluated, since an output may lie over an input. It takes the whole warp.
    INLINE void write(int place) const {
        const jg_node node = arguments.nodes[place];
        if (node.code != JG_NODE_STORE && node.code != JG_NODE_AMAX) return;
        Values values;
        recall(node.arguments[1], values);
        if (node.code == JG_NODE_AMAX) return raise_amax(node.arguments[0], values);
        with_type(arguments.operands[node.arguments[0] - JG_D].type, [&](auto element) {
            using Element = decltype(element);
            const GlobalAddress start = line_of(node.arguments[0]) + i64{first_element} * Element::BYTES;
#pragma unroll
            for (int lane = 0; lane < LANES; ++lane)
                if (has(lane))
                    store_global(start + lane * WARP_THREADS * Element::BYTES, Element::from({values[lane]}).bytes);
        });
    }

  private:
    const jg_interpreter_arguments &arguments;
    GlobalAddress product; // this line of it
    int batch, line, first_element, elements_left;

    INLINE bool has(int lane) const {
        return lane * WARP_THREADS < elements_left;
    }

    static INLINE SharedAddress slot(int place) {
        return shared_base() + (place * THREADS + thread_index()) * JG_INTERPRETER_BYTES;
    }

    static INLINE void recall(int place, Values &values) {
        const Vector<FACTOR_TYPE, LANES> kept = {load_shared<JG_INTERPRETER_BYTES>(slot(place))};
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane) values[lane] = kept[lane];
    }

    static INLINE void repeat(Factor value, Values &values) {
#pragma unroll
        for (Factor &own : values) own = value;
    }

    static INLINE Factor factor_of(u64 bits) {
        return Vector<FACTOR_TYPE, 8 / sizeof(Factor)>{bit_cast<Bytes<8>>(bits)}[0];
    }

    // An argument that the operation lacks is node 0, which is no operation and so comes first.
    static INLINE void operate(const jg_node &node, Values &values) {
        Values first, second, third;
        recall(node.arguments[0], first);
        recall(node.arguments[1], second);
        recall(node.arguments[2], third);
        switch (node.code) {
#define APPLY(id, ...)                                                                                                 \
    case JG_OP_##id: return apply<JG_OP_##id>(values, first, second, third);
            JG_FOR_OPERATIONS(APPLY)
#undef APPLY
        }
    }

    INLINE Factor factor(int operand) const {
        const GlobalAddress address = arguments.d.operands[operand - JG_D].address;
        if (address) return Vector<FACTOR_TYPE, 1>{load_global<sizeof(Factor)>(address)}[0];
        return operand == JG_D_SCALE ? Factor(1) : factor_of(arguments.d.factor_bits[operand - JG_ALPHA]);
    }

    INLINE GlobalAddress entry_of(int operand) const {
        const jg_operand_arguments &own = arguments.d.operands[operand - JG_D];
        return own.address + batch * own.batch_bytes;
    }

    INLINE GlobalAddress line_of(int matrix) const {
        const jg_operand_arguments &own = arguments.d.operands[matrix - JG_D];
        return (INDIRECT ? address_in_array(own.address, batch) : entry_of(matrix)) + line * own.line_bytes;
    }

    // Loads the values that go with this thread's elements from a line, or else repeats the one at `start`.
    template <typename Element>
    INLINE void load(GlobalAddress start, bool is_line, Values &values) const {
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane) {
            const i64 index = is_line ? first_element + lane * WARP_THREADS : 0;
            if (has(lane)) values[lane] = Element{load_global<Element::BYTES>(start + index * Element::BYTES)}[0];
        }
    }

    INLINE void load_operand(int operand, Values &values) const {
        const jg_operand_form form = arguments.operands[operand - JG_D];
        if (form.kind == JG_FACTOR) return repeat(factor(operand), values);
        if (operand == JG_C && factor(JG_BETA) == 0) return;
        const bool is_for_lines = form.kind == (arguments.is_row_major ? JG_PER_ROW : JG_PER_COLUMN);
        with_type(form.type, [&](auto element) {
            using Element = decltype(element);
            const GlobalAddress start = form.kind == JG_MATRIX ? line_of(operand) : entry_of(operand);
            load<Element>(start + (is_for_lines ? i64{line} * Element::BYTES : 0),
                          !is_for_lines && form.kind != JG_SCALAR, values);
        });
    }

    INLINE void raise_amax(int operand, const Values &values) const {
        float amax = 0;
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane)
            if (has(lane)) amax = greatest_or_nan(amax, magnitude(float(values[lane])));
        raise_amax_at(arguments.d.operands[operand - JG_D].address, amax);
    }
};

KERNEL(jitgemm_interpreter, jg_interpreter_arguments, THREADS, 1) {
    const u32 run = u32(block_index()) * (THREADS / WARP_THREADS) + u32(thread_index()) / WARP_THREADS;
    wait_for_previous_kernel();
    let_next_kernel_start();
    if (run >= arguments.runs) return;
    const Interpreter interpreter(arguments, run);
#pragma unroll 1
    for (int place = 0; place < arguments.node_count; ++place) interpreter.evaluate(place);
#pragma unroll 1
    for (int place = 0; place < arguments.node_count; ++place) interpreter.write(place);
}
