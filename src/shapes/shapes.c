#include "shapes/shapes.h"

#include "core/columns.h"
#include "shapes/row.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

bool jg_shapes_is_sizes(const char *text) {
    return text[0] >= '0' && text[0] <= '9' && strpbrk(text, "xX") && text[strspn(text, "0123456789xX-")] == '\0';
}

jitgemm_status jg_shapes_parse(jg_shapes *shapes, const char *text, const jg_shape_defaults *defaults,
                               jg_error *error) {
    char copy[96];
    char *rest = (size_t)snprintf(copy, sizeof copy, "%s", text) < sizeof copy ? copy : NULL;
    jg_row row = {0};
    for (jg_column column = JG_COLUMN_M; column <= JG_COLUMN_K; ++column) row.cells[column] = strsep(&rest, "xX");
    if (!row.cells[JG_COLUMN_K] || rest)
        return JG_FAIL(error, JITGEMM_INVALID_ARGUMENT, "\"%.96s\" is not three sizes, MxNxK, as in 4096x6144x4096",
                       text);

    jg_error cause;
    const jitgemm_status status = jg_row_append(shapes, &row, defaults, &cause);
    return status == JITGEMM_OK ? status : JG_FAIL(error, status, "%s: %s", text, cause.message);
}

typedef struct placed_key {
    jg_key canonical;
    int place;
} placed_key;

static int compare_keys(const placed_key *left, const placed_key *right) {
    return memcmp(&left->canonical, &right->canonical, sizeof(jg_key));
}

static int by_place(const void *left, const void *right) {
    return ((const placed_key *)left)->place - ((const placed_key *)right)->place;
}

static int by_key_then_place(const void *left, const void *right) {
    const int order = compare_keys(left, right);
    return order ? order : by_place(left, right);
}

jitgemm_status jg_shapes_drop_repeats(jg_shapes *shapes, jg_error *error) {
    if (shapes->count == 0) return JITGEMM_OK;
    placed_key *keys = malloc((size_t)shapes->count * sizeof *keys);
    if (!keys) return JG_FAIL_HOST_MEMORY(error);
    for (int place = 0; place < shapes->count; ++place)
        keys[place] = (placed_key){jg_key_canonical(&shapes->items[place].key), place};

    qsort(keys, (size_t)shapes->count, sizeof *keys, by_key_then_place);
    int distinct = 1;
    for (int index = 1; index < shapes->count; ++index)
        if (compare_keys(&keys[index], &keys[distinct - 1]) != 0) keys[distinct++] = keys[index];

    qsort(keys, (size_t)distinct, sizeof *keys, by_place);
    for (int index = 0; index < distinct; ++index) shapes->items[index] = shapes->items[keys[index].place];
    shapes->count = distinct;
    free(keys);
    return JITGEMM_OK;
}

void jg_shapes_write(const jg_shapes *shapes, FILE *file) {
    bool needs_alignments = false;
    bool needs_bias = false;
    bool needs_reproducible = false;
    for (int index = 0; index < shapes->count; ++index) {
        const jg_key *key = &shapes->items[index].key;
        for (jg_operand operand = 0; operand < JG_OPERANDS; ++operand)
            needs_alignments |= key->formats[operand].align_bytes != jg_row_align_bytes(key, operand, 0);
        needs_bias |= key->bias_axis != 0;
        needs_reproducible |= key->reproducible != 0;
    }

    fprintf(file, "m,n,k,batch,layout,type,out%s%s%s\n", needs_alignments ? ",align_a,align_b,align_d" : "",
            needs_bias ? ",bias,bias_type" : "", needs_reproducible ? ",reproducible" : "");
    for (int index = 0; index < shapes->count; ++index) {
        const jg_key *key = &shapes->items[index].key;
        const jg_key_columns columns = jg_key_spell(key);
        fprintf(file, "%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%s,%s,%s", key->m, key->n, key->k, key->batch,
                columns.layout, columns.type, columns.out);
        for (int operand = 0; needs_alignments && operand < JG_OPERANDS; ++operand)
            fprintf(file, ",%d", key->formats[operand].align_bytes);
        if (needs_bias) fprintf(file, ",%s,%s", columns.bias, columns.bias_type ? columns.bias_type : "");
        if (needs_reproducible) fprintf(file, ",%" PRId64, key->reproducible);
        fputc('\n', file);
    }
}

void jg_shapes_free(jg_shapes *shapes) {
    free(shapes->items);
    shapes->items = NULL;
    shapes->count = shapes->capacity = shapes->model_count = 0;
}
