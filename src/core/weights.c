#include "core/weights.h"

enum { ENTRY_ALIGN_BYTES = 128 };

jg_weights_layout jg_weights_layout_of(const jg_key *key, jg_operand input) {
    const jg_extent extent = jg_key_extent(key, input);
    const int64_t line_bytes = jg_type_span_bytes(key->formats[input].type, extent.inner);
    const int64_t scale_bytes = jg_key_scale_counts(key, input).along_k * extent.outer * JG_SCALE_BYTES;
    return (jg_weights_layout){
        .line_bytes = line_bytes,
        .scales_offset = extent.outer * line_bytes,
        .entry_bytes = jg_round_up(extent.outer * line_bytes + scale_bytes, ENTRY_ALIGN_BYTES),
    };
}

void jg_weights_place(jg_problem *problem, jg_operand input, uint64_t address, bool repeats) {
    const jg_key *key = &problem->key;
    const jg_weights_layout layout = jg_weights_layout_of(key, input);
    const jg_extent extent = jg_key_extent(key, input);
    const int64_t batch_bytes = repeats || key->batch <= 1 ? 0 : layout.entry_bytes;
    problem->storage[input] =
        (jg_storage){address, extent.inner, 8 * batch_bytes / jg_type_bits(key->formats[input].type)};
    problem->scales[input] = (jg_scales){
        .address = address + (uint64_t)layout.scales_offset,
        .channel_stride = 1,
        .k_stride = jg_key_scale_counts(key, input).along_k > 1 ? extent.outer : 0,
        .batch_stride = batch_bytes / JG_SCALE_BYTES,
    };
}
