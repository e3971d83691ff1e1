/* Shape lists: CSV with the columns m, n and k, as people and spreadsheets save it. docs/shapes.md has the format. */
#pragma once

#include "core/columns.h"
#include "core/log.h"

#include <stdio.h>

enum { JG_SHAPES_MAX_COUNT = 1000000, JG_SHAPES_MAX_LINE_BYTES = 1 << 20 };

/* How an SQLite file starts, with its NUL. */
#define JG_DATABASE_MARK "SQLite format 3"

typedef struct jg_shape {
    jg_key key;     /* valid, but perhaps not supported; as given, not canonical */
    char label[32]; /* the cell in the list's label column */
} jg_shape;

/* Start from zero, with `logger` set. Of shapes that are equal or each other's transposed twins it takes only the
 * first, unless it has a label column. */
typedef struct jg_shapes {
    const jg_logger *logger;  /* warned of the columns that a file has and nothing reads */
    const char *label_column; /* a further column to read, such as "suite"; or NULL */
    jg_shape *items;
    int count, capacity;
    void *seen;      /* a search tree of canonical keys */
    int model_count; /* of the configs that were read */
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

/* Appends the rows or calls of a file, or of stdin for "-", in order. A model's config takes the type and the workload
 * from `defaults`, which may be NULL. Bad input is INVALID_ARGUMENT, with the file, the line and the cause. */
jitgemm_status jg_shapes_read(jg_shapes *shapes, const char *path, const jg_shape_defaults *defaults, jg_error *error);

/* Whether `text` is meant as sizes, well formed or not, rather than as a file's name. */
bool jg_shapes_is_sizes(const char *text);

/* Appends the shape written as "MxNxK". */
jitgemm_status jg_shapes_parse(jg_shapes *shapes, const char *text, const jg_shape_defaults *defaults, jg_error *error);

jitgemm_status jg_shapes_add(jg_shapes *shapes, const jg_shape *shape, jg_error *error);

/* The key in the JG_KEY_COLUMNS cells of an export or the database. No default stands in for an empty one. */
jitgemm_status jg_shapes_read_key(const char *const *cells, jg_key *key, jg_error *error);

/* Writes a list that reads back as the same keys. It has the columns after `out` only if a shape needs them. */
void jg_shapes_write(const jg_shapes *shapes, FILE *file);

void jg_shapes_free(jg_shapes *shapes);
