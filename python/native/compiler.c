// compiler.c: ferrule._compiler, which binds compiler.h. _compiler.pyi describes it.
#include "binding.h"

#include <ferrule/compiler.h>

static bool set_options(fr_options *options, PyObject *settings, fr_report *report) {
  for (Py_ssize_t i = 0; i < PyList_Size(settings); i++) {
    const char *name, *value;
    if (!PyArg_ParseTuple(PyList_GetItem(settings, i), "yy", &name, &value)) return false;
    if (!deliver(fr_options_set(options, name, value, report), report)) return false;
  }
  return true;
}

static bool add_parameters(fr_options *options, PyObject *sources, fr_report *report) {
  if (sources == Py_None) return true;
  fr_parameters *parameters = read_parameters(sources, report);
  bool is_added =
      parameters && deliver(fr_options_add_parameters(options, parameters, report), report);
  fr_parameters_destroy(parameters);
  return is_added;
}

static fr_status open_and_compile(const char *name, const Py_buffer *content,
                                  const fr_options *options, fr_module **module,
                                  fr_report *report) {
  fr_model *model;
  fr_status status = content->obj ? fr_model_open_memory(content->buf, (size_t)content->len, name,
                                                         options, &model, report)
                                  : fr_model_open(name, options, &model, report);
  if (status == FR_OK) status = fr_model_compile(model, module, report);
  fr_model_close(model);
  return status;
}

static PyObject *compile(PyObject *self, PyObject *arguments) {
  (void)self;
  const char *name;
  Py_buffer content;
  PyObject *settings, *sources, *capsule = NULL;
  if (!PyArg_ParseTuple(arguments, "yz*O!O", &name, &content, &PyList_Type, &settings, &sources))
    return NULL;
  fr_report *report = fr_report_create();
  fr_options *options = fr_options_create();
  if (!report || !options) PyErr_NoMemory();
  if (report && options && set_options(options, settings, report) &&
      add_parameters(options, sources, report)) {
    fr_module *module = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    fr_status status = open_and_compile(name, &content, options, &module, report);
    PyEval_RestoreThread(thread);
    capsule = module_capsule(status, module, report);
  } else {
    fr_report_destroy(report);
  }
  fr_options_destroy(options);
  PyBuffer_Release(&content);
  return capsule;
}

static PyObject *save(PyObject *self, PyObject *arguments) {
  (void)self;
  PyObject *capsule;
  const char *path;
  if (!PyArg_ParseTuple(arguments, "Oy", &capsule, &path)) return NULL;
  const fr_module *module = module_in(capsule);
  if (!module) return NULL;
  fr_report *report = fr_report_create();
  PyThreadState *thread = PyEval_SaveThread();
  fr_status status = fr_module_save(module, path, report);
  PyEval_RestoreThread(thread);
  bool is_saved = deliver(status, report);
  fr_report_destroy(report);
  return is_saved ? Py_NewRef(Py_None) : NULL;
}

static PyMethodDef functions[] = {
    {"compile", compile, METH_VARARGS, NULL},
    {"save", save, METH_VARARGS, NULL},
    {"fingerprints", fingerprints, METH_VARARGS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "ferrule._compiler", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__compiler(void) { return PyModule_Create(&definition); }
