// fingerprints.c: hashes of weights, whole or sampled, by which torch.compile's backend notices the
// writes that PyTorch does not count.
#include "binding.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { WHOLE_UP_TO_BYTES = 16 << 10, SAMPLES = 32, SAMPLE_BYTES = 32 };

static uint64_t fingerprint(const unsigned char *data, size_t bytes, bool is_whole) {
  if (!data) return 0;
  if (is_whole || bytes <= WHOLE_UP_TO_BYTES) return XXH3_64bits(data, bytes);
  unsigned char samples[SAMPLES][SAMPLE_BYTES];
  for (size_t i = 0; i < SAMPLES; i++)
    memcpy(samples[i], data + (bytes - SAMPLE_BYTES) * i / (SAMPLES - 1), SAMPLE_BYTES);
  return XXH3_64bits(samples, sizeof samples);
}

PyObject *fingerprints(PyObject *self, PyObject *arguments) {
  (void)self;
  PyObject *addresses, *sizes;
  int is_whole;
  if (!PyArg_ParseTuple(arguments, "O!O!p", &PyList_Type, &addresses, &PyList_Type, &sizes,
                        &is_whole))
    return NULL;
  Py_ssize_t count = PyList_Size(addresses);
  if (PyList_Size(sizes) != count)
    return PyErr_Format(PyExc_ValueError, "the lists differ in length");
  PyObject *hashes = PyList_New(count);
  for (Py_ssize_t i = 0; hashes && i < count; i++) {
    const void *data = PyLong_AsVoidPtr(PyList_GetItem(addresses, i));
    size_t bytes = PyLong_AsSize_t(PyList_GetItem(sizes, i));
    PyObject *hash =
        PyErr_Occurred() ? NULL : PyLong_FromUnsignedLongLong(fingerprint(data, bytes, is_whole));
    if (!hash || PyList_SetItem(hashes, i, hash) != 0) Py_CLEAR(hashes);
  }
  return hashes;
}
