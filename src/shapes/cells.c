#include "shapes/cells.h"

#include "core/columns.h"
#include "core/real.h"
#include "core/words.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char digits[] = "0123456789";

bool jg_cell_skip_prefix(const char **text, const char *prefix) {
    if (!jg_starts_with_word(*text, prefix)) return false;
    *text += strlen(prefix);
    return true;
}

/* A log has dozens of these for each call, and the words are too short for the string functions to pay. */
bool jg_cell_is_among(const char *text, const char *words) {
    for (const char *word = words; *word; word += *word == ' ') {
        const char *rest = text;
        for (; *word && *word != ' ' && jg_lower_case(*word) == jg_lower_case(*rest); ++word) ++rest;
        if (!*rest && (!*word || *word == ' ')) return true;
        while (*word && *word != ' ') ++word;
    }
    return false;
}

bool jg_cell_names(const char *text, const char *names) {
    char joined[32];
    snprintf(joined, sizeof joined, "%s", text);
    for (char *gap = joined; (gap = strpbrk(gap, " -"));) *gap = '_';
    return jg_cell_is_among(joined, names);
}

jitgemm_status jg_cell_refuse(const char *name, const char *text, const char *wanted, jg_error *error) {
    return JG_INVALID(error, "%s is \"%.60s\", but must be %s", name, text, wanted);
}

static bool skip_group_mark(const char **text, bool comma_groups) {
    static const char *const marks[] = {" ", "_", "'", "\u00a0", "\u202f"};
    for (int mark = 0; mark < JG_COUNT(marks); ++mark)
        if (jg_cell_skip_prefix(text, marks[mark])) return true;
    return comma_groups && jg_cell_skip_prefix(text, ",");
}

static void append_digits(const char **text, size_t count, int64_t *value) {
    for (; count > 0; --count, ++*text) *value = *value >= INT64_MAX / 10 ? INT64_MAX : *value * 10 + (**text - '0');
}

/* Drops the marks between thousands, and makes a decimal comma a point. */
bool jg_cell_real_number(const char *text, bool comma_groups, double *value) {
    char plain[64];
    const char *comma = strchr(text, ','), *point = strchr(text, '.');
    const bool comma_is_decimal =
        comma &&
        (point ? point < comma : !comma_groups || text[0] == '0' || strspn(comma + 1, digits) != 3 || comma[4]);
    size_t length = 0;
    while (*text && length < sizeof plain - 1) {
        const bool is_group =
            skip_group_mark(&text, !comma_is_decimal) || (comma_is_decimal && jg_cell_skip_prefix(&text, "."));
        if (is_group && strspn(text, digits) != 3) return false;
        plain[length++] = (char)(*text == ',' ? '.' : *text);
        ++text;
    }
    plain[length] = '\0';
    char *end = NULL;
    *value = jg_read_real(plain, &end);
    return !*text && end != plain && !*end && isfinite(*value);
}

/* Spreadsheets write a point or a sign in the exponent. A number with neither, such as 1e8, was typed, and is exact. */
bool jg_cell_may_be_rounded(const char *text) {
    jg_cell_skip_prefix(&text, "+");
    const char *end = text + strspn(text, digits);
    const bool has_point = *end == '.' || *end == ',';
    const size_t decimals = has_point ? strspn(end + 1, digits) : 0;
    end += has_point + decimals;
    return end > text && (*end == 'e' || *end == 'E') && (has_point || end[1] == '+') &&
           strtol(end + 1, NULL, 10) > (long)decimals;
}

static bool read_with_exponent(const char *text, int64_t *value) {
    double number;
    if (text[strspn(text, "0123456789.,eE+")] || jg_cell_may_be_rounded(text) ||
        !jg_cell_real_number(text, false, &number))
        return false;
    *value = number < (double)INT64_MAX ? (int64_t)number : INT64_MAX;
    return number == floor(number);
}

bool jg_cell_whole_number(const char *text, bool comma_groups, int64_t *value) {
    jg_cell_skip_prefix(&text, "+");
    const size_t leading = strspn(text, digits);
    if (leading == 0) return false;
    if (strpbrk(text, "eE")) return read_with_exponent(text, value);
    *value = 0;
    append_digits(&text, leading, value);
    for (const char *group = text; leading <= 3 && skip_group_mark(&group, comma_groups) && strspn(group, digits) == 3;
         text = group)
        append_digits(&group, 3, value);

    /* "4.000" is four in one country and four thousand in the next. */
    if (!jg_cell_skip_prefix(&text, ".") && !jg_cell_skip_prefix(&text, ",")) return *text == '\0';
    const size_t zeros = strspn(text, "0");
    return text[zeros] == '\0' && (zeros != 3 || leading > 3);
}

jitgemm_type jg_cell_type(const char *text) {
    static const char *const namespaces[] = {"torch.", "numpy.", "np.", "jnp.", "tf.", "jitgemm_"};
    static const char *const other_names[] = {
        [JITGEMM_F16] = "fp16 float16 half",
        [JITGEMM_BF16] = "bfloat16",
        [JITGEMM_F32] = "fp32 float32 float",
        [JITGEMM_F64] = "fp64 float64 double",
        [JITGEMM_E4M3] = "fp8_e4m3 float8_e4m3fn",
        [JITGEMM_E5M2] = "fp8_e5m2 float8_e5m2",
        [JITGEMM_I8] = "int8 s8",
        [JITGEMM_U8] = "uint8",
        [JITGEMM_I4] = "int4 s4",
        [JITGEMM_U4] = "uint4",
        [JITGEMM_B1] = "uint1",
        [JITGEMM_I32] = "int32 s32",
        [JITGEMM_E2M1] = "fp4 fp4_e2m1 float4_e2m1fn mxfp4 nvfp4",
        [JITGEMM_CF32] = "complex64 cfloat c10::complex<float>",
        [JITGEMM_CF64] = "complex128 cdouble c10::complex<double>",
    };
    for (int index = 0; index < JG_COUNT(namespaces); ++index)
        if (jg_cell_skip_prefix(&text, namespaces[index])) break;
    for (int type = JITGEMM_F16; type < JG_COUNT(other_names); ++type)
        if (other_names[type] && jg_cell_is_among(text, other_names[type])) return (jitgemm_type)type;
    return jg_type_named(text);
}

static bool cut_suffix(char *text, const char *suffix) {
    const size_t length = strlen(text), suffix_length = strlen(suffix);
    if (!suffix_length || length < suffix_length || !jg_is_word(text + length - suffix_length, suffix)) return false;
    text[length - suffix_length] = '\0';
    return true;
}

bool jg_cell_inputs(const char *text, jg_key *key) {
    char names[64];
    if ((size_t)snprintf(names, sizeof names, "%s", text) >= sizeof names) return false;
    if (jg_is_word(text, JG_TF32_NAME)) {
        key->math = JITGEMM_MATH_TF32;
        key->formats[JG_A].type = key->formats[JG_B].type = JITGEMM_F32;
        return true;
    }
    key->math = JITGEMM_MATH_XOR;
    while (key->math != JITGEMM_MATH_DEFAULT && !cut_suffix(names, jg_math_suffix(key->math))) --key->math;

    char *second = jg_cell_type(names) ? NULL : names; /* some names have an x of their own */
    key->formats[JG_A].type = jg_cell_type(second ? strsep(&second, "xX") : names);
    key->formats[JG_B].type = second ? jg_cell_type(second) : key->formats[JG_A].type;
    return key->formats[JG_A].type && key->formats[JG_B].type;
}

jitgemm_scaling jg_cell_named_scaling(const char *text) {
    for (; *text; ++text) {
        if (jg_cell_skip_prefix(&text, "mxfp4")) return JITGEMM_SCALE_1X32;
        if (jg_cell_skip_prefix(&text, "nvfp4")) return JITGEMM_SCALE_1X16;
    }
    return JITGEMM_NO_SCALES;
}

jitgemm_order jg_cell_transpose(const char *text) {
    if (jg_cell_is_among(text, "n 0 0.0 false no")) return JITGEMM_COL_MAJOR;
    return jg_cell_is_among(text, "t c 1 1.0 true yes") ? JITGEMM_ROW_MAJOR : 0;
}

bool jg_cell_layout(const char *text, jg_key *key) {
    const bool is_blas = jg_cell_is_among(text, "nn nt tn tt");
    if (!is_blas && (strlen(text) != JG_MATRICES || strspn(text, "rcRC") != JG_MATRICES)) return false;
    for (int operand = 0; operand < JG_MATRICES; ++operand) {
        const bool is_row_major = text[operand] && strchr("rRtT", text[operand]);
        key->formats[operand].order = is_row_major ? JITGEMM_ROW_MAJOR : JITGEMM_COL_MAJOR;
    }
    return true;
}

bool jg_cell_switch(const char *text, bool *is_on) {
    *is_on = jg_cell_is_among(text, "1 1.0 true yes");
    return *is_on || jg_cell_is_among(text, "0 0.0 false no");
}

static bool is_none(const char *text) {
    return jg_cell_is_among(text, "none no false 0");
}

bool jg_cell_bias(const char *text, jitgemm_axis *axis) {
    *axis = 0;
    if (jg_cell_is_among(text, "row")) *axis = JITGEMM_PER_ROW;
    if (jg_cell_is_among(text, "column col")) *axis = JITGEMM_PER_COLUMN;
    return *axis || is_none(text);
}

bool jg_cell_activation(const char *text, jitgemm_activation *activation) {
    if (jg_cell_is_among(text, "gelu")) text = jg_activation_name(JITGEMM_GELU_ERF);
    if (jg_cell_is_among(text, "swish")) text = jg_activation_name(JITGEMM_SILU);
    *activation = JITGEMM_SILU;
    while (*activation && !jg_cell_is_among(text, jg_activation_name(*activation))) --*activation;
    return *activation || is_none(text);
}

bool jg_cell_scaling(const char *text, jitgemm_scaling *scaling) {
    *scaling = JITGEMM_SCALE_1X16;
    while (*scaling && !jg_cell_is_among(text, jg_scaling_name(*scaling))) --*scaling;
    return *scaling || is_none(text);
}

jg_hash jg_cell_hash(const char *text) {
    const size_t hashes = strspn(text, "#");
    const char *word = text + hashes;
    if (hashes == 0) return JG_HASH_NONE;
    if (!*word) return hashes > 1 ? JG_HASH_SUSPECT : JG_HASH_COMMENT;
    if (strncmp(word, "N/A", 3) == 0 || jg_cell_is_among(word, "NV N/D N/B I/T \u041d/\u0414")) return JG_HASH_ERROR;
    if (strchr(word, ' ') || strchr(digits, *word)) return JG_HASH_COMMENT;
    const bool is_capitals = !strpbrk(word, "abcdefghijklmnopqrstuvwxyz");
    const bool exclaims = strchr("!?", word[strlen(word) - 1]) != NULL;
    return is_capitals && exclaims ? JG_HASH_ERROR : is_capitals || exclaims ? JG_HASH_SUSPECT : JG_HASH_WORD;
}
