#include "fields.h"

#include <stddef.h>
#include <string.h>

typedef enum kind { INT32, INT64, POINTER, TEXT } kind;

typedef struct field {
    const char *name;
    size_t offset;
    kind kind;
} field;

/* Each table is defined with STRUCT naming its struct. */
#define FIELD(member, kind)                                                                                            \
    { #member, offsetof(STRUCT, member), kind }
#define NUMBER(member) FIELD(member, sizeof((STRUCT *)0)->member == sizeof(int64_t) ? INT64 : INT32)
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are members' names */
#define MATRIX(m) FIELD(m.data, POINTER), NUMBER(m.type), NUMBER(m.order), NUMBER(m.ld), NUMBER(m.batch_stride)
#define SCALES(s) FIELD(s.data, POINTER), NUMBER(s.scaling), NUMBER(s.order), NUMBER(s.ld)
#define VECTOR(v) FIELD(v.data, POINTER), NUMBER(v.type), NUMBER(v.axis), NUMBER(v.batch_stride)
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
#define STRUCT jitgemm_options
static const field option_fields[] = {
    FIELD(db, TEXT), FIELD(seed_db, TEXT), FIELD(force, TEXT), NUMBER(log), NUMBER(effort), NUMBER(budget_ms),
    NUMBER(workspace_limit_bytes), NUMBER(tune), NUMBER(reproducible), NUMBER(record_misses), NUMBER(native_only), {0}};
#undef STRUCT

#define STRUCT jitgemm_problem
static const field gemm_fields[] = {
    NUMBER(math), NUMBER(m), NUMBER(n), NUMBER(k), NUMBER(batch), MATRIX(a), MATRIX(b), MATRIX(d), VECTOR(bias),
    NUMBER(gated), SCALES(a_scales), SCALES(b_scales), FIELD(group_offsets, POINTER), FIELD(a_row_indices, POINTER),
    NUMBER(a_rows), NUMBER(group_offsets_are_ends), {0}};
#undef STRUCT

#define STRUCT jitgemm_moe_problem
static const field moe_fields[] = {
    NUMBER(math), NUMBER(tokens), NUMBER(hidden), NUMBER(intermediate), NUMBER(experts), NUMBER(top_k), MATRIX(x),
    MATRIX(y), FIELD(expert_ids, POINTER), NUMBER(id_bytes), MATRIX(expert_weights), MATRIX(up.b), SCALES(up.b_scales),
    MATRIX(down.b), SCALES(down.b_scales), VECTOR(down.bias), NUMBER(gated), {0}};
#undef STRUCT

#define STRUCT jitgemm_operand
static const field operand_fields[] = {
    FIELD(name, TEXT), FIELD(data, POINTER), NUMBER(type), NUMBER(extent), NUMBER(ld), NUMBER(batch_stride), {0}};
#undef STRUCT

#define STRUCT jg_arguments
static const field source_fields[] = {MATRIX(weights), MATRIX(scales), MATRIX(extras), {0}};
#undef STRUCT

#define NAMED(name) {#name, JITGEMM_##name}
static const struct constant {
    const char *name;
    int64_t value;
} constants[] = {
    NAMED(F16), NAMED(BF16), NAMED(F32), NAMED(F64), NAMED(E4M3), NAMED(E5M2), NAMED(I8), NAMED(U8), NAMED(I4),
    NAMED(U4), NAMED(I32), NAMED(E2M1), NAMED(E8M0), NAMED(ROW_MAJOR), NAMED(COL_MAJOR), NAMED(PACKED_V1),
    NAMED(PACKED_V2), NAMED(MATH_DEFAULT), NAMED(MATH_TF32), NAMED(PER_COLUMN), NAMED(SCALE_TENSOR),
    NAMED(SCALE_CHANNEL), NAMED(SCALE_1X16), NAMED(SCALE_1X32), NAMED(SCALE_1X64), NAMED(SCALE_1X128),
    NAMED(SCALE_128X128), NAMED(BROADCAST), NAMED(EXTENT_ROW), NAMED(EXTENT_COLUMN), NAMED(EXTENT_SCALAR),
    NAMED(EXTENT_MATRIX), NAMED(LOG_OFF), NAMED(LOG_WARN), NAMED(LOG_INFO), NAMED(LOG_DEBUG), NAMED(EFFORT_QUICK),
    NAMED(EFFORT_DEFAULT), NAMED(EFFORT_EXHAUSTIVE), NAMED(TUNE_FIRST_CALL), NAMED(TUNE_BACKGROUND), NAMED(TUNE_NEVER),
    NAMED(TUNE_STRICT), NAMED(ON), NAMED(OFF), NAMED(NO_WORKSPACE), {0}};
/* clang-format on */

static bool read_number(PyObject *value, int64_t *number) {
    if (!PyUnicode_Check(value)) {
        *number = PyLong_AsLongLong(value);
        return !PyErr_Occurred();
    }
    const struct constant *constant = constants;
    while (constant->name && PyUnicode_CompareWithASCIIString(value, constant->name) != 0) ++constant;
    if (!constant->name) PyErr_Format(PyExc_ValueError, "the library has no constant %R", value);
    *number = constant->value;
    return constant->name != NULL;
}

static bool add_pointer(PyObject *value, size_t field_offset, jg_pointers *pointers) {
    if (!pointers || pointers->count == JG_MAX_POINTERS) {
        PyErr_SetString(PyExc_ValueError, "the call has too many pointers");
        return false;
    }
    struct jg_pointer *pointer = &pointers->items[pointers->count++];
    pointer->field_offset = field_offset;
    return PyArg_ParseTuple(value, "nL", &pointer->array, &pointer->offset_bytes);
}

static bool set_field(const field *field, PyObject *value, char *base, size_t offset, jg_pointers *pointers) {
    char *place = base + offset + field->offset;
    if (field->kind == POINTER) return add_pointer(value, offset + field->offset, pointers);
    if (field->kind == TEXT) return PyBytes_AsStringAndSize(value, (char **)place, NULL) == 0;

    int64_t wide = 0;
    if (!read_number(value, &wide)) return false;
    const int32_t narrow = (int32_t)wide;
    if (field->kind == INT64)
        memcpy(place, &wide, sizeof wide);
    else if (narrow == wide)
        memcpy(place, &narrow, sizeof narrow);
    else
        PyErr_Format(PyExc_ValueError, "%s is %R, which does not fit 32 bits", field->name, value);
    return !PyErr_Occurred();
}

/* A struct at some offset from the base that is being filled. A list of them ends with an empty one. */
typedef struct part {
    const field *fields;
    size_t offset;
} part;

static bool set_named(PyObject *name, PyObject *value, const part *parts, char *base, jg_pointers *pointers) {
    const char *text = PyUnicode_AsUTF8AndSize(name, NULL);
    if (!text) return false;
    for (const part *part = parts; part->fields; ++part)
        for (const field *field = part->fields; field->name; ++field)
            if (strcmp(text, field->name) == 0) return set_field(field, value, base, part->offset, pointers);
    PyErr_Format(PyExc_ValueError, "there is no field %R", name);
    return false;
}

static bool fill(PyObject *fields, const part *parts, void *base, jg_pointers *pointers) {
    if (PyDict_Size(fields) < 0) return false;
    PyObject *name, *value;
    for (Py_ssize_t position = 0; PyDict_Next(fields, &position, &name, &value);)
        if (!set_named(name, value, parts, base, pointers)) return false;
    return true;
}

bool jg_fill_options(PyObject *fields, jitgemm_options *options) {
    return fill(fields, (const part[]){{option_fields, 0}, {0}}, options, NULL);
}

bool jg_fill_gemm(PyObject *fields, jg_arguments *arguments, jg_pointers *pointers) {
    const part parts[] = {{gemm_fields, offsetof(jg_arguments, gemm)}, {source_fields, 0}, {0}};
    return fill(fields, parts, arguments, pointers);
}

bool jg_fill_moe(PyObject *fields, jg_arguments *arguments, jg_pointers *pointers) {
    return fill(fields, (const part[]){{moe_fields, offsetof(jg_arguments, moe)}, {0}}, arguments, pointers);
}

bool jg_fill_operand(PyObject *fields, int index, jg_arguments *arguments, jg_pointers *pointers) {
    const size_t offset = offsetof(jg_arguments, operands) + (size_t)index * sizeof(jitgemm_operand);
    return fill(fields, (const part[]){{operand_fields, offset}, {0}}, arguments, pointers);
}
