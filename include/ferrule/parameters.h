// parameters.h: named tensors, from files or memory, that serve as a model's weights.
// compiler.h takes them when compiling, and runtime.h when a module has been loaded.
#ifndef FERRULE_PARAMETERS_H
#define FERRULE_PARAMETERS_H

#include <ferrule/tensor.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

// A list of places to look for a tensor, of which the first that has it wins. Each place has a
// scope, which may be NULL or "" to serve every scope. Fill it on one thread. Once it is in use add
// nothing more, and any number of threads, models and modules may share it.
typedef struct fr_parameters fr_parameters;

// The caller owns the list. Returns NULL when memory runs out.
FR_API fr_parameters *fr_parameters_create(void);
// Gives up the caller's share. Options, models and modules keep theirs for as long as they need it.
// Accepts NULL.
FR_API void fr_parameters_destroy(fr_parameters *parameters);

// Maps a safetensors, IRPA or GGUF file, which is known by its content; or the files that a
// safetensors index names; or those of a folder. A file may be replaced or deleted while it is in
// use, but not written to. After a failure the list is as it was.
FR_API fr_status fr_parameters_add_file(fr_parameters *parameters, const char *scope,
                                        const char *path, fr_report *report);

// Adds a tensor in the host's memory. Its data is not copied: it must not change, and must outlive
// every model and module that is given the list.
FR_API fr_status fr_parameters_add_tensor(fr_parameters *parameters, const char *scope,
                                          const char *name, const fr_tensor *tensor,
                                          fr_report *report);

// A tensor that a model asks for. Later releases may add fields at the end.
typedef struct fr_parameter_info {
  const char *scope; // "" if the model gives none
  const char *name;
  fr_dtype dtype;
  int32_t rank;
  const int64_t *shape;
} fr_parameter_info;

// Returns false if it has no tensor of that name. Otherwise it sets the `data` and `bytes` of
// `tensor`, which has the wanted type and shape already, and the data is as for
// fr_parameters_add_tensor. It runs on the thread that opens a model or gives a module its
// parameters, perhaps more than once for a name.
typedef bool fr_parameter_provider(void *state, const fr_parameter_info *wanted, fr_tensor *tensor);

// Adds a function to ask. `state` stays the caller's.
FR_API fr_status fr_parameters_add_provider(fr_parameters *parameters, const char *scope,
                                            fr_parameter_provider *provider, void *state,
                                            fr_report *report);

#ifdef __cplusplus
}
#endif
#endif
