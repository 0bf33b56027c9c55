// driver.h: runs the ops of an MLIR function in order, handing each to its dialect's table.
// A row reports a problem with fr_reject. The driver files it under the op, poisons the op's
// results and goes on, so one run lists every problem.
#ifndef FR_IMPORT_MLIR_DRIVER_H
#define FR_IMPORT_MLIR_DRIVER_H

#include "formats/mlir/tree.h"
#include "import/import.h"
#include "import/problems.h"
#include "ops/shapes.h"

// What an MLIR value stands for while the graph is built.
typedef enum {
  FR_ITEM_POISON, // the op that makes it failed
  FR_ITEM_TENSOR, // a builtin tensor, or a builtin scalar as a tensor of rank 0
  FR_ITEM_SIZE,   // an index or integer that is a formula of sizes
  FR_ITEM_TORCH,  // any value of the Torch dialect: a tensor, a number, a list, none...
  FR_ITEM_ONNX,   // a sequence or an optional, as an fr_argument in `other`
  FR_ITEM_OTHER,  // something that only its own dialect understands, such as a binding
} fr_item_kind;

typedef struct {
  fr_item_kind kind;
  union {
    fr_value tensor;
    fr_expr size;
    const void *torch;
    void *other;
  };
} fr_item;

typedef struct fr_mlir_row fr_mlir_row;

typedef struct {
  fr_builder *b;
  const fr_mlir_module *module;
  const fr_import_options *options;
  fr_problems problems;
  fr_report *report; // for warnings

  // The function being built.
  fr_function *function;
  fr_values results;
  fr_map state; // whatever a dialect keeps for this function, under a name of its choice

  // The op being lowered.
  const fr_mlir_row *row;
  const fr_source_op *source;

  struct fr_mlir_walk *walk; // the driver's own
} fr_mlir_importer;

struct fr_mlir_row {
  const char *name; // one that ends in "*" is a prefix; the longest match wins
  // Gives each result of the op an item. The builder's origin is set, and it has no failure.
  void (*lower)(fr_mlir_importer *m, const fr_mlir_op *op);
  // These tell apart the rows that share a `lower`.
  fr_op op;
  int variant;
  const void *data;
  // Otherwise an op with a poison operand is not lowered, and its regions are run on poison.
  bool takes_poison;
};

// Each table ends with a row that has no name. table.c lists them. Terminators need no row.
// A function inside a hal.executable has no arguments or results of its own. It is handed whole to
// the row "hal.executable", which runs its body, and adds to `function` and `results`.
extern const fr_mlir_row fr_mlir_function_rows[], fr_mlir_global_rows[], fr_mlir_torch_rows[],
    fr_mlir_torch_control_rows[], fr_mlir_onnx_rows[], fr_mlir_device_rows[];

// ---- Values

static inline fr_item fr_tensor_item(fr_value tensor) {
  return (fr_item){tensor->op == FR_POISON ? FR_ITEM_POISON : FR_ITEM_TENSOR, .tensor = tensor};
}
static inline fr_item fr_size_item(fr_expr size) { return (fr_item){FR_ITEM_SIZE, .size = size}; }

// A value keeps its item until the op or block that defines it runs again.
fr_item fr_mlir_item(const fr_mlir_importer *m, const fr_mlir_value *value);
void fr_mlir_bind(fr_mlir_importer *m, const fr_mlir_value *value, fr_item item);

// A value as a tensor: a size becomes a scalar of the value's type. Rejects what is neither.
fr_value fr_mlir_tensor(fr_mlir_importer *m, const fr_mlir_value *value);
// A value as a size: an integer scalar is read back if need be. Gives 1 after rejecting.
fr_expr fr_mlir_size(fr_mlir_importer *m, const fr_mlir_value *value);

// The same for an op's operands and results. These reject one that the op does not have.
fr_value fr_mlir_operand(fr_mlir_importer *m, const fr_mlir_op *op, int operand);
fr_expr fr_mlir_operand_size(fr_mlir_importer *m, const fr_mlir_op *op, int operand);
void fr_mlir_give_item(fr_mlir_importer *m, const fr_mlir_op *op, int result, fr_item item);
static inline void fr_mlir_give(fr_mlir_importer *m, const fr_mlir_op *op, int result,
                                fr_value tensor) {
  fr_mlir_give_item(m, op, result, fr_tensor_item(tensor));
}

// ---- Types and attributes

// The element type. Gives f32 after rejecting one that Ferrule lacks.
fr_dtype fr_mlir_dtype(fr_mlir_importer *m, const fr_mlir_type *type);
// A number or an FR_MLIR_ELEMENTS attribute as a constant. A splat becomes a broadcast.
fr_value fr_mlir_constant(fr_mlir_importer *m, const fr_mlir_attribute *attribute);
// An affine formula, given an expression for each dimension and symbol of its map.
fr_expr fr_mlir_affine_value(fr_mlir_importer *m, const fr_mlir_affine *formula,
                             const fr_expr *dims, const fr_expr *symbols);

// ---- Regions

// Runs an op's region, which must have one block of `count` arguments, and returns its last op,
// the terminator, which is not run: read its operands with the functions above. An empty block
// gives an op without operands. Returns NULL, and leaves the builder failed, if it was failed
// before, if the region has another form, or if an operand of the terminator is poison. Problems
// inside are filed already. New nodes go to the builder's present region. A region may be run
// many times.
const fr_mlir_op *fr_mlir_run_region(fr_mlir_importer *m, const fr_mlir_op *op, int region,
                                     const fr_item *arguments, int count);
// Lowers one op, as running its region would. The builder must have no failure, and has none after.
void fr_mlir_run_op(fr_mlir_importer *m, const fr_mlir_op *op);

#endif
