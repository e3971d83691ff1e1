#include "core/rows.h"

#include "core/validate_parts.h"

#include <inttypes.h>

jitgemm_status jg_validate_count(const char *name, int64_t count, int64_t least, int64_t most, jg_error *error) {
    if (count >= least && count <= most) return JITGEMM_OK;
    return JG_INVALID(error, "%s is %" PRId64 ": it must be from %" PRId64 " to %" PRId64, name, count, least, most);
}

jitgemm_status jg_validate_matrix(const char *name, const jitgemm_input *given, unsigned types, int64_t rows,
                                  int64_t columns, jg_byte_strides *strides, jg_error *error) {
    JG_TRY(jg_validate_format(name, given, &(jg_format){0}, error));
    if (!(types >> given->type & 1))
        return JG_UNSUPPORTED(error, "%s.type is %s: supported are %s", name, jg_type_name(given->type),
                              jg_type_list(types).text);
    const bool is_row_major = given->order == JITGEMM_ROW_MAJOR;
    const jg_extent extent = is_row_major ? (jg_extent){columns, rows} : (jg_extent){rows, columns};
    jg_storage storage = {0};
    JG_TRY(jg_validate_strides(name, given, extent, 1, &storage, error));
    const int64_t bytes = jg_type_bytes(given->type);
    *strides =
        is_row_major ? (jg_byte_strides){storage.ld * bytes, bytes} : (jg_byte_strides){bytes, storage.ld * bytes};
    return rows && columns ? jg_validate_pointer(name, ".data", given->data, given->type, error) : JITGEMM_OK;
}

jitgemm_status jg_validate_rows(const char *name, const jitgemm_input *given, unsigned types, int64_t rows,
                                int64_t columns, jg_rows *checked, jg_error *error) {
    jg_byte_strides strides;
    JG_TRY(jg_validate_matrix(name, given, types, rows, columns, &strides, error));
    if (given->order != JITGEMM_ROW_MAJOR) return JG_UNSUPPORTED(error, "%s.order must be JITGEMM_ROW_MAJOR", name);
    const uint64_t address = (uintptr_t)given->data;
    *checked =
        (jg_rows){address, strides.row, (int)given->type, (address | (uint64_t)strides.row) % JG_FULL_ALIGN_BYTES == 0};
    return JITGEMM_OK;
}

jitgemm_status jg_quantise_describe(const jg_quantise_request *request, jg_gather_arguments *job, jg_error *error) {
    const char *absent = !request->source ? "source" : !request->target ? "target" : !request->scales ? "scales" : NULL;
    if (absent) return JG_INVALID(error, "%s is NULL", absent);
    const int64_t m = request->m, k = request->k;
    JG_TRY(jg_validate_count("m", m, 0, JG_ROWS_SIZE_LIMIT, error));
    JG_TRY(jg_validate_count("k", k, 0, JG_ROWS_SIZE_LIMIT, error));
    const bool has_blocks = request->scaling == JITGEMM_SCALE_1X128;
    if (!has_blocks && request->scaling != JITGEMM_SCALE_CHANNEL)
        return JG_UNSUPPORTED(error, "scaling is %d: use JITGEMM_SCALE_CHANNEL or JITGEMM_SCALE_1X128",
                              (int)request->scaling);

    const jitgemm_input target = jg_as_input(request->target), scales = jg_as_input(request->scales);
    jg_byte_strides strides;
    *job = (jg_gather_arguments){.scales = (uintptr_t)scales.data, .has_blocks = has_blocks, .columns = (int)k};
    JG_TRY(jg_validate_rows("source", request->source, JG_ROW_TYPES, m, k, &job->source, error));
    JG_TRY(jg_validate_rows("target", &target, JG_QUANTISED_TYPES, m, k, &job->target, error));
    JG_TRY(jg_validate_matrix("scales", &scales, 1U << JITGEMM_F32, m, has_blocks ? jg_divide_up(k, 128) : 1, &strides,
                              error));
    job->scale_row_bytes = strides.row;
    job->scale_block_bytes = strides.column;
    if (m && k &&
        (target.data == request->source->data || scales.data == target.data || scales.data == request->source->data))
        return JG_INVALID(error, "two of source.data, target.data and scales.data are equal: they must not overlap");
    return JITGEMM_OK;
}
