// Indirect matrices, whose batch entries are found through an array of their addresses. That array is an input, so it
// is read only after the dependency wait.
#pragma once

#include <arguments/gemm.h>
#include <ptx/memory.cuh>
#include <ptx/numbers.cuh>

INLINE GlobalAddress address_in_array(GlobalAddress array, int batch) {
    return bit_cast<GlobalAddress>(load_constant<8>(array + i64{batch} * 8));
}

// `span` is as the host describes an indirect operand's.
INLINE jg_span span_of_entry(const jg_span &span, int batch) {
    const GlobalAddress begin = address_in_array(span.begin, batch);
    return {begin, begin + (span.end - span.begin)};
}
