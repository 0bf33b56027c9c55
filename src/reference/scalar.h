// scalar.h: what each elementwise op does to single elements.
#ifndef FR_REFERENCE_SCALAR_H
#define FR_REFERENCE_SCALAR_H

#include "graph/graph.h"

// An element of any type. Integers are extended by their type's sign, and bool is 0 or 1.
typedef union {
  double real;
  int64_t integer;
} fr_wide;

fr_wide fr_wide_load(fr_dtype dtype, const void *element);
// Rounds a float to the type, or keeps the low bits of an integer.
void fr_wide_store(fr_dtype dtype, void *element, fr_wide value);

// Any elementwise op but a cast, a bitcast or a select, on operands of type `dtype`. A unary op
// ignores `y`, and an integer divisor is not 0. Storing the result is what rounds or wraps it.
fr_wide fr_wide_apply(fr_op op, fr_dtype dtype, fr_wide x, fr_wide y);
fr_wide fr_wide_cast(fr_dtype from, fr_dtype to, fr_wide x);
// What `combine` gives over no elements.
fr_wide fr_wide_identity(fr_combine combine, fr_dtype dtype);

#endif
