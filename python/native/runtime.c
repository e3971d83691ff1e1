#include "runtime.h"

#include "fields.h"

static const char capsule_name[] = "jitgemm.runtime";
static PyObject *not_tuned_error;

int jg_add_exceptions(PyObject *module) {
    not_tuned_error = PyErr_NewExceptionWithDoc(
        "jitgemm.NotTunedError", "Strict mode has no stored kernel for the problem.", PyExc_RuntimeError, NULL);
    return PyModule_AddObjectRef(module, "NotTunedError", not_tuned_error);
}

PyObject *jg_raise(jitgemm_status status) {
    PyObject *type = PyExc_RuntimeError;
    switch (status) {
    case JITGEMM_INVALID_ARGUMENT: type = PyExc_ValueError; break;
    case JITGEMM_UNSUPPORTED: type = PyExc_NotImplementedError; break;
    case JITGEMM_NOT_TUNED: type = not_tuned_error; break;
    case JITGEMM_OUT_OF_MEMORY: type = PyExc_MemoryError; break;
    default: break;
    }
    return PyErr_Format(type, "%s", jitgemm_last_error());
}

jitgemm_runtime *jg_runtime_in(PyObject *capsule) {
    return PyCapsule_GetPointer(capsule, capsule_name);
}

/* A call holds a reference to its runtime, so none is running here. Closing waits for compiles to stop. */
static void close_runtime(PyObject *capsule) {
    jitgemm_runtime *runtime = jg_runtime_in(capsule);
    PyThreadState *thread = PyEval_SaveThread();
    jitgemm_close(runtime);
    PyEval_RestoreThread(thread);
}

PyObject *jg_py_open(PyObject *Py_UNUSED(module), PyObject *fields) {
    jitgemm_options options = JITGEMM_OPTIONS_INIT;
    jitgemm_runtime *runtime = NULL;
    if (!jg_fill_options(fields, &options)) return NULL;
    const jitgemm_status status = jitgemm_open(&options, &runtime);
    if (status != JITGEMM_OK) return jg_raise(status);
    PyObject *capsule = PyCapsule_New(runtime, capsule_name, close_runtime);
    if (!capsule) jitgemm_close(runtime);
    return capsule;
}

PyObject *jg_py_counters(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const jitgemm_runtime *runtime = jg_runtime_in(capsule);
    if (!runtime) return NULL;
#define COUNT(name) (long long)jitgemm_count(runtime, JITGEMM_COUNT_##name)
    return Py_BuildValue("{sLsLsLsLsLsLsLsL}", "hits", COUNT(HITS), "misses", COUNT(MISSES), "miss_us", COUNT(MISS_US),
                         "compiles", COUNT(COMPILES), "tunes", COUNT(TUNES), "tune_us", COUNT(TUNE_US), "plans",
                         COUNT(PLANS), "modules", COUNT(MODULES));
}
