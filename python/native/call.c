#include "call.h"

#include "arrays.h"
#include "driver.h"
#include "fields.h"
#include "runtime.h"

#include <string.h>

typedef enum function { GEMM, MOE, PACK } function;
typedef enum action { LAUNCH, LAUNCH_AND_WAIT, PREPARE, QUERY } action;

typedef struct call {
    function function;
    int device;
    jg_arguments arguments;
    jg_pointers pointers;
    jitgemm_epilogue *epilogue;
    PyObject *operands; /* owns the operands' names */
} call;

static const char capsule_name[] = "jitgemm.call";

/* ---- Describing ---- */

static void destroy_call(PyObject *capsule) {
    call *self = PyCapsule_GetPointer(capsule, capsule_name);
    jitgemm_epilogue_destroy(self->epilogue);
    Py_XDECREF(self->operands);
    PyMem_Free(self);
}

static bool set_epilogue(call *self, const char *text, PyObject *operands) {
    const jitgemm_status status = text ? jitgemm_epilogue_create(text, &self->epilogue) : JITGEMM_OK;
    if (status != JITGEMM_OK) return jg_raise(status) != NULL;
    const Py_ssize_t count = PyTuple_Size(operands);
    if (count > JG_MAX_OPERANDS) {
        PyErr_Format(PyExc_ValueError, "the epilogue has %zd operands and further results, but may have %d", count,
                     JG_MAX_OPERANDS);
        return false;
    }
    self->operands = Py_NewRef(operands);
    self->arguments.gemm.epilogue = self->arguments.moe.epilogue = self->epilogue;
    self->arguments.gemm.operand_count = self->arguments.moe.operand_count = count;
    for (int index = 0; index < count; ++index)
        if (!jg_fill_operand(PyTuple_GetItem(operands, index), index, &self->arguments, &self->pointers)) return false;
    return true;
}

PyObject *jg_py_create_call(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *name, *epilogue;
    int device;
    PyObject *fields, *operands;
    if (!PyArg_ParseTuple(arguments, "siOzO!", &name, &device, &fields, &epilogue, &PyTuple_Type, &operands))
        return NULL;
    call *self = PyMem_Malloc(sizeof *self);
    if (!self) return PyErr_NoMemory();
    *self = (call){.device = device, .arguments = {.gemm = JITGEMM_PROBLEM_INIT, .moe = JITGEMM_MOE_PROBLEM_INIT}};
    if (strcmp(name, "moe") == 0) self->function = MOE;
    if (strcmp(name, "pack") == 0) self->function = PACK;

    PyObject *capsule = PyCapsule_New(self, capsule_name, destroy_call);
    if (!capsule)
        PyMem_Free(self);
    else if (!(self->function == MOE ? jg_fill_moe : jg_fill_gemm)(fields, &self->arguments, &self->pointers) ||
             !set_epilogue(self, epilogue, operands))
        Py_CLEAR(capsule);
    return capsule;
}

PyObject *jg_py_size_bytes(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const call *self = PyCapsule_GetPointer(capsule, capsule_name);
    if (!self) return NULL;
    jitgemm_moe_problem moe = self->arguments.moe;
    moe.operands = moe.operand_count ? self->arguments.operands : NULL;
    int64_t bytes = 0;
    const jitgemm_status status = self->function == MOE ? jitgemm_moe_workspace_size(&moe, &bytes)
                                                        : jitgemm_packed_size(&self->arguments.gemm, &bytes);
    return status == JITGEMM_OK ? PyLong_FromLongLong(bytes) : jg_raise(status);
}

/* ---- Launching ---- */

static bool bind_arrays(const call *self, PyObject *arrays, jg_arguments *bound) {
    *bound = self->arguments;
    if (bound->gemm.operand_count) bound->gemm.operands = bound->moe.operands = bound->operands;
    for (int index = 0; index < self->pointers.count; ++index) {
        const struct jg_pointer *pointer = &self->pointers.items[index];
        PyObject *array = PyTuple_GetItem(arrays, pointer->array);
        jg_dl_tensor view;
        if (!array || !jg_array_view(array, &view)) return false;
        const uintptr_t address = (uintptr_t)view.data + view.offset_bytes + (uintptr_t)pointer->offset_bytes;
        memcpy((char *)bound + pointer->field_offset, &address, sizeof address);
    }
    return true;
}

static bool bind_workspace(PyObject *bytes, jg_arguments *bound) {
    jg_dl_tensor view;
    if (bytes == Py_None) return true;
    if (!jg_array_view(bytes, &view)) return false;
    bound->gemm.workspace = bound->moe.workspace = (char *)view.data + view.offset_bytes;
    bound->gemm.workspace_bytes = bound->moe.workspace_bytes = view.rank == 1 ? view.shape[0] : 0;
    bound->gemm.workspace_is_optional = 1;
    return true;
}

static jitgemm_status pack(jitgemm_runtime *runtime, const jg_arguments *bound, void *stream) {
    int64_t bytes = 0;
    const jitgemm_status status = jitgemm_packed_size(&bound->gemm, &bytes);
    if (status != JITGEMM_OK) return status;
    return jitgemm_pack_on_device(runtime, &bound->gemm, &bound->weights, &bound->scales,
                                  bound->extras.type ? &bound->extras : NULL, (void *)bound->gemm.b.data, bytes,
                                  stream);
}

static jitgemm_status call_library(function function, action action, jitgemm_runtime *runtime,
                                   const jg_arguments *bound, void *stream, jitgemm_choice *choice) {
    if (action == QUERY) return jitgemm_query(runtime, &bound->gemm, stream, choice);
    switch (function) {
    case GEMM: return (action == PREPARE ? jitgemm_prepare : jitgemm_gemm)(runtime, &bound->gemm, stream);
    case MOE: return (action == PREPARE ? jitgemm_moe_prepare : jitgemm_moe)(runtime, &bound->moe, stream);
    default: return action == PREPARE ? JITGEMM_OK : pack(runtime, bound, stream);
    }
}

/* `arguments` are (call, runtime, stream, workspace, arrays). The caller's references keep all of them alive while the
 * GIL is released. */
static bool perform(action action, PyObject *const *arguments, Py_ssize_t count, jitgemm_choice *choice) {
    if (count != 5) return PyErr_Format(PyExc_TypeError, "expected 5 arguments, not %zd", count) != NULL;
    const call *self = PyCapsule_GetPointer(arguments[0], capsule_name);
    jitgemm_runtime *runtime = self ? jg_runtime_in(arguments[1]) : NULL;
    void *stream = runtime ? PyLong_AsVoidPtr(arguments[2]) : NULL;
    jg_arguments bound;
    if (!runtime || PyErr_Occurred() || !bind_arrays(self, arguments[4], &bound) ||
        !bind_workspace(arguments[3], &bound))
        return false;

    PyThreadState *thread = PyEval_SaveThread();
    bool is_pushed = false;
    int result = jg_driver_enter(self->device, stream, &is_pushed);
    const jitgemm_status status =
        result == 0 ? call_library(self->function, action, runtime, &bound, stream, choice) : JITGEMM_OK;
    if (result == 0 && status == JITGEMM_OK && action == LAUNCH_AND_WAIT) result = jg_driver_synchronize(stream);
    jg_driver_leave(is_pushed);
    PyEval_RestoreThread(thread);

    if (status != JITGEMM_OK) jg_raise(status);
    if (result != 0)
        PyErr_Format(PyExc_RuntimeError, "the CUDA driver failed on GPU %d with error %d", self->device, result);
    return status == JITGEMM_OK && result == 0;
}

PyObject *jg_py_launch(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count) {
    return perform(LAUNCH, arguments, count, NULL) ? Py_NewRef(Py_None) : NULL;
}

PyObject *jg_py_launch_and_wait(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count) {
    return perform(LAUNCH_AND_WAIT, arguments, count, NULL) ? Py_NewRef(Py_None) : NULL;
}

PyObject *jg_py_prepare(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count) {
    return perform(PREPARE, arguments, count, NULL) ? Py_NewRef(Py_None) : NULL;
}

PyObject *jg_py_query(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count) {
    jitgemm_choice choice = {0};
    if (!perform(QUERY, arguments, count, &choice)) return NULL;
    return Py_BuildValue("siidLN", choice.kernel, (int)choice.origin, (int)choice.state, choice.time_us,
                         (long long)choice.workspace_bytes, PyBool_FromLong(choice.is_final));
}
