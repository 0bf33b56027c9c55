// quantize.c: the formulas. A cast from a float to an integer saturates by itself.
#include "ops/quantize.h"

fr_value fr_quantize(fr_builder *b, fr_value x, fr_value scale, fr_value zero_point,
                     fr_dtype dtype) {
  if (!fr_is_integer(dtype))
    return fr_reject(b, FR_INVALID, "cannot quantise to %s", fr_dtype_name(dtype));
  fr_value steps = fr_div(b, x, fr_cast(b, scale, x->dtype));
  steps = fr_unary(b, FR_ROUND, fr_cast(b, steps, fr_compute_dtype(x->dtype)));
  if (zero_point) steps = fr_add(b, steps, fr_cast(b, zero_point, steps->dtype));
  return fr_cast(b, steps, dtype);
}

fr_value fr_remove_zero_point(fr_builder *b, fr_value x, fr_value zero_point, fr_dtype dtype) {
  if (!fr_is_integer(x->dtype) || (zero_point && zero_point->dtype != x->dtype))
    return fr_reject(b, FR_INVALID,
                     "a quantised tensor and its zero point must have one integer type");
  x = fr_cast(b, x, dtype);
  return zero_point ? fr_sub(b, x, fr_cast(b, zero_point, dtype)) : x;
}

fr_value fr_dequantize(fr_builder *b, fr_value x, fr_value scale, fr_value zero_point,
                       fr_dtype dtype) {
  fr_value steps = fr_remove_zero_point(b, x, zero_point, fr_compute_dtype(dtype));
  return fr_cast(b, fr_mul(b, steps, fr_cast(b, scale, steps->dtype)), dtype);
}
