// cuda_hip.c: NVIDIA's and AMD's devices, through their drivers' nearly equal interfaces.
// We work in a device's primary context, which PyTorch and the vendors' libraries use too, and
// leave each thread's current device as we found it. Our streams wait for the default stream.
#include "base/report.h"
#include "runtime/cuda_hip_calls.h"
#include "runtime/driver.h"

#include <stdalign.h>
#include <stdio.h>
#include <string.h>

// NOLINTBEGIN(bugprone-macro-parentheses): these arguments are names and lists of parameters
#define PAIRED_FIELD(field, cuda, hip, parameters) vendor_result(*field) parameters;
#define OWN_FIELD(result, symbol, parameters) result(*symbol) parameters;
#define NUMBER(name, value, vendors) name = value,
// NOLINTEND(bugprone-macro-parentheses)
#define CUDA_NAME(field, cuda, hip, parameters) #cuda,
#define HIP_NAME(field, cuda, hip, parameters) #hip,
#define OWN_NAME(result, symbol, parameters) #symbol,

enum { FR_CUDA_NUMBERS(NUMBER) };

typedef struct {
  FR_PAIRED_CALLS(PAIRED_FIELD)
  union {
    struct {
      FR_CUDA_CALLS(OWN_FIELD)
    };
    struct {
      FR_HIP_CALLS(OWN_FIELD)
    };
  };
  const char *const *names; // of the functions above; NULL until they are loaded
} vendor;

static vendor vendors[FR_HIP + 1];

// The stretch of code in which a device is the thread's current one.
typedef struct {
  const vendor *api;
  fr_device_kind kind;
  const char *place;
  fr_report *report;
  fr_status status; // of the first failure, after which CALL does nothing
  bool is_entered;
  int previous; // HIP's current device
} visit;

static void check(visit *v, size_t offset, vendor_result result) {
  if (result == 0) return;
  const char *name = NULL;
  if (v->kind == FR_CUDA) {
    (void)v->api->cuGetErrorName(result, &name);
  } else {
    name = v->api->hipGetErrorName(result);
    (void)v->api->hipGetLastError(); // or the next library to ask would take it for its own
  }
  v->status = fr_fail(v->report, result == VENDOR_OUT_OF_MEMORY ? FR_NO_MEMORY : FR_DEVICE,
                      v->place, "%s failed with %s (%d)", v->api->names[offset / sizeof(void *)],
                      name ? name : "an unknown error", result);
}

#define CALL(v, field, ...)                                                                        \
  ((v)->status == FR_OK ? check(v, offsetof(vendor, field), (v)->api->field(__VA_ARGS__)) : (void)0)

static visit approach(fr_device_kind kind, const char *place, fr_report *report) {
  return (visit){&vendors[kind], kind, place, .report = report};
}

static visit enter(const fr_device *device, fr_report *report) {
  visit v = approach(device->info.kind, device->name, report);
  if (v.kind == FR_CUDA) {
    CALL(&v, cuCtxPushCurrent_v2, device->state);
  } else {
    CALL(&v, hipGetDevice, &v.previous);
    if (v.previous == device->info.index) return v;
    CALL(&v, hipSetDevice, device->info.index);
  }
  v.is_entered = v.status == FR_OK;
  return v;
}

static fr_status leave(const visit *v) {
  if (v->is_entered && v->kind == FR_CUDA) (void)v->api->cuCtxPopCurrent_v2(&(vendor_context){0});
  if (v->is_entered && v->kind == FR_HIP) (void)v->api->hipSetDevice(v->previous);
  return v->status;
}

// ---- Devices

static fr_status load_library(fr_device_kind kind, fr_report *report) {
  static const char *const cuda_files[] = {"libcuda.so.1", NULL};
  static const char *const hip_files[] = {"libamdhip64.so",
                                          "libamdhip64.so.7",
                                          "libamdhip64.so.6",
                                          "libamdhip64.so.5",
                                          "/opt/rocm/lib/libamdhip64.so",
                                          NULL};
  static const char *const cuda[] = {FR_PAIRED_CALLS(CUDA_NAME) FR_CUDA_CALLS(OWN_NAME)};
  static const char *const hip[] = {FR_PAIRED_CALLS(HIP_NAME) FR_HIP_CALLS(OWN_NAME)};
  bool is_cuda = kind == FR_CUDA;
  FR_TRY(fr_load_vendor_library(kind, is_cuda ? cuda_files : hip_files, is_cuda ? cuda : hip,
                                is_cuda ? FR_COUNT(cuda) : FR_COUNT(hip), &vendors[kind], report));
  vendors[kind].names = is_cuda ? cuda : hip;
  return FR_OK;
}

static fr_status start(fr_device_kind kind, int *count, fr_report *report) {
  if (!vendors[kind].names) FR_TRY(load_library(kind, report));
  visit v = approach(kind, fr_device_kind_name(kind), report);
  vendor_result result = v.api->init(0);
  if (result == VENDOR_NO_DEVICE || result == VENDOR_INVALID_DEVICE) return FR_OK;
  if (kind == FR_CUDA && result == STUB_LIBRARY)
    return fr_fail(report, FR_DEVICE, v.place,
                   "libcuda.so.1 is the toolkit's stub, and not the driver\n"
                   "  hint: take its stubs folder off LD_LIBRARY_PATH");
  check(&v, offsetof(vendor, init), result);
  FR_TRY(v.status);
  result = v.api->count(count);
  if (result != VENDOR_NO_DEVICE) check(&v, offsetof(vendor, count), result);
  return v.status;
}

// PTX runs on every later architecture.
static void identify_cuda(visit *v, fr_device *device, vendor_device handle) {
  int major = 0, minor = 0;
  CALL(v, cuDeviceGetAttribute, &major, CAPABILITY_MAJOR, handle);
  CALL(v, cuDeviceGetAttribute, &minor, CAPABILITY_MINOR, handle);
  CALL(v, cuDevicePrimaryCtxRetain, &device->state, handle);
  (void)snprintf(device->architecture, sizeof device->architecture, "sm_%d%d", major, minor);
  const char *target = major >= 9 ? "sm_90" : major == 8 ? "sm_80" : NULL;
  (void)snprintf(device->target, sizeof device->target, "%s",
                 target ? target : device->architecture);
}

// The layout of the properties changes between releases, so the name, such as
// "gfx942:sramecc+:xnack-", is found by its start.
static void identify_hip(visit *v, fr_device *device) {
  alignas(16) char properties[HIP_PROPERTY_BYTES + 1] = "";
  CALL(v, hipGetDeviceProperties, properties, device->info.index);
  const char *name =
      memmem(properties + HIP_NAME_BYTES, HIP_PROPERTY_BYTES - HIP_NAME_BYTES, "gfx", 3);
  if (!name) name = "gfx";
  (void)snprintf(device->target, sizeof device->target, "%.*s", (int)strcspn(name, ":"), name);
  memcpy(device->architecture, device->target, sizeof device->target);
}

static fr_status open_device(fr_device *device, fr_report *report) {
  visit v = approach(device->info.kind, device->name, report);
  vendor_device handle = 0;
  CALL(&v, get, &handle, device->info.index);
  CALL(&v, get_name, device->product, sizeof device->product - 1, handle);
  if (v.kind == FR_CUDA)
    identify_cuda(&v, device, handle);
  else
    identify_hip(&v, device);
  return v.status;
}

// ---- Memory and code

static fr_status allocate(const fr_device *device, size_t bytes, void **data, fr_report *report) {
  visit v = enter(device, report);
  CALL(&v, allocate, data, bytes);
  return leave(&v);
}

static void release(const fr_device *device, void *data) {
  visit v = enter(device, NULL);
  CALL(&v, release, data);
  leave(&v);
}

static fr_status load(const fr_device *device, const void *image, void **program,
                      fr_report *report) {
  char log[512] = "";
  vendor_option options[] = {ERROR_LOG, ERROR_LOG_BYTES};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes a number in place of a pointer
  void *values[] = {log, (void *)(sizeof log - 1)};
  visit v = enter(device, report);
  CALL(&v, load, program, image, v.kind == FR_CUDA ? FR_COUNT(options) : 0, options, values);
  if (v.status != FR_OK && *log) fr_remark(report, FR_NOTE, device->name, "%s", log);
  return leave(&v);
}

static void unload(const fr_device *device, void *program) {
  visit v = enter(device, NULL);
  CALL(&v, unload, program);
  leave(&v);
}

static fr_status find_kernel(const fr_device *device, void *program, const char *entry,
                             const fr_kernel_record *record, void **kernel, fr_report *report) {
  (void)record;
  visit v = enter(device, report);
  CALL(&v, get_function, kernel, program, entry);
  return leave(&v);
}

// ---- Queues

static fr_status create_queue(fr_queue *queue, fr_report *report) {
  if (queue->handle) return FR_OK;
  visit v = enter(queue->device, report);
  CALL(&v, create_stream, &queue->handle, 0);
  queue->is_own = v.status == FR_OK;
  return leave(&v);
}

static void destroy_queue(fr_queue *queue) {
  visit v = enter(queue->device, NULL);
  for (size_t i = 0; i < FR_COUNT(queue->events); i++)
    if (queue->events[i]) CALL(&v, destroy_event, queue->events[i]);
  if (queue->is_own) CALL(&v, destroy_stream, queue->handle);
  leave(&v);
}

static void record_event(visit *v, fr_queue *queue, int number) {
  if (!queue->events[number]) CALL(v, create_event, &queue->events[number], 0);
  CALL(v, record, queue->events[number], queue->handle);
}

static fr_status launch(fr_queue *queue, const fr_grid *grid, fr_report *report) {
  const fr_kernel_record *record = grid->record;
  if (queue->device->info.kind == FR_HIP && grid->tasks > UINT32_MAX / record->workgroup_size)
    return fr_fail(report, FR_UNSUPPORTED, queue->device->name,
                   "a launch would have 2^32 work-items or more");
  fr_grid values = *grid;
  void **next = grid->room;
  for (uint32_t i = 0; i < grid->argument_count; i++) *next++ = &grid->arguments[i];
  *next++ = (void *)&values.status;
  *next = &values.first_fault;
  visit v = enter(queue->device, report);
  if (grid->seconds) record_event(&v, queue, 0);
  CALL(&v, launch, grid->kernel, (unsigned)grid->tasks, 1, 1, record->workgroup_size, 1, 1, 0,
       queue->handle, grid->room, NULL);
  if (grid->seconds) {
    float milliseconds = 0;
    record_event(&v, queue, 1);
    CALL(&v, wait, queue->handle);
    CALL(&v, elapsed, &milliseconds, queue->events[0], queue->events[1]);
    *grid->seconds = milliseconds * 1e-3;
  }
  return leave(&v);
}

static fr_status copy(const fr_queue *queue, fr_direction direction, void *to, const void *from,
                      size_t bytes, fr_report *report) {
  visit v = enter(queue->device, report);
  switch (direction) {
  case FR_TO_DEVICE: CALL(&v, upload, to, from, bytes, queue->handle); break;
  case FR_TO_HOST: CALL(&v, download, to, (void *)from, bytes, queue->handle); break;
  case FR_WITHIN_DEVICE: CALL(&v, move, to, (void *)from, bytes, queue->handle); break;
  }
  return leave(&v);
}

static fr_status zero(const fr_queue *queue, void *data, size_t bytes, fr_report *report) {
  visit v = enter(queue->device, report);
  CALL(&v, fill, data, 0, bytes, queue->handle);
  return leave(&v);
}

static fr_status wait_for(const fr_queue *queue, fr_report *report) {
  visit v = enter(queue->device, report);
  CALL(&v, wait, queue->handle);
  return leave(&v);
}

const fr_driver fr_cuda_hip_driver = {
    .start = start,
    .open = open_device,
    .allocate = allocate,
    .release = release,
    .load = load,
    .unload = unload,
    .find_kernel = find_kernel,
    .create_queue = create_queue,
    .destroy_queue = destroy_queue,
    .launch = launch,
    .copy = copy,
    .zero = zero,
    .wait = wait_for,
};
