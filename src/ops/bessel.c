// bessel.c: each function is a fitted curve, once its growth, waves and logarithm are taken out.
// A curve's variant is the order.
#include "ops/arithmetic.h"
#include "ops/fit.h"
#include "ops/special.h"

#include <math.h>

enum { FAR = 8, FAR_FOR_K = 2 }; // where one curve ends and the next begins

// The inverse of t = 2 FAR / x - 1.
static long double far_point(long double t, int limit) { return 2 * limit / (t + 1); }

static fr_value far_variable(fr_builder *b, fr_value x, int limit) {
  return fr_shift(b, fr_number_with(b, FR_DIV, 2 * limit, x), -1);
}

// The inverse of t = 2 (x / FAR)^2 - 1.
static long double near_point(long double t, int limit) { return limit * sqrtl((t + 1) / 2); }

static fr_value near_variable(fr_builder *b, fr_value x, int limit) {
  return fr_shift(b, fr_scale(b, fr_square(b, x), 2.0 / (limit * limit)), -1);
}

// ---- J and Y

static long double j_of(long double x, int order) { return jn(order, (double)x); }
static long double y_of(long double x, int order) { return yn(order, (double)x); }

static long double near_j(long double t, int order) {
  long double x = (double)near_point(t, FAR);
  return j_of(x, order) / powl(x, order);
}

static long double near_y(long double t, int order) {
  long double x = (double)near_point(t, FAR);
  return (y_of(x, order) - M_2_PI * logl(x) * j_of(x, order)) * powl(x, order);
}

// sqrt(x) J = p cos x + q sin x, and sqrt(x) Y = p sin x - q cos x.
static long double far_p(long double t, int order) {
  long double x = (double)far_point(t, FAR);
  return sqrtl(x) * (j_of(x, order) * cosl(x) + y_of(x, order) * sinl(x));
}

static long double far_q(long double t, int order) {
  long double x = (double)far_point(t, FAR);
  return sqrtl(x) * (j_of(x, order) * sinl(x) - y_of(x, order) * cosl(x));
}

static fr_value waves(fr_builder *b, fr_value x, int order, bool is_y, fr_dtype precision) {
  fr_value t = far_variable(b, x, FAR), p = fr_fit(b, t, far_p, order, precision);
  fr_value q = fr_fit(b, t, far_q, order, precision);
  p = fr_mul(b, p, fr_unary(b, is_y ? FR_SIN : FR_COS, x));
  q = fr_mul(b, q, fr_unary(b, is_y ? FR_COS : FR_SIN, x));
  fr_value sum = fr_binary(b, is_y ? FR_SUB : FR_ADD, p, q);
  return fr_div(b, sum, fr_sqrt(b, x));
}

// These two fit closely whatever the type, since their curves pass through 0.
static fr_value j_near_zero(fr_builder *b, fr_value x, int order) {
  fr_value y = fr_fit(b, near_variable(b, x, FAR), near_j, order, FR_F64);
  return order ? fr_mul(b, y, x) : y;
}

static fr_value y_near_zero(fr_builder *b, fr_value x, int order) {
  fr_value y = fr_fit(b, near_variable(b, x, FAR), near_y, order, FR_F64);
  fr_value logarithm = fr_scale(b, fr_log(b, x), M_2_PI);
  if (order) y = fr_div(b, y, x);
  y = fr_add(b, y, fr_mul(b, logarithm, j_near_zero(b, x, order)));
  return fr_fill_where(b, fr_with_number(b, FR_EQ, x, 0), y, -INFINITY);
}

fr_value fr_bessel_j(fr_builder *b, fr_value x, int order) {
  fr_value wide = fr_cast(b, x, FR_F64), size = fr_abs(b, wide);
  fr_value near = j_near_zero(b, wide, order), far = waves(b, size, order, false, x->dtype);
  if (order) far = fr_mul(b, far, fr_sign(b, wide));
  return fr_cast(b, fr_select(b, fr_with_number(b, FR_LE, size, FAR), near, far), x->dtype);
}

fr_value fr_bessel_y(fr_builder *b, fr_value x, int order) {
  fr_value wide = fr_cast(b, x, FR_F64);
  fr_value near = y_near_zero(b, wide, order), far = waves(b, wide, order, true, x->dtype);
  return fr_cast(b, fr_select(b, fr_with_number(b, FR_LE, wide, FAR), near, far), x->dtype);
}

// ---- I and K

// exp(-x) I(x), from its power series or its asymptotic one.
static long double scaled_i_of(long double x, int order) {
  bool is_near = x < 40;
  long double term = is_near ? powl(x / 2, order) * expl(-x) : 1 / sqrtl(2 * acosl(-1) * x),
              sum = 0;
  for (int k = 1; k <= (is_near ? 100 : 30); k++) {
    sum += term;
    term *= is_near ? x * x / (4 * k * (k + order))
                    : ((2 * k - 1) * (2 * k - 1) - 4 * order * order) / (8 * x * k);
  }
  return sum;
}

// exp(x) K(x), the integral over u > 0 of exp(-x (cosh u - 1)) cosh(order u).
static long double scaled_k_of(long double x, int order) {
  long double step = 0.15L / sqrtl(1 + x), sum = 0.5L, term = 1;
  for (int k = 1; term > 1e-22L; k++) {
    term = expl(-2 * x * powl(sinhl(k * step / 2), 2)) * coshl(order * k * step);
    sum += term;
  }
  return sum * step;
}

// Of t = (x - FAR) / (x + FAR).
static long double whole_i(long double t, int order) {
  long double x = FAR * (1 + t) / (1 - t);
  return scaled_i_of(x, order) * sqrtl(2 + x) * powl((2 + x) / x, order);
}

static long double near_k(long double t, int order) {
  long double x = near_point(t, FAR_FOR_K);
  long double logarithmic = (order ? 1 : -1) * logl(x) * scaled_i_of(x, order) * expl(x);
  return (scaled_k_of(x, order) * expl(-x) - logarithmic) * powl(x, order);
}

static long double far_k(long double t, int order) {
  long double x = far_point(t, FAR_FOR_K);
  return scaled_k_of(x, order) * sqrtl(x);
}

static fr_value wide_i(fr_builder *b, fr_value x, int order, bool is_scaled, fr_dtype precision) {
  fr_value size = fr_abs(b, x), moved = fr_shift(b, size, 2);
  fr_value t = fr_shift(b, fr_number_with(b, FR_DIV, -2 * FAR, fr_shift(b, size, FAR)), 1);
  fr_value y = fr_fit(b, t, whole_i, order, precision);
  y = fr_div(b, y, fr_sqrt(b, moved));
  if (order) y = fr_mul(b, y, fr_div(b, fr_clamp(b, x, -0x1p1023, 0x1p1023), moved));
  return is_scaled ? y : fr_mul(b, y, fr_exp(b, size));
}

fr_value fr_bessel_i(fr_builder *b, fr_value x, int order, bool is_scaled) {
  return fr_cast(b, wide_i(b, fr_cast(b, x, FR_F64), order, is_scaled, x->dtype), x->dtype);
}

fr_value fr_bessel_k(fr_builder *b, fr_value x, int order, bool is_scaled) {
  fr_dtype dtype = x->dtype;
  x = fr_cast(b, x, FR_F64);
  fr_value near = fr_fit(b, near_variable(b, x, FAR_FOR_K), near_k, order, dtype);
  fr_value logarithm = fr_scale(b, fr_log(b, x), order ? 1 : -1);
  if (order) near = fr_div(b, near, x);
  near = fr_add(b, near, fr_mul(b, logarithm, wide_i(b, x, order, false, dtype)));
  if (is_scaled) near = fr_mul(b, near, fr_exp(b, x));
  fr_value far = fr_fit(b, far_variable(b, x, FAR_FOR_K), far_k, order, dtype);
  far = fr_div(b, far, fr_sqrt(b, x));
  if (!is_scaled) far = fr_mul(b, far, fr_exp(b, fr_neg(b, x)));
  fr_value y = fr_select(b, fr_with_number(b, FR_LE, x, FAR_FOR_K), near, far);
  return fr_cast(b, fr_fill_where(b, fr_with_number(b, FR_EQ, x, 0), y, INFINITY), dtype);
}
