// math_convert.c: conversion between element types, from the machine's own conversions.
// Where a value must pass through f32 on its way to a narrower float, it is first rounded to odd:
// an inexact result gets a last bit of 1. Rounding that again equals rounding the value once.
#include "kernel/math_parts.h"

#include <math.h>

static fr_reg widen_bf16(fr_gen *g, fr_reg x) {
  fr_reg bits = fr_gen_cast(g, fr_gen_bitcast(g, x, FR_U16), FR_U32);
  return fr_math_from_bits(g, BINARY(FR_SHL, bits, 16));
}

static fr_reg round_to_bf16(fr_gen *g, fr_reg x) {
  const double quiet_nan = 0x7fc0;
  fr_reg bits = fr_gen_bitcast(g, x, FR_U32);
  fr_reg is_odd = BINARY(FR_AND, BINARY(FR_SHR, bits, 16), 1);
  fr_reg rounded = BINARY(FR_SHR, ADD(ADD(bits, 0x7fff), is_odd), 16);
  return fr_gen_bitcast(g, fr_gen_cast(g, SELECT(EQUAL(x, x), rounded, quiet_nan), FR_U16),
                        FR_BF16);
}

static fr_reg f64_to_odd_f32(fr_gen *g, fr_reg x) {
  fr_reg nearest = fr_gen_cast(g, x, FR_F32);
  fr_reg exact_size = ABS(x);
  fr_reg nearest_size = ABS(fr_gen_cast(g, nearest, FR_F64));
  fr_reg grew = fr_gen_cast(g, LESS(exact_size, nearest_size), FR_I32);
  fr_reg shrank = fr_gen_cast(g, LESS(nearest_size, exact_size), FR_I32);
  fr_reg toward_zero = SUB(fr_math_bits(g, nearest), grew);
  return fr_math_from_bits(g, BINARY(FR_OR, toward_zero, BINARY(FR_OR, grew, shrank)));
}

static fr_reg integer_to_odd_f64(fr_gen *g, fr_reg x) {
  const double low_bits = 0x7ff; // those that f64 may have no room for
  fr_reg nearest = fr_gen_cast(g, x, FR_F64);
  if (fr_dtype_bits(x->dtype) < 64) return nearest;
  fr_reg carried = BINARY(FR_OR, x, ADD(BINARY(FR_AND, x, low_bits), low_bits));
  fr_reg odd = fr_gen_cast(g, SUB(carried, BINARY(FR_AND, carried, low_bits)), FR_F64);
  return SELECT(LESS(ABS(nearest), 0x1p53), nearest, odd);
}

static fr_reg to_narrow_float(fr_gen *g, fr_reg x, fr_dtype dtype) {
  // An integer that f32 cannot hold is far beyond the range of most of them.
  if (fr_dtype_bits(x->dtype) >= 32 && !fr_is_float(x->dtype) && fr_largest_float(dtype) > 0x1p24)
    x = integer_to_odd_f64(g, x);
  x = x->dtype == FR_F64 ? f64_to_odd_f32(g, x) : fr_gen_cast(g, x, FR_F32);
  if (fr_dtype_bits(dtype) == 8) return fr_to_small_float(g, x, dtype);
  return dtype == FR_BF16 ? round_to_bf16(g, x) : fr_gen_cast(g, x, FR_F16);
}

static fr_reg float_to_integer(fr_gen *g, fr_reg x, fr_dtype dtype) {
  int value_bits = fr_value_bits(dtype) - fr_is_signed(dtype);
  fr_reg number = fr_is_signed(dtype) ? SELECT(EQUAL(x, x), x, 0) : x;
  fr_reg floored = BINARY(FR_MAX, number, (double)fr_dtype_min(dtype)); // a NaN gives way
  if (value_bits <= fr_format_of(x).fraction_bits) {
    fr_reg clamped = AT_MOST((double)fr_dtype_max(dtype), floored);
    return fr_gen_convert(g, fr_gen_cast(g, clamped, dtype == FR_U32 ? dtype : FR_I32), dtype);
  }
  // The greatest integer is no float, so it is put in afterwards.
  fr_reg fits = LESS(floored, ldexp(1, value_bits));
  fr_reg converted = fr_gen_cast(g, floored, dtype);
  return SELECT(fits, converted, fr_gen_bits(g, dtype, (uint64_t)fr_dtype_max(dtype)));
}

fr_reg fr_gen_convert(fr_gen *g, fr_reg x, fr_dtype dtype) {
  if (x->dtype == dtype) return x;
  if (x->dtype == FR_F16) x = fr_gen_cast(g, x, FR_F32);
  if (x->dtype == FR_BF16) x = widen_bf16(g, x);
  if (x->dtype != fr_compute_dtype(x->dtype))
    x = fr_is_float(x->dtype) ? fr_widen_small_float(g, x) : fr_widen_small_integer(g, x);
  if (dtype == FR_BOOL) return UNARY(FR_NOT, EQUAL(x, 0));
  if (fr_is_float(x->dtype) && fr_is_integer(dtype)) return float_to_integer(g, x, dtype);
  if (dtype != fr_compute_dtype(dtype))
    return fr_is_float(dtype) ? to_narrow_float(g, x, dtype) : fr_to_small_integer(g, x, dtype);
  return fr_gen_cast(g, x, dtype);
}
