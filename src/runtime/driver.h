// driver.h: the inside of an fr_device, and all that the runtime asks of a vendor's driver.
// An address on a device travels as a pointer, which the host never follows.
#ifndef FR_RUNTIME_DRIVER_H
#define FR_RUNTIME_DRIVER_H

#include "module/program.h"

#include <ferrule/runtime.h>
#include <sys/types.h>

// Work that runs in order, and later than it is asked for. Set `device`, and `handle` to borrow
// one.
typedef struct {
  const fr_device *device;
  void *handle;
  bool is_own;
  void *events[2]; // for timing
} fr_queue;

// One launch, in the terms of program.h.
typedef struct {
  void *kernel;
  const fr_kernel_record *record;
  int64_t tasks;
  int64_t *arguments;
  uint32_t argument_count, first_fault;
  void *status;
  void **room;     // for argument_count + 2 pointers
  double *seconds; // if set, the launch is waited for and this receives the device's time for it
} fr_grid;

typedef enum { FR_TO_DEVICE, FR_TO_HOST, FR_WITHIN_DEVICE } fr_direction;

// Any thread may call these at any time, but for the first two, which take turns. Sizes are never
// zero, and a kernel is for one thread at a time.
typedef struct {
  // Loads the vendor's library, if need be, and counts its devices.
  fr_status (*start)(fr_device_kind kind, int *count, fr_report *report);
  // Fills in a device that has its kind and index.
  fr_status (*open)(fr_device *device, fr_report *report);

  fr_status (*allocate)(const fr_device *device, size_t bytes, void **data, fr_report *report);
  void (*release)(const fr_device *device, void *data);

  fr_status (*load)(const fr_device *device, const void *image, void **program, fr_report *report);
  void (*unload)(const fr_device *device, void *program);
  fr_status (*find_kernel)(const fr_device *device, void *program, const char *entry,
                           const fr_kernel_record *record, void **kernel, fr_report *report);
  void (*forget_kernel)(const fr_device *device, void *kernel); // may be NULL

  fr_status (*create_queue)(fr_queue *queue, fr_report *report);
  void (*destroy_queue)(fr_queue *queue);
  fr_status (*launch)(fr_queue *queue, const fr_grid *grid, fr_report *report);
  // The host's memory is in use until the queue has been waited for.
  fr_status (*copy)(const fr_queue *queue, fr_direction direction, void *to, const void *from,
                    size_t bytes, fr_report *report);
  fr_status (*zero)(const fr_queue *queue, void *data, size_t bytes, fr_report *report);
  fr_status (*wait)(const fr_queue *queue, fr_report *report);
} fr_driver;

extern const fr_driver fr_cuda_hip_driver, fr_opencl_driver;

// A process may hold two copies of the runtime, which pass modules between them. So whatever acts
// on a device goes through its `driver`, and never through the statics of this copy.
struct fr_device {
  fr_device_info info;
  const fr_driver *driver;
  pid_t process; // that opened it
  fr_device *next;
  fr_queue transfers; // for fr_tensor_copy
  void *state;        // the driver's
  char name[24], product[256];
  char architecture[32], target[32]; // such as "sm_86", and the best target for that
};

// Of some libraries, a list that ends with NULL, takes one that the process has loaded or else the
// first that opens, and fills `table` with the functions that `names` lists.
fr_status fr_load_vendor_library(fr_device_kind kind, const char *const *files,
                                 const char *const *names, size_t count, void *table,
                                 fr_report *report);

// No driver survives a fork, and most hang if they are called in the child.
bool fr_device_is_inherited(const fr_device *device);
fr_status fr_device_check_process(const fr_device *device, fr_report *report);

// Such as "cuda:0", or "cpu" for NULL.
static inline const char *fr_device_name(const fr_device *device) {
  return device ? device->name : "cpu";
}

// The driver's `copy`, for any size.
static inline fr_status fr_queue_copy(const fr_queue *queue, fr_direction direction, void *to,
                                      const void *from, size_t bytes, fr_report *report) {
  return bytes ? queue->device->driver->copy(queue, direction, to, from, bytes, report) : FR_OK;
}

#endif
