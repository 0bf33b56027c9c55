// devices.c: devices, their memory and DLPack's capsules. A device lives as long as the process, so
// Python holds it as a plain address, with 0 for the CPU.
#include "binding.h"

#include <dlpack/dlpack.h>
#include <stdlib.h>

static const char dlpack_name[] = "dltensor";

int read_pointer(PyObject *number, void *pointer) {
  *(void **)pointer = PyLong_AsVoidPtr(number);
  return !PyErr_Occurred();
}

static bool conclude(fr_status status, fr_report *report) {
  bool is_done = deliver(status, report);
  fr_report_destroy(report);
  return is_done;
}

static PyObject *find_device(PyObject *self, PyObject *arguments) {
  (void)self;
  const char *name;
  if (!PyArg_ParseTuple(arguments, "s", &name)) return NULL;
  const fr_device *device;
  fr_report *report = fr_report_create();
  PyThreadState *thread = PyEval_SaveThread();
  fr_status status = fr_device_find(name, &device, report);
  PyEval_RestoreThread(thread);
  return conclude(status, report) ? PyLong_FromVoidPtr((void *)device) : NULL;
}

static PyObject *describe_device(PyObject *self, PyObject *number) {
  (void)self;
  const fr_device *device;
  if (!read_pointer(number, (void *)&device)) return NULL;
  const fr_device_info *info = fr_device_describe(device);
  return Py_BuildValue("siss", fr_device_kind_name(info->kind), (int)info->index, info->name,
                       info->target);
}

static PyObject *select_code(PyObject *self, PyObject *arguments) {
  (void)self;
  PyObject *capsule;
  const fr_device *device;
  if (!PyArg_ParseTuple(arguments, "OO&", &capsule, read_pointer, &device)) return NULL;
  fr_module *module = (fr_module *)module_in(capsule);
  if (!module) return NULL;
  fr_report *report = fr_report_create();
  if (!conclude(fr_module_select(&module, device, report), report)) return NULL;
  return PyCapsule_SetPointer(capsule, module) == 0 ? Py_NewRef(Py_None) : NULL;
}

static PyObject *allocate(PyObject *self, PyObject *arguments) {
  (void)self;
  const fr_device *device;
  Py_ssize_t bytes;
  if (!PyArg_ParseTuple(arguments, "O&n", read_pointer, &device, &bytes)) return NULL;
  void *data;
  fr_report *report = fr_report_create();
  if (!conclude(fr_device_allocate(device, (size_t)bytes, &data, report), report)) return NULL;
  return adopt_memory(device, data, (size_t)bytes);
}

static PyObject *copy(PyObject *self, PyObject *arguments) {
  (void)self;
  Py_ssize_t bytes;
  fr_tensor from = {.dtype = FR_U8, .rank = 1}, to = from;
  if (!PyArg_ParseTuple(arguments, "(O&O&)(O&O&)n", read_pointer, &to.device, read_pointer,
                        &to.data, read_pointer, &from.device, read_pointer, &from.data, &bytes))
    return NULL;
  from.shape = (const int64_t[]){bytes};
  to.bytes = from.bytes = (size_t)bytes;
  fr_report *report = fr_report_create();
  PyThreadState *thread = PyEval_SaveThread();
  fr_status status = fr_tensor_copy(&to, &from, report);
  PyEval_RestoreThread(thread);
  return conclude(status, report) ? Py_NewRef(Py_None) : NULL;
}

// ---- DLPack

static PyObject *tuple_of(const int64_t *numbers, int count) {
  if (!numbers && count) return Py_NewRef(Py_None);
  PyObject *tuple = PyTuple_New(count);
  for (int i = 0; tuple && i < count; i++) {
    PyObject *item = PyLong_FromLongLong(numbers[i]);
    if (!item || PyTuple_SetItem(tuple, i, item) != 0) Py_CLEAR(tuple);
  }
  return tuple;
}

// The capsule is left unconsumed, so it is still what keeps the tensor alive.
static PyObject *read_dlpack(PyObject *self, PyObject *capsule) {
  (void)self;
  const DLManagedTensor *managed = PyCapsule_GetPointer(capsule, dlpack_name);
  if (!managed) return NULL;
  const DLTensor *t = &managed->dl_tensor;
  return Py_BuildValue("N(iii)NN", PyLong_FromUnsignedLongLong((uintptr_t)t->data + t->byte_offset),
                       t->dtype.code, t->dtype.bits, t->dtype.lanes, tuple_of(t->shape, t->ndim),
                       tuple_of(t->strides, t->ndim));
}

typedef struct {
  DLManagedTensor managed;
  int64_t axes[]; // the sizes, then the strides
} exported;

// A consumer may call this on any thread, and at any time.
static void delete_exported(DLManagedTensor *managed) {
  if (Py_IsInitialized()) {
    PyGILState_STATE state = PyGILState_Ensure();
    Py_DECREF((PyObject *)managed->manager_ctx);
    PyGILState_Release(state);
  }
  free(managed);
}

// A consumer renames the capsule when it takes the tensor over.
static void delete_if_unused(PyObject *capsule) {
  if (PyCapsule_IsValid(capsule, dlpack_name))
    delete_exported(PyCapsule_GetPointer(capsule, dlpack_name));
}

static PyObject *make_dlpack(PyObject *self, PyObject *arguments) {
  (void)self;
  PyObject *owner, *shape;
  DLTensor t = {.dtype.lanes = 1};
  int device_type;
  if (!PyArg_ParseTuple(arguments, "OO&(ii)(bb)O!", &owner, read_pointer, &t.data, &device_type,
                        &t.device.device_id, &t.dtype.code, &t.dtype.bits, &PyTuple_Type, &shape))
    return NULL;
  t.device.device_type = (DLDeviceType)device_type;
  t.ndim = (int)PyTuple_Size(shape);
  exported *made = malloc(sizeof *made + 2 * sizeof(int64_t) * (size_t)t.ndim);
  if (!made) return PyErr_NoMemory();
  t.shape = made->axes;
  t.strides = made->axes + t.ndim;
  for (int k = t.ndim - 1; k >= 0; k--) {
    t.shape[k] = PyLong_AsLongLong(PyTuple_GetItem(shape, k));
    t.strides[k] = k + 1 < t.ndim ? t.strides[k + 1] * t.shape[k + 1] : 1;
  }
  made->managed = (DLManagedTensor){t, Py_NewRef(owner), delete_exported};
  PyObject *capsule = PyErr_Occurred() ? NULL : PyCapsule_New(made, dlpack_name, delete_if_unused);
  if (!capsule) delete_exported(&made->managed);
  return capsule;
}

PyMethodDef device_functions[] = {
    {"find_device", find_device, METH_VARARGS, NULL},
    {"describe_device", describe_device, METH_O, NULL},
    {"select_code", select_code, METH_VARARGS, NULL},
    {"allocate", allocate, METH_VARARGS, NULL},
    {"place_of", place_of, METH_O, NULL},
    {"copy", copy, METH_VARARGS, NULL},
    {"read_dlpack", read_dlpack, METH_O, NULL},
    {"make_dlpack", make_dlpack, METH_VARARGS, NULL},
    {0},
};
