/* Shapes in the order in which they came, without repeats. */
#pragma once

#include "core/log.h"
#include "shapes/row.h"

enum { JG_SHAPES_MAX_COUNT = 1000000 };

typedef struct jg_shape {
    jg_key key;     /* valid, but perhaps not supported; as given, not canonical */
    char label[32]; /* the cell in the list's label column */
} jg_shape;

/* Start from zero, with `logger` set. Of shapes that are equal or each other's transposed twins it takes only the
 * first, unless it has a label column. */
typedef struct jg_shapes {
    const jg_logger *logger;  /* warned of what a file has and nothing reads, and of guesses */
    const char *label_column; /* a further column to read, such as "suite"; or NULL */
    jg_shape *items;
    int count, capacity;
    void *seen;                  /* a search tree of canonical keys */
    int model_count;             /* of the configs that were read */
    jg_column_set used_defaults; /* the columns in which some shape took a cell of jg_shape_defaults */
} jg_shapes;

/* How a model is run, which its config does not tell. */
typedef struct jg_workload {
    const char *tokens;      /* counts and ranges, as in "1,8,64-4096" */
    int64_t tensor_parallel; /* the GPUs that share each weight; 0 means 1 */
    bool is_training;
} jg_workload;

/* The cells that stand in where a row has none. NULL means the format's own default. */
typedef struct jg_shape_defaults {
    const char *cells[JG_KEY_COLUMNS];
    bool is_reproducible; /* also for recorded calls and models */
    jg_workload workload;
} jg_shape_defaults;

/* Fails with INVALID_ARGUMENT, naming the cell, if no row could use these. */
jitgemm_status jg_shapes_check_defaults(const jg_shape_defaults *defaults, jg_error *error);

jitgemm_status jg_shapes_add(jg_shapes *shapes, const jg_shape *shape, jg_error *error);

/* Fails with INVALID_ARGUMENT, naming the column and its cell. `label` and `defaults` may be NULL. */
jitgemm_status jg_shapes_add_row(jg_shapes *shapes, const jg_row *row, const char *label,
                                 const jg_shape_defaults *defaults, jg_error *error);

/* Writes a list that reads back as the same keys. It has the columns after `out` only if a shape needs them. */
void jg_shapes_write(const jg_shapes *shapes, FILE *file);

void jg_shapes_free(jg_shapes *shapes);
