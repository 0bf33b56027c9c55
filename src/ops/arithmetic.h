// arithmetic.h: elementwise functions that are formulas of the primitives. Each computes in the
// type of its operand, so a caller widens narrow floats first.
#ifndef FR_OPS_ARITHMETIC_H
#define FR_OPS_ARITHMETIC_H

#include "ops/shapes.h"

// `x op number`, and `number op x`, with the number in the type of x.
fr_value fr_with_number(fr_builder *b, fr_op op, fr_value x, double number);
fr_value fr_number_with(fr_builder *b, fr_op op, double number, fr_value x);
// x * factor and x + term, or x itself where they would change nothing.
fr_value fr_scale(fr_builder *b, fr_value x, double factor);
fr_value fr_shift(fr_builder *b, fr_value x, double term);
// condition ? x : number
fr_value fr_keep_where(fr_builder *b, fr_value condition, fr_value x, double number);
// condition ? number : x
fr_value fr_fill_where(fr_builder *b, fr_value condition, fr_value x, double number);
// A size as a scalar of any type.
fr_value fr_size_as(fr_builder *b, fr_expr size, fr_dtype dtype);

fr_value fr_greater(fr_builder *b, fr_value x, fr_value y);
fr_value fr_greater_or_equal(fr_builder *b, fr_value x, fr_value y);
fr_value fr_is_nan(fr_builder *b, fr_value x);
// If low > high the result is high.
fr_value fr_clamp(fr_builder *b, fr_value x, double low, double high);
fr_value fr_sign(fr_builder *b, fr_value x);
fr_value fr_square(fr_builder *b, fr_value x);
fr_value fr_reciprocal(fr_builder *b, fr_value x);
// floor(x / y), as Python has it.
fr_value fr_floored_quotient(fr_builder *b, fr_value x, fr_value y);
// x - floor(x / y) * y, which has the sign of y.
fr_value fr_floored_remainder(fr_builder *b, fr_value x, fr_value y);

fr_value fr_tan(fr_builder *b, fr_value x);
fr_value fr_asin(fr_builder *b, fr_value x);
fr_value fr_acos(fr_builder *b, fr_value x);
fr_value fr_atan(fr_builder *b, fr_value x);
fr_value fr_sinh(fr_builder *b, fr_value x);
fr_value fr_cosh(fr_builder *b, fr_value x);
fr_value fr_asinh(fr_builder *b, fr_value x);
fr_value fr_acosh(fr_builder *b, fr_value x);
fr_value fr_atanh(fr_builder *b, fr_value x);
// These are whole for a power of their base, so that floor and ceil of them count its digits.
fr_value fr_log_2(fr_builder *b, fr_value x);
fr_value fr_log_10(fr_builder *b, fr_value x);

#endif
