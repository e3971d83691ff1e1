#include "shapes/shapes.h"

#include "shapes/row.h"

#include <search.h>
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
        return JG_INVALID(error, "\"%.96s\" is not three sizes, MxNxK, as in 4096x6144x4096", text);

    jg_error cause;
    const jitgemm_status status = jg_row_append(shapes, &row, defaults, &cause);
    return status == JITGEMM_OK ? status : JG_FAIL(error, status, "%s: %s", text, cause.message);
}

static int compare_keys(const void *left, const void *right) {
    return memcmp(left, right, sizeof(jg_key));
}

static jitgemm_status make_room(jg_shapes *shapes, jg_error *error) {
    if (shapes->count == JG_SHAPES_MAX_COUNT)
        return JG_INVALID(error, "more than %d distinct shapes", JG_SHAPES_MAX_COUNT);
    if (shapes->count < shapes->capacity) return JITGEMM_OK;
    const int capacity = (int)jg_max(64, 2 * (int64_t)shapes->capacity);
    jg_shape *items = realloc(shapes->items, (size_t)capacity * sizeof *items);
    if (!items) return JG_FAIL_HOST_MEMORY(error);
    shapes->items = items;
    shapes->capacity = capacity;
    return JITGEMM_OK;
}

static jitgemm_status remember(jg_shapes *shapes, const jg_key *canonical, jg_error *error) {
    jg_key *copy = malloc(sizeof *copy);
    if (copy) *copy = *canonical;
    if (copy && tsearch(copy, &shapes->seen, compare_keys)) return JITGEMM_OK;
    free(copy);
    return JG_FAIL_HOST_MEMORY(error);
}

jitgemm_status jg_shapes_add(jg_shapes *shapes, const jg_shape *shape, jg_error *error) {
    const jg_key canonical = jg_key_canonical(&shape->key);
    if (tfind(&canonical, &shapes->seen, compare_keys)) return JITGEMM_OK;
    JG_TRY(make_room(shapes, error));
    if (!shapes->label_column) JG_TRY(remember(shapes, &canonical, error));
    shapes->items[shapes->count++] = *shape;
    return JITGEMM_OK;
}

void jg_shapes_write(const jg_shapes *shapes, FILE *file) {
    jg_row_extras needed = {0};
    for (int index = 0; index < shapes->count; ++index) {
        const jg_key *key = &shapes->items[index].key;
        for (jg_operand operand = 0; operand < JG_OPERANDS; ++operand)
            needed.alignments |= key->formats[operand].align_bytes != jg_row_align_bytes(key, operand, 0);
        needed.bias |= key->bias_axis != 0;
        needed.reproducible |= key->reproducible != 0;
    }

    fprintf(file, "m,n,k,batch,layout,type,out%s%s%s\n", needed.alignments ? ",align_a,align_b,align_d" : "",
            needed.bias ? ",bias,bias_type" : "", needed.reproducible ? ",reproducible" : "");
    for (int index = 0; index < shapes->count; ++index) {
        jg_row_write(file, &shapes->items[index].key, needed);
        fputc('\n', file);
    }
}

void jg_shapes_free(jg_shapes *shapes) {
    free(shapes->items);
    tdestroy(shapes->seen, free);
    *shapes = (jg_shapes){.logger = shapes->logger, .label_column = shapes->label_column};
}
