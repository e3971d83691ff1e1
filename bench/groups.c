#include "groups.h"

#include "verify/contents.h"
#include "verify/probe.h"

#include <stdlib.h>

enum { SCALED_ROW_STEP = 4 };

/* Leaves room for one more item. */
static jitgemm_status list_items(const jg_key *key, groups *list, jg_error *error) {
    int32_t *offsets = jg_contents_group_offsets(key);
    if (!offsets) return JG_FAIL_HOST_MEMORY(error);
    list->items = calloc((size_t)key->batch + 1, sizeof *list->items);
    for (int64_t entry = 0; list->items && entry < key->batch; ++entry)
        if (offsets[entry + 1] > offsets[entry])
            list->items[list->count++] = (group){entry, offsets[entry], .rows = offsets[entry + 1] - offsets[entry]};
    free(offsets);
    return list->items ? JITGEMM_OK : JG_FAIL_HOST_MEMORY(error);
}

/* Each group grows into rows that a later one then overwrites. The last has none to grow into, so it shrinks, and one
 * more item computes its last rows. */
static jitgemm_status round_rows(groups *list, jg_error *error) {
    group *last = &list->items[list->count - 1];
    if (last->rows < SCALED_ROW_STEP)
        return JG_UNSUPPORTED(error, "with block scales, cuBLASLt needs %d rows in the last group", SCALED_ROW_STEP);
    for (group *part = list->items; part < last; ++part) part->rows = jg_round_up(part->rows, SCALED_ROW_STEP);
    if (last->rows % SCALED_ROW_STEP)
        list->items[list->count++] =
            (group){last->batch_entry, last->first_row + last->rows - SCALED_ROW_STEP, .rows = SCALED_ROW_STEP};
    last->rows -= last->rows % SCALED_ROW_STEP;
    return JITGEMM_OK;
}

/* `given` has room for all of A's scales, and `packed` for those of all groups. */
static jitgemm_status copy_set_of_scales(const groups *list, const jg_rotation *operands, int set, float *given,
                                         float *packed, const jg_stream *stream, jg_error *error) {
    const jg_problem whole = jg_rotation_problem(operands, set);
    const jg_storage *scales = &whole.storage[JG_A_SCALES];
    const int64_t blocks = jg_key_scale_counts(&whole.key, JG_A).along_k;
    JG_TRY(jg_memory_read(stream, scales->address, given, (size_t)jg_problem_span_bytes(&whole, JG_A_SCALES), error));
    for (const group *part = list->items; part < list->items + list->count; ++part)
        for (int64_t block = 0; block < blocks; ++block)
            for (int64_t row = 0; row < part->rows; ++row)
                packed[part->first_scale + block * part->rows + row] =
                    given[block * scales->k_stride + (part->first_row + row) * scales->ld];
    const size_t bytes = (size_t)list->scales_per_set * sizeof *packed;
    return jg_memory_write(stream, list->scales + (size_t)set * bytes, packed, bytes, error);
}

static jitgemm_status copy_scales(groups *list, const jg_rotation *operands, const jg_stream *stream, jg_error *error) {
    const jg_problem first = jg_rotation_problem(operands, 0);
    for (group *part = list->items; part < list->items + list->count; ++part) {
        part->first_scale = list->scales_per_set;
        list->scales_per_set += part->rows * jg_key_scale_counts(&first.key, JG_A).along_k;
    }
    const int64_t set_bytes = list->scales_per_set * JG_SCALE_BYTES;
    JG_TRY(jg_memory_allocate(operands->sets * set_bytes, &list->scales, error));
    float *buffer = malloc((size_t)(set_bytes + jg_problem_span_bytes(&first, JG_A_SCALES)));
    jitgemm_status status = buffer ? JITGEMM_OK : JG_FAIL_HOST_MEMORY(error);
    for (int set = 0; set < operands->sets && status == JITGEMM_OK; ++set)
        status = copy_set_of_scales(list, operands, set, buffer + list->scales_per_set, buffer, stream, error);
    free(buffer);
    return status;
}

jitgemm_status groups_list(const jg_rotation *operands, const jg_stream *stream, groups *list, jg_error *error) {
    const jg_key *key = &operands->key;
    const bool has_block_scales = jg_key_has_block_scales(key, JG_A);
    jg_key rest = *key;
    rest.fusions[JG_A].is_grouped = 0;
    if (has_block_scales) rest.fusions[JG_A].scaling = rest.fusions[JG_B].scaling = JITGEMM_NO_SCALES;
    *list = (groups){0};
    if (jg_probe_is_fused(&rest) || key->bias_type || key->has_addend)
        return JG_UNSUPPORTED(error, "the grouped peers fuse only block scales");

    JG_TRY(list_items(key, list, error));
    if (!has_block_scales) return JITGEMM_OK;
    JG_TRY(round_rows(list, error));
    return copy_scales(list, operands, stream, error);
}

void groups_release(groups *list) {
    free(list->items);
    jg_memory_free(list->scales);
    *list = (groups){0};
}

jg_problem group_problem(const groups *list, const group *part, const jg_rotation *operands, int set) {
    jg_problem whole = jg_rotation_problem(operands, set);
    whole.key.fusions[JG_A].is_grouped = 0;
    whole.storage[JG_GROUP_OFFSETS].address = 0;
    jg_problem problem = jg_problem_part(&whole, (jg_block){part->batch_entry, part->first_row, 0},
                                         (jg_block){1, part->rows, whole.key.n});
    if (list->scales)
        problem.storage[JG_A_SCALES] = (jg_storage){
            .address = list->scales + (uint64_t)((set * list->scales_per_set + part->first_scale) * JG_SCALE_BYTES),
            .ld = 1,
            .k_stride = part->rows};
    return problem;
}
