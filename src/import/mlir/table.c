// table.c: lists the dialects whose ops can be lowered.
#include "import/mlir/walk.h"

static const fr_mlir_row *const dialects[] = {
    fr_mlir_function_rows,
    fr_mlir_torch_rows,
    fr_mlir_torch_control_rows,
    fr_mlir_onnx_rows,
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
