// caller.c: calls a module's functions without the GIL. A context is for one thread at a time, so a
// call takes an idle one or makes another; the GIL guards the list of them. A module with state has
// only one, and calls take turns.
#include "binding.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static_assert(sizeof(Py_ssize_t) == sizeof(int64_t), "a buffer's shape is used as it is");

enum { MOST_AXES = 64 }; // as in NumPy

typedef struct {
  Py_buffer view; // held while its `obj` is set
  int64_t shape[MOST_AXES];
} input_hold;

// A context, with room for a call of any of the module's functions.
typedef struct seat {
  struct seat *next;
  fr_context *context;
  fr_report *report;
  fr_tensor *inputs, *results;
  input_hold *holds;
  void **result_memory;           // until an array takes it over
  const fr_device *result_device; // the inputs', if any of them is on one
} seat;

typedef struct {
  PyObject head;
  PyObject *capsule;
  const fr_module *module;
  int threads;
  const fr_device *device;
  seat *idle;
  PyThread_type_lock turn; // NULL without state
} caller;

// ---- Seats

static void *allocate_result(void *state, size_t index, size_t bytes) {
  seat *s = state;
  return s->result_memory[index] = allocate_memory(s->result_device, bytes);
}

static void destroy_seat(seat *s) {
  fr_context_destroy(s->context);
  fr_report_destroy(s->report);
  free(s->inputs);
  free(s->results);
  free(s->holds);
  free(s->result_memory);
  free(s);
}

static bool equip_seat(const caller *self, seat *s) {
  size_t inputs = 1, results = 1;
  const fr_function_info *function;
  for (size_t i = 0; (function = fr_module_function(self->module, i)); i++) {
    if (function->input_count > inputs) inputs = function->input_count;
    if (function->result_count > results) results = function->result_count;
  }
  s->report = fr_report_create();
  s->inputs = calloc(inputs, sizeof *s->inputs);
  s->holds = calloc(inputs, sizeof *s->holds);
  s->results = calloc(results, sizeof *s->results);
  s->result_memory = calloc(results, sizeof *s->result_memory);
  if (!s->report || !s->inputs || !s->holds || !s->results || !s->result_memory) {
    PyErr_NoMemory();
    return false;
  }
  fr_context_options options = {.size = sizeof options,
                                .threads = self->threads,
                                .allocate_result = allocate_result,
                                .allocator_state = s,
                                .device = self->device};
  PyThreadState *thread = PyEval_SaveThread(); // a GPU's driver may compile for seconds
  fr_status status = fr_context_create(self->module, &options, &s->context, s->report);
  PyEval_RestoreThread(thread);
  return deliver(status, s->report);
}

static seat *find_seat(caller *self) {
  seat *s = self->idle;
  if (s) {
    self->idle = s->next;
    return s;
  }
  s = calloc(1, sizeof *s);
  if (!s) PyErr_NoMemory();
  if (!s || equip_seat(self, s)) return s;
  destroy_seat(s);
  return NULL;
}

static seat *take_seat(caller *self) {
  if (self->turn && !PyThread_acquire_lock(self->turn, NOWAIT_LOCK)) {
    PyThreadState *thread = PyEval_SaveThread();
    PyThread_acquire_lock(self->turn, WAIT_LOCK);
    PyEval_RestoreThread(thread);
  }
  seat *s = find_seat(self);
  if (!s && self->turn) PyThread_release_lock(self->turn);
  return s;
}

static void leave_seat(caller *self, seat *s) {
  s->next = self->idle;
  self->idle = s;
  if (self->turn) PyThread_release_lock(self->turn);
}

static void clear_seat(seat *s, const fr_function_info *function) {
  for (size_t i = 0; i < function->input_count; i++) PyBuffer_Release(&s->holds[i].view);
  for (size_t i = 0; i < function->result_count; i++) {
    free_memory(s->result_device, s->result_memory[i]);
    s->result_memory[i] = NULL;
  }
}

// ---- Inputs

// From a format of the struct module, in this machine's byte order. Gives 0 for any other.
static int dtype_of(const Py_buffer *view) {
  static const struct {
    const char *letters;
    int by_size[9];
  } families[] = {{"fde", {[2] = FR_F16, [4] = FR_F32, [8] = FR_F64}},
                  {"lqihb", {[1] = FR_I8, [2] = FR_I16, [4] = FR_I32, [8] = FR_I64}},
                  {"BHILQ", {[1] = FR_U8, [2] = FR_U16, [4] = FR_U32, [8] = FR_U64}},
                  {"?", {[1] = FR_BOOL}}};
  if (!view->format || !view->format[0] || view->format[1] || view->itemsize > 8) return 0;
  for (size_t i = 0; i < sizeof families / sizeof *families; i++)
    if (strchr(families[i].letters, view->format[0])) return families[i].by_size[view->itemsize];
  return 0;
}

// Returns false, with no exception, unless `value` is a dense buffer of an everyday type.
static bool read_buffer(PyObject *value, input_hold *hold, fr_tensor *tensor) {
  Py_buffer *view = &hold->view;
  if (!PyObject_CheckBuffer(value)) return false;
  if (PyObject_GetBuffer(value, view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
    view->obj = NULL;
    PyErr_Clear();
    return false;
  }
  int dtype = dtype_of(view);
  if (!dtype) return false;
  *tensor = (fr_tensor){(fr_dtype)dtype, view->ndim, (const int64_t *)view->shape, view->buf,
                        .bytes = (size_t)view->len};
  return true;
}

// Reads (owner, address, bytes, dtype, shape, device).
static bool read_description(PyObject *value, input_hold *hold, fr_tensor *tensor) {
  PyObject *owner, *address, *shape;
  Py_ssize_t bytes;
  int dtype;
  const fr_device *device;
  if (!PyArg_ParseTuple(value, "OOniO!O&", &owner, &address, &bytes, &dtype, &PyTuple_Type, &shape,
                        read_pointer, &device))
    return false;
  Py_ssize_t rank = PyTuple_Size(shape);
  if (rank > MOST_AXES) {
    PyErr_Format(PyExc_ValueError, "an input has %zd axes", rank);
    return false;
  }
  for (Py_ssize_t k = 0; k < rank; k++)
    hold->shape[k] = PyLong_AsLongLong(PyTuple_GetItem(shape, k));
  *tensor = (fr_tensor){(fr_dtype)dtype,           (int32_t)rank,          hold->shape,
                        PyLong_AsVoidPtr(address), .bytes = (size_t)bytes, .device = device};
  return !PyErr_Occurred();
}

// ---- Calls

typedef struct {
  size_t number;
  const fr_function_info *function;
  PyObject *inputs;     // a tuple
  PyObject *make_array; // takes (shape, dtype, memory)
  PyObject *dtypes;     // a tuple, with one for each result
} request;

static PyObject *make_result(const request *r, seat *s, size_t index) {
  const fr_tensor *result = &s->results[index];
  PyObject *memory = adopt_memory(s->result_device, s->result_memory[index], result->bytes),
           *array = NULL;
  s->result_memory[index] = NULL;
  PyObject *shape = memory ? PyTuple_New(result->rank) : NULL;
  for (int k = 0; shape && k < result->rank; k++) {
    PyObject *size = PyLong_FromLongLong(result->shape[k]);
    if (!size || PyTuple_SetItem(shape, k, size) != 0) Py_CLEAR(shape);
  }
  PyObject *dtype = shape ? PyTuple_GetItem(r->dtypes, (Py_ssize_t)index) : NULL;
  if (dtype) array = PyObject_CallFunctionObjArgs(r->make_array, shape, dtype, memory, NULL);
  Py_XDECREF(shape);
  Py_XDECREF(memory);
  return array;
}

typedef bool input_reader(PyObject *value, input_hold *hold, fr_tensor *tensor);

static PyObject *call_from_seat(const request *r, seat *s, input_reader *read_input) {
  size_t input_count = r->function->input_count, result_count = r->function->result_count;
  for (size_t i = 0; i < input_count; i++)
    if (!read_input(PyTuple_GetItem(r->inputs, (Py_ssize_t)i), &s->holds[i], &s->inputs[i]))
      return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
  s->result_device = NULL;
  for (size_t i = 0; i < input_count; i++)
    if (s->inputs[i].device) s->result_device = s->inputs[i].device;
  for (size_t i = 0; i < result_count; i++) s->results[i] = (fr_tensor){.device = s->result_device};

  PyThreadState *thread = PyEval_SaveThread();
  fr_status status =
      fr_call(s->context, r->number, s->inputs, input_count, s->results, result_count, s->report);
  PyEval_RestoreThread(thread);

  PyObject *results = deliver(status, s->report) ? PyTuple_New((Py_ssize_t)result_count) : NULL;
  for (size_t i = 0; results && i < result_count; i++) {
    PyObject *array = make_result(r, s, i);
    if (!array || PyTuple_SetItem(results, (Py_ssize_t)i, array) != 0) Py_CLEAR(results);
  }
  return results;
}

static PyObject *call(caller *self, PyObject *const *arguments, Py_ssize_t count,
                      input_reader *read_input) {
  if (count != 4) return PyErr_Format(PyExc_TypeError, "a call takes 4 arguments");
  size_t number = PyLong_AsSize_t(arguments[0]);
  request r = {number, fr_module_function(self->module, number), arguments[1], arguments[2],
               arguments[3]};
  if (!r.function || PyTuple_Size(r.inputs) != (Py_ssize_t)r.function->input_count)
    return PyErr_Format(PyExc_TypeError, "a call takes a function and a tuple of its inputs");
  seat *s = take_seat(self);
  if (!s) return NULL;
  PyObject *results = call_from_seat(&r, s, read_input);
  clear_seat(s, r.function);
  leave_seat(self, s);
  return results;
}

static PyObject *call_with_buffers(PyObject *self, PyObject *const *arguments, Py_ssize_t count) {
  return call((caller *)self, arguments, count, read_buffer);
}

static PyObject *call_with_descriptions(PyObject *self, PyObject *const *arguments,
                                        Py_ssize_t count) {
  return call((caller *)self, arguments, count, read_description);
}

// ---- State

static PyObject *reset(PyObject *object, PyObject *number) {
  uint64_t seed = PyLong_AsUnsignedLongLong(number);
  seat *s = PyErr_Occurred() ? NULL : take_seat((caller *)object);
  if (!s) return NULL;
  bool is_reset = deliver(fr_context_reset(s->context, seed, s->report), s->report);
  leave_seat((caller *)object, s);
  return is_reset ? Py_NewRef(Py_None) : NULL;
}

static PyObject *state(PyObject *object, PyObject *number) {
  size_t index = PyLong_AsSize_t(number);
  seat *s = PyErr_Occurred() ? NULL : take_seat((caller *)object);
  if (!s) return NULL;
  const fr_tensor *tensor = fr_context_state(s->context, index);
  leave_seat((caller *)object, s);
  if (!tensor) return PyErr_Format(PyExc_IndexError, "there is no state %zu", index);
  return borrow_memory(tensor->device, tensor->data, tensor->bytes, object);
}

// ---- The type

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
  (void)keywords;
  PyObject *capsule;
  int threads;
  const fr_device *device;
  if (!PyArg_ParseTuple(arguments, "OiO&", &capsule, &threads, read_pointer, &device)) return NULL;
  const fr_module *module = module_in(capsule);
  caller *self = module ? (caller *)PyType_GenericAlloc(type, 0) : NULL;
  if (!self) return NULL;
  self->capsule = Py_NewRef(capsule);
  self->module = module;
  self->threads = threads;
  self->device = device;
  if (fr_module_describe(module)->state_count == 0) return &self->head;
  self->turn = PyThread_allocate_lock();
  if (self->turn) return &self->head;
  Py_DECREF(&self->head);
  return PyErr_NoMemory();
}

static void destroy(PyObject *object) {
  caller *self = (caller *)object;
  PyTypeObject *type = Py_TYPE(object);
  for (seat *s = self->idle, *next; s; s = next) {
    next = s->next;
    destroy_seat(s);
  }
  if (self->turn) PyThread_free_lock(self->turn);
  Py_DECREF(self->capsule);
  PyObject_Free(object);
  Py_DECREF(type);
}

#define FAST_METHOD(name) {#name, (PyCFunction)(void (*)(void))(name), METH_FASTCALL, NULL}

static PyMethodDef methods[] = {
    FAST_METHOD(call_with_buffers),
    FAST_METHOD(call_with_descriptions),
    {"reset", reset, METH_O, NULL},
    {"state", state, METH_O, NULL},
    {0},
};

PyType_Spec caller_spec = {
    .name = "ferrule._runtime.Caller",
    .basicsize = sizeof(caller),
    .flags = Py_TPFLAGS_DEFAULT,
    .slots =
        (PyType_Slot[]){
            {Py_tp_new, create}, {Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {0}},
};
