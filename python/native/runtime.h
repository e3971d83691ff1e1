/* The library's runtime in a capsule, and its statuses as exceptions. */
#pragma once

#include <Python.h>

#include "jitgemm.h"

/* Adds NotTunedError to the module. Returns 0 on success. */
int jg_add_exceptions(PyObject *module);

/* Raises this thread's last failure in the library, and returns NULL. */
PyObject *jg_raise(jitgemm_status status);

jitgemm_runtime *jg_runtime_in(PyObject *capsule);

/* The functions of these names in _native.pyi. */
PyObject *jg_py_open(PyObject *module, PyObject *fields);
PyObject *jg_py_counters(PyObject *module, PyObject *capsule);
