// binding.c: reports as exceptions, and modules as capsules.
#include "binding.h"

static const char capsule_name[] = "ferrule.module";

// Messages quote names from model files, which may hold any bytes, so Python decodes them.
static PyObject *list_diagnostics(const fr_report *report) {
  PyObject *list = PyList_New((Py_ssize_t)fr_report_count(report));
  for (size_t i = 0; list && i < fr_report_count(report); i++) {
    const fr_diagnostic *d = fr_report_get(report, i);
    PyObject *item = Py_BuildValue("iyy", (int)d->severity, d->place, d->message);
    if (!item || PyList_SetItem(list, (Py_ssize_t)i, item) != 0) Py_CLEAR(list);
  }
  return list;
}

bool deliver(fr_status status, fr_report *report) {
  if (status == FR_OK && fr_report_count(report) == 0) return true;
  PyObject *diagnostics = list_diagnostics(report), *outcome = NULL;
  PyObject *errors = diagnostics ? PyImport_ImportModule("ferrule._errors") : NULL;
  if (errors) outcome = PyObject_CallMethod(errors, "deliver", "iO", (int)status, diagnostics);
  if (report) fr_report_clear(report);
  Py_XDECREF(diagnostics);
  Py_XDECREF(errors);
  Py_XDECREF(outcome);
  return outcome != NULL;
}

const fr_module *module_in(PyObject *capsule) {
  return PyCapsule_GetPointer(capsule, capsule_name);
}

static void release_module(PyObject *capsule) {
  fr_module_destroy(PyCapsule_GetPointer(capsule, capsule_name));
  Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule)); // its parameters
}

PyObject *module_capsule(fr_status status, fr_module *module, fr_report *report) {
  PyObject *capsule = NULL;
  if (deliver(status, report)) capsule = PyCapsule_New(module, capsule_name, release_module);
  if (!capsule) fr_module_destroy(module);
  fr_report_destroy(report);
  return capsule;
}
