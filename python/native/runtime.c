// runtime.c: ferrule._runtime, which binds runtime.h. _runtime.pyi describes it.
#include "binding.h"

static PyObject *version(PyObject *self, PyObject *unused) {
  (void)self, (void)unused;
  return PyUnicode_FromString(fr_version());
}

static PyObject *dtype_name(PyObject *self, PyObject *number) {
  (void)self;
  long dtype = PyLong_AsLong(number);
  return PyErr_Occurred() ? NULL : Py_BuildValue("z", fr_dtype_name((fr_dtype)dtype));
}

static PyObject *is_module(PyObject *self, PyObject *arguments) {
  (void)self;
  const char *bytes;
  Py_ssize_t size;
  if (!PyArg_ParseTuple(arguments, "y#", &bytes, &size)) return NULL;
  return PyBool_FromLong(fr_is_module(bytes, (size_t)size));
}

static PyObject *load(PyObject *self, PyObject *arguments) {
  (void)self;
  const char *name;
  Py_buffer content;
  if (!PyArg_ParseTuple(arguments, "yz*", &name, &content)) return NULL;
  fr_report *report = fr_report_create();
  fr_module *module;
  PyThreadState *thread = PyEval_SaveThread();
  fr_status status =
      content.obj ? fr_module_load_memory(content.buf, (size_t)content.len, name, &module, report)
                  : fr_module_load(name, &module, report);
  PyEval_RestoreThread(thread);
  PyBuffer_Release(&content);
  return module_capsule(status, module, report);
}

static PyObject *set_parameters(PyObject *self, PyObject *arguments) {
  (void)self;
  PyObject *capsule, *sources, *path;
  if (!PyArg_ParseTuple(arguments, "OO!O", &capsule, &PyList_Type, &sources, &path)) return NULL;
  fr_module *module = (fr_module *)module_in(capsule);
  fr_parameter_options options = {.size = sizeof options};
  if (module && path != Py_None) options.prepared = PyBytes_AsString(path);
  if (!module || (path != Py_None && !options.prepared)) return NULL;
  fr_report *report = fr_report_create();
  fr_parameters *parameters = read_parameters(sources, report);
  bool is_set = false;
  if (parameters) {
    PyThreadState *thread = PyEval_SaveThread();
    fr_status status = fr_module_set_parameters(module, parameters, &options, report);
    PyEval_RestoreThread(thread);
    if (status == FR_OK && !PyCapsule_GetContext(capsule))
      PyCapsule_SetContext(capsule, Py_NewRef(sources));
    is_set = deliver(status, report);
  }
  fr_parameters_destroy(parameters);
  fr_report_destroy(report);
  return is_set ? Py_NewRef(Py_None) : NULL;
}

// Takes over `item`. A failure leaves NULL in `*list`.
static void append(PyObject **list, PyObject *item) {
  if (!item || PyList_Append(*list, item) != 0) Py_CLEAR(*list);
  Py_XDECREF(item);
}

static PyObject *describe_port(const fr_port_info *port) {
  PyObject *axes = PyList_New(0);
  for (int k = 0; axes && k < port->rank; k++)
    append(&axes, port->size_names && port->shape[k] < 0 ? PyBytes_FromString(port->size_names[k])
                                                         : PyLong_FromLongLong(port->shape[k]));
  return Py_BuildValue("yiNO", port->name, (int)port->dtype, axes,
                       port->is_mutable ? Py_True : Py_False);
}

static PyObject *describe_ports(const fr_module *module, size_t function,
                                const fr_port_info *(*port_at)(const fr_module *, size_t, size_t)) {
  PyObject *ports = PyList_New(0);
  const fr_port_info *port;
  for (size_t i = 0; ports && (port = port_at(module, function, i)); i++)
    append(&ports, describe_port(port));
  return ports;
}

static const fr_port_info *state_at(const fr_module *module, size_t function, size_t index) {
  (void)function;
  return fr_module_state(module, index);
}

static PyObject *describe_parameters(PyObject *self, PyObject *capsule) {
  (void)self;
  const fr_module *module = module_in(capsule);
  PyObject *ports = module ? PyList_New(0) : NULL;
  const fr_parameter_info *wanted;
  for (size_t i = 0; ports && (wanted = fr_module_parameter(module, i)); i++)
    append(&ports, describe_port(&(fr_port_info){wanted->name, .dtype = wanted->dtype, wanted->rank,
                                                 wanted->shape}));
  return ports;
}

static PyObject *describe(PyObject *self, PyObject *capsule) {
  (void)self;
  const fr_module *module = module_in(capsule);
  if (!module) return NULL;
  PyObject *functions = PyList_New(0);
  const fr_function_info *function;
  for (size_t i = 0; functions && (function = fr_module_function(module, i)); i++) {
    PyObject *inputs = describe_ports(module, i, fr_module_input);
    PyObject *results = inputs ? describe_ports(module, i, fr_module_result) : NULL;
    append(&functions, Py_BuildValue("yNNy", function->name, inputs, results, function->structure));
  }
  PyObject *state = functions ? describe_ports(module, 0, state_at) : NULL;
  return Py_BuildValue("yNN", fr_module_describe(module)->target, functions, state);
}

static PyMethodDef functions[] = {
    {"version", version, METH_NOARGS, NULL},
    {"dtype_name", dtype_name, METH_O, NULL},
    {"is_module", is_module, METH_VARARGS, NULL},
    {"load", load, METH_VARARGS, NULL},
    {"describe", describe, METH_O, NULL},
    {"describe_parameters", describe_parameters, METH_O, NULL},
    {"set_parameters", set_parameters, METH_VARARGS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "ferrule._runtime", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__runtime(void) {
  memory_type = (PyTypeObject *)PyType_FromSpec(&memory_spec);
  PyObject *caller_type = memory_type ? PyType_FromSpec(&caller_spec) : NULL;
  PyObject *module = caller_type ? PyModule_Create(&definition) : NULL;
  if (module && PyModule_AddObjectRef(module, "Caller", caller_type) != 0) Py_CLEAR(module);
  if (module && PyModule_AddFunctions(module, device_functions) != 0) Py_CLEAR(module);
  Py_XDECREF(caller_type);
  return module;
}
