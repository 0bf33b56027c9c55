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

// The types and functions that have files of their own.
extern PyType_Spec caller_spec, memory_spec;
extern PyTypeObject *memory_type;
PyObject *fingerprints(PyObject *self, PyObject *arguments);

// Memory for a result, on a cache line. free() releases it. Needs no GIL.
void *allocate_memory(size_t bytes);
// An object with the buffer protocol that owns `data`, which is freed if that fails.
PyObject *adopt_memory(void *data, size_t bytes);
// The same for memory that lives as long as `owner`.
PyObject *borrow_memory(void *data, size_t bytes, PyObject *owner);

#endif
