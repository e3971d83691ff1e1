/* A cuBLAS whose handles only hold their settings, and whose GEMMs only note what they were given. */
#pragma once

#include <stdint.h>

enum { MOCK_STATUS = 100, MOCK_MAX_ARGUMENTS = 23 }; /* its GEMMs return MOCK_STATUS plus its major version */

struct cublasContext {
    void *stream;
    int pointer_mode, math_mode, sm_count_target;
    void (*during_call)(void); /* may be NULL */
};

typedef struct mock_call {
    const char *function;
    uint32_t arguments[MOCK_MAX_ARGUMENTS]; /* their low halves; past the function's last, anything */
} mock_call;

const mock_call *mock_last_call(void);

/* The cuBLASLt of the future knows an attribute for batch invariance. This is its value in every descriptor. */
extern uint32_t mock_batch_invariance;

/* Stands for a function of cuBLAS that is not interposed, and calls one that is. */
int mock_solve(struct cublasContext *handle);
