/* What the spacer kernel takes. */
#pragma once

enum { JG_SPACER_BLOCKS = 32, JG_SPACER_THREADS = 256, JG_SPACER_READ_BYTES = 16 }; /* the bytes of one load */
enum { JG_SPACER_OUTPUT_BYTES = JG_SPACER_BLOCKS * JG_SPACER_THREADS * 4 };

typedef struct jg_spacer_arguments {
    unsigned long long output, input;
    long long input_bytes; /* a multiple of JG_SPACER_READ_BYTES */
} jg_spacer_arguments;
