// device.c: finds devices by name, once for each process, and moves tensors to and from them.
#include "base/report.h"
#include "base/tensor.h"
#include "runtime/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct {
  char name[8], title[8];
  const char *source; // of the driver
  const fr_driver *driver;
} kinds[] = {
    [FR_CPU] = {.name = "cpu"},
    [FR_CUDA] = {"cuda", "CUDA", "NVIDIA's driver", &fr_cuda_hip_driver},
    [FR_HIP] = {"hip", "HIP", "AMD's ROCm runtime", &fr_cuda_hip_driver},
    [FR_OPENCL] = {"opencl", "OpenCL", "an OpenCL driver, such as Debian's pocl-opencl-icd",
                   &fr_opencl_driver},
};

static struct {
  _Atomic pid_t process; // that started the driver
  pthread_mutex_t lock;
  fr_device *devices;
} opened[FR_COUNT(kinds)] = {[FR_CUDA] = {.lock = PTHREAD_MUTEX_INITIALIZER},
                             [FR_HIP] = {.lock = PTHREAD_MUTEX_INITIALIZER},
                             [FR_OPENCL] = {.lock = PTHREAD_MUTEX_INITIALIZER}};

const char *fr_device_kind_name(fr_device_kind kind) {
  return (size_t)kind < FR_COUNT(kinds) ? kinds[kind].name : NULL;
}

fr_status fr_load_vendor_library(fr_device_kind kind, const char *const *files,
                                 const char *const *names, size_t count, void *table,
                                 fr_report *report) {
  void *found = NULL;
  char problem[256] = "";
  const char *file = NULL;
  // A second copy of a driver would know nothing of the memory that another library has allocated.
  for (size_t i = 0; files[i] && !found; i++)
    found = dlopen(file = files[i], RTLD_NOW | RTLD_NOLOAD);
  for (size_t i = 0; files[i] && !found; i++) {
    found = dlopen(file = files[i], RTLD_NOW | RTLD_LOCAL);
    if (!found && !*problem) (void)snprintf(problem, sizeof problem, "%s", dlerror());
  }
  if (!found)
    return fr_fail(report, FR_DEVICE, kinds[kind].name,
                   "there is no %s driver: %s\n  hint: install %s", kinds[kind].title, problem,
                   kinds[kind].source);
  for (size_t i = 0; i < count; i++) {
    void *function = dlsym(found, names[i]);
    if (!function)
      return fr_fail(report, FR_DEVICE, kinds[kind].name, "the %s driver is too old: %s has no %s",
                     kinds[kind].title, file, names[i]);
    memcpy((char *)table + i * sizeof function, (const void *)&function, sizeof function);
  }
  return FR_OK;
}

static fr_status refuse_child(const char *name, fr_report *report) {
  return fr_fail(report, FR_DEVICE, name,
                 "this process was forked from one that had started the driver\n"
                 "  hint: fork before any device is used, or start a new program");
}

bool fr_device_is_inherited(const fr_device *device) { return device->process != getpid(); }

fr_status fr_device_check_process(const fr_device *device, fr_report *report) {
  return fr_device_is_inherited(device) ? refuse_child(device->name, report) : FR_OK;
}

static fr_status open_device(fr_device *device, fr_device_kind kind, int index, fr_report *report) {
  device->info = (fr_device_info){kind, index, device->name, device->product, device->target};
  device->driver = kinds[kind].driver;
  device->process = getpid();
  device->transfers.device = device;
  (void)snprintf(device->name, sizeof device->name, "%s:%d", kinds[kind].name, index);
  FR_TRY(device->driver->open(device, report));
  return device->driver->create_queue(&device->transfers, report);
}

static fr_status find_locked(fr_device_kind kind, int index, const fr_device **found,
                             fr_report *report) {
  for (*found = opened[kind].devices; *found; *found = (*found)->next)
    if ((*found)->info.index == index) return FR_OK;
  int count = 0;
  fr_status status = kinds[kind].driver->start(kind, &count, report);
  if (count == 0 && !opened[kind].devices) opened[kind].process = 0; // a child may try for itself
  FR_TRY(status);
  if (count == 0)
    return fr_fail(
        report, FR_DEVICE, kinds[kind].name,
        "the %s driver finds no device\n  hint: that needs %s, and a device that it knows",
        kinds[kind].title, kinds[kind].source);
  if (index >= count)
    return fr_fail(report, FR_DEVICE, kinds[kind].name,
                   "there is no device %d: the %s driver finds %d", index, kinds[kind].title,
                   count);
  fr_device *device = calloc(1, sizeof *device);
  if (!device) return fr_fail(report, FR_NO_MEMORY, "", "out of memory");
  status = open_device(device, kind, index, report);
  if (status != FR_OK) {
    free(device);
    return status;
  }
  device->next = opened[kind].devices;
  *found = opened[kind].devices = device;
  return FR_OK;
}

fr_status fr_device_parse(const char *name, fr_device_kind *kind, int32_t *index,
                          fr_report *report) {
  if (!name || !kind || !index)
    return fr_fail(report, FR_INVALID, "", "fr_device_parse was given NULL");
  size_t length = strcspn(name, ":");
  const char *number = name[length] ? name + length + 1 : "0";
  size_t digits = strspn(number, "0123456789");
  for (size_t k = 0; k < FR_COUNT(kinds) && digits > 0 && digits < 7 && !number[digits]; k++) {
    if (strlen(kinds[k].name) != length || memcmp(kinds[k].name, name, length) != 0) continue;
    *kind = (fr_device_kind)k;
    *index = (int32_t)strtol(number, NULL, 10);
    if (k != FR_CPU || *index == 0) return FR_OK;
  }
  return fr_fail(report, FR_INVALID, "",
                 "there is no device called '%.40s'\n"
                 "  hint: use cpu, cuda, hip or opencl; cuda:1 is the second of its kind",
                 name);
}

fr_status fr_device_find(const char *name, const fr_device **device, fr_report *report) {
  if (!device) return fr_fail(report, FR_INVALID, "", "fr_device_find was given NULL");
  *device = NULL;
  fr_device_kind kind = FR_CPU;
  int32_t index = 0;
  FR_TRY(fr_device_parse(name, &kind, &index, report));
  if (kind == FR_CPU) return FR_OK;
  pid_t starter = 0; // known before the lock is taken, which a fork may leave held
  if (!atomic_compare_exchange_strong(&opened[kind].process, &starter, getpid()) &&
      starter != getpid())
    return refuse_child(kinds[kind].name, report);
  pthread_mutex_lock(&opened[kind].lock);
  fr_status status = find_locked(kind, index, device, report);
  pthread_mutex_unlock(&opened[kind].lock);
  return status;
}

const fr_device_info *fr_device_describe(const fr_device *device) {
  static const fr_device_info processor = {FR_CPU, 0, "cpu", "", "host"};
  return device ? &device->info : &processor;
}

fr_status fr_device_allocate(const fr_device *device, size_t bytes, void **data,
                             fr_report *report) {
  if (data) *data = NULL;
  if (!device || !data) return fr_fail(report, FR_INVALID, "", "fr_device_allocate was given NULL");
  FR_TRY(fr_device_check_process(device, report));
  return device->driver->allocate(device, bytes ? bytes : 1, data, report);
}

void fr_device_free(const fr_device *device, void *data) {
  if (data && !fr_device_is_inherited(device)) device->driver->release(device, data);
}

fr_status fr_tensor_copy(const fr_tensor *to, const fr_tensor *from, fr_report *report) {
  size_t bytes;
  if (!to || !from || from->rank < 0 || (from->rank > 0 && !from->shape) ||
      !fr_dtype_size(from->dtype) || !fr_tensor_needs(from, &bytes))
    return fr_fail(report, FR_INVALID, "", "fr_tensor_copy was given no tensor");
  if (bytes == 0) return FR_OK;
  if (!to->data || !from->data || to->bytes < bytes || from->bytes < bytes)
    return fr_fail(report, FR_INVALID, "", "cannot copy %s, which takes %zu bytes, from %zu to %zu",
                   fr_spell_tensor_type(from).text, bytes, from->data ? from->bytes : 0,
                   to->data ? to->bytes : 0);
  const fr_device *device = to->device ? to->device : from->device;
  if (!device) {
    memmove(to->data, from->data, bytes);
    return FR_OK;
  }
  if (from->device && from->device != device)
    return fr_fail(report, FR_UNSUPPORTED, "",
                   "cannot copy from %s to %s\n  hint: go through the host", from->device->name,
                   device->name);
  FR_TRY(fr_device_check_process(device, report));
  fr_direction direction = !from->device ? FR_TO_DEVICE
                           : to->device  ? FR_WITHIN_DEVICE
                                         : FR_TO_HOST;
  FR_TRY(fr_queue_copy(&device->transfers, direction, to->data, from->data, bytes, report));
  return device->driver->wait(&device->transfers, report);
}
