#include "core/pack.h"

#include "core/validate.h"
#include "core/validate_parts.h"
#include "core/weights.h"

#include <inttypes.h>

static jitgemm_status validate_format(const jitgemm_problem *given, jg_key *key, jg_error *error) {
    if (!given) return JG_INVALID(error, "problem is NULL");
    jitgemm_problem p;
    JG_TRY(jg_validate_problem_struct(given, &p, error));
    if (!jg_order_is_packed(p.b.order))
        return JG_INVALID(error,
                          "b.order is %d: set it to the format to pack in, JITGEMM_PACKED_V1 or JITGEMM_PACKED_V2",
                          (int)p.b.order);
    const jitgemm_problem relevant = {
        .n = p.n,
        .k = p.k,
        .batch = p.batch,
        .a = {.type = p.a.type, .order = JITGEMM_ROW_MAJOR},
        .b = {.type = p.b.type, .order = p.b.order},
        .d = {.type = JITGEMM_F32, .order = JITGEMM_ROW_MAJOR},
        .gated = p.gated,
        .b_scales = {.scaling = p.b_scales.scaling},
    };
    JG_TRY(jg_validate_key(&relevant, key, error));

    jg_key one_column = *key;
    one_column.n = 1;
    const double column_bytes = (double)jg_weights_layout_of(&one_column, JG_B).used_bytes;
    if ((double)jg_max(p.batch, 1) * (double)p.n * column_bytes < (double)JG_SPAN_LIMIT_BYTES) return JITGEMM_OK;
    return JG_INVALID(error,
                      "n is %" PRId64 ", k is %" PRId64 " and batch is %" PRId64
                      ": the packed weights would pass the limit of 2^40 bytes",
                      p.n, p.k, p.batch);
}

jitgemm_status jg_packed_size(const jitgemm_problem *given, int64_t *bytes, jg_error *error) {
    jg_key key;
    if (!bytes) return JG_INVALID(error, "bytes is NULL");
    *bytes = 0;
    JG_TRY(validate_format(given, &key, error));
    *bytes = key.batch * jg_weights_layout_of(&key, JG_B).entry_bytes;
    return JITGEMM_OK;
}

static jg_float_format float_format_of(jitgemm_type type) {
    const jg_type_facts *facts = &jg_types[type];
    const int has_sign = type != JITGEMM_E8M0;
    const unsigned magnitudes = 1U << (facts->bits - has_sign);
    return (jg_float_format){facts->bits, facts->fraction_bits, jg_type_bias(type), has_sign,
                             magnitudes - (facts->kind == JG_FLOAT ? 1U << facts->fraction_bits : 1)};
}

/* What one of the caller's matrices must be. */
typedef struct wanted_source {
    const char *name;
    unsigned types; /* a bit for each */
    int64_t rows, columns;
} wanted_source;

static jitgemm_status validate_source(wanted_source wanted, const jitgemm_input *given, int64_t batch,
                                      jg_pack_source *source, jg_error *error) {
    if (!given) return JG_INVALID(error, "%s is NULL", wanted.name);
    JG_TRY(jg_validate_format(wanted.name, given, &(jg_format){0}, error));
    if (!(wanted.types >> given->type & 1))
        return JG_INVALID(error, "%s.type is %s: for these weights it must be %s", wanted.name,
                          jg_type_name(given->type), jg_type_list(wanted.types).text);
    const bool is_row_major = given->order == JITGEMM_ROW_MAJOR;
    const jg_extent extent =
        is_row_major ? (jg_extent){wanted.columns, wanted.rows} : (jg_extent){wanted.rows, wanted.columns};
    jg_storage storage = {0};
    JG_TRY(jg_validate_strides(wanted.name, given, extent, batch, &storage, error));
    *source = (jg_pack_source){(uintptr_t)given->data, is_row_major ? storage.ld : 1, is_row_major ? 1 : storage.ld,
                               storage.batch_stride, .format = float_format_of(given->type)};
    const bool is_empty = wanted.rows == 0 || wanted.columns == 0 || batch == 0;
    return is_empty ? JITGEMM_OK : jg_validate_pointer(wanted.name, ".data", given->data, given->type, error);
}

static jitgemm_status validate_extras(const jitgemm_input *given, const jg_key *key, jg_pack_arguments *job,
                                      jg_error *error) {
    if (job->code.kind == JG_NVFP4_WEIGHTS && given)
        return validate_source((wanted_source){"tensor_scales", 1U << JITGEMM_F32, 1, 1 + jg_key_is_gated(key)}, given,
                               key->batch, &job->tensor_scales, error);
    if (job->code.kind == JG_NVFP4_WEIGHTS)
        return JG_INVALID(error, "extras is NULL: NVFP4 needs its tensor's scale there, which is one f32");
    if (!given) return JITGEMM_OK;
    if (job->code.kind != JG_INTEGER_WEIGHTS)
        return JG_INVALID(error, "extras is set: only integers have zero points, and only NVFP4 a second scale");
    return validate_source((wanted_source){"zero_points", 1U << key->formats[JG_B].type, job->groups, job->channels},
                           given, key->batch, &job->zero_points, error);
}

static jitgemm_status validate_sources(const jg_pack_request *request, const jg_key *key, jg_pack_arguments *job,
                                       jg_error *error) {
    const jitgemm_scaling scaling = key->fusions[JG_B].scaling;
    const unsigned own_types = jg_weight_format_of(key, JG_B)->scale_types;
    const wanted_source weights = {"weights", 1U << key->formats[JG_B].type, key->k, job->channels};
    const wanted_source scales = {"scales", own_types ? own_types : 1U << key->formats[JG_A].type, job->groups,
                                  jg_key_scale_counts(key, JG_B).across_channels};
    JG_TRY(validate_source(weights, request->weights, key->batch, &job->weights, error));
    JG_TRY(validate_source(scales, request->scales, key->batch, &job->scales, error));
    job->scales.channel_shift =
        scaling == JITGEMM_SCALE_TENSOR ? JG_WHOLE_SHIFT : __builtin_ctz((unsigned)jg_scaling_width(scaling));
    return validate_extras(request->extras, key, job, error);
}

jitgemm_status jg_pack_describe(const jg_pack_request *request, jg_pack_arguments *job, jg_error *error) {
    jg_key key;
    JG_TRY(validate_format(request->problem, &key, error));
    const jg_weights_layout layout = jg_weights_layout_of(&key, JG_B);
    const jitgemm_type type = key.formats[JG_B].type;
    *job = (jg_pack_arguments){
        .n = key.n,
        .k = key.k,
        .channels = jg_key_channels(&key, JG_B),
        .batch = key.batch,
        .groups = jg_key_scale_counts(&key, JG_B).along_k,
        .words = layout.words,
        .line_bytes = layout.line_bytes,
        .words_offset = layout.words_offset,
        .channel_scales_offset = layout.channel_scales_offset,
        .used_bytes = layout.used_bytes,
        .entry_bytes = layout.entry_bytes,
        .code = jg_weight_code_of(&key, JG_B),
        .pairs = float_format_of(jg_weights_pair_type(&key, JG_B)),
        .sign_bit = jg_types[type].kind == JG_SIGNED ? 1U << (jg_type_bits(type) - 1) : 0,
    };
    JG_TRY(validate_sources(request, &key, job, error));
    const int64_t bytes = key.batch * layout.entry_bytes;
    if (request->packed_bytes < bytes)
        return JG_INVALID(error, "packed_bytes is %" PRId64 ": these weights take %" PRId64, request->packed_bytes,
                          bytes);
    if (bytes == 0) return JITGEMM_OK;
    job->packed = (uintptr_t)request->packed;
    return job->packed ? JITGEMM_OK : JG_INVALID(error, "packed is NULL");
}
