/* A call is the arguments of one function of the library, less the addresses. Python describes it once for arrays of
 * some shapes and strides. Each launch then copies it, and fills in the addresses of its own arrays. */
#pragma once

#include <Python.h>

/* The functions of these names in _native.pyi. */
PyObject *jg_py_create_call(PyObject *module, PyObject *arguments);
PyObject *jg_py_size_bytes(PyObject *module, PyObject *capsule);
PyObject *jg_py_launch(PyObject *module, PyObject *const *arguments, Py_ssize_t count);
PyObject *jg_py_launch_and_wait(PyObject *module, PyObject *const *arguments, Py_ssize_t count);
PyObject *jg_py_prepare(PyObject *module, PyObject *const *arguments, Py_ssize_t count);
PyObject *jg_py_query(PyObject *module, PyObject *const *arguments, Py_ssize_t count);
