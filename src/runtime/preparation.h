// preparation.h: makes the weights that kernels read from those that a model has, when it is
// compiled or when it is given its parameters.
#ifndef FR_RUNTIME_PREPARATION_H
#define FR_RUNTIME_PREPARATION_H

#include "base/vec.h"

#include <ferrule/runtime.h>

typedef struct {
  int64_t offset, bytes; // among the prepared weights
  const void *data;      // of one that is stored as it is
} fr_weight_place;

typedef struct {
  int64_t bytes;
  FR_VEC(fr_weight_place) copies; // by offset
  // A module of one function, which computes the rest; or NULL.
  const fr_module *preparer;
  FR_VEC(fr_tensor) inputs;
  FR_VEC(fr_weight_place) results;
} fr_preparation;

// Fills zeroed memory, which `is_file` if it maps one.
fr_status fr_run_preparation(const fr_preparation *preparation, void *memory, bool is_file,
                             fr_report *report);

#endif
