#include "arrays.h"

enum { MAX_SIGNATURE_WORDS = 512 };

static const char versioned_name[] = "dltensor_versioned";

static const jg_dl_exchange *exchange_of(PyObject *array) {
    static PyObject *attribute;
    if (!attribute && !(attribute = PyUnicode_InternFromString("__dlpack_c_exchange_api__"))) return NULL;
    PyObject *capsule = PyObject_GetAttr((PyObject *)Py_TYPE(array), attribute);
    if (!capsule) return NULL;
    const jg_dl_exchange *exchange = PyCapsule_GetPointer(capsule, "dlpack_exchange_api");
    Py_DECREF(capsule); /* DLPack has the table live as long as the process */
    if (!exchange || (exchange->major == JG_DLPACK_MAJOR && exchange->view)) return exchange;
    PyErr_Format(PyExc_BufferError, "its type has no view function of DLPack %d", JG_DLPACK_MAJOR);
    return NULL;
}

static const jg_dl_tensor *tensor_in(PyObject *capsule) {
    if (!PyCapsule_IsValid(capsule, versioned_name)) return PyCapsule_GetPointer(capsule, "dltensor");
    const jg_dl_versioned *versioned = PyCapsule_GetPointer(capsule, versioned_name);
    if (versioned->major == JG_DLPACK_MAJOR) return &versioned->tensor;
    PyErr_Format(PyExc_BufferError, "it has DLPack %u, not %d", versioned->major, JG_DLPACK_MAJOR);
    return NULL;
}

bool jg_array_view(PyObject *array, jg_dl_tensor *view) {
    if (PyCapsule_CheckExact(array)) {
        const jg_dl_tensor *tensor = tensor_in(array);
        if (tensor) *view = *tensor;
        return tensor != NULL;
    }
    const jg_dl_exchange *exchange = exchange_of(array);
    return exchange && exchange->view(array, view) == 0;
}

/* None for NULL. */
static PyObject *tuple_of(const int64_t *numbers, int count) {
    if (!numbers && count > 0) Py_RETURN_NONE;
    PyObject *tuple = PyTuple_New(count);
    for (int index = 0; tuple && index < count; ++index) {
        PyObject *number = PyLong_FromLongLong(numbers[index]);
        if (!number || PyTuple_SetItem(tuple, index, number) != 0) Py_CLEAR(tuple);
    }
    return tuple;
}

PyObject *jg_py_describe(PyObject *Py_UNUSED(module), PyObject *array) {
    jg_dl_tensor view;
    if (!jg_array_view(array, &view)) return NULL;
    const jg_dl_versioned *versioned =
        PyCapsule_IsValid(array, versioned_name) ? PyCapsule_GetPointer(array, versioned_name) : NULL;
    return Py_BuildValue("K(ii)(iii)NNN", (unsigned long long)(uintptr_t)view.data + view.offset_bytes,
                         view.device_type, view.device, view.type_code, view.type_bits, view.type_lanes,
                         tuple_of(view.shape, view.rank), tuple_of(view.strides, view.rank),
                         PyBool_FromLong(versioned && (versioned->flags & JG_DLPACK_READ_ONLY)));
}

PyObject *jg_py_signature(PyObject *Py_UNUSED(module), PyObject *arrays) {
    int64_t words[MAX_SIGNATURE_WORDS], *end = words;
    const Py_ssize_t count = PyTuple_Size(arrays);
    if (count < 0) return NULL;
    for (Py_ssize_t index = 0; index < count; ++index) {
        PyObject *array = PyTuple_GetItem(arrays, index);
        jg_dl_tensor view = {0};
        if (array != Py_None && !jg_array_view(array, &view)) return NULL;
        if (view.rank < 0 || words + MAX_SIGNATURE_WORDS - end < 3 + 2 * (int64_t)view.rank)
            return PyErr_Format(PyExc_ValueError, "the call has too many arrays or dimensions");
        *end++ = view.strides ? view.rank : -view.rank;
        *end++ = (int64_t)view.device_type << 32 | (uint32_t)view.device;
        *end++ = (int64_t)view.type_lanes << 16 | view.type_bits << 8 | view.type_code;
        for (int axis = 0; axis < view.rank; ++axis) {
            *end++ = view.shape[axis];
            if (view.strides) *end++ = view.strides[axis];
        }
    }
    return PyBytes_FromStringAndSize((const char *)words, (end - words) * (Py_ssize_t)sizeof *words);
}

PyObject *jg_py_current_stream(PyObject *Py_UNUSED(module), PyObject *array) {
    jg_dl_tensor view;
    void *stream = NULL;
    const jg_dl_exchange *exchange = exchange_of(array);
    if (!exchange || exchange->view(array, &view) != 0) return NULL;
    return exchange->current_stream(view.device_type, view.device, &stream) == 0 ? PyLong_FromVoidPtr(stream) : NULL;
}
