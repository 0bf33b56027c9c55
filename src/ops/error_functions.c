// error_functions.c: all of these come from two fitted curves, which keep their relative accuracy
// far into the tails.
#include "ops/arithmetic.h"
#include "ops/fit.h"
#include "ops/special.h"

#include <math.h>

enum { MIDDLE = 4 }; // the x that t = (x - MIDDLE) / (x + MIDDLE) takes to 0

// (1 + x) exp(x^2) erfc(x)
static long double tail_curve(long double t, int unused) {
  (void)unused;
  long double x = MIDDLE * (1 + t) / (1 - t), sum = 1;
  if (x < 25) return (1 + x) * expl(x * x) * erfcl(x);
  for (int k = 10; k > 0; k--) sum = 1 - sum * (2 * k - 1) / (2 * x * x);
  return (1 + x) * sum / (x * sqrtl(acosl(-1)));
}

// exp(x^2) erfc(|x|)
static fr_value scaled_tail(fr_builder *b, fr_value x, fr_dtype precision) {
  x = fr_abs(b, x);
  fr_value t = fr_shift(b, fr_number_with(b, FR_DIV, -2 * MIDDLE, fr_shift(b, x, MIDDLE)), 1);
  fr_value y = fr_fit(b, t, tail_curve, 0, precision);
  return fr_div(b, y, fr_shift(b, x, 1));
}

static fr_value tail(fr_builder *b, fr_value x, fr_dtype precision) {
  fr_value scale = fr_exp(b, fr_neg(b, fr_square(b, x)));
  return fr_mul(b, scaled_tail(b, x, precision), scale);
}

static fr_value by_sign(fr_builder *b, fr_value x, fr_value if_negative, fr_value otherwise) {
  fr_value y = fr_select(b, fr_with_number(b, FR_LT, x, 0), if_negative, otherwise);
  return fr_cast(b, y, x->dtype);
}

fr_value fr_erfc(fr_builder *b, fr_value x) {
  fr_value y = tail(b, fr_cast(b, x, FR_F64), x->dtype);
  return by_sign(b, x, fr_number_with(b, FR_SUB, 2, y), y);
}

fr_value fr_scaled_erfc(fr_builder *b, fr_value x) {
  fr_value wide = fr_cast(b, x, FR_F64), y = scaled_tail(b, wide, x->dtype);
  return by_sign(b, x, fr_sub(b, fr_scale(b, fr_exp(b, fr_square(b, wide)), 2), y), y);
}

fr_value fr_log_normal_distribution(fr_builder *b, fr_value x) {
  fr_value t = fr_scale(b, fr_cast(b, x, FR_F64), M_SQRT1_2);
  fr_value below = fr_log(b, fr_scale(b, scaled_tail(b, t, x->dtype), 0.5));
  below = fr_sub(b, below, fr_square(b, t));
  return by_sign(b, x, below, fr_unary(b, FR_LOG1P, fr_scale(b, tail(b, t, x->dtype), -0.5)));
}

// ---- Inverses. With w = -log(1 - y^2), erfinv(y) is y sqrt(w + 2) times a slow function of w.

// log(w + 2), from its least value to its value at the least f64.
static const double LEAST_LOG = M_LN2, HALF_RANGE = 2.965;

static long double inverse_curve(long double t, int unused) {
  (void)unused;
  long double w = expl(LEAST_LOG + (t + 1) * HALF_RANGE) - 2, y = sqrtl(-expm1l(-w));
  long double rest = expl(-w) / (1 + y), low = 0, high = 30;
  for (int i = 0; i < 80; i++) {
    long double middle = (low + high) / 2;
    *(erfcl(middle) > rest ? &low : &high) = middle;
  }
  return low / (y * sqrtl(w + 2));
}

// `room` is 1 - y^2.
static fr_value inverse_erf(fr_builder *b, fr_value y, fr_value room, fr_dtype precision) {
  fr_value shifted = fr_number_with(b, FR_SUB, 2, fr_log(b, room));
  fr_value t = fr_scale(b, fr_shift(b, fr_log(b, shifted), -LEAST_LOG), 1 / HALF_RANGE);
  t = fr_with_number(b, FR_MIN, fr_shift(b, t, -1), 1);
  fr_value size = fr_mul(b, y, fr_sqrt(b, shifted));
  return fr_mul(b, size, fr_fit(b, t, inverse_curve, 0, precision));
}

fr_value fr_inverse_erf(fr_builder *b, fr_value x) {
  fr_value y = fr_cast(b, x, FR_F64), below = fr_number_with(b, FR_SUB, 1, y);
  return fr_cast(b, inverse_erf(b, y, fr_mul(b, below, fr_shift(b, y, 1)), x->dtype), x->dtype);
}

fr_value fr_normal_quantile(fr_builder *b, fr_value p) {
  fr_value twice = fr_scale(b, fr_cast(b, p, FR_F64), 2);
  fr_value room = fr_mul(b, twice, fr_number_with(b, FR_SUB, 2, twice));
  fr_value x = inverse_erf(b, fr_shift(b, twice, -1), room, p->dtype);
  return fr_cast(b, fr_scale(b, x, M_SQRT2), p->dtype);
}
