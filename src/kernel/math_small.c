// math_small.c: conversion to and from the types that fit in a byte and that no machine computes
// in.
#include "kernel/math_parts.h"

#include <math.h>

enum { F32_FRACTION_BITS = 23, F32_BIAS = 127, F32_LEAST_NORMAL = 1 << F32_FRACTION_BITS };

fr_reg fr_widen_small_integer(fr_gen *g, fr_reg x) {
  int64_t sign = -fr_dtype_min(x->dtype), mask = fr_dtype_max(x->dtype) + sign;
  fr_reg bits = BINARY(FR_AND, fr_gen_bitcast(g, x, fr_compute_dtype(x->dtype)), (double)mask);
  return sign ? SUB(BINARY(FR_XOR, bits, (double)sign), (double)sign) : bits;
}

fr_reg fr_to_small_integer(fr_gen *g, fr_reg x, fr_dtype dtype) {
  double mask = ldexp(1, fr_value_bits(dtype)) - 1;
  return fr_gen_bitcast(g, BINARY(FR_AND, fr_gen_cast(g, x, FR_U8), mask), dtype);
}

// What an f32's bits exceed a normal number's by, once their fractions are aligned.
static double rebias(fr_float_layout layout) {
  return ldexp(F32_BIAS - layout.bias, F32_FRACTION_BITS);
}

static double least_subnormal(fr_float_layout layout) {
  return ldexp(1, 1 - layout.bias - layout.fraction_bits);
}

fr_reg fr_widen_small_float(fr_gen *g, fr_reg x) {
  fr_float_layout layout = fr_float_layout_of(x->dtype);
  fr_reg code = fr_gen_cast(g, fr_gen_bitcast(g, x, FR_U8), FR_I32);
  fr_reg magnitude = layout.sign ? BINARY(FR_AND, code, layout.sign - 1) : code;
  fr_reg aligned = BINARY(FR_SHL, magnitude, F32_FRACTION_BITS - layout.fraction_bits);
  fr_reg normal = fr_math_from_bits(g, ADD(aligned, rebias(layout)));
  fr_reg tiny = layout.sign ? MUL(fr_gen_cast(g, magnitude, FR_F32), least_subnormal(layout))
                            : fr_gen_number(g, FR_F32, ldexp(1, -layout.bias));
  fr_reg value = SELECT(LESS(magnitude, 1 << layout.fraction_bits), tiny, normal);
  if (layout.nan == layout.sign)
    value = SELECT(EQUAL(code, layout.nan), NAN, value);
  else if (layout.nan != layout.greatest)
    value = SELECT(LESS(layout.greatest, magnitude), NAN, value);
  if (layout.overflow != layout.nan)
    value = SELECT(EQUAL(magnitude, layout.overflow), INFINITY, value);
  if (!layout.sign) return value;
  return SELECT(EQUAL(BINARY(FR_AND, code, layout.sign), 0), value, NEG(value));
}

// The code that a size rounds to, if the exponent had no end.
static fr_reg rounded_magnitude(fr_gen *g, fr_reg size, fr_float_layout layout) {
  int dropped = F32_FRACTION_BITS - layout.fraction_bits;
  double half = ldexp(1, dropped - 1);
  fr_reg bits = fr_math_bits(g, size);
  if (!layout.sign) { // the two least powers lie among f32's subnormals, and a tie goes up
    fr_reg power = BINARY(FR_SHR, ADD(bits, half), dropped);
    return SELECT(LESS(bits, 0.75 * F32_LEAST_NORMAL), 0, power);
  }
  fr_reg is_odd = BINARY(FR_AND, BINARY(FR_SHR, bits, dropped), 1);
  fr_reg normal = BINARY(FR_SHR, ADD(ADD(bits, half - 1 - rebias(layout)), is_odd), dropped);
  fr_reg steps = fr_gen_cast(g, UNARY(FR_ROUND, MUL(size, 1 / least_subnormal(layout))), FR_I32);
  return SELECT(LESS(size, ldexp(1, 1 - layout.bias)), steps, normal);
}

fr_reg fr_to_small_float(fr_gen *g, fr_reg x, fr_dtype dtype) {
  fr_float_layout layout = fr_float_layout_of(dtype);
  fr_reg sign = BINARY(FR_AND, BINARY(FR_SHR, fr_math_bits(g, x), 31), layout.sign);
  fr_reg magnitude = rounded_magnitude(g, ABS(x), layout);
  magnitude = SELECT(LESS(layout.greatest, magnitude), layout.overflow, magnitude);
  fr_reg is_number = EQUAL(x, x);
  magnitude = SELECT(is_number, magnitude, layout.nan);
  if (layout.nan == layout.sign) sign = SELECT(EQUAL(magnitude, 0), 0, sign);
  if (layout.nan == layout.greatest) sign = SELECT(is_number, sign, 0);
  return fr_gen_bitcast(g, fr_gen_cast(g, BINARY(FR_OR, magnitude, sign), FR_U8), dtype);
}
