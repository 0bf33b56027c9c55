// complex.c: parts are scaled before they are squared, so nothing overflows early.
#include "ops/complex.h"

#include "ops/arithmetic.h"

#include <math.h>

fr_value fr_complex_pairs(fr_builder *b, fr_complex z) {
  fr_shape shape = fr_broadcast_shapes(b, &z.re->shape, &z.im->shape);
  fr_value parts[] = {z.re, z.im};
  for (int i = 0; i < 2; i++)
    parts[i] = fr_insert_axis(b, fr_broadcast(b, parts[i], &shape), shape.rank);
  return fr_concat(b, parts, 2, shape.rank);
}

static fr_complex scaled(fr_builder *b, fr_op op, fr_complex z, fr_value by) {
  fr_value re = fr_binary(b, op, z.re, by);
  return (fr_complex){re, fr_binary(b, op, z.im, by)};
}

// The greater of |re| and |im|, or 1 where dividing by that would give NaN.
static fr_value unit_of(fr_builder *b, fr_complex z) {
  fr_value width = fr_abs(b, z.re), unit = fr_max(b, width, fr_abs(b, z.im));
  unit = fr_fill_where(b, fr_with_number(b, FR_EQ, unit, 0), unit, 1);
  return fr_keep_where(b, fr_with_number(b, FR_LT, unit, INFINITY), unit, 1);
}

static fr_value squared_length(fr_builder *b, fr_complex z) {
  fr_value first = fr_square(b, z.re);
  return fr_add(b, first, fr_square(b, z.im));
}

fr_value fr_complex_abs(fr_builder *b, fr_complex z) {
  fr_value unit = unit_of(b, z);
  return fr_mul(b, unit, fr_sqrt(b, squared_length(b, scaled(b, FR_DIV, z, unit))));
}

fr_value fr_complex_angle(fr_builder *b, fr_complex z) {
  return fr_binary(b, FR_ATAN2, z.im, z.re);
}

fr_complex fr_polar(fr_builder *b, fr_value length, fr_value angle) {
  fr_value cosine = fr_unary(b, FR_COS, angle);
  return scaled(b, FR_MUL, (fr_complex){cosine, fr_unary(b, FR_SIN, angle)}, length);
}

fr_complex fr_complex_conjugate(fr_builder *b, fr_complex z) {
  return (fr_complex){z.re, fr_neg(b, z.im)};
}

fr_complex fr_complex_product(fr_builder *b, fr_complex z, fr_complex w) {
  fr_complex by_re = scaled(b, FR_MUL, z, w.re), by_im = scaled(b, FR_MUL, z, w.im);
  fr_value re = fr_sub(b, by_re.re, by_im.im);
  return (fr_complex){re, fr_add(b, by_im.re, by_re.im)};
}

fr_complex fr_complex_square(fr_builder *b, fr_complex z) { return fr_complex_product(b, z, z); }

// z conj(w) / |w|^2
fr_complex fr_complex_quotient(fr_builder *b, fr_complex z, fr_complex w) {
  fr_value unit = unit_of(b, w);
  w = scaled(b, FR_DIV, w, unit);
  z = fr_complex_product(b, z, fr_complex_conjugate(b, w));
  return scaled(b, FR_DIV, z, fr_mul(b, squared_length(b, w), unit));
}

fr_complex fr_complex_reciprocal(fr_builder *b, fr_complex z) {
  fr_value one = fr_number(b, z.re->dtype, 1);
  return fr_complex_quotient(b, (fr_complex){one, fr_number(b, z.re->dtype, 0)}, z);
}

fr_complex fr_complex_sign(fr_builder *b, fr_complex z) {
  fr_value length = fr_complex_abs(b, z);
  return scaled(b, FR_DIV, z, fr_fill_where(b, fr_with_number(b, FR_EQ, length, 0), length, 1));
}

fr_complex fr_complex_sqrt(fr_builder *b, fr_complex z) {
  fr_value length = fr_sqrt(b, fr_complex_abs(b, z));
  return fr_polar(b, length, fr_scale(b, fr_complex_angle(b, z), 0.5));
}

fr_complex fr_complex_exp(fr_builder *b, fr_complex z) {
  return fr_polar(b, fr_exp(b, z.re), z.im);
}

fr_complex fr_complex_log(fr_builder *b, fr_complex z) {
  fr_value re = fr_log(b, fr_complex_abs(b, z));
  return (fr_complex){re, fr_complex_angle(b, z)};
}

// exp(w log z), where the logarithm of 0 is the lowest number, so that 0^0 is 1 and 0^2 is 0.
fr_complex fr_complex_power(fr_builder *b, fr_complex z, fr_complex w) {
  fr_complex logarithm = fr_complex_log(b, z);
  logarithm.re = fr_with_number(b, FR_MAX, logarithm.re, -0x1p100);
  return fr_complex_exp(b, fr_complex_product(b, w, logarithm));
}

// f(re) cosh(im) + i g(re) sinh(im)
static fr_complex circular(fr_builder *b, fr_complex z, fr_op f, fr_op g) {
  fr_value re = fr_unary(b, f, z.re), im = fr_unary(b, g, z.re);
  re = fr_mul(b, re, fr_cosh(b, z.im));
  return (fr_complex){re, fr_mul(b, im, fr_sinh(b, z.im))};
}

fr_complex fr_complex_sin(fr_builder *b, fr_complex z) { return circular(b, z, FR_SIN, FR_COS); }

fr_complex fr_complex_cos(fr_builder *b, fr_complex z) {
  return fr_complex_conjugate(b, circular(b, z, FR_COS, FR_SIN));
}
