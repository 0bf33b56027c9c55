// dispatch.h: the bindings that a dispatch writes, which control flow must carry along.
#ifndef FR_IMPORT_LINALG_DISPATCH_H
#define FR_IMPORT_LINALG_DISPATCH_H

#include "import/mlir/driver.h"

// Where the present contents are kept of each binding that an op, or one inside it, stores to.
typedef FR_VEC(fr_value *) fr_stored_bindings;
fr_stored_bindings fr_bindings_stored_by(fr_mlir_importer *m, const fr_mlir_op *op);

// Copies their contents to `values`, or from there.
void fr_save_bindings(const fr_stored_bindings *bindings, fr_value *values);
void fr_restore_bindings(const fr_stored_bindings *bindings, const fr_value *values);

#endif
