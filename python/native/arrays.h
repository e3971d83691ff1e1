/* Reading arrays. An array is a DLPack capsule, which is read and never consumed, or an object whose type has DLPack's
 * table of C functions, as PyTorch's tensors do. Here and in the other files, a failure sets a Python exception. */
#pragma once

#include <Python.h>

#include "dlpack_abi.h"

#include <stdbool.h>

/* The view's shape and strides are valid while the array lives and the GIL is held. */
bool jg_array_view(PyObject *array, jg_dl_tensor *view);

/* The functions of these names in _native.pyi. */
PyObject *jg_py_describe(PyObject *module, PyObject *array);
PyObject *jg_py_signature(PyObject *module, PyObject *arrays);
PyObject *jg_py_current_stream(PyObject *module, PyObject *array);
