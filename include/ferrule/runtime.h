// runtime.h: loads compiled modules and calls their functions.
// A module is native code: trust a .frl file as you would a shared library.
#ifndef FERRULE_RUNTIME_H
#define FERRULE_RUNTIME_H

#include <ferrule/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

// Code and weights. It never changes, so any number of threads and contexts may share one.
typedef struct fr_module fr_module;

FR_API fr_status fr_module_load(const char *path, fr_module **module, fr_report *report);
// Destroy the module's contexts first.
FR_API void fr_module_destroy(fr_module *module);

// The memory and threads that calls use. For one thread at a time.
typedef struct fr_context fr_context;

// Zero it and set `size`: later releases add fields, for which zero is the default.
typedef struct fr_context_options {
  size_t size;     // sizeof(fr_context_options)
  int32_t threads; // the caller's among them; 0 for as many as the process can keep busy
} fr_context_options;

// `options` may be NULL.
FR_API fr_status fr_context_create(const fr_module *module, const fr_context_options *options,
                                   fr_context **context, fr_report *report);
FR_API void fr_context_destroy(fr_context *context);

// Calls function number `function`. A result whose `data` is NULL is placed in the context's
// memory, where it lives until the next call; otherwise it is written to `data`, which holds
// `bytes`. Either way its type and shape are filled in, and the shape lives until the next call.
FR_API fr_status fr_call(fr_context *context, size_t function, const fr_tensor *inputs,
                         size_t input_count, fr_tensor *results, size_t result_count,
                         fr_report *report);

#ifdef __cplusplus
}
#endif
#endif
