// resident.c: a module's weights and code on a device, put there once for all of its contexts.
#include "base/report.h"
#include "runtime/driver.h"
#include "runtime/module.h"

#include <stdlib.h>

// The first kernel that lies in the same image, which is the one that owns the program.
static size_t first_in_image(const fr_module_tables *tables, size_t kernel) {
  size_t first = 0;
  while (tables->kernels.items[first].code_offset != tables->kernels.items[kernel].code_offset)
    first++;
  return first;
}

static void evict(const fr_module *module, fr_resident *resident) {
  const fr_device *device = resident->weights.device;
  for (size_t i = 0; i < module->tables.kernels.count && !fr_device_is_inherited(device); i++)
    if (resident->programs[i] && first_in_image(&module->tables, i) == i)
      device->driver->unload(device, resident->programs[i]);
  fr_pages_release(&resident->weights);
  free(resident);
}

static fr_status move_in(const fr_module *module, fr_resident *resident, fr_report *report) {
  const fr_module_tables *tables = &module->tables;
  const fr_device *device = resident->weights.device;
  for (size_t i = 0; i < tables->kernels.count; i++) {
    size_t first = first_in_image(tables, i);
    const void *image = tables->device_code.items + tables->kernels.items[i].code_offset;
    if (first == i) FR_TRY(device->driver->load(device, image, &resident->programs[i], report));
    resident->programs[i] = resident->programs[first];
  }
  size_t bytes = module->info.weight_bytes;
  if (!fr_pages_reserve(&resident->weights, bytes))
    return fr_fail(report, FR_NO_MEMORY, device->name, "out of memory for %zu bytes of weights",
                   bytes);
  FR_TRY(fr_queue_copy(&device->transfers, FR_TO_DEVICE, resident->weights.data,
                       fr_module_weights(module), bytes, report));
  return device->driver->wait(&device->transfers, report);
}

static fr_status find_locked(fr_module *module, const fr_device *device, const fr_resident **found,
                             fr_report *report) {
  for (*found = module->residents; *found; *found = (*found)->next)
    if ((*found)->weights.device == device) return FR_OK;
  fr_resident *resident =
      calloc(1, sizeof *resident + module->tables.kernels.count * sizeof(void *));
  if (!resident) return fr_fail(report, FR_NO_MEMORY, "", "out of memory");
  resident->weights.device = device;
  fr_status status = move_in(module, resident, report);
  if (status != FR_OK) {
    evict(module, resident);
    return status;
  }
  resident->next = module->residents;
  *found = module->residents = resident;
  return FR_OK;
}

fr_status fr_module_reside(const fr_module *module, const fr_device *device,
                           const fr_resident **resident, fr_report *report) {
  fr_module *shared = (fr_module *)module; // only the list changes, under its lock
  pthread_mutex_lock(&shared->residents_lock);
  fr_status status = find_locked(shared, device, resident, report);
  pthread_mutex_unlock(&shared->residents_lock);
  return status;
}

void fr_module_leave_devices(fr_module *module) {
  for (fr_resident *resident = module->residents, *next; resident; resident = next) {
    next = resident->next;
    evict(module, resident);
  }
}
