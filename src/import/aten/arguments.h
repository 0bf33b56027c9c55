// arguments.h: binds an op's arguments to the names in its row's signature, and reads them.
// A reader that meets the wrong kind of value fails the builder and returns something harmless.
#ifndef FR_IMPORT_ATEN_ARGUMENTS_H
#define FR_IMPORT_ATEN_ARGUMENTS_H

#include "import/aten/table.h"

// Fails the builder if an argument is missing, or is unknown to the row and is not None.
void fr_aten_bind(fr_aten_op *op, const fr_aten_argument *arguments, int count);
// For a message: "f32[2,3]", "int", "none".
const char *fr_aten_type_of(fr_builder *b, fr_aten_value value);

// None if the row's signature does not have the name.
fr_aten_value fr_arg(const fr_aten_op *op, const char *name);
static inline bool fr_has_arg(const fr_aten_op *op, const char *name) {
  return fr_arg(op, name).kind != FR_ATEN_NONE;
}

// A tensor or a number, or NULL for None. Operands come promoted.
fr_value fr_arg_tensor(const fr_aten_op *op, const char *name);
fr_value fr_arg_as(const fr_aten_op *op, const char *name, fr_dtype dtype);
// The same for a list of them.
fr_values fr_arg_tensors(const fr_aten_op *op, const char *name);
// The argument at a position in the signature.
static inline fr_value fr_arg_at(const fr_aten_op *op, int position) {
  return fr_arg_tensor(op, op->arguments.items[position].name);
}
static inline fr_value fr_self(const fr_aten_op *op) { return fr_arg_at(op, 0); }
// The first argument with its storage, or NULL after a failure.
fr_aten_tensor *fr_self_tensor(const fr_aten_op *op);

// Integers that may be known only when the model runs. One integer reads as a list of one, and None
// as an empty list.
fr_expr fr_arg_size(const fr_aten_op *op, const char *name);
fr_sizes fr_arg_sizes(const fr_aten_op *op, const char *name);
// Exactly `count` of them, where a single one is repeated.
const fr_expr *fr_arg_each(const fr_aten_op *op, const char *name, int count);
fr_shape fr_arg_shape(const fr_aten_op *op, const char *name);

// These must be known at compile time.
int64_t fr_aten_known(const fr_aten_op *op, const char *name, fr_expr integer);
int64_t fr_arg_integer(const fr_aten_op *op, const char *name);
// None is false.
bool fr_arg_flag(const fr_aten_op *op, const char *name);
double fr_arg_number(const fr_aten_op *op, const char *name);
// As in PyTorch, a tensor of rank 0 lets axis 0 be named. A set of axes then leaves it out.
int fr_arg_axis(const fr_aten_op *op, const char *name, int rank);
fr_axes fr_arg_axes(const fr_aten_op *op, const char *name, int rank);
fr_dtype fr_arg_dtype(const fr_aten_op *op, const char *name, fr_dtype fallback);
const char *fr_arg_string(const fr_aten_op *op, const char *name);
// The position of a string among `choices`, which are written "none|tanh".
int fr_arg_choice(const fr_aten_op *op, const char *name, const char *choices);

// A scalar of the graph as a Python number.
fr_aten_value fr_aten_item(fr_builder *b, fr_value scalar);

#endif
