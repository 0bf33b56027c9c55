// slices.h: reads and writes the evenly spaced parts of tensors that many MLIR ops describe.
#ifndef FR_IMPORT_LINALG_SLICES_H
#define FR_IMPORT_LINALG_SLICES_H

#include "import/linalg/operands.h"

// Each has an entry for every axis of the whole tensor.
typedef struct {
  fr_shape offsets, sizes, strides;
} fr_part;

// From the op's `static_offsets`, `static_sizes` and `static_strides`, and its last operands.
fr_part fr_part_of_op(fr_mlir_importer *m, const fr_mlir_op *op, int rank);

fr_value fr_read_part(fr_builder *b, fr_value x, const fr_part *part);
// The part that the op describes, without the axes of size 1 that its result's type leaves out.
fr_value fr_read_declared_part(fr_mlir_importer *m, const fr_mlir_op *op, fr_value x);
// x with `piece` in place of the part. The piece may lack axes of size 1.
fr_value fr_write_part(fr_builder *b, fr_value x, const fr_part *part, fr_value piece);

#endif
