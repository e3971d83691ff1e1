/* Fills the library's structs from dicts whose keys are the fields' names, as in {"m": 8, "a.ld": 64}. */
#pragma once

#include <Python.h>

#include "jitgemm.h"

#include <stdbool.h>

enum { JG_MAX_OPERANDS = 8, JG_MAX_POINTERS = 32 };

/* All that one function of the library is given. */
typedef struct jg_arguments {
    jitgemm_problem gemm;
    jitgemm_moe_problem moe;
    jitgemm_operand operands[JG_MAX_OPERANDS];
    jitgemm_input weights, scales, extras; /* the sources for packing, whose target is gemm.b.data */
} jg_arguments;

/* The pointers that each launch takes from its arrays. A dict gives one as (array, offset_bytes). */
typedef struct jg_pointers {
    int count;
    struct jg_pointer {
        size_t field_offset; /* in jg_arguments */
        Py_ssize_t array;
        long long offset_bytes;
    } items[JG_MAX_POINTERS];
} jg_pointers;

/* An enum is given as its value's name less "JITGEMM_", and a text as bytes, which the struct then points into. */
bool jg_fill_options(PyObject *fields, jitgemm_options *options);
bool jg_fill_gemm(PyObject *fields, jg_arguments *arguments, jg_pointers *pointers);
bool jg_fill_moe(PyObject *fields, jg_arguments *arguments, jg_pointers *pointers);
bool jg_fill_operand(PyObject *fields, int index, jg_arguments *arguments, jg_pointers *pointers);
