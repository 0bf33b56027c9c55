// math_log.c: the logarithm, and the functions built on it: log1p and pow.
// With x = 2^n m and s = (m - 1) / (m + 1), log(x) = n ln(2) + 2 atanh(s).
#include "kernel/math_parts.h"

#include <float.h>
#include <math.h>

// x = 2^n m, with m between sqrt(1/2) and sqrt(2)
typedef struct {
  fr_reg n, m;
} split_float;

// For a positive, finite x.
static split_float split(fr_gen *g, fr_reg x) {
  fr_float_format format = fr_format_of(x);
  fr_reg is_subnormal = LESS(x, ldexp(1, 1 - format.bias));
  fr_reg bits = fr_math_bits(g, SELECT(is_subnormal, MUL(x, ldexp(1, format.fraction_bits)), x));
  fr_reg least = fr_math_bits(g, fr_gen_number(g, x->dtype, M_SQRT1_2));
  fr_reg whole = BINARY(FR_SHR, SUB(bits, least), format.fraction_bits);
  fr_reg m = fr_math_from_bits(g, SUB(bits, BINARY(FR_SHL, whole, format.fraction_bits)));
  fr_reg n = fr_gen_cast(g, fr_gen_cast(g, whole, FR_I32), x->dtype);
  return (split_float){SELECT(is_subnormal, SUB(n, format.fraction_bits), n), m};
}

// `logarithm` where x is positive and finite, and elsewhere what log(x) must be.
static fr_reg with_special_cases(fr_gen *g, fr_reg x, fr_reg logarithm) {
  fr_reg result = SELECT(LESS(x, INFINITY), logarithm, x);
  result = SELECT(EQUAL(x, 0), -INFINITY, result);
  return SELECT(LESS(x, 0), NAN, result);
}

// log(x) + addend, for a positive, finite x and a small addend, which may be NULL.
static fr_reg log_plus(fr_gen *g, fr_reg x, fr_reg addend) {
  split_float parts = split(g, x);
  fr_reg f = SUB(parts.m, 1);
  fr_reg s = DIV(f, ADD(f, 2));
  fr_reg square = MUL(s, s);
  // 2s = f - s f, and f is exact, so the errors in s reach only the smaller term.
  fr_reg p = fr_math_polynomial(g, fr_format_of(x).table->log, square);
  fr_reg slope = FMA(square, p, NEG(f));
  fr_reg low = MUL(parts.n, fr_low_part(x, M_LN2, FR_LN2_BEYOND));
  fr_reg small = FMA(s, slope, addend ? ADD(low, addend) : low);
  return FMA(parts.n, M_LN2, ADD(f, small));
}

fr_reg fr_math_log(fr_gen *g, fr_reg x) { return with_special_cases(g, x, log_plus(g, x, NULL)); }

// log(1 + x) = log(u) + lost / u, where u is the rounded sum and `lost` is what rounding took.
fr_reg fr_math_log1p(fr_gen *g, fr_reg x) {
  fr_reg u = ADD(x, 1);
  fr_reg lost = SUB(x, SUB(u, 1));
  fr_reg result = with_special_cases(g, u, log_plus(g, u, DIV(lost, u)));
  return SELECT(EQUAL(x, 0), x, result);
}

// log(x) to about 64 bits, for f64.
static fr_long_float long_log(fr_gen *g, fr_reg x) {
  const double two_thirds = 2.0 / 3, two_thirds_beyond = 0x1p-53 / 3;
  split_float parts = split(g, x);
  fr_reg f = SUB(parts.m, 1);
  fr_long_float divisor = fr_exact_sum(g, parts.m, fr_gen_number(g, FR_F64, 1));
  fr_reg s = DIV(f, divisor.high);
  fr_reg minus_s = NEG(s);
  fr_reg s_low = DIV(FMA(minus_s, divisor.low, FMA(minus_s, divisor.high, f)), divisor.high);

  fr_long_float square = fr_exact_product(g, s, s);
  fr_long_float cube = fr_exact_product(g, square.high, s);
  fr_long_float cubic = fr_exact_product(g, cube.high, fr_gen_number(g, FR_F64, two_thirds));
  fr_reg p = fr_math_polynomial(g, fr_f64_table.long_log, square.high);
  fr_reg higher = MUL(MUL(cube.high, square.high), p);

  fr_long_float sum = fr_exact_product(g, parts.n, fr_gen_number(g, FR_F64, M_LN2));
  sum = fr_long_add(g, sum, ADD(s, s));
  sum = fr_long_add(g, sum, cubic.high);
  sum = fr_long_add(g, sum, higher);
  fr_reg low = FMA(parts.n, FR_LN2_BEYOND, ADD(sum.low, cubic.low));
  low = FMA(FMA(square.low, s, cube.low), two_thirds, low);
  low = FMA(cube.high, two_thirds_beyond, low);
  // The slope of 2 atanh(s) is 2 + 2 s^2 + 2 s^4 + ...
  low = FMA(s_low, FMA(FMA(square.high, 2, 2), square.high, 2), low);
  return (fr_long_float){with_special_cases(g, x, sum.high), low};
}

// a^y = e^(y log(a)), for an a that is not negative. The product's error becomes the result's
// relative error, so the logarithm needs more bits than the type has.
static fr_reg pow_of_magnitude(fr_gen *g, fr_reg a, fr_reg y) {
  // 1 to an infinite power is 1, so infinity must not meet a logarithm of 0.
  y = AT_MOST(DBL_MAX, AT_LEAST(-DBL_MAX, fr_gen_cast(g, y, FR_F64)));
  if (a->dtype == FR_F32) {
    fr_reg logarithm = fr_math_log(g, fr_gen_cast(g, a, FR_F64));
    return fr_gen_cast(g, fr_math_exp(g, MUL(logarithm, y)), FR_F32);
  }
  fr_long_float logarithm = long_log(g, a);
  fr_long_float product = fr_exact_product(g, logarithm.high, y);
  product.low = FMA(logarithm.low, y, product.low);
  return fr_math_long_exp(g, product);
}

static fr_reg is_whole(fr_gen *g, fr_reg x) { return EQUAL(UNARY(FR_TRUNC, x), x); }

fr_reg fr_math_pow(fr_gen *g, fr_reg x, fr_reg y) {
  fr_reg magnitude = pow_of_magnitude(g, ABS(x), y);
  fr_reg with_sign = fr_math_with_sign(g, magnitude, x);
  fr_reg whole_power = SELECT(is_whole(g, MUL(y, 0.5)), magnitude, with_sign);
  fr_reg is_finite = LESS(-INFINITY, x);
  fr_reg root = SELECT(BINARY(FR_AND, LESS(x, 0), is_finite), NAN, magnitude);
  fr_reg result = SELECT(is_whole(g, y), whole_power, root);
  fr_reg is_one = EQUAL(x, 1);
  return SELECT(BINARY(FR_OR, EQUAL(y, 0), is_one), 1, result);
}
