// complex.h: complex numbers as two tensors of one float type, and their elementwise functions.
// Each function has its principal value. Infinities may turn into NaN.
#ifndef FR_OPS_COMPLEX_H
#define FR_OPS_COMPLEX_H

#include "ops/shapes.h"

typedef struct {
  fr_value re, im;
} fr_complex;

// A tensor whose last axis holds the two parts. They broadcast together.
fr_value fr_complex_pairs(fr_builder *b, fr_complex z);

fr_value fr_complex_abs(fr_builder *b, fr_complex z);
fr_value fr_complex_angle(fr_builder *b, fr_complex z);
fr_complex fr_polar(fr_builder *b, fr_value length, fr_value angle);

fr_complex fr_complex_product(fr_builder *b, fr_complex z, fr_complex w);
fr_complex fr_complex_quotient(fr_builder *b, fr_complex z, fr_complex w);
fr_complex fr_complex_power(fr_builder *b, fr_complex z, fr_complex w);

fr_complex fr_complex_conjugate(fr_builder *b, fr_complex z);
fr_complex fr_complex_square(fr_builder *b, fr_complex z);
fr_complex fr_complex_reciprocal(fr_builder *b, fr_complex z);
// z / |z|, or 0.
fr_complex fr_complex_sign(fr_builder *b, fr_complex z);
fr_complex fr_complex_sqrt(fr_builder *b, fr_complex z);
fr_complex fr_complex_exp(fr_builder *b, fr_complex z);
fr_complex fr_complex_log(fr_builder *b, fr_complex z);
fr_complex fr_complex_sin(fr_builder *b, fr_complex z);
fr_complex fr_complex_cos(fr_builder *b, fr_complex z);

#endif
