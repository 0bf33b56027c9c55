// gamma.c: a recurrence moves the argument up until an asymptotic series is exact, and a reflection
// serves negative ones.
#include "ops/arithmetic.h"
#include "ops/loop.h"
#include "ops/reductions.h"
#include "ops/special.h"

#include <math.h>

enum { LARGE = 10, TERMS = 8, MOST_STEPS = 1 << 24 };

// B(2), B(4)...
static const double bernoulli[TERMS] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                        5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};

static fr_value is_at_most(fr_builder *b, fr_value x, double limit) {
  return fr_with_number(b, FR_LE, x, limit);
}

static fr_value is_exactly(fr_builder *b, fr_value x, double number) {
  return fr_with_number(b, FR_EQ, x, number);
}

static fr_value is_pole(fr_builder *b, fr_value x) {
  fr_value is_whole = fr_eq(b, fr_floor(b, x), x);
  return fr_and(b, is_whole, is_at_most(b, x, 0));
}

static fr_value greatest_of_all(fr_builder *b, fr_value x) {
  return fr_as_scalar(b, fr_maximum(b, x, fr_axis_range(0, x->shape.rank)));
}

// The sum over k >= 1 of B(2k) / (2k z^(2k - 1)), with each term over 2k - 1 if it is integrated.
static fr_value stirling_series(fr_builder *b, fr_value z, bool is_integrated) {
  fr_value r = fr_reciprocal(b, z), square = fr_square(b, r), sum = NULL;
  for (int k = TERMS; k > 0; k--) {
    double term = bernoulli[k - 1] / (2 * k * (is_integrated ? 2 * k - 1 : 1));
    sum = sum ? fr_shift(b, fr_mul(b, sum, square), term) : fr_number(b, FR_F64, term);
  }
  return fr_mul(b, sum, r);
}

typedef struct {
  fr_value is_reflected, angle; // x <= 0, and pi x less the nearest multiple of pi
  fr_value positive;            // x or 1 - x
  fr_value is_small, large;     // that, moved up by LARGE if it is small
} reduced;

static reduced reduce(fr_builder *b, fr_value x) {
  reduced r = {.is_reflected = is_at_most(b, x, 0)};
  r.angle = fr_scale(b, fr_sub(b, x, fr_unary(b, FR_ROUND, x)), M_PI);
  r.positive = fr_select(b, r.is_reflected, fr_number_with(b, FR_SUB, 1, x), x);
  r.is_small = is_at_most(b, r.positive, LARGE);
  r.large = fr_select(b, r.is_small, fr_shift(b, r.positive, LARGE), r.positive);
  return r;
}

fr_value fr_log_gamma(fr_builder *b, fr_value x) {
  reduced r = reduce(b, fr_cast(b, x, FR_F64));
  fr_value product = r.positive, y = fr_shift(b, fr_log(b, r.large), -1);
  for (int i = 1; i < LARGE; i++) product = fr_mul(b, product, fr_shift(b, r.positive, i));
  y = fr_shift(b, fr_mul(b, fr_shift(b, r.large, -0.5), y), (log(2 * M_PI) - 1) / 2);
  y = fr_add(b, y, stirling_series(b, r.large, true));
  y = fr_sub(b, y, fr_keep_where(b, r.is_small, fr_log(b, product), 0));
  fr_value sine = fr_abs(b, fr_unary(b, FR_SIN, r.angle));
  fr_value mirrored = fr_sub(b, fr_number_with(b, FR_SUB, log(M_PI), fr_log(b, sine)), y);
  y = fr_select(b, r.is_reflected, mirrored, y);
  y = fr_fill_where(b, is_exactly(b, fr_abs(b, fr_shift(b, fr_cast(b, x, FR_F64), -1.5)), 0.5), y,
                    0);
  y = fr_fill_where(b, is_exactly(b, r.positive, INFINITY), y, INFINITY);
  return fr_cast(b, y, x->dtype);
}

static fr_value digamma(fr_builder *b, fr_value x) {
  reduced r = reduce(b, x);
  fr_value skipped = fr_reciprocal(b, r.positive), y = fr_log(b, r.large);
  for (int i = 1; i < LARGE; i++)
    skipped = fr_add(b, skipped, fr_reciprocal(b, fr_shift(b, r.positive, i)));
  y = fr_sub(b, y, fr_div(b, fr_shift(b, stirling_series(b, r.large, false), 0.5), r.large));
  y = fr_sub(b, y, fr_keep_where(b, r.is_small, skipped, 0));
  fr_value mirrored = fr_sub(b, y, fr_number_with(b, FR_DIV, M_PI, fr_tan(b, r.angle)));
  y = fr_select(b, r.is_reflected, mirrored, y);
  y = fr_fill_where(b, is_pole(b, x), y, NAN);
  fr_value at_zero = fr_number_with(b, FR_DIV, -1, x);
  return fr_select(b, is_exactly(b, x, 0), at_zero, y);
}

// ---- Zeta

// Carries q + k and the sum so far. `state` points at -s.
static fr_value add_power(fr_builder *b, void *state, fr_value number, const fr_value *old,
                          fr_value *next) {
  (void)number;
  next[0] = fr_shift(b, old[0], 1);
  next[1] = fr_add(b, old[1], fr_binary(b, FR_POW, old[0], *(fr_value *)state));
  return NULL;
}

static fr_expr step_count(fr_builder *b, fr_value steps) {
  fr_expr count = fr_scalar_as_size(b, fr_with_number(b, FR_MAX, steps, 0));
  fr_require(b, fr_at_least(fr_size(b, MOST_STEPS), count), "an argument is too large", NULL, NULL);
  return count;
}

// The first terms are added up, and Euler and Maclaurin's formula gives the rest.
fr_value fr_hurwitz_zeta(fr_builder *b, fr_value s, fr_value q) {
  fr_dtype dtype = q->dtype;
  fr_shape shape = fr_broadcast_shapes(b, &s->shape, &q->shape);
  s = fr_cast(b, s, FR_F64);
  q = fr_cast(b, q, FR_F64);
  fr_value has_pole = is_pole(b, q), exponent = fr_neg(b, s), initial[2], last[2];
  q = fr_fill_where(b, has_pole, q, 1);
  fr_value depth = fr_keep_where(b, is_at_most(b, q, 0), fr_neg(b, q), 0);
  fr_expr steps = fr_plus(step_count(b, greatest_of_all(b, depth)), LARGE + 1);
  initial[0] = fr_broadcast(b, q, &shape);
  initial[1] = fr_broadcast(b, fr_number(b, FR_F64, 0), &shape);
  if (b->status != FR_OK) return b->poison;
  fr_build_loop(b, &(fr_loop){steps, NULL, initial, 2, 0, add_power, (void *)&exponent}, last);

  fr_value z = last[0], r = fr_reciprocal(b, z), factor = fr_mul(b, s, r);
  fr_value rest = fr_shift(b, fr_div(b, z, fr_shift(b, s, -1)), 0.5);
  for (int k = 1; k <= TERMS; k++) {
    rest = fr_add(b, rest, fr_scale(b, factor, bernoulli[k - 1] / tgamma(2 * k + 1)));
    for (int i = 2 * k - 1; i <= 2 * k; i++)
      factor = fr_mul(b, factor, fr_mul(b, fr_shift(b, s, i), r));
  }
  fr_value power = fr_binary(b, FR_POW, z, exponent);
  rest = fr_mul(b, power, rest);
  fr_value y = fr_add(b, last[1], fr_fill_where(b, is_exactly(b, power, 0), rest, 0));
  y = fr_fill_where(b, fr_or(b, has_pole, is_exactly(b, s, 1)), y, INFINITY);
  return fr_cast(b, fr_fill_where(b, fr_with_number(b, FR_LT, s, 1), y, NAN), dtype);
}

fr_value fr_polygamma(fr_builder *b, fr_value x, int n) {
  fr_value y = fr_cast(b, x, FR_F64);
  if (n == 0) return fr_cast(b, digamma(b, y), x->dtype);
  y = fr_hurwitz_zeta(b, fr_number(b, FR_F64, n + 1), y);
  return fr_cast(b, fr_scale(b, y, (n % 2 ? 1 : -1) * tgamma(n + 1)), x->dtype);
}

// ---- The incomplete function: a series below x = a + 1, and a continued fraction above

typedef struct {
  fr_value a, x, is_series, depth;
} expansion;

// Both are evaluated from their last term back to their first.
static fr_value add_level(fr_builder *b, void *state, fr_value number, const fr_value *old,
                          fr_value *next) {
  const expansion *e = state;
  fr_value k = fr_sub(b, e->depth, fr_cast(b, number, FR_F64));
  fr_value series = fr_mul(b, *old, fr_div(b, e->x, fr_add(b, e->a, k)));
  series = fr_shift(b, series, 1);
  fr_value excess = fr_sub(b, k, e->a), below = fr_add(b, fr_add(b, e->x, excess), k);
  below = fr_sub(b, fr_shift(b, below, 1), *old);
  *next = fr_select(b, e->is_series, series, fr_div(b, fr_mul(b, k, excess), below));
  return NULL;
}

// Near x = a both need a number of terms that grows as the root of a.
static fr_expr depth_for(fr_builder *b, fr_value a, fr_value x) {
  fr_value gap = fr_abs(b, fr_sub(b, x, a)), is_near = fr_lt(b, gap, fr_scale(b, a, 0.3));
  fr_value root = fr_sqrt(b, greatest_of_all(b, fr_keep_where(b, is_near, a, 0)));
  return fr_plus(step_count(b, fr_scale(b, root, 10)), 150);
}

fr_value fr_incomplete_gamma(fr_builder *b, fr_value a, fr_value x, bool is_upper) {
  fr_dtype dtype = x->dtype;
  a = fr_cast(b, a, FR_F64);
  x = fr_cast(b, x, FR_F64);
  fr_expr steps = depth_for(b, a, x);
  fr_value limit = fr_shift(b, a, 1), tail = NULL;
  expansion e = {a, x, .is_series = fr_lt(b, x, limit)};
  e.depth = fr_size_as(b, steps, FR_F64);
  fr_value initial = fr_cast(b, e.is_series, FR_F64);
  if (b->status != FR_OK) return b->poison;
  fr_build_loop(b, &(fr_loop){steps, NULL, &initial, 1, 0, add_level, &e}, &tail);

  fr_value scale = fr_sub(b, fr_mul(b, a, fr_log(b, x)), x);
  scale = fr_exp(b, fr_sub(b, scale, fr_log_gamma(b, a)));
  fr_value lower = fr_div(b, tail, a), upper = fr_sub(b, fr_shift(b, fr_sub(b, x, a), 1), tail);
  fr_value y = fr_mul(b, scale, fr_select(b, e.is_series, lower, fr_reciprocal(b, upper)));
  fr_value other = fr_number_with(b, FR_SUB, 1, y), gap = fr_sub(b, x, a);
  y = fr_select(b, e.is_series, is_upper ? other : y, is_upper ? y : other);

  // At the edges it is a step at x = a, and has no value there.
  fr_value least = fr_min(b, a, x), is_edge = is_exactly(b, least, 0);
  is_edge = fr_or(b, is_edge, is_exactly(b, fr_abs(b, gap), INFINITY));
  fr_value step = fr_div(b, gap, fr_abs(b, fr_clamp(b, gap, -1, 1)));
  step = fr_clamp(b, fr_scale(b, step, is_upper ? -1 : 1), 0, 1);
  y = fr_select(b, is_edge, step, y);
  return fr_cast(b, fr_fill_where(b, fr_with_number(b, FR_LT, least, 0), y, NAN), dtype);
}
