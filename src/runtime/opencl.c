// opencl.c: OpenCL's devices, through the ICD loader. A device has one context for the whole
// process, since a driver may take half a second to ready another.
#include "base/report.h"
#include "runtime/driver.h"
#include "runtime/opencl_calls.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(bugprone-macro-parentheses): these arguments are names and lists of parameters
#define FIELD(result, symbol, parameters) result(*symbol) parameters;
#define NUMBER(name, value) name = value,
// NOLINTEND(bugprone-macro-parentheses)
#define NAME(result, symbol, parameters) #symbol,

enum { FR_OPENCL_NUMBERS(NUMBER) };
enum { MOST_PLATFORMS = 16, MOST_DEVICES = 64 };

static struct {
  FR_OPENCL_CALLS(FIELD)
} api;

// Of all platforms, the GPUs first.
static struct {
  cl_platform_id platform;
  cl_device_id id;
} devices[MOST_DEVICES];
static int device_count;

typedef struct {
  cl_device_id id;
  cl_context context;
  size_t largest_workgroup;
  uint64_t local_bytes, float_abilities;
} opened;

static fr_status check(const char *place, const char *call, int32_t error, fr_report *report) {
  if (error == 0) return FR_OK;
  if (error == MEM_OBJECT_ALLOCATION_FAILURE || error == OUT_OF_HOST_MEMORY ||
      error == INVALID_BUFFER_SIZE)
    return fr_fail(report, FR_NO_MEMORY, place, "%s is out of memory (error %d)", call, error);
  return fr_fail(report, FR_DEVICE, place, "%s failed with error %d", call, error);
}

#define CALL(device, symbol, ...) check((device)->name, #symbol, api.symbol(__VA_ARGS__), report)

// ---- Devices

// A platform that is broken, or has no device of a type, must not hide the others.
static void list_devices(const cl_platform_id *platforms, uint32_t count, uint64_t type) {
  for (uint32_t p = 0; p < count; p++) {
    cl_device_id ids[MOST_DEVICES];
    uint32_t found = 0;
    if (api.clGetDeviceIDs(platforms[p], type, MOST_DEVICES, ids, &found) != 0) continue;
    for (uint32_t i = 0; i < found && device_count < MOST_DEVICES; i++) {
      int known = 0;
      while (known < device_count && devices[known].id != ids[i]) known++;
      devices[known].platform = platforms[p];
      devices[known].id = ids[i];
      device_count += known == device_count;
    }
  }
}

static fr_status start(fr_device_kind kind, int *count, fr_report *report) {
  static const char *const files[] = {"libOpenCL.so.1", "libOpenCL.so", NULL};
  static const char *const names[] = {FR_OPENCL_CALLS(NAME)};
  if (device_count == 0) {
    FR_TRY(fr_load_vendor_library(kind, files, names, FR_COUNT(names), &api, report));
    cl_platform_id platforms[MOST_PLATFORMS];
    uint32_t found = 0;
    int32_t error = api.clGetPlatformIDs(MOST_PLATFORMS, platforms, &found);
    if (error == PLATFORM_NOT_FOUND_KHR) return FR_OK;
    FR_TRY(check("opencl", "clGetPlatformIDs", error, report));
    if (found > MOST_PLATFORMS) found = MOST_PLATFORMS;
    list_devices(platforms, found, DEVICE_TYPE_GPU);
    list_devices(platforms, found, DEVICE_TYPE_ACCELERATOR | DEVICE_TYPE_CPU);
  }
  *count = device_count;
  return FR_OK;
}

static fr_status open_device(fr_device *device, fr_report *report) {
  static opened states[MOST_DEVICES];
  opened *d = device->state = &states[device->info.index];
  d->id = devices[device->info.index].id;
  memcpy(device->target, "opencl", sizeof "opencl");
  (void)api.clGetDeviceInfo(d->id, DEVICE_NAME, sizeof device->product - 1, device->product, NULL);
  FR_TRY(CALL(device, clGetDeviceInfo, d->id, DEVICE_MAX_WORK_GROUP_SIZE,
              sizeof d->largest_workgroup, &d->largest_workgroup, NULL));
  FR_TRY(CALL(device, clGetDeviceInfo, d->id, DEVICE_LOCAL_MEM_SIZE, sizeof d->local_bytes,
              &d->local_bytes, NULL));
  FR_TRY(CALL(device, clGetDeviceInfo, d->id, DEVICE_SINGLE_FP_CONFIG, sizeof d->float_abilities,
              &d->float_abilities, NULL));
  intptr_t properties[] = {CONTEXT_PLATFORM, (intptr_t)devices[device->info.index].platform, 0};
  int32_t error = 0;
  if (!d->context) d->context = api.clCreateContext(properties, 1, &d->id, NULL, NULL, &error);
  return check(device->name, "clCreateContext", error, report);
}

// ---- Memory. An address is a mark that no host address has, a buffer's number and an offset.

enum { OFFSET_BITS = 40, MOST_BUFFERS = 1 << 22 };
static const uint64_t address_mark = (uint64_t)1 << 62;

static struct {
  pthread_mutex_t lock;
  cl_mem *items;
  size_t capacity, first_free; // none before that one is free
} buffers = {.lock = PTHREAD_MUTEX_INITIALIZER};

typedef struct {
  cl_mem buffer; // NULL if the address is none of ours
  size_t offset;
} place;

static size_t number_in(uint64_t address) { return (address ^ address_mark) >> OFFSET_BITS; }

static place place_of(uint64_t address) {
  size_t number = number_in(address);
  pthread_mutex_lock(&buffers.lock);
  cl_mem buffer = number < buffers.capacity ? buffers.items[number] : NULL;
  pthread_mutex_unlock(&buffers.lock);
  return (place){buffer, address & (((uint64_t)1 << OFFSET_BITS) - 1)};
}

static bool grow_buffers(void) {
  size_t old = buffers.capacity, capacity = old ? 2 * old : 64;
  cl_mem *items = old < MOST_BUFFERS
                      ? (cl_mem *)realloc((void *)buffers.items, capacity * sizeof *items)
                      : NULL;
  if (!items) return false;
  memset((void *)(items + old), 0, (capacity - old) * sizeof *items);
  buffers.items = items;
  buffers.capacity = capacity;
  return true;
}

static void *give_address(cl_mem buffer) {
  pthread_mutex_lock(&buffers.lock);
  while (buffers.first_free < buffers.capacity && buffers.items[buffers.first_free])
    buffers.first_free++;
  size_t number = buffers.first_free;
  bool fits = number < buffers.capacity || grow_buffers();
  if (fits) buffers.items[number] = buffer;
  pthread_mutex_unlock(&buffers.lock);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): nothing follows it
  return fits ? (void *)(uintptr_t)(address_mark | (uint64_t)number << OFFSET_BITS) : NULL;
}

static fr_status allocate(const fr_device *device, size_t bytes, void **data, fr_report *report) {
  const opened *d = device->state;
  int32_t error = INVALID_BUFFER_SIZE;
  cl_mem buffer = bytes >> OFFSET_BITS
                      ? NULL
                      : api.clCreateBuffer(d->context, MEM_READ_WRITE, bytes, NULL, &error);
  FR_TRY(check(device->name, "clCreateBuffer", error, report));
  *data = give_address(buffer);
  if (*data) return FR_OK;
  api.clReleaseMemObject(buffer);
  return fr_fail(report, FR_NO_MEMORY, device->name, "there are too many buffers");
}

static void release(const fr_device *device, void *data) {
  (void)device;
  cl_mem buffer = place_of((uintptr_t)data).buffer;
  if (!buffer) return;
  size_t number = number_in((uintptr_t)data);
  pthread_mutex_lock(&buffers.lock);
  buffers.items[number] = NULL;
  if (number < buffers.first_free) buffers.first_free = number;
  pthread_mutex_unlock(&buffers.lock);
  api.clReleaseMemObject(buffer);
}

// ---- Code

static void note_build_log(const fr_device *device, cl_program program, fr_report *report) {
  const opened *d = device->state;
  size_t bytes = 0;
  if (api.clGetProgramBuildInfo(program, d->id, PROGRAM_BUILD_LOG, 0, NULL, &bytes) != 0) return;
  char *log = calloc(bytes + 1, 1);
  if (log && api.clGetProgramBuildInfo(program, d->id, PROGRAM_BUILD_LOG, bytes, log, NULL) == 0)
    fr_remark(report, FR_NOTE, device->name, "%.600s", log);
  free(log);
}

static fr_status load(const fr_device *device, const void *image, void **program,
                      fr_report *report) {
  const opened *d = device->state;
  int32_t error = 0;
  cl_program made =
      api.clCreateProgramWithSource(d->context, 1, &(const char *){image}, NULL, &error);
  FR_TRY(check(device->name, "clCreateProgramWithSource", error, report));
  const char *options = d->float_abilities & FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
                            ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
                            : "-cl-std=CL1.2 -w";
  error = api.clBuildProgram(made, 1, &d->id, options, NULL, NULL);
  fr_status status =
      error == BUILD_PROGRAM_FAILURE
          ? fr_fail(report, FR_DEVICE, device->name, "the driver cannot build the module's kernels")
          : check(device->name, "clBuildProgram", error, report);
  if (error == BUILD_PROGRAM_FAILURE) note_build_log(device, made, report);
  if (status == FR_OK)
    *program = made;
  else
    api.clReleaseProgram(made);
  return status;
}

static void unload(const fr_device *device, void *program) {
  (void)device;
  api.clReleaseProgram(program);
}

// Some drivers abort on a launch that is past their limits.
static fr_status find_kernel(const fr_device *device, void *program, const char *entry,
                             const fr_kernel_record *record, void **kernel, fr_report *report) {
  const opened *d = device->state;
  int32_t error = 0;
  uint64_t local_bytes = 0;
  *kernel = api.clCreateKernel(program, entry, &error);
  FR_TRY(check(device->name, "clCreateKernel", error, report));
  FR_TRY(CALL(device, clGetKernelWorkGroupInfo, *kernel, d->id, KERNEL_LOCAL_MEM_SIZE,
              sizeof local_bytes, &local_bytes, NULL));
  if (record->workgroup_size <= d->largest_workgroup && local_bytes <= d->local_bytes) return FR_OK;
  return fr_fail(report, FR_UNSUPPORTED, device->name,
                 "kernel %s needs %" PRIu32 " work-items and %" PRIu64
                 " bytes of local memory, and the device has %zu and %" PRIu64,
                 entry, record->workgroup_size, local_bytes, d->largest_workgroup, d->local_bytes);
}

static void forget_kernel(const fr_device *device, void *kernel) {
  (void)device;
  api.clReleaseKernel(kernel);
}

// ---- Queues

static fr_status create_queue(fr_queue *queue, fr_report *report) {
  const opened *d = queue->device->state;
  if (queue->handle)
    return fr_fail(report, FR_INVALID, queue->device->name, "an OpenCL context takes no stream");
  int32_t error = 0;
  queue->handle = api.clCreateCommandQueue(d->context, d->id, QUEUE_PROFILING_ENABLE, &error);
  queue->is_own = error == 0;
  return check(queue->device->name, "clCreateCommandQueue", error, report);
}

static void destroy_queue(fr_queue *queue) {
  if (queue->is_own) api.clReleaseCommandQueue(queue->handle);
}

static fr_status find_place(const fr_device *device, uint64_t address, place *found,
                            fr_report *report) {
  *found = place_of(address);
  if (found->buffer) return FR_OK;
  return fr_fail(report, FR_INVALID, device->name, "a tensor's data is not in the device's memory");
}

static fr_status pass_arguments(const fr_device *device, const fr_grid *grid, fr_report *report) {
  cl_kernel kernel = grid->kernel;
  uint32_t next = 0;
  place at;
  for (uint32_t i = 0; i < grid->argument_count; i++) {
    int64_t number = grid->arguments[i];
    if (i < grid->record->buffer_count) {
      FR_TRY(find_place(device, (uint64_t)number, &at, report));
      FR_TRY(CALL(device, clSetKernelArg, kernel, next++, sizeof(cl_mem), (void *)&at.buffer));
      number = (int64_t)at.offset;
    }
    FR_TRY(CALL(device, clSetKernelArg, kernel, next++, sizeof number, &number));
  }
  at = place_of((uintptr_t)grid->status);
  FR_TRY(CALL(device, clSetKernelArg, kernel, next++, sizeof(cl_mem), (void *)&at.buffer));
  return CALL(device, clSetKernelArg, kernel, next, sizeof(uint32_t), &grid->first_fault);
}

static fr_status wait_for(const fr_queue *queue, fr_report *report) {
  return CALL(queue->device, clFinish, queue->handle);
}

static fr_status time_event(const fr_queue *queue, cl_event event, double *seconds,
                            fr_report *report) {
  uint64_t times[2] = {0};
  FR_TRY(wait_for(queue, report));
  for (int i = 0; i < 2; i++)
    FR_TRY(CALL(queue->device, clGetEventProfilingInfo, event,
                i ? PROFILING_COMMAND_END : PROFILING_COMMAND_START, sizeof *times, &times[i],
                NULL));
  *seconds = (double)(times[1] - times[0]) * 1e-9;
  return FR_OK;
}

static fr_status launch(fr_queue *queue, const fr_grid *grid, fr_report *report) {
  size_t local = grid->record->workgroup_size, global = (size_t)grid->tasks * local;
  cl_event event = NULL;
  FR_TRY(pass_arguments(queue->device, grid, report));
  FR_TRY(CALL(queue->device, clEnqueueNDRangeKernel, queue->handle, grid->kernel, 1, NULL, &global,
              &local, 0, NULL, grid->seconds ? &event : NULL));
  if (!grid->seconds) return FR_OK;
  fr_status status = time_event(queue, event, grid->seconds, report);
  api.clReleaseEvent(event);
  return status;
}

static fr_status copy(const fr_queue *queue, fr_direction direction, void *to, const void *from,
                      size_t bytes, fr_report *report) {
  const fr_device *device = queue->device;
  place target = {0}, source = {0};
  if (direction != FR_TO_HOST) FR_TRY(find_place(device, (uintptr_t)to, &target, report));
  if (direction != FR_TO_DEVICE) FR_TRY(find_place(device, (uintptr_t)from, &source, report));
  if (direction == FR_TO_DEVICE)
    return CALL(device, clEnqueueWriteBuffer, queue->handle, target.buffer, false, target.offset,
                bytes, from, 0, NULL, NULL);
  if (direction == FR_TO_HOST)
    return CALL(device, clEnqueueReadBuffer, queue->handle, source.buffer, false, source.offset,
                bytes, to, 0, NULL, NULL);
  return CALL(device, clEnqueueCopyBuffer, queue->handle, source.buffer, target.buffer,
              source.offset, target.offset, bytes, 0, NULL, NULL);
}

static fr_status zero(const fr_queue *queue, void *data, size_t bytes, fr_report *report) {
  place at = place_of((uintptr_t)data);
  return CALL(queue->device, clEnqueueFillBuffer, queue->handle, at.buffer, "", 1, at.offset, bytes,
              0, NULL, NULL);
}

const fr_driver fr_opencl_driver = {
    .start = start,
    .open = open_device,
    .allocate = allocate,
    .release = release,
    .load = load,
    .unload = unload,
    .find_kernel = find_kernel,
    .forget_kernel = forget_kernel,
    .create_queue = create_queue,
    .destroy_queue = destroy_queue,
    .launch = launch,
    .copy = copy,
    .zero = zero,
    .wait = wait_for,
};
