/* What gate.cu takes. */
#pragma once

enum { GATE_THREADS = 256, GATE_VECTOR_ELEMENTS = 8 };

/* Both matrices are dense rows of bf16. A row of the projections is the gate's and then the up projection's. */
typedef struct gate_arguments {
    unsigned long long projections, result;
    unsigned row_vectors, vectors; /* of the result */
} gate_arguments;
