// syntax_table.c: lists the dialects whose custom forms can be read.
#include "formats/mlir/parser.h"

static const fr_mlir_syntax *const dialects[] = {
    fr_mlir_function_syntax, fr_mlir_torch_syntax,  fr_mlir_arith_syntax,  fr_mlir_control_syntax,
    fr_mlir_flow_syntax,     fr_mlir_linalg_syntax, fr_mlir_tensor_syntax,
};

const fr_mlir_syntax *fr_mlir_find_syntax(const char *name) {
  const fr_mlir_syntax *best = NULL;
  int best_match = 0;
  for (size_t i = 0; i < FR_COUNT(dialects); i++) {
    for (const fr_mlir_syntax *row = dialects[i]; row->name; row++) {
      int match = fr_mlir_match_name(row->name, name);
      if (match <= best_match) continue;
      best = row;
      best_match = match;
    }
  }
  return best;
}
