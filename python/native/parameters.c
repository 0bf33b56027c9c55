// parameters.c: a list from ferrule._parameters as an fr_parameters.
#include "binding.h"

enum { MOST_AXES = 64 }; // as in NumPy

static bool add_source(fr_parameters *parameters, PyObject *source, fr_report *report) {
  const char *first, *path;
  PyObject *second, *owner, *address, *sizes, *device;
  if (!PyArg_ParseTuple(source, "yO", &first, &second)) return false;
  if (PyBytes_Check(second))
    return (path = PyBytes_AsString(second)) &&
           deliver(fr_parameters_add_file(parameters, first, path, report), report);
  Py_ssize_t bytes;
  int dtype;
  if (!PyArg_ParseTuple(second, "OOniO!O", &owner, &address, &bytes, &dtype, &PyTuple_Type, &sizes,
                        &device))
    return false;
  int64_t shape[MOST_AXES];
  Py_ssize_t rank = PyTuple_Size(sizes);
  for (Py_ssize_t k = 0; k < rank && k < MOST_AXES; k++)
    shape[k] = PyLong_AsLongLong(PyTuple_GetItem(sizes, k));
  fr_tensor tensor = {(fr_dtype)dtype,
                      rank <= MOST_AXES ? (int32_t)rank : -1,
                      shape,
                      PyLong_AsVoidPtr(address),
                      .bytes = (size_t)bytes,
                      .device = PyLong_AsVoidPtr(device)};
  return !PyErr_Occurred() &&
         deliver(fr_parameters_add_tensor(parameters, NULL, first, &tensor, report), report);
}

fr_parameters *read_parameters(PyObject *sources, fr_report *report) {
  fr_parameters *parameters = fr_parameters_create();
  bool is_read = parameters || PyErr_NoMemory();
  for (Py_ssize_t i = 0; is_read && i < PyList_Size(sources); i++)
    is_read = add_source(parameters, PyList_GetItem(sources, i), report);
  if (is_read && !PyErr_Occurred()) return parameters;
  fr_parameters_destroy(parameters);
  return NULL;
}
