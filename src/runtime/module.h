// module.h: the inside of an fr_module, and the steps that loading and assembling share.
#ifndef FR_RUNTIME_MODULE_H
#define FR_RUNTIME_MODULE_H

#include "runtime/assemble.h"
#include "runtime/pages.h"
#include "tensorio/parameters.h"

#include <pthread.h>

// A module as one device holds it.
typedef struct fr_resident {
  struct fr_resident *next;
  fr_pages weights;
  void *programs[]; // for each kernel, its image as the driver has loaded it
} fr_resident;

typedef struct {
  uint32_t slot;
  const void *data;
} fr_lent_weight;

typedef FR_VEC(fr_lent_weight) fr_loans;

// What a variant that has sources is given, and makes of it.
typedef struct {
  const fr_stored_tensor **sources; // NULL until it has parameters, and NULL for each that it holds
  // Through this, a static program that sets no parameters links none of their code.
  fr_status (*prepare)(fr_module *module, fr_report *report);
  bool is_ready; // then the rest is set
  fr_pages prepared;
  const char *path;  // of the file that `prepared` maps, or NULL
  uint64_t checksum; // as that file gives it
  fr_loans *loans;   // for each function
} fr_supply;

// One variant. The one that a caller holds stands for them all.
struct fr_module {
  fr_module *first, *next; // all the variants, in the file's order
  fr_arena arena;          // holds the tables and the descriptions
  fr_module_tables tables;
  fr_pages code, weights;
  const char *file; // where it was loaded from, or NULL
  uint64_t weights_checksum;
  fr_supply supply;

  fr_resident *residents;         // made when a context first needs one
  pthread_mutex_t residents_lock; // also guards a supply that is not ready

  fr_interpreter *interpreter; // in place of code
  void *interpreter_state;

  // The public descriptions, in the order of the tables.
  fr_module_info info;
  fr_function_info *functions;
  fr_port_info *ports;
  fr_kernel_info *kernels;
  fr_launch_info *launches;
  fr_wanted_tensor *parameters;
};

static inline const char *fr_module_string(const fr_module *module, fr_string_id id) {
  return module->tables.strings.items + id;
}

// The weights that kernels read, of a variant that is ready. There are `info.weight_bytes`.
static inline const void *fr_module_weights(const fr_module *module) {
  return module->tables.sources.count ? module->supply.prepared.data : module->tables.weights.items;
}

// Prepares a variant's parameters unless that has been done, or fails if it has not been given
// them. Any thread may call this.
fr_status fr_module_make_ready(const fr_module *module, fr_report *report);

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
