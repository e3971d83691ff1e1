/* The extension jitgemm._native. _native.pyi documents its functions. */
#include "arrays.h"
#include "call.h"
#include "driver.h"
#include "runtime.h"

static PyObject *is_capturing(PyObject *Py_UNUSED(module), PyObject *handle) {
    void *stream = PyLong_AsVoidPtr(handle);
    return PyErr_Occurred() ? NULL : PyBool_FromLong(jg_driver_is_capturing(stream));
}

#define FAST(function) (PyCFunction)(void (*)(void))(function), METH_FASTCALL

static PyMethodDef functions[] = {
    {"describe", jg_py_describe, METH_O, NULL},
    {"signature", jg_py_signature, METH_O, NULL},
    {"current_stream", jg_py_current_stream, METH_O, NULL},
    {"is_capturing", is_capturing, METH_O, NULL},
    {"open", jg_py_open, METH_O, NULL},
    {"counters", jg_py_counters, METH_O, NULL},
    {"create_call", jg_py_create_call, METH_VARARGS, NULL},
    {"size_bytes", jg_py_size_bytes, METH_O, NULL},
    {"launch", FAST(jg_py_launch), NULL},
    {"launch_and_wait", FAST(jg_py_launch_and_wait), NULL},
    {"prepare", FAST(jg_py_prepare), NULL},
    {"query", FAST(jg_py_query), NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "jitgemm._native", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && (jg_add_exceptions(module) != 0 || PyModule_AddStringConstant(module, "version", jitgemm_version())))
        Py_CLEAR(module);
    return module;
}
