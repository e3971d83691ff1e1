/* What the files behind validate.h share. `owner` names a field of the public struct, for messages. */
#pragma once

#include "core/public.h"
#include "core/validate_matrix.h"

/* A caller's problem while it is checked. */
typedef struct jg_draft {
    const jitgemm_problem *given; /* in this version's struct */
    const jitgemm_operand *bound[JG_MAX_PROGRAM_OPERANDS];
    bool has_stand_ins; /* only the alignments of its pointers count */
} jg_draft;

static inline jitgemm_input jg_as_input(const jitgemm_output *output) {
    return (jitgemm_input){output->data, output->type, output->order, output->ld, output->batch_stride};
}

/* What the key holds of the fields after `d`. It binds the program's operands. */
jitgemm_status jg_validate_fusions(jg_draft *draft, jg_key *key, jg_error *error);

/* The storage of every operand, and the key's alignments. An empty problem has only an amax. */
jitgemm_status jg_validate_operands(const jg_draft *draft, jg_problem *problem, jg_error *error);

/* No element that the call writes is another of the `touched` operands', unless a matrix is updated in place. */
jitgemm_status jg_validate_disjoint(const jg_draft *draft, jg_operand_set touched, const jg_problem *problem,
                                    jg_error *error);
