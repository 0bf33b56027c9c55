// memory.c: the bytes of a result or of state, which the array that is made of them keeps alive.
#include "binding.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { CACHE_LINE_BYTES = 64, HUGE_PAGE_BYTES = 2 << 20 };

typedef struct {
  PyObject head;
  const fr_device *device;
  void *data;
  size_t bytes;
  PyObject *owner; // of the data, or NULL if this is
} memory;

PyTypeObject *memory_type;

void *allocate_memory(const fr_device *device, size_t bytes) {
  void *data;
  if (device) return fr_device_allocate(device, bytes, &data, NULL) == FR_OK ? data : NULL;
  if (posix_memalign(&data, CACHE_LINE_BYTES, bytes ? bytes : 1) != 0) return NULL;
  // A large block comes fresh from the system, and would otherwise take a fault every 4 KB.
  size_t lead = -(uintptr_t)data % HUGE_PAGE_BYTES;
  if (bytes >= lead + HUGE_PAGE_BYTES) madvise((char *)data + lead, bytes - lead, MADV_HUGEPAGE);
  return data;
}

void free_memory(const fr_device *device, void *data) {
  if (device)
    fr_device_free(device, data);
  else
    free(data);
}

PyObject *borrow_memory(const fr_device *device, void *data, size_t bytes, PyObject *owner) {
  memory *self = PyObject_New(memory, memory_type);
  if (!self) return NULL;
  self->device = device;
  self->data = data;
  self->bytes = bytes;
  self->owner = Py_XNewRef(owner);
  return &self->head;
}

PyObject *adopt_memory(const fr_device *device, void *data, size_t bytes) {
  PyObject *self = borrow_memory(device, data, bytes, NULL);
  if (!self) free_memory(device, data);
  return self;
}

PyObject *place_of(PyObject *self, PyObject *object) {
  (void)self;
  if (Py_TYPE(object) != memory_type)
    return PyErr_Format(PyExc_TypeError, "this is not our memory");
  const memory *held = (const memory *)object;
  return Py_BuildValue("NNn", PyLong_FromVoidPtr((void *)held->device),
                       PyLong_FromVoidPtr(held->data), (Py_ssize_t)held->bytes);
}

static int get_buffer(PyObject *object, Py_buffer *view, int flags) {
  const memory *self = (const memory *)object;
  if (self->device) {
    view->obj = NULL;
    PyErr_SetString(PyExc_BufferError, "the memory is a device's");
    return -1;
  }
  return PyBuffer_FillInfo(view, object, self->data, (Py_ssize_t)self->bytes, 0, flags);
}

static void destroy(PyObject *object) {
  memory *self = (memory *)object;
  if (!self->owner) free_memory(self->device, self->data);
  Py_XDECREF(self->owner);
  PyObject_Free(object);
  Py_DECREF(memory_type);
}

PyType_Spec memory_spec = {
    .name = "ferrule._runtime.Memory",
    .basicsize = sizeof(memory),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = (PyType_Slot[]){{Py_bf_getbuffer, get_buffer}, {Py_tp_dealloc, destroy}, {0}},
};
