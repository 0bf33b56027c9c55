// table.h: PyTorch's operators, each a row in the file of its family.
#ifndef FR_IMPORT_ATEN_TABLE_H
#define FR_IMPORT_ATEN_TABLE_H

#include "import/aten/tensor.h"

typedef struct fr_aten_row fr_aten_row;

// An argument under the name that the row gives it.
typedef struct {
  const char *name;
  fr_aten_value value;
  bool is_operand;    // it takes part in type promotion
  fr_value converted; // if not NULL, what the row reads in place of the value
} fr_aten_binding;

// One use of a row.
typedef struct {
  fr_builder *b;
  const fr_aten_row *row;
  FR_VEC(fr_aten_binding) arguments;
  fr_dtype dtype; // that the operands promote to, or 0 if there are none
  fr_aten_seen seen;
  fr_values tensors;
  bool has_value;
  fr_aten_value value;
} fr_aten_op;

typedef enum {
  FR_ATEN_WIDENS,   // computes narrow floats in f32 and bool in u8, and converts results back
  FR_ATEN_TO_FLOAT, // the same, and integers and bool become the default float type
  FR_ATEN_EXACT,    // computes in the promoted type itself
} fr_aten_promotion;

typedef enum {
  FR_ATEN_FRESH,
  FR_ATEN_VIEW,       // each result is made of views of the first argument, and shares its storage
  FR_ATEN_RESHAPE,    // the same, unless no strides can express it
  FR_ATEN_CONTIGUOUS, // the same, unless the argument is not contiguous
} fr_aten_aliasing;

struct fr_aten_row {
  // The overloads that it serves, with spaces between them. "aten." is left out.
  const char *names;
  // The arguments in the schema's order: "*self, *other, alpha=1, dtype?". "?" marks what may be
  // None, "=" gives a default, "*" marks the operands of type promotion, and "size|shape" gives
  // further names that some of the overloads use.
  const char *signature;
  // Returns the first result, or NULL after fr_aten_give or fr_aten_return.
  fr_value (*lower)(fr_builder *b, fr_aten_op *op);
  // An op that applies one of these, or `op`, to its first arguments needs no `lower`.
  fr_value (*unary)(fr_builder *b, fr_value x);
  fr_value (*binary)(fr_builder *b, fr_value x, fr_value y);
  // These, and the two above, tell apart the rows that share a `lower`.
  fr_value (*along)(fr_builder *b, fr_value x, fr_axes axes);
  fr_op op;
  fr_combine combine;
  int variant;

  fr_aten_promotion promotion;
  fr_aten_aliasing aliasing;
  bool gives_list;
  bool lifts_scalar; // a first argument of rank 0 is read as a vector, and results are of rank 0
  bool takes_quantized;
  bool takes_complex; // by itself; complex.c has the rules for the other rows
};

// The row of an op that has one of its own, or NULL.
const fr_aten_row *fr_aten_find_row(const char *name);
// The first row after `last`, which may be NULL, that serves an overload of this op. Else NULL.
const fr_aten_row *fr_aten_next_overload(const char *op, const fr_aten_row *last);
// Whether it serves one of these overloads, which are written as in a row.
bool fr_aten_row_serves(const fr_aten_row *row, const char *names);
bool fr_aten_is_elementwise(const fr_aten_row *row);

// Promotes the bound arguments and builds the op. Returns all its results as a list.
fr_aten_value fr_aten_run_row(fr_aten_op *op);

// What torch.set_default_dtype had set, for an op whose result has that type.
static inline fr_dtype fr_aten_default_float(const fr_aten_op *op) {
  fr_dtype seen = op->seen.dtype;
  return seen == FR_F16 || seen == FR_BF16 || seen == FR_F64 ? seen : FR_F32;
}

// Adds a result. That which `lower` returns goes ahead of these.
static inline void fr_aten_give(fr_aten_op *op, fr_value x) {
  FR_PUSH(op->b->arena, &op->tensors, x);
}

// Makes any value the op's one result, and returns NULL.
static inline fr_value fr_aten_return(fr_aten_op *op, fr_aten_value value) {
  op->has_value = true;
  op->value = value;
  return NULL;
}

// Each family ends with a row that has no names.
extern const fr_aten_row fr_aten_scalars[], fr_aten_elementwise[], fr_aten_activations[],
    fr_aten_views[], fr_aten_creation[], fr_aten_shapes[], fr_aten_indexing[], fr_aten_scatters[],
    fr_aten_reductions[], fr_aten_norms[], fr_aten_linear[], fr_aten_attention[], fr_aten_windows[],
    fr_aten_resample[], fr_aten_quantize[], fr_aten_control[], fr_aten_ordering[], fr_aten_losses[],
    fr_aten_recurrent[], fr_aten_detection[], fr_aten_complex[], fr_aten_fourier[],
    fr_aten_special[], fr_aten_statistics[], fr_aten_matrices[], fr_aten_backward[],
    fr_aten_calculus[], fr_aten_bits[], fr_aten_random[], fr_aten_collectives[];

#endif
