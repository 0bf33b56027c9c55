// quantize.c: the formulas. A cast from a float to an integer saturates by itself.
#include "ops/quantize.h"

#include "ops/arithmetic.h"
#include "ops/casts.h"
#include "ops/reductions.h"

static bool holds_codes(fr_dtype dtype) {
  return fr_is_integer(dtype) || (fr_is_float(dtype) && fr_dtype_size(dtype) == 1);
}

// A small float rounds in the cast.
fr_value fr_quantization_steps(fr_builder *b, fr_value x, fr_value scale, fr_value zero_point,
                               fr_dtype dtype) {
  if (!holds_codes(dtype))
    return fr_reject(b, FR_INVALID, "cannot quantise to %s", fr_dtype_name(dtype));
  fr_value steps = fr_div(b, x, fr_cast(b, scale, x->dtype));
  steps = fr_cast(b, steps, fr_compute_dtype(x->dtype));
  if (fr_is_integer(dtype)) steps = fr_unary(b, FR_ROUND, steps);
  return zero_point ? fr_add(b, steps, fr_cast(b, zero_point, steps->dtype)) : steps;
}

fr_value fr_quantize(fr_builder *b, fr_value x, fr_value scale, fr_value zero_point,
                     fr_dtype dtype) {
  fr_value steps = fr_quantization_steps(b, x, scale, zero_point, dtype);
  return fr_is_float(dtype) ? fr_saturating_cast(b, steps, dtype) : fr_cast(b, steps, dtype);
}

fr_value fr_remove_zero_point(fr_builder *b, fr_value x, fr_value zero_point, fr_dtype dtype) {
  if (!holds_codes(x->dtype) || (zero_point && zero_point->dtype != x->dtype))
    return fr_reject(b, FR_INVALID,
                     "a quantised tensor and its zero point must have one integer type, or one "
                     "float type of at most 8 bits");
  x = fr_cast(b, x, dtype);
  return zero_point ? fr_sub(b, x, fr_cast(b, zero_point, dtype)) : x;
}

fr_value fr_dequantize(fr_builder *b, fr_value x, fr_value scale, fr_value zero_point,
                       fr_dtype dtype) {
  fr_value steps = fr_remove_zero_point(b, x, zero_point, fr_compute_dtype(dtype));
  return fr_cast(b, fr_mul(b, steps, fr_cast(b, scale, steps->dtype)), dtype);
}

fr_quantized fr_quantize_by_range(fr_builder *b, fr_value x) {
  fr_axes all = fr_axis_range(0, x->shape.rank);
  fr_value low = fr_with_number(b, FR_MIN, fr_as_scalar(b, fr_minimum(b, x, all)), 0);
  fr_value high = fr_with_number(b, FR_MAX, fr_as_scalar(b, fr_maximum(b, x, all)), 0);
  fr_value width = fr_sub(b, high, low);
  fr_value scale = fr_with_number(b, FR_DIV, width, UINT8_MAX);
  scale = fr_fill_where(b, fr_with_number(b, FR_EQ, width, 0), scale, 1);
  fr_value zero_point = fr_quantize(b, fr_neg(b, low), scale, NULL, FR_U8);
  return (fr_quantized){fr_quantize(b, x, scale, zero_point, FR_U8), scale, zero_point};
}

fr_value fr_round_to_bytes(fr_builder *b, fr_value x) {
  fr_quantized q = fr_quantize_by_range(b, x);
  return fr_dequantize(b, q.codes, q.scale, q.zero_point, x->dtype);
}
