// table.c: lists the dialects whose ops can be lowered.
#include "import/linalg/tables.h"
#include "import/mlir/walk.h"

static const fr_mlir_row *const dialects[] = {
    fr_mlir_function_rows, fr_mlir_torch_rows,    fr_mlir_torch_control_rows,
    fr_mlir_onnx_rows,     fr_mlir_arith_rows,    fr_mlir_attention_rows,
    fr_mlir_control_rows,  fr_mlir_dispatch_rows, fr_mlir_extension_rows,
    fr_mlir_generic_rows,  fr_mlir_math_rows,     fr_mlir_named_rows,
    fr_mlir_tensor_rows,   fr_mlir_global_rows,   fr_mlir_device_rows,
};

const fr_mlir_row *fr_mlir_find_row(const char *name) {
  const fr_mlir_row *best = NULL;
  int best_match = 0;
  for (size_t i = 0; i < FR_COUNT(dialects); i++) {
    for (const fr_mlir_row *row = dialects[i]; row->name; row++) {
      int match = fr_mlir_match_name(row->name, name);
      if (match <= best_match) continue;
      best = row;
      best_match = match;
    }
  }
  return best;
}
