// binding.h: what the two extension modules share. Each has its own copy, bound to its own library.
#ifndef FERRULE_PYTHON_BINDING_H
#define FERRULE_PYTHON_BINDING_H

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <ferrule/runtime.h>

// Turns a report into warnings and, unless `status` is FR_OK, an exception, and then empties it.
// Returns false if an exception is set.
bool deliver(fr_status status, fr_report *report);

// Delivers and destroys the report. Returns a capsule that owns `module`, or NULL.
PyObject *module_capsule(fr_status status, fr_module *module, fr_report *report);
// The module in such a capsule, or NULL with an exception set.
const fr_module *module_in(PyObject *capsule);

// Returns NULL with an exception set. It points into the tensors of `sources`.
fr_parameters *read_parameters(PyObject *sources, fr_report *report);

// The types and functions that have files of their own.
extern PyType_Spec caller_spec, memory_spec;
extern PyTypeObject *memory_type;
extern PyMethodDef device_functions[];
PyObject *fingerprints(PyObject *self, PyObject *arguments);

// For "O&": from an int to any kind of pointer.
int read_pointer(PyObject *number, void *pointer);

// Memory for a result, on a cache line, and on the host if `device` is NULL. These need no GIL.
void *allocate_memory(const fr_device *device, size_t bytes);
void free_memory(const fr_device *device, void *data);
// An object that owns `data`, which is freed if that fails. The host's has the buffer protocol.
PyObject *adopt_memory(const fr_device *device, void *data, size_t bytes);
// The same for memory that lives as long as `owner`.
PyObject *borrow_memory(const fr_device *device, void *data, size_t bytes, PyObject *owner);
// The device, the address and the size of such an object.
PyObject *place_of(PyObject *self, PyObject *object);

#endif
