// operands.h: reads the operands and attributes of an op on builtin tensors. Each function rejects
// what is missing or malformed, and then gives something harmless.
#ifndef FR_IMPORT_LINALG_OPERANDS_H
#define FR_IMPORT_LINALG_OPERANDS_H

#include "import/mlir/driver.h"

// Operands [first, first + count) as tensors.
fr_value *fr_linalg_operands(fr_mlir_importer *m, const fr_mlir_op *op, int first, int count);
// Hands over one value for each result.
void fr_linalg_give_all(fr_mlir_importer *m, const fr_mlir_op *op, const fr_value *values);

const fr_mlir_type *fr_linalg_result_type(fr_mlir_importer *m, const fr_mlir_op *op);
fr_dtype fr_linalg_result_dtype(fr_mlir_importer *m, const fr_mlir_op *op);
int fr_linalg_dynamic_count(const fr_mlir_type *type);
// The shape of a tensor type whose dynamic sizes are the op's last operands.
fr_shape fr_linalg_declared_shape(fr_mlir_importer *m, const fr_mlir_op *op,
                                  const fr_mlir_type *type);

int64_t fr_linalg_integer(fr_mlir_importer *m, const fr_mlir_op *op, const char *name);
// An attribute that is an axis of a tensor of this rank.
int fr_linalg_axis(fr_mlir_importer *m, const fr_mlir_op *op, const char *name, int rank);

typedef struct {
  int count;
  int64_t at[FR_MAX_RANK];
} fr_linalg_list;

// An array of integers, or a dense vector of them.
fr_linalg_list fr_linalg_integers(fr_mlir_importer *m, const fr_mlir_op *op, const char *name);
// Such a list as a set of axes of a tensor of this rank.
fr_axes fr_linalg_axes(fr_mlir_importer *m, const fr_mlir_op *op, const char *name, int rank);
// How many of such a list's entries are FR_MLIR_DYNAMIC.
int fr_linalg_count_holes(fr_mlir_importer *m, const fr_mlir_op *op, const char *name);
// Such a list of `count` entries as sizes. The dynamic ones are the operands from `*next` on, which
// moves past them.
fr_shape fr_linalg_mixed_list(fr_mlir_importer *m, const fr_mlir_op *op, const char *name,
                              int count, int *next);

#endif
