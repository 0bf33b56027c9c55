// torch.h: the values of the Torch dialect, which are those of the ATen table, as items.
#ifndef FR_IMPORT_MLIR_TORCH_H
#define FR_IMPORT_MLIR_TORCH_H

#include "import/aten/aten.h"
#include "import/mlir/driver.h"

fr_item fr_torch_item(fr_mlir_importer *m, fr_aten_value value);
// Any item as PyTorch would have it.
fr_aten_value fr_torch_value(fr_mlir_importer *m, const fr_mlir_value *value);

// The element type that holds a !torch.int, a !torch.float or a !torch.bool; 0 for other types.
fr_dtype fr_torch_scalar_dtype(const fr_mlir_type *type);
// The inverse of fr_mlir_tensor: what a value of this type is, given the tensor that holds it.
fr_item fr_mlir_item_of_type(fr_mlir_importer *m, fr_value x, const fr_mlir_type *type);
// The one element of an integer or bool tensor. Gives 1 after rejecting any other.
fr_expr fr_mlir_read_size(fr_builder *b, fr_value scalar);

#endif
