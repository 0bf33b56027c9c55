// math_exp.c: the exponential, and the functions built on it: expm1, tanh, erf and the GELUs.
// Each splits its argument into n ln(2) + r, takes a polynomial of r, and scales it by 2^n.
#include "kernel/math_parts.h"

#include <math.h>

// An integer n, and a float whose lowest bits are n + offset.
typedef struct {
  fr_reg n, biased;
} exponent;

// Rounds x * scale, by adding a number so large that the sum has no fraction.
static exponent nearest_integer(fr_gen *g, fr_reg x, double scale, int offset) {
  double shift = ldexp(1.5, fr_format_of(x).fraction_bits) + offset;
  fr_reg biased = scale == 1 ? ADD(x, shift) : FMA(x, scale, shift);
  return (exponent){SUB(biased, shift), biased};
}

// 2^(n + offset - bias). At the ends of the exponent's range that is 0 and infinity.
static fr_reg power_of_two(fr_gen *g, exponent e) {
  fr_reg bits = fr_math_bits(g, e.biased);
  return fr_math_from_bits(g, BINARY(FR_SHL, bits, fr_format_of(e.n).fraction_bits));
}

// x * 2^n for an offset of twice the bias. Two factors reach both infinity and the subnormals.
static fr_reg scale_twice(fr_gen *g, fr_reg x, exponent e) {
  int fraction_bits = fr_format_of(x).fraction_bits;
  fr_reg bits = fr_math_bits(g, e.biased);
  fr_reg half = BINARY(FR_AND, BINARY(FR_SHL, bits, fraction_bits - 1), -ldexp(1, fraction_bits));
  fr_reg rest = SUB(BINARY(FR_SHL, bits, fraction_bits), half);
  fr_reg partial = MUL(x, fr_math_from_bits(g, half));
  return MUL(partial, fr_math_from_bits(g, rest));
}

// x - n ln(2)
static fr_reg remainder_after(fr_gen *g, fr_reg x, exponent e) {
  return FMA(e.n, -fr_low_part(x, M_LN2, FR_LN2_BEYOND), FMA(e.n, -M_LN2, x));
}

// Keeps n + offset in the exponent's range. At the lower end the scale is exactly 0, so that a
// masked score does not underflow, which some processors are very slow at.
static fr_reg clamp(fr_gen *g, fr_reg x, int offset) {
  return AT_MOST((fr_format_of(x).bias + 1.25) * M_LN2, AT_LEAST(-offset * M_LN2, x));
}

fr_reg fr_math_exp(fr_gen *g, fr_reg x) {
  fr_float_format format = fr_format_of(x);
  x = clamp(g, x, 2 * format.bias);
  exponent e = nearest_integer(g, x, M_LOG2E, 2 * format.bias);
  fr_reg r = remainder_after(g, x, e);
  return scale_twice(g, FMA(fr_math_polynomial(g, format.table->exp, r), r, 1), e);
}

// One scale is enough if the polynomial is smaller by as much as the subnormals reach.
fr_reg fr_gen_exp_nonpositive(fr_gen *g, fr_reg x) {
  fr_float_format format = fr_format_of(x);
  int reach = format.fraction_bits + 1;
  fr_coefficients p = format.table->exp;
  double *smaller = FR_NEW(g->arena, double, p.count + 1);
  for (int k = 0; k <= p.count; k++) smaller[k] = ldexp(k ? p.values[k - 1] : 1, -reach);

  x = AT_LEAST(-(format.bias + reach) * M_LN2, x);
  exponent e = nearest_integer(g, x, M_LOG2E, format.bias + reach);
  fr_reg r = remainder_after(g, x, e);
  fr_reg fraction = fr_math_polynomial(g, (fr_coefficients){p.count + 1, smaller}, r);
  return MUL(fraction, power_of_two(g, e));
}

// (e^r - 1 - r) + addend
static fr_reg curvature_plus(fr_gen *g, fr_reg r, fr_reg addend) {
  fr_reg p = fr_math_polynomial(g, fr_format_of(r).table->expm1, r);
  return FMA(MUL(r, r), p, addend);
}

fr_reg fr_math_long_exp(fr_gen *g, fr_long_float x) {
  int offset = 2 * fr_format_of(x.high).bias;
  fr_reg high = clamp(g, x.high, offset);
  fr_reg low = SELECT(EQUAL(high, x.high), x.low, 0);
  exponent e = nearest_integer(g, high, M_LOG2E, offset);
  high = FMA(e.n, -M_LN2, high); // exact
  low = FMA(e.n, -fr_low_part(high, M_LN2, FR_LN2_BEYOND), low);
  fr_long_float r = fr_exact_sum(g, high, low);
  fr_long_float line = fr_exact_sum(g, fr_gen_number(g, high->dtype, 1), r.high);
  fr_reg rest = curvature_plus(g, r.high, FMA(r.low, line.high, line.low));
  return scale_twice(g, ADD(line.high, rest), e);
}

// (e^x - 1) / 2^halvings, for an x whose 2^(n - halvings) is a normal number.
static fr_reg bounded_expm1(fr_gen *g, fr_reg x, int halvings) {
  exponent e = nearest_integer(g, x, M_LOG2E, fr_format_of(x).bias - halvings);
  fr_reg r = remainder_after(g, x, e);
  fr_reg fraction = curvature_plus(g, r, r);
  fr_reg scale = power_of_two(g, e);
  return FMA(scale, fraction, SUB(scale, ldexp(1, -halvings)));
}

// It works on half the result, because 2^n overflows a little before e^x does.
fr_reg fr_math_expm1(fr_gen *g, fr_reg x) {
  int fraction_bits = fr_format_of(x).fraction_bits;
  fr_reg half = bounded_expm1(g, clamp(g, x, fraction_bits + 4), 1);
  fr_reg result = ADD(half, half);
  return SELECT(LESS(ABS(x), ldexp(1, -fraction_bits - 2)), x, result);
}

// tanh(a) = q / (q + 2), where q = e^(2a) - 1.
fr_reg fr_math_tanh(fr_gen *g, fr_reg x) {
  const double saturated = 20;
  fr_reg a = AT_MOST(saturated, ABS(x));
  fr_reg q = bounded_expm1(g, ADD(a, a), 0);
  return fr_math_with_sign(g, DIV(q, ADD(q, 2)), x);
}

// 2^t = fraction * scale, for a t within the exponent's range. There are no subnormal results.
typedef struct {
  fr_reg fraction, scale;
} power;

static power bounded_exp2(fr_gen *g, fr_reg t) {
  fr_float_format format = fr_format_of(t);
  exponent e = nearest_integer(g, t, 1, format.bias);
  fr_reg r = SUB(t, e.n);
  fr_reg fraction = FMA(fr_math_polynomial(g, format.table->exp2, r), r, 1);
  return (power){fraction, power_of_two(g, e)};
}

// x (1 + tanh(u)) / 2 = x / (1 + e^(-2u))
fr_reg fr_math_gelu_tanh(fr_gen *g, fr_reg x) {
  int bias = fr_format_of(x).bias;
  double linear = -2 * sqrt(2 / M_PI) * M_LOG2E;
  fr_reg t = MUL(x, FMA(MUL(x, x), 0.044715 * linear, linear));
  power decay = bounded_exp2(g, AT_MOST(bias + 1, AT_LEAST(-bias, t)));
  return DIV(x, FMA(decay.fraction, decay.scale, 1));
}

// Q(a), the probability that a standard normal variable exceeds a, for a >= 0. For f32, where
// speed matters most, it is the absolute error that is small.
static fr_reg normal_tail(fr_gen *g, fr_reg a) {
  const fr_math_table *table = fr_format_of(a).table;
  if (a->dtype == FR_F32) {
    a = AT_MOST(table->log_tail_end, a);
    power tail = bounded_exp2(g, FMA(fr_math_polynomial(g, table->log_tail, a), a, -1));
    return MUL(tail.fraction, tail.scale);
  }
  const double vanished = 40;
  a = AT_MOST(vanished, a);
  fr_reg denominator = ADD(a, 5);
  fr_reg scaled = fr_math_polynomial(g, table->scaled_tail, DIV(SUB(a, 5), denominator));
  fr_reg ratio = DIV(scaled, denominator);
  fr_long_float log_density = fr_exact_product(g, MUL(a, -0.5), a);
  fr_reg density = fr_gen_exp_nonpositive(g, log_density.high);
  return MUL(FMA(ratio, log_density.low, ratio), density);
}

// x (1 + erf(x / sqrt 2)) / 2 = x Q(-x)
fr_reg fr_math_gelu(fr_gen *g, fr_reg x) {
  fr_reg tail = normal_tail(g, ABS(x));
  fr_reg body = SUB(1, tail);
  return MUL(x, SELECT(LESS(x, 0), tail, body));
}

// Away from 0, erf(a) = 1 - 2 Q(a sqrt 2).
fr_reg fr_math_erf(fr_gen *g, fr_reg x) {
  fr_reg a = ABS(x);
  fr_reg near = FMA(fr_math_polynomial(g, fr_format_of(x).table->erf, MUL(a, a)), a, a);
  fr_reg far = FMA(normal_tail(g, MUL(a, M_SQRT2)), -2, 1);
  return fr_math_with_sign(g, SELECT(LESS(a, 1), near, far), x);
}
