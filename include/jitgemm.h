/* jitgemm: matrix multiplication on NVIDIA GPUs, with kernels generated and tuned for each problem.
 *
 *     jitgemm_runtime *runtime;
 *     jitgemm_open(NULL, &runtime);
 *
 *     jitgemm_problem p = JITGEMM_PROBLEM_INIT;
 *     p.m = m; p.n = n; p.k = k;
 *     p.a.data = x; p.a.type = JITGEMM_BF16; p.a.order = JITGEMM_ROW_MAJOR;
 *     p.b.data = w; p.b.type = JITGEMM_BF16; p.b.order = JITGEMM_COL_MAJOR;
 *     p.d.data = y; p.d.type = JITGEMM_BF16; p.d.order = JITGEMM_ROW_MAJOR;
 *     if (jitgemm_gemm(runtime, &p, stream) != JITGEMM_OK) fprintf(stderr, "%s\n", jitgemm_last_error());
 *
 *     jitgemm_close(runtime);
 *
 * Enums only gain values. The structs that start with their size only gain fields, at their ends, where zero means
 * "off". The library never exits, aborts or prints unasked. */
#ifndef JITGEMM_H
#define JITGEMM_H

#include <stddef.h>
#include <stdint.h>

#define JITGEMM_VERSION_MAJOR 0
#define JITGEMM_VERSION_MINOR 2
#define JITGEMM_VERSION_PATCH 0

#define JITGEMM_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* Every failure but JITGEMM_DEVICE_ERROR leaves D untouched, so the caller can fall back to another library. */
typedef enum jitgemm_status {
    JITGEMM_OK = 0,
    JITGEMM_INVALID_ARGUMENT = 1,
    JITGEMM_UNSUPPORTED = 2,   /* a valid request that this version, or this GPU, cannot serve */
    JITGEMM_NOT_TUNED = 3,     /* no stored choice, where tuning is not allowed */
    JITGEMM_NO_DEVICE = 4,     /* no driver, or no GPU */
    JITGEMM_NO_COMPILER = 5,   /* a kernel had to be compiled, and NVRTC is missing or failed */
    JITGEMM_OUT_OF_MEMORY = 6, /* on the host or the GPU */
    JITGEMM_DEVICE_ERROR = 7   /* the driver reported a failure; D may be partly written */
} jitgemm_status;

/* Zero is no type, so that a forgotten field is refused. */
typedef enum jitgemm_type {
    JITGEMM_F16 = 1,
    JITGEMM_BF16 = 2,
    JITGEMM_F32 = 3,
    JITGEMM_F64 = 4,
    JITGEMM_E4M3 = 5,
    JITGEMM_E5M2 = 6,
    JITGEMM_I8 = 7,
    JITGEMM_U8 = 8,
    JITGEMM_I4 = 9,
    JITGEMM_U4 = 10,
    JITGEMM_B1 = 11,
    JITGEMM_I32 = 12,
    JITGEMM_E2M1 = 13, /* only as packed weights */
    JITGEMM_E8M0 = 14, /* only as their scales: 2 to the power of the byte less 127, and NaN for 255 */
    JITGEMM_CF32 = 15, /* complex: two f32, the real part first */
    JITGEMM_CF64 = 16  /* likewise of two f64 */
} jitgemm_type;

typedef enum jitgemm_order {
    JITGEMM_ROW_MAJOR = 1, /* element (i, j) is at i * ld + j */
    JITGEMM_COL_MAJOR = 2, /* element (i, j) is at j * ld + i */
    JITGEMM_PACKED_V1 = 3, /* for B alone: integer weights and their scales, as jitgemm_pack writes them */
    JITGEMM_PACKED_V2 = 4  /* likewise for weights of e2m1 or e4m3, and for an A of 8 bits */
} jitgemm_order;

/* Precision is the caller's choice, never the tuner's. */
typedef enum jitgemm_math {
    JITGEMM_MATH_DEFAULT = 0, /* inputs at full precision, sums in f32, f64 or i32, one rounding */
    JITGEMM_MATH_TF32 = 1,    /* f32 inputs rounded to tf32 */
    JITGEMM_MATH_SPLIT = 2,   /* the accuracy of f32 or f64, from several narrower tensor-core products */
    JITGEMM_MATH_FAST = 3,    /* fp8 sums stay in the tensor cores, which keep only about 14 bits of them */
    JITGEMM_MATH_XOR = 4      /* 1-bit inputs: count the places that differ, not those where both are 1 */
} jitgemm_math;

typedef enum jitgemm_axis {
    JITGEMM_PER_ROW = 1,   /* m values: value i belongs to row i of D */
    JITGEMM_PER_COLUMN = 2 /* n values: value j belongs to column j of D */
} jitgemm_axis;

typedef enum jitgemm_activation {
    JITGEMM_NO_ACTIVATION = 0,
    JITGEMM_RELU = 1,
    JITGEMM_GELU_TANH = 2, /* the approximation that cuBLASLt and GPT-2 use */
    JITGEMM_GELU_ERF = 3,
    JITGEMM_SILU = 4
} jitgemm_activation;

/* Which elements of an input share a scale. A channel is a row of A or a column of B, and the last five are blocks of
 * so many channels by so much of K. */
typedef enum jitgemm_scaling {
    JITGEMM_NO_SCALES = 0,
    JITGEMM_SCALE_TENSOR = 1,
    JITGEMM_SCALE_CHANNEL = 2,
    JITGEMM_SCALE_1X32 = 3,
    JITGEMM_SCALE_1X64 = 4,
    JITGEMM_SCALE_1X128 = 5,
    JITGEMM_SCALE_128X128 = 6,
    JITGEMM_SCALE_1X16 = 7
} jitgemm_scaling;

/* As an input's batch_stride: every batch entry reads the same matrix. */
#define JITGEMM_BROADCAST INT64_MIN

/* Matrices are in device memory, aligned to their element. Strides count elements, and 0 means packed. Elements of 4
 * bits or 1 bit fill each byte from its lowest bit up, and their strides must end on a byte. */
typedef struct jitgemm_input {
    const void *data;
    jitgemm_type type;
    jitgemm_order order;
    int64_t ld;
    int64_t batch_stride;
} jitgemm_input;

typedef struct jitgemm_output {
    void *data;
    jitgemm_type type;
    jitgemm_order order;
    int64_t ld;
    int64_t batch_stride;
} jitgemm_output;

/* Consecutive values in device memory, one for each row or column of D. */
typedef struct jitgemm_vector {
    const void *data;
    jitgemm_type type;
    jitgemm_axis axis;
    int64_t batch_stride; /* with 0 the whole batch shares them */
} jitgemm_vector;

/* What the elements of an input are multiplied by, in device memory. The scales of blocks form a matrix that has one
 * element where the input has a block; `order` and `ld` are for that matrix alone. */
typedef struct jitgemm_scales {
    const float *data;
    jitgemm_scaling scaling;
    jitgemm_order order;
    int64_t ld;
    int64_t batch_stride; /* with 0 the whole batch shares them */
} jitgemm_scales;

/* How many values an operand of an epilogue has, for each batch entry. */
typedef enum jitgemm_extent {
    JITGEMM_EXTENT_ROW = 1,    /* m: value i belongs to row i of D */
    JITGEMM_EXTENT_COLUMN = 2, /* n: value j belongs to column j of D */
    JITGEMM_EXTENT_SCALAR = 3,
    JITGEMM_EXTENT_MATRIX = 4 /* m x n, in D's order */
} jitgemm_extent;

/* What a name in an epilogue stands for: values of a floating type in device memory. The call writes those that the
 * epilogue gives to store() or amax(). */
typedef struct jitgemm_operand {
    const char *name;
    const void *data;
    jitgemm_type type;
    jitgemm_extent extent;
    int64_t ld;           /* of a matrix; 0 for packed */
    int64_t batch_stride; /* as a jitgemm_input's for a matrix, and as a jitgemm_vector's for the rest */
} jitgemm_operand;

/* A checked program that turns each element of the product into one of D. docs/epilogues.md has the language. */
typedef struct jitgemm_epilogue jitgemm_epilogue;

/* D[m,n] = activation(alpha * A[m,k] * B[k,n] + beta * C + bias), for each of `batch` entries, rounded once.
 *
 * An empty D does nothing, except that an amax becomes 0. With k = 0 or alpha = 0, A, B and their scales are not read;
 * with beta = 0, C is not read. Matrices may interleave in memory, but no element of D may be another batch entry's or
 * an input's, unless C is D. Every field after `d` is optional, and off while it is all zero. */
typedef struct jitgemm_problem {
    uint32_t struct_size; /* set by JITGEMM_PROBLEM_INIT */
    jitgemm_math math;
    int64_t m, n, k, batch;
    double alpha, beta; /* applied in f32, or in D's type where that is f64, complex or i32 (then whole numbers) */
    jitgemm_input a, b;
    jitgemm_output d;

    jitgemm_input c;     /* in D's order; without one, C is D */
    jitgemm_vector bias; /* of D's type, or the one that alpha is applied in; f16, bf16 or f32 for an fp8 D */
    jitgemm_activation activation;

    /* 1 if B has 2 n columns, those of a gate and then those of an up projection, as have its scales and a bias by
     * column. Then D = activation(alpha * A * gate + bias) * (alpha * A * up + bias) + beta * C. */
    int32_t gated;

    /* For 8-bit A and B. Packed weights hold their own scales, and set b_scales.scaling alone. */
    jitgemm_scales a_scales, b_scales;
    const float *d_scale; /* in device memory: what the result is multiplied by before it becomes an fp8 D */

    /* In device memory, and of the type that they are applied in: each takes the place of alpha or beta. Where alpha
     * turns out to be 0, the values of A and B do not count, but both must be there. */
    const void *device_alpha, *device_beta;

    /* batch + 1 numbers in device memory. A, C and D are then one row-major matrix each, and their rows from
     * group_offsets[i] up to group_offsets[i + 1] go with batch entry i of B. Rows in no group stay as they are. An
     * offset is raised to 0 and to those before it, and lowered to m. */
    const int32_t *group_offsets;

    /* Device memory that the call may overwrite until its work on the stream is done. With NULL the library uses its
     * own. Too little gives a slower kernel, never an error. */
    void *workspace;
    int64_t workspace_bytes;
    int64_t workspace_is_optional; /* 1: where `workspace` is too little for full speed, the library uses its own */

    /* A program that takes the place of beta, c, bias, activation, d_scale and device_beta, which must then be off.
     * Each name in it needs one of `operands`, in any order. Neither has to outlive the call. */
    const jitgemm_epilogue *epilogue;
    const jitgemm_operand *operands;
    int64_t operand_count;

    /* With groups, and an A of f16 or bf16: m numbers in device memory. Row i of A is then row a_row_indices[i] of the
     * a_rows rows that `a` holds. An index is raised to 0, and lowered to the last row. */
    const int32_t *a_row_indices;
    int64_t a_rows;

    /* 1 if the data of A, B, D and any C are each an array of `batch` pointers in device memory, one for each entry.
     * Each pointer needs only its element's alignment, and the batch strides are 0. */
    int64_t pointer_arrays;

    /* For complex types. A conjugate transpose is the other order, with a 1 here. */
    double alpha_imaginary, beta_imaginary;
    int32_t conjugate_a, conjugate_b;

    /* 1 if group_offsets holds only each group's end, as a running sum of their sizes does. The first starts at 0. */
    int64_t group_offsets_are_ends;
} jitgemm_problem;

/* One of the experts' two matrices, as the fields of those names in a grouped product with a batch entry for each
 * expert. The experts share scales or a bias whose batch_stride is 0. */
typedef struct jitgemm_experts {
    jitgemm_input b;
    jitgemm_scales b_scales;
    jitgemm_vector bias;
} jitgemm_experts;

/* A layer of experts. Row t of Y is the sum over j, in order and in f32, of expert_weights[t, j] times
 *
 *     activation(X[t] * up[e] + its bias) * down[e] + its bias,    where e = expert_ids[t, j].
 *
 * Both products are rounded to X's type. An id that is no expert's adds nothing. All is in device memory. */
typedef struct jitgemm_moe_problem {
    uint32_t struct_size; /* set by JITGEMM_MOE_PROBLEM_INIT */
    jitgemm_math math;
    int64_t tokens, hidden, intermediate, experts, top_k;

    jitgemm_input x;  /* tokens x hidden, row-major, of f16, bf16 or f32 */
    jitgemm_output y; /* likewise; it may be X, and shares no other element with any input */

    const void *expert_ids;       /* tokens x top_k signed integers, row-major and packed */
    int64_t id_bytes;             /* 4, as JITGEMM_MOE_PROBLEM_INIT sets it, or 8 */
    jitgemm_input expert_weights; /* tokens x top_k, of f16, bf16 or f32 */

    jitgemm_experts up;   /* hidden x intermediate, or with twice the columns if gated */
    jitgemm_experts down; /* intermediate x hidden */

    /* As in jitgemm_problem, for the product with `up`. A program only reads, and only columns and scalars. */
    int32_t gated;
    jitgemm_activation activation;
    const jitgemm_epilogue *epilogue;
    const jitgemm_operand *operands;
    int64_t operand_count;

    /* Unless both are 0, each product's A is first quantised, as by jitgemm_quantize. */
    jitgemm_type a_type;
    jitgemm_scaling a_scaling;

    /* With NULL the library uses its own. With less than jitgemm_moe_workspace_size, tokens go in several passes. */
    void *workspace;
    int64_t workspace_bytes;
} jitgemm_moe_problem;

typedef enum jitgemm_log_level {
    JITGEMM_LOG_OFF = 1,
    JITGEMM_LOG_WARN = 2, /* what went wrong without failing a call, such as a database that cannot be written */
    JITGEMM_LOG_INFO = 3, /* a line for each problem: what was chosen, and how */
    JITGEMM_LOG_DEBUG = 4 /* a line for each candidate */
} jitgemm_log_level;

/* How many candidates a first call compiles and races. */
typedef enum jitgemm_effort {
    JITGEMM_EFFORT_QUICK = 1,
    JITGEMM_EFFORT_DEFAULT = 2,
    JITGEMM_EFFORT_EXHAUSTIVE = 3
} jitgemm_effort;

/* What happens to a problem that has no measured choice. */
typedef enum jitgemm_tune {
    JITGEMM_TUNE_FIRST_CALL = 1, /* its first call tunes it */
    JITGEMM_TUNE_BACKGROUND = 2, /* a thread tunes it once that pays, and its bits stay those of the first call */
    JITGEMM_TUNE_NEVER = 3,      /* calls run the stored choice, else a neighbour's, else the cost model's */
    JITGEMM_TUNE_STRICT = 4      /* nothing is compiled either: without a choice or neighbour, JITGEMM_NOT_TUNED */
} jitgemm_tune;

/* Zero leaves a switch to its variable. */
typedef enum jitgemm_switch { JITGEMM_OFF = -1, JITGEMM_ON = 1 } jitgemm_switch;

/* Gets one message, with no line break at its end. It may run on several threads at once, the library's own among them,
 * and must not call the library. */
typedef void (*jitgemm_log_callback)(void *context, jitgemm_log_level level, const char *message);

/* As workspace_limit_bytes: the library allocates no workspace. */
#define JITGEMM_NO_WORKSPACE INT64_MIN

/* A field left at zero takes the environment variable named beside it, then the default. Strings are copied. */
typedef struct jitgemm_options {
    uint32_t struct_size;  /* set by JITGEMM_OPTIONS_INIT */
    jitgemm_log_level log; /* JITGEMM_LOG: off, warn, info or debug; off by default, or warn with a log_callback */
    const char *db;        /* JITGEMM_DB: the database; by default jitgemm/tuning.db in the XDG cache folder */

    /* JITGEMM_FORCE: a family, knobs or both, as in "hopper,tile_n=128". The rest is tuned as usual, and stored
     * choices are neither used nor changed. Family and knob names may change between releases. */
    const char *force;

    jitgemm_effort effort; /* JITGEMM_EFFORT: quick, default or exhaustive */
    int32_t budget_ms;     /* JITGEMM_BUDGET_MS: a search settles for the best so far after this long */

    /* JITGEMM_WORKSPACE_LIMIT_BYTES: for each stream, and for all graphs of a context together; 256 MiB by default */
    int64_t workspace_limit_bytes;

    const char *seed_db; /* JITGEMM_SEED_DB: up to 8 databases that are only read, with colons between them */
    jitgemm_tune tune;   /* JITGEMM_TUNE: first-call (default), background, never or strict */

    /* JITGEMM_REPRODUCIBLE: 0 (default) or 1. The bits of a row of D then depend neither on the kernel that won, nor on
     * m, the batch, the other rows or alignments. */
    jitgemm_switch reproducible;

    /* JITGEMM_RECORD_MISSES: 0 (default) or 1. Lists problems without a stored choice in the database. */
    jitgemm_switch record_misses;
    int32_t reserved; /* zero */

    jitgemm_log_callback log_callback; /* takes the place of stderr */
    void *log_context;

    /* JITGEMM_NATIVE_ONLY: 0 (default) or 1. A GPU that has no kernels of its own, which today is any but
     * Hopper, is then JITGEMM_UNSUPPORTED. For callers that have another library to turn to. */
    jitgemm_switch native_only;
    int32_t reserved_2; /* zero */
} jitgemm_options;

/* clang-format off */
#ifdef __cplusplus
#define JITGEMM_PROBLEM_INIT \
    {sizeof(jitgemm_problem), {}, 0, 0, 0, 1, 1.0, 0.0, {}, {}, {}, {}, {}, {}, 0, {}, {}, {}, {}, {}, {}, {}, 0, 0, \
     {}, {}, 0, {}, 0, 0, 0.0, 0.0, 0, 0, 0}
#define JITGEMM_MOE_PROBLEM_INIT \
    {sizeof(jitgemm_moe_problem), {}, 0, 0, 0, 0, 0, {}, {}, {}, 4, {}, {}, {}, 0, {}, {}, {}, 0, {}, {}, {}, 0}
#define JITGEMM_OPTIONS_INIT {sizeof(jitgemm_options), {}, {}, {}, {}, 0, 0, {}, {}, {}, {}, 0, {}, {}, {}, 0}
#else
#define JITGEMM_PROBLEM_INIT {.struct_size = sizeof(jitgemm_problem), .batch = 1, .alpha = 1.0}
#define JITGEMM_MOE_PROBLEM_INIT {.struct_size = sizeof(jitgemm_moe_problem), .id_bytes = 4}
#define JITGEMM_OPTIONS_INIT {.struct_size = sizeof(jitgemm_options)}
#endif
/* clang-format on */

/* One runtime serves all threads and GPUs. */
typedef struct jitgemm_runtime jitgemm_runtime;

/* Needs neither a GPU nor NVRTC, and touches no database yet, except that strict mode checks its seeds. `options` may
 * be NULL. On failure *runtime is NULL. */
JITGEMM_API jitgemm_status jitgemm_open(const jitgemm_options *options, jitgemm_runtime **runtime);

/* Call it once no thread uses the runtime, and before destroying the contexts that it ran in. Work already queued
 * completes, and captured graphs stay valid. A search in the background is abandoned. NULL is allowed. */
JITGEMM_API void jitgemm_close(jitgemm_runtime *runtime);

/* Queues the product on `stream`, a CUstream or cudaStream_t, in that stream's context. NULL is the legacy stream of
 * the current context, or of D's where the thread has none. The caller's current context is left as it was.
 *
 * By default the first call for a problem tunes it, unless the database has a choice; later calls only launch. While
 * the stream is being captured nothing is tuned: the call takes the stored choice, a neighbour's or the cost model's.
 */
JITGEMM_API jitgemm_status jitgemm_gemm(jitgemm_runtime *runtime, const jitgemm_problem *problem, void *stream);

/* Does all that a first call would, except multiply. Afterwards calls for the problem in this stream's context compile,
 * load, free and wait for nothing.
 *
 * Pointers are not followed, and only their alignment counts: NULL stands for an aligned one, except in device_alpha,
 * device_beta and group_offsets, where it means "off". A thread without a context that gives neither a stream nor D
 * gets the first GPU's primary context. */
JITGEMM_API jitgemm_status jitgemm_prepare(jitgemm_runtime *runtime, const jitgemm_problem *problem, void *stream);

/* Queues a layer of experts. The host never reads the ids, so the call can be captured, and new ids need no tuning. */
JITGEMM_API jitgemm_status jitgemm_moe(jitgemm_runtime *runtime, const jitgemm_moe_problem *problem, void *stream);

/* As jitgemm_prepare. Give it the workspace_bytes that the calls will have. */
JITGEMM_API jitgemm_status jitgemm_moe_prepare(jitgemm_runtime *runtime, const jitgemm_moe_problem *problem,
                                               void *stream);

/* What takes all tokens in one pass, at an address that is a multiple of 256. Pointers are not followed. */
JITGEMM_API jitgemm_status jitgemm_moe_workspace_size(const jitgemm_moe_problem *problem, int64_t *bytes);

/* Queues the quantising of `source`, m x k of f16, bf16 or f32, into `target`, of e4m3 or i8. Both are row-major.
 * `scaling` is JITGEMM_SCALE_CHANNEL or JITGEMM_SCALE_1X128, and `scales` gets an f32 for each row or block: it is m x
 * 1 or m x ceil(k / 128), in either order. The three must not overlap. A product takes the results as `a` and
 * `a_scales`.
 */
JITGEMM_API jitgemm_status jitgemm_quantize(jitgemm_runtime *runtime, int64_t m, int64_t k, const jitgemm_input *source,
                                            const jitgemm_output *target, jitgemm_scaling scaling,
                                            const jitgemm_output *scales, void *stream);

/* For a program that cannot have a kernel loaded while its own are running, and cannot prepare. Loads all of this
 * build's ready kernels into the stream's context. From then on the runtime serves every call with one of those, or
 * returns JITGEMM_NOT_TUNED: it uses no database, and compiles, loads, times and frees nothing.
 *
 * Call it before the runtime's first problem, and once for each further context. It creates no context. It is
 * JITGEMM_UNSUPPORTED, and changes nothing, in strict mode, with forced knobs, and where the build has no ready kernels
 * for the GPU. */
JITGEMM_API jitgemm_status jitgemm_load_ready(jitgemm_runtime *runtime, void *stream);

/* Parses text such as "gelu(acc + bias) * gate + residual", in which `acc` is alpha times the scaled product. It needs
 * no runtime and no GPU, and all threads may share the result. A bad program is JITGEMM_INVALID_ARGUMENT, with its
 * position and cause in the message, and *epilogue is then NULL. */
JITGEMM_API jitgemm_status jitgemm_epilogue_create(const char *text, jitgemm_epilogue **epilogue);

/* Queued work, captured graphs and tuned choices are not affected. NULL is allowed. */
JITGEMM_API void jitgemm_epilogue_destroy(jitgemm_epilogue *epilogue);

/* Weights of 4 or 8 bits for an A of f16 or bf16, and of 4 bits for one of e4m3 or i8, are packed once. These calls
 * read from `problem` only what the packed bytes depend on: n, k, batch, gated, a.type, b.type, b.order and
 * b_scales.scaling. */
JITGEMM_API jitgemm_status jitgemm_packed_size(const jitgemm_problem *problem, int64_t *bytes);

/* Everything here is in host memory. `weights` has B's type and sizes, and `scales` an element for each block of it.
 *
 *     b.type            scaling                  scales                  extras
 *     i4, u4, i8, u8    channel, 1x32 to 1x128   A's type                zero points of B's type, or NULL
 *     e2m1 as MXFP4     1x32                     e8m0                    NULL
 *     e2m1 as NVFP4     1x16                     e4m3                    the tensor's f32 scale; two if gated
 *     e4m3              any but 1x16             f32, f16, bf16, e8m0    NULL
 *
 * For an 8-bit A, the scales of integers are f32, f16 or bf16.
 * Copy the result to a device address that is a multiple of 16. */
JITGEMM_API jitgemm_status jitgemm_pack(const jitgemm_problem *problem, const jitgemm_input *weights,
                                        const jitgemm_input *scales, const jitgemm_input *extras, void *packed,
                                        int64_t packed_bytes);

/* Queues the same on `stream`, for data in device memory, and gives the same bytes. `packed` is a multiple of 16, and
 * shares no byte with a source. */
JITGEMM_API jitgemm_status jitgemm_pack_on_device(jitgemm_runtime *runtime, const jitgemm_problem *problem,
                                                  const jitgemm_input *weights, const jitgemm_input *scales,
                                                  const jitgemm_input *extras, void *packed, int64_t packed_bytes,
                                                  void *stream);

typedef enum jitgemm_origin {
    JITGEMM_FROM_DATABASE = 1,
    JITGEMM_FROM_TUNER = 2,     /* of this runtime */
    JITGEMM_FROM_NEIGHBOUR = 3, /* a stored problem of about the same size */
    JITGEMM_FROM_MODEL = 4,     /* the cost model */
    JITGEMM_FROM_RULES = 5      /* there is nothing to multiply, and so nothing to choose */
} jitgemm_origin;

/* In rising rank. */
typedef enum jitgemm_state {
    JITGEMM_ESTIMATED = 1,   /* not timed for this problem on this model of GPU */
    JITGEMM_PROVISIONAL = 2, /* timed while other work ran on the GPU */
    JITGEMM_MEASURED = 3,
    JITGEMM_PINNED = 4
} jitgemm_state;

typedef struct jitgemm_choice {
    int64_t workspace_bytes; /* for full speed, at an address that is a multiple of 256 */
    double time_us;          /* 0 if it was not timed */
    jitgemm_origin origin;
    jitgemm_state state;
    int32_t is_final;  /* 0 while it stands in for a choice that is still to be tuned */
    char kernel[1020]; /* the family and its knobs, as in `force`; empty for JITGEMM_FROM_RULES */
} jitgemm_choice;

/* Tells what serves a problem that has been prepared or called, and is JITGEMM_NOT_TUNED for any other. It takes
 * pointers as jitgemm_prepare does, and never loads or waits. In background mode it has the problem tuned soon. */
JITGEMM_API jitgemm_status jitgemm_query(jitgemm_runtime *runtime, const jitgemm_problem *problem, void *stream,
                                         jitgemm_choice *choice);

/* All but the last two count from jitgemm_open. */
typedef enum jitgemm_counter {
    JITGEMM_COUNT_HITS = 1,     /* calls and preparations that found their plan in memory */
    JITGEMM_COUNT_MISSES = 2,   /* those that did not */
    JITGEMM_COUNT_MISS_US = 3,  /* the time for which those held up their threads */
    JITGEMM_COUNT_COMPILES = 4, /* of kernels */
    JITGEMM_COUNT_TUNES = 5,    /* searches that found a winner */
    JITGEMM_COUNT_TUNE_US = 6,  /* the time that searches took, with their compiling, in the background too */
    JITGEMM_COUNT_PLANS = 7,    /* in memory now */
    JITGEMM_COUNT_MODULES = 8   /* loaded now */
} jitgemm_counter;

/* -1 for a counter that this version lacks, or a NULL runtime. */
JITGEMM_API int64_t jitgemm_count(const jitgemm_runtime *runtime, jitgemm_counter counter);

/* Why this thread's last failed call failed. Valid until the thread's next call into the library. */
JITGEMM_API const char *jitgemm_last_error(void);

/* A constant text such as "invalid argument". */
JITGEMM_API const char *jitgemm_status_name(jitgemm_status status);

/* The library's version, as in "0.2.0". */
JITGEMM_API const char *jitgemm_version(void);

#ifdef __cplusplus
}
#endif
#endif
