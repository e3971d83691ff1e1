#include "cli/values.h"

#include "core/real.h"
#include "core/words.h"

#include <complex.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PARAMETERS = 3, MAX_INT_SCALE = 24, GAUSSIAN_REACH = 9 /* standard deviations */ };
enum { TF32_DIGITS = 11, FP8_SUM_DIGITS = 13, FP8_PROMOTION_DEPTH = 128 };

static jitgemm_status refuse(const char *text, const char *cause, jg_error *error) {
    return JG_INVALID(error, "--init is \"%s\", but %s", text, cause);
}

/* Reads ":X,Y" into a list of places that ends with NULL. With no text they keep their values. */
static bool read_parameters(const char *text, double *const *parameters) {
    if (!*text) return true;
    for (char separator = ':'; *parameters; ++parameters, separator = ',') {
        if (*text != separator) return false;
        char *end = NULL;
        **parameters = jg_read_real(text + 1, &end);
        if (end == text + 1 || !isfinite(**parameters)) return false;
        text = end;
    }
    return !*text;
}

static jitgemm_status read_init(const char *text, jg_distribution *values, jg_error *error) {
    const struct {
        const char *name;
        double *parameters[MAX_PARAMETERS + 1];
    } kinds[] = {
        [JG_UNIFORM] = {"uniform", {&values->min, &values->max}},
        [JG_GAUSSIAN] = {"gaussian", {&values->mean, &values->stddev}},
        [JG_IDENTITY] = {"identity", {NULL}},
        [JG_SEQUENTIAL] = {"sequential", {&values->start, &values->row_delta, &values->column_delta}},
    };
    for (int kind = 0; kind < JG_COUNT(kinds); ++kind) {
        const size_t length = strlen(kinds[kind].name);
        if (!jg_starts_with_word(text, kinds[kind].name) || !read_parameters(text + length, kinds[kind].parameters))
            continue;
        values->kind = (jg_distribution_kind)kind;
        if (values->min > values->max) return refuse(text, "MIN must not exceed MAX", error);
        return values->stddev < 0 ? refuse(text, "STDDEV must not be negative", error) : JITGEMM_OK;
    }
    return refuse(text,
                  "must be uniform[:MIN,MAX], gaussian[:MEAN,STDDEV], identity or "
                  "sequential[:START,ROW_DELTA,COLUMN_DELTA]",
                  error);
}

jitgemm_status jg_values_read(const jg_arguments *arguments, jitgemm_type type, jg_distribution *values,
                              jg_error *error) {
    int64_t seed = 0;
    int64_t int_scale = JG_FULL_MANTISSA;
    JG_TRY(jg_arguments_integer(arguments, JG_OPTION_SEED, 0, INT64_MAX, &seed, error));
    JG_TRY(jg_arguments_integer(arguments, JG_OPTION_INT_SCALE, 0, MAX_INT_SCALE, &int_scale, error));

    *values = jg_distribution_for_timing(type, (uint64_t)seed);
    values->int_scale = (int)int_scale;
    values->min = -1;
    values->max = values->row_delta = values->column_delta = 1;
    const char *init = arguments->options[JG_OPTION_INIT];
    return init ? read_init(init, values, error) : JITGEMM_OK;
}

/* No value of a matrix with these sizes is larger in magnitude. */
static double largest_value(const jg_distribution *values, int64_t rows, int64_t columns) {
    switch (values->kind) {
    case JG_UNIFORM: return fmax(fabs(values->min), fabs(values->max));
    case JG_GAUSSIAN: return fabs(values->mean) + GAUSSIAN_REACH * values->stddev;
    case JG_IDENTITY: return 1;
    default:
        return fabs(values->start) + fabs(values->row_delta) * (double)(rows - 1) +
               fabs(values->column_delta) * (double)(columns - 1);
    }
}

static jitgemm_status check_range(const char *operand, jitgemm_type type, double largest, jg_error *error) {
    if (!type || jg_type_is_integer(type) || largest <= jg_distribution_highest_value(type)) return JITGEMM_OK;
    return JG_INVALID(error, "--init gives %s values up to %g, which %s cannot hold", operand, largest,
                      jg_type_name(type));
}

jitgemm_status jg_values_check_range(const jg_distribution *values, const jg_problem *problem, jg_error *error) {
    const jg_key *key = &problem->key;
    const int64_t columns = jg_key_channels(key, JG_B);
    const double largest_addend = largest_value(values, key->m, columns);
    if (key->k > 0) {
        JG_TRY(check_range("A", key->formats[JG_A].type, largest_value(values, key->m, key->k), error));
        if (!jg_key_is_packed(key, JG_B))
            JG_TRY(check_range("B", key->formats[JG_B].type, largest_value(values, key->k, columns), error));
    }
    if (problem->beta != 0) JG_TRY(check_range(key->c_type ? "C" : "D", jg_key_c_type(key), largest_addend, error));
    for (const jg_program_operand *operand = key->program.operands;
         operand < key->program.operands + key->program.operand_count; ++operand)
        if (operand->is_read) JG_TRY(check_range("an operand of the epilogue", operand->type, largest_addend, error));
    return check_range("the bias", key->bias_type, largest_addend, error);
}

/* The largest power of two that divides a number; infinity for 0. */
static double unit_of(double value) {
    if (value == 0) return INFINITY;
    double unit = ldexp(1, ilogb(value));
    while (fmod(value, unit) != 0) unit /= 2;
    return unit;
}

/* Every value is a multiple of this, and stays one when it is rounded to a type. 0 if there is no such unit. */
static double unit_of_values(const jg_distribution *values) {
    if (values->kind == JG_IDENTITY) return 1;
    if (values->kind == JG_SEQUENTIAL)
        return fmin(1, fmin(unit_of(values->start), fmin(unit_of(values->row_delta), unit_of(values->column_delta))));
    return values->int_scale == JG_FULL_MANTISSA ? 0 : ldexp(1, -values->int_scale);
}

/* The most that a value can become when it is rounded to its unit, and then to a type as coarse as e5m2. */
static double rounded_up(double value, double unit) {
    return ceil(value / unit) * unit * (1 + 0x1p-3);
}

/* How many times wider the scales within a sum, and packed weights, make the range of its products. */
static double widening_by_scales(const jg_key *key) {
    if (key->formats[JG_B].type == JITGEMM_E2M1) return ldexp(JG_EXACT_SCALE_RATIO, 8); /* NVFP4's scales add 4 bits */
    if (jg_key_has_packed_weights(key)) return ldexp(JG_EXACT_SCALE_RATIO, jg_type_bits(key->formats[JG_B].type));
    return jg_scaling_depth(key->fusions[JG_A].scaling) ? JG_EXACT_SCALE_RATIO * JG_EXACT_SCALE_RATIO : 1;
}

bool jg_values_are_exact(const jg_distribution *values, const jg_problem *problem) {
    const jg_key *key = &problem->key;
    if (jg_type_is_integer(key->formats[JG_A].type)) return true;
    const double unit = unit_of_values(values);
    if (unit * unit < FLT_MIN) return false;

    const double largest_a = rounded_up(largest_value(values, key->m, key->k), unit);
    const int64_t columns = jg_key_channels(key, JG_B);
    const double largest_b = rounded_up(largest_value(values, key->k, columns), unit);
    const double largest_addend = rounded_up(largest_value(values, key->m, columns), unit);
    const double products = (values->kind == JG_IDENTITY ? 1 : (double)key->k) * (1 + jg_key_is_complex(key));
    if (key->math == JITGEMM_MATH_SPLIT && fmin(largest_a, largest_b) > ldexp(unit, TF32_DIGITS)) return false;
    if (jg_type_bits(key->formats[JG_A].type) == 8) {
        const double short_products = key->math == JITGEMM_MATH_FAST ? products : fmin(products, FP8_PROMOTION_DEPTH);
        if (short_products * largest_a * largest_b > ldexp(unit * unit, FP8_SUM_DIGITS)) return false;
    }

    const double addends = cabs(problem->beta) + (key->bias_type ? 1 : 0);
    const double largest_sum =
        cabs(problem->alpha) * products * largest_a * largest_b * widening_by_scales(key) + addends * largest_addend;

    const double unit_of_addends = unit * fmin(unit_of(creal(problem->beta)), key->bias_type ? 1 : INFINITY);
    const double unit_of_sum = fmin(unit_of(creal(problem->alpha)) * unit * unit, unit_of_addends);
    const int digits = jg_type_of_parts(key->formats[JG_D].type) == JITGEMM_F64 ? DBL_MANT_DIG : FLT_MANT_DIG;
    return unit_of_sum >= FLT_MIN && largest_sum <= ldexp(unit_of_sum, digits);
}
