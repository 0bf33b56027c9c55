// scalar.h: what each elementwise op does to single elements.
#ifndef FR_REFERENCE_SCALAR_H
#define FR_REFERENCE_SCALAR_H

#include "graph/graph.h"

#include <string.h>

// An element of any type. Integers are extended by their type's sign, and bool is 0 or 1.
typedef union {
  double real;
  int64_t integer;
} fr_wide;

// The commonest types are inline, since loads and stores are most of the interpreter's time.
static inline fr_wide fr_wide_load(fr_dtype dtype, const void *element) {
  fr_wide wide;
  float single;
  switch (dtype) {
  case FR_F64:
  case FR_I64: memcpy(&wide, element, sizeof wide); return wide;
  case FR_F32: memcpy(&single, element, sizeof single); return (fr_wide){.real = single};
  case FR_BOOL: return (fr_wide){.integer = *(const char *)element != 0};
  default:
    return fr_is_float(dtype) ? (fr_wide){.real = fr_load_float(dtype, element, 0)}
                              : (fr_wide){.integer = fr_load_integer(dtype, element, 0)};
  }
}

// Rounds a float to the type, or keeps the low bits of an integer.
static inline void fr_wide_store(fr_dtype dtype, void *element, fr_wide value) {
  if (dtype == FR_F64 || dtype == FR_I64)
    memcpy(element, &value, sizeof value);
  else if (dtype == FR_F32)
    memcpy(element, &(float){(float)value.real}, sizeof(float));
  else if (dtype == FR_BOOL)
    *(char *)element = (char)(value.integer != 0);
  else if (fr_is_float(dtype))
    fr_store_float(dtype, element, 0, value.real);
  else
    fr_store_integer(dtype, element, 0, value.integer);
}

// Any elementwise op but a cast, a bitcast or a select, on operands of type `dtype`. A unary op
// ignores `y`, and an integer divisor is not 0. Storing the result is what rounds or wraps it.
fr_wide fr_wide_apply(fr_op op, fr_dtype dtype, fr_wide x, fr_wide y);
fr_wide fr_wide_cast(fr_dtype from, fr_dtype to, fr_wide x);
// The same two on `count` elements each. The results replace `x`.
void fr_wide_apply_each(fr_op op, fr_dtype dtype, fr_wide *x, const fr_wide *y, int count);
void fr_wide_cast_each(fr_dtype from, fr_dtype to, fr_wide *x, int count);
// What `combine` gives over no elements.
fr_wide fr_wide_identity(fr_combine combine, fr_dtype dtype);

#endif
