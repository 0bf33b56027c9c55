// module.h: the inside of an fr_module, and the steps that loading and assembling share.
#ifndef FR_RUNTIME_MODULE_H
#define FR_RUNTIME_MODULE_H

#include "runtime/assemble.h"
#include "runtime/pages.h"

#include <pthread.h>

// A module as one device holds it.
typedef struct fr_resident {
  struct fr_resident *next;
  fr_pages weights;
  void *programs[]; // for each kernel, its image as the driver has loaded it
} fr_resident;

// One variant. The one that a caller holds stands for them all.
struct fr_module {
  fr_module *first, *next; // all the variants, in the file's order
  fr_arena arena;          // holds the tables and the descriptions
  fr_module_tables tables;
  fr_pages code, weights;
  const char *file; // where it was loaded from, or NULL
  uint64_t weights_checksum;

  fr_resident *residents; // made when a context first needs one
  pthread_mutex_t residents_lock;

  fr_interpreter *interpreter; // in place of code
  void *interpreter_state;

  // The public descriptions, in the order of the tables.
  fr_module_info info;
  fr_function_info *functions;
  fr_port_info *ports;
  fr_kernel_info *kernels;
  fr_launch_info *launches;
};

static inline const char *fr_module_string(const fr_module *module, fr_string_id id) {
  return module->tables.strings.items + id;
}

// Gives a zeroed module its valid tables and its weights. It may allocate from the module's arena.
typedef fr_status fr_module_filler(fr_module *module, const void *source, fr_report *report);

// Makes a module: fills it, copies its code to executable memory and describes it.
fr_status fr_module_create(fr_module_filler *fill, const void *source, fr_module **module,
                           fr_report *report);

// Points the tables at zeroed, writable weights of the size that they give.
fr_status fr_module_allocate_weights(fr_module *module, fr_report *report);

// Fills the public descriptions from the tables.
void fr_module_build_descriptions(fr_module *module);

// Puts a GPU's module on a device, unless it is there already. Any thread may call this.
fr_status fr_module_reside(const fr_module *module, const fr_device *device,
                           const fr_resident **resident, fr_report *report);
void fr_module_leave_devices(fr_module *module);

// The first device of a kind that the module has code for, or NULL if this variant is a CPU's.
fr_status fr_module_default_device(const fr_module *module, const fr_device **device,
                                   fr_report *report);

// The type and size of a tensor of the state, without data.
fr_tensor fr_state_tensor(const fr_module *module, size_t index);

#endif
