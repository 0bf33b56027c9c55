// variants.c: a module that holds code for several targets, and the choice among them.
#include "base/report.h"
#include "runtime/driver.h"
#include "runtime/module.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// How well a variant's images suit a GPU, or 0 if they do not run on it. PTX is compiled by the
// driver, for its own architecture or a later one.
static long fitness(const fr_module *variant, const fr_device *device) {
  const char *needed = fr_module_string(variant, variant->tables.architecture);
  if (!device || !*needed || device->info.kind == FR_OPENCL) return 1;
  if (device->info.kind != FR_CUDA) return strcmp(needed, device->architecture) == 0;
  if (strncmp(needed, "sm_", 3) != 0) return 0;
  long level = strtol(needed + 3, NULL, 10);
  return level <= strtol(device->architecture + 3, NULL, 10) ? level : 0;
}

// Of the variants for a kind of device, the first of the fittest that run on this processor.
// Failing that, the last of the processor's own architecture, which asks the least and so makes the
// most useful refusal. NULL if none suits the device.
static fr_module *choose(fr_module *first, fr_device_kind kind, const fr_device *device,
                         uint64_t features) {
  fr_module *best = NULL, *nearest = NULL;
  for (fr_module *variant = first; variant; variant = variant->next) {
    if (variant->tables.device != kind || fitness(variant, device) <= 0) continue;
    uint64_t needed = variant->tables.features;
    if (!(needed & ~features) && (!best || fitness(variant, device) > fitness(best, device)))
      best = variant;
    if (!nearest || ((needed ^ features) & FR_FEATURE_AARCH64) == 0) nearest = variant;
  }
  return best ? best : nearest;
}

fr_module *fr_module_join(fr_module *const *variants, size_t count, uint64_t features) {
  for (size_t i = 0; i < count; i++) {
    variants[i]->first = variants[0];
    variants[i]->next = i + 1 < count ? variants[i + 1] : NULL;
  }
  fr_module *chosen = choose(variants[0], FR_CPU, NULL, features);
  return chosen ? chosen : choose(variants[0], variants[0]->tables.device, NULL, features);
}

fr_status fr_module_select(fr_module **module, const fr_device *device, fr_report *report) {
  if (!module || !*module)
    return fr_fail(report, FR_INVALID, "", "fr_module_select was given NULL");
  const fr_device_info *info = fr_device_describe(device);
  fr_module *first = (*module)->first;
  fr_module *chosen = choose(first, info->kind, device, fr_host_features());
  if (chosen) {
    *module = chosen;
    return FR_OK;
  }
  char targets[256] = "";
  for (size_t i = 0, used = 0; fr_module_target(first, i) && used < sizeof targets; i++)
    used += (size_t)snprintf(targets + used, sizeof targets - used, "%s%s", i ? ", " : "",
                             fr_module_target(first, i));
  return fr_fail(report, FR_UNSUPPORTED, first->file,
                 "the code is for %s, and does not run on the device %s\n"
                 "  hint: compile the model with --target=%s",
                 targets, info->name, info->target);
}

fr_status fr_module_default_device(const fr_module *module, const fr_device **device,
                                   fr_report *report) {
  *device = NULL;
  fr_device_kind own = module->tables.device;
  if (own == FR_CPU || fr_device_find(fr_device_kind_name(own), device, NULL) == FR_OK)
    return FR_OK;
  for (const fr_module *other = module->first; other; other = other->next)
    if (other->tables.device != FR_CPU && other->tables.device != own &&
        fr_device_find(fr_device_kind_name(other->tables.device), device, NULL) == FR_OK)
      return FR_OK;
  return fr_device_find(fr_device_kind_name(own), device, report);
}

size_t fr_module_variants(const fr_module *module, fr_module_tables tables[FR_MOST_VARIANTS]) {
  size_t count = 0;
  for (const fr_module *variant = module->first; variant; variant = variant->next)
    tables[count++] = variant->tables;
  return count;
}

const char *fr_module_target(const fr_module *module, size_t index) {
  for (const fr_module *variant = module->first; variant; variant = variant->next)
    if (index-- == 0) return variant->info.target;
  return NULL;
}
