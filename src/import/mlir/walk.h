// walk.h: the driver's own state, and what its files share.
#ifndef FR_IMPORT_MLIR_WALK_H
#define FR_IMPORT_MLIR_WALK_H

#include "import/mlir/driver.h"

// A function, an initializer or a global.
typedef struct {
  const fr_mlir_op *op;
  const char *name;
  const fr_map *neighbours; // the symbols of its module, by name
  bool is_dispatch;         // it is inside a hal.executable
  bool is_running;
  const fr_state *state; // of a global that a context keeps, once it is used
} fr_mlir_symbol;

// A global in the function being built.
typedef struct {
  fr_mlir_symbol *symbol;
  fr_value first; // once the initializers have run, or as they run; NULL if none stores to it
  fr_value now;   // NULL until it is used
} fr_mlir_global;

typedef struct fr_mlir_walk {
  fr_item *items;               // by value id
  fr_map rows;                  // by op name, as they are met
  const fr_mlir_symbol *callee; // whose ops are being run
  int depth;                    // of regions and calls
  int op_count;
  bool is_past_limit;
  fr_map used_pins;
  fr_map state_names;
  fr_map devices; // by name, the int * of each one's number
  FR_VEC(fr_mlir_symbol *) initializers;
  FR_VEC(fr_mlir_symbol *) late_states; // the globals that the start function must write
  bool is_initializing;
  FR_VEC(fr_mlir_global *) globals; // that the function being built has met
  int uncarried_depth;              // of the regions around that cannot carry a change out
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

// The symbol that an attribute of the op names, or NULL after rejecting it.
fr_mlir_symbol *fr_mlir_find_symbol(fr_mlir_importer *m, const fr_mlir_op *op, const char *name);

// Before a function's body, this runs the initializers. After it, that leaves what has changed in
// the state.
void fr_mlir_open_globals(fr_mlir_importer *m);
void fr_mlir_close_globals(fr_mlir_importer *m, const fr_mlir_op *function);
// The body of the start function.
void fr_mlir_write_late_states(fr_mlir_importer *m);
// Where the present value is kept of a global that is to be stored to. `type` is the stored
// value's.
fr_value *fr_mlir_place_of_global(fr_mlir_importer *m, fr_mlir_symbol *global,
                                  const fr_mlir_type *type);

// Adds a parameter to the function being built for each argument of this block, and returns their
// items. If the function is not the only one, pins that do not name its inputs are passed over.
const fr_item *fr_mlir_make_parameters(fr_mlir_importer *m, const fr_mlir_op *function,
                                       const fr_mlir_block *body, bool is_only);

// #stream.parameter.named<"scope"::"key"> and its like, and the weight of a type that one names.
bool fr_mlir_is_parameter(const fr_mlir_attribute *attribute);
fr_value fr_mlir_parameter(fr_mlir_importer *m, const fr_mlir_attribute *attribute,
                           const fr_mlir_type *type);

// Finds the devices that the file names.
void fr_mlir_number_devices(fr_mlir_importer *m);
// These put `x` on the device of its global or argument, if that has one.
fr_value fr_mlir_place_global(fr_mlir_importer *m, const fr_mlir_symbol *global, fr_value x);
fr_value fr_mlir_place_argument(fr_mlir_importer *m, const fr_mlir_op *function, int number,
                                fr_value x);
// Likewise for the ties of the function that has just been closed.
void fr_mlir_place_ties(fr_mlir_importer *m, const fr_mlir_op *function);

// Notes where the type that the file gives a result is not the one that was inferred.
void fr_mlir_compare_type(fr_mlir_importer *m, const fr_mlir_value *result);
// For the result of an op that failed, something of the declared type to check later ops with.
fr_item fr_mlir_stand_in(fr_mlir_importer *m, const fr_mlir_value *result);

#endif
