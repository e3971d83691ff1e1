/* What the kernels around a layer's products take: sort.cu, gather.cu and combine.cu. They read types at run time, so
 * one cubin of each serves all calls. */
#pragma once

/* A thread takes vectors of JG_ROW_LANES neighbours. */
enum { JG_ROW_THREADS = 128, JG_ROW_LANES = 8, JG_ROW_SHARED_BYTES = 16 };

/* A row-major matrix. */
typedef struct jg_rows {
    unsigned long long address;
    long long line_bytes;
    int type;
    int is_aligned; /* its address and lines are multiples of 16 bytes */
} jg_rows;

/* A slot is one of a token's experts, and slots are numbered token by token. Sorting them by expert gives each a row,
 * unless its id is no expert's. */
enum { JG_MOST_SORT_THREADS = 1024, JG_SORT_SHARED_BYTES = 8 * JG_MOST_SORT_THREADS / 32, JG_NO_ROW = -1 };

typedef struct jg_sort_arguments {
    unsigned long long ids;
    unsigned long long offsets; /* the first row of each expert, and the end */
    unsigned long long rows;    /* of each slot */
    unsigned long long tokens;  /* of each row */
    int id_bytes, slots, top_k, experts;
    int threads;
} jg_sort_arguments;

typedef struct jg_gather_arguments {
    jg_rows source, target; /* of one type, unless there are scales */
    unsigned long long scales;
    long long scale_row_bytes, scale_block_bytes;
    unsigned long long source_rows; /* 0, or the address of one for each row of the target */
    unsigned long long row_count;   /* 0, or the address of the number of rows that matter */
    int has_blocks;                 /* a scale serves 128 columns, and not a whole row */
    int columns;
} jg_gather_arguments;

typedef struct jg_combine_arguments {
    jg_rows source, target; /* the source is aligned, and its lines are whole vectors */
    unsigned long long rows, weights;
    long long token_weight_bytes, slot_weight_bytes;
    int weight_type, top_k, columns, blocks_per_token;
} jg_combine_arguments;
