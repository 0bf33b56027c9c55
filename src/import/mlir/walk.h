// walk.h: the driver's own state, and what its files share.
#ifndef FR_IMPORT_MLIR_WALK_H
#define FR_IMPORT_MLIR_WALK_H

#include "import/mlir/driver.h"

// A function or a global.
typedef struct {
  const fr_mlir_op *op;
  const char *name;
  const fr_map *neighbours; // the symbols of its module, by name
  bool is_dispatch;         // it is inside a hal.executable
  bool is_running;
  const fr_state *state; // of a mutable global, once it is used
} fr_mlir_symbol;

typedef struct fr_mlir_walk {
  fr_item *items;               // by value id
  fr_map rows;                  // by op name, as they are met
  const fr_mlir_symbol *callee; // whose ops are being run
  int depth;                    // of regions and calls
  int op_count;
  bool is_past_limit;
  fr_map used_pins;
  fr_map state_names;
  int contradiction_count;
  const char *contradiction, *contradiction_place; // the first
} fr_mlir_walk;

// The row for an op, or NULL.
const fr_mlir_row *fr_mlir_find_row(const char *name);

// "model.mlir:12:5"
const char *fr_mlir_place(const fr_mlir_importer *m, const fr_mlir_op *op);
// Files a problem at an op, or, if that is NULL, at the file. `hint` may be NULL.
void fr_mlir_complain(fr_mlir_importer *m, const fr_mlir_op *op, fr_status status, const char *hint,
                      const char *format, ...) FR_PRINTF(5, 6);
// Calls `lower` as it would be for an op of this row, and files its failure.
void fr_mlir_lower_as(fr_mlir_importer *m, const fr_mlir_op *op, const fr_mlir_row *row);

// Runs a function's body, and returns its return op. See fr_mlir_run_region.
const fr_mlir_op *fr_mlir_run_function(fr_mlir_importer *m, fr_mlir_symbol *function,
                                       const fr_item *arguments, int count);

// Adds a parameter to the function being built for each argument of this block, and returns their
// items. If the function is not the only one, pins that do not name its inputs are passed over.
const fr_item *fr_mlir_make_parameters(fr_mlir_importer *m, const fr_mlir_op *function,
                                       const fr_mlir_block *body, bool is_only);

// Notes where the type that the file gives a result is not the one that was inferred.
void fr_mlir_compare_type(fr_mlir_importer *m, const fr_mlir_value *result);
// For the result of an op that failed, something of the declared type to check later ops with.
fr_item fr_mlir_stand_in(fr_mlir_importer *m, const fr_mlir_value *result);

#endif
