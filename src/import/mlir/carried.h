// carried.h: what the ops inside a branch or a loop change outside it, which the graph must carry
// through as values: a dispatch's bindings, globals, and the storages of Torch tensors.
#ifndef FR_IMPORT_MLIR_CARRIED_H
#define FR_IMPORT_MLIR_CARRIED_H

#include "import/aten/tensor.h"
#include "import/mlir/driver.h"

typedef struct {
  fr_value *value;          // where the present one is kept
  fr_aten_storage *storage; // that it belongs to, or NULL
} fr_carried_value;

typedef FR_VEC(fr_carried_value) fr_carried;

// Whether an op's regions may change things outside it.
bool fr_carries_changes(const fr_mlir_op *op);
fr_carried fr_carried_through(fr_mlir_importer *m, const fr_mlir_op *op);

// Copies the present values to `values`; or makes those the present ones, in the present region.
void fr_save_carried(const fr_carried *carried, fr_value *values);
void fr_restore_carried(const fr_builder *b, const fr_carried *carried, const fr_value *values);

#endif
