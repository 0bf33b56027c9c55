// tables.h: the rows for the dialects on builtin tensors. Each table is in the file of its name.
#ifndef FR_IMPORT_LINALG_TABLES_H
#define FR_IMPORT_LINALG_TABLES_H

#include "import/mlir/driver.h"

extern const fr_mlir_row fr_mlir_arith_rows[], fr_mlir_attention_rows[], fr_mlir_control_rows[],
    fr_mlir_dispatch_rows[], fr_mlir_extension_rows[], fr_mlir_generic_rows[], fr_mlir_math_rows[],
    fr_mlir_named_rows[], fr_mlir_tensor_rows[];

#endif
