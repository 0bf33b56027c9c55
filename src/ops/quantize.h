// quantize.h: affine quantisation, real = (code - zero point) * scale, as plain arithmetic.
// A code is an integer or a float of at most 8 bits. Scales and zero points broadcast, and a zero
// point may be NULL.
#ifndef FR_OPS_QUANTIZE_H
#define FR_OPS_QUANTIZE_H

#include "ops/shapes.h"

// Divides in the type of x, rounds ties to even, and saturates.
fr_value fr_quantize(fr_builder *b, fr_value x, fr_value scale, fr_value zero_point,
                     fr_dtype dtype);
// The same, short of the conversion to `dtype`.
fr_value fr_quantization_steps(fr_builder *b, fr_value x, fr_value scale, fr_value zero_point,
                               fr_dtype dtype);
fr_value fr_dequantize(fr_builder *b, fr_value x, fr_value scale, fr_value zero_point,
                       fr_dtype dtype);
// x - zero point, in the given type.
fr_value fr_remove_zero_point(fr_builder *b, fr_value x, fr_value zero_point, fr_dtype dtype);

typedef struct {
  fr_value codes, scale, zero_point;
} fr_quantized;

// To u8, over the range of x and 0. One that is nothing but 0 has a scale of 1.
fr_quantized fr_quantize_by_range(fr_builder *b, fr_value x);
// The same, and back.
fr_value fr_round_to_bytes(fr_builder *b, fr_value x);

#endif
