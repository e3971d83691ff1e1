/* Reads a text as a file of shapes, in the scratch folder. */
#pragma once

#include "scratch/scratch.h"
#include "shapes/shapes.h"

#include <criterion/criterion.h>
#include <string.h>

extern jg_shape_defaults defaults;

/* What the last reading gave. Each warning ends in a line break. */
extern jg_shapes shapes;
extern jg_error error;
extern char warnings[4096];

/* For a suite's .fini. */
void reading_tear_down(void);

jitgemm_status read_path(const char *path);

/* These two name the file list.csv. */
jitgemm_status read_bytes(const char *data, size_t bytes);
jitgemm_status read_text(const char *text);

/* The shapes, as a clean list. */
const char *written(void);

void assert_reads_as(const char *text, const char *clean);

/* Each case is a text, and a part of the message that refuses it. */
void assert_refuses(const char *const (*cases)[2], int count);
