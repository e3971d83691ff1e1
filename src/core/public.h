/* Where the public structs hold each operand, in both directions. */
#pragma once

#include "core/problem.h"
#include "core/program_text.h"

/* An operand as a caller gives it. Messages call its address `name` and then `data_field`. */
typedef struct jg_given {
    const char *name, *data_field;
    const void *data;
    int64_t ld, batch_stride;
} jg_given;

/* The part of jg_public_operand that is not inline. */
jg_given jg_public_fused_operand(const jitgemm_problem *given, const jitgemm_operand *const *bound, jg_operand operand);

/* `bound` has the caller's operand for each of the program's. */
static inline jg_given jg_public_operand(const jitgemm_problem *given, const jitgemm_operand *const *bound,
                                         jg_operand operand) {
    switch (operand) {
    case JG_A: return (jg_given){"a", ".data", given->a.data, given->a.ld, given->a.batch_stride};
    case JG_B: return (jg_given){"b", ".data", given->b.data, given->b.ld, given->b.batch_stride};
    case JG_D: return (jg_given){"d", ".data", given->d.data, given->d.ld, given->d.batch_stride};
    default: return jg_public_fused_operand(given, bound, operand);
    }
}

/* A public problem, and all that it points to on the host. */
typedef struct jg_public {
    jitgemm_problem problem;
    jitgemm_epilogue epilogue;
    jitgemm_operand operands[JG_MAX_PROGRAM_OPERANDS];
} jg_public;

/* The public form of a checked problem, which lies in `holder`. */
jitgemm_problem *jg_problem_public(const jg_problem *problem, jg_public *holder);
