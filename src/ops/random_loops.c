// random_loops.c: the distributions that take a varying number of draws. Each is exact, and needs a
// number of steps that grows no faster than the logarithm of its parameter.
#include "ops/arithmetic.h"
#include "ops/loop.h"
#include "ops/random.h"
#include "ops/reductions.h"

typedef struct {
  fr_value key, parameter;
} sampler;

static fr_value subkey(fr_builder *b, fr_value key, int number) {
  return fr_derived_key(b, key, fr_integer(b, FR_I64, number));
}

static fr_value any(fr_builder *b, fr_value holds) {
  return fr_as_scalar(b, fr_maximum(b, holds, fr_axis_range(0, holds->shape.rank)));
}

static fr_value filled_like(fr_builder *b, fr_value x, fr_dtype dtype, double value) {
  return fr_broadcast(b, fr_number(b, dtype, value), &x->shape);
}

// ---- Gamma, by Marsaglia and Tsang

enum { DRAWN, IS_OPEN };

// With d = shape - 1/3, a candidate d (1 + z / sqrt(9 d))^3 passes more than 19 times in 20.
static fr_value try_gamma(fr_builder *b, void *state, fr_value number, const fr_value *now,
                          fr_value *next) {
  const sampler *s = state;
  fr_value d = s->parameter, key = fr_derived_key(b, s->key, number);
  fr_value z = fr_random_normal(b, subkey(b, key, 0), &d->shape, FR_F64);
  fr_value root = fr_shift(b, fr_div(b, z, fr_sqrt(b, fr_scale(b, d, 9))), 1);
  fr_value v = fr_with_number(b, FR_POW, root, 3), rest = fr_number_with(b, FR_SUB, 1, v);
  fr_value bound = fr_mul(b, d, fr_add(b, rest, fr_log(b, v)));
  bound = fr_add(b, bound, fr_scale(b, fr_square(b, z), 0.5));
  fr_value trial = fr_neg(b, fr_random_exponential(b, subkey(b, key, 1), &d->shape, FR_F64));
  next[DRAWN] = fr_select(b, now[IS_OPEN], fr_mul(b, d, v), now[DRAWN]);
  next[IS_OPEN] = fr_and(b, now[IS_OPEN], fr_not(b, fr_lt(b, trial, bound)));
  return any(b, next[IS_OPEN]);
}

static fr_value gamma_from_one(fr_builder *b, fr_value key, fr_value shapes) {
  sampler s = {key, fr_shift(b, shapes, -1.0 / 3)};
  fr_value values[] = {shapes, filled_like(b, shapes, FR_BOOL, true)}, last[2];
  fr_build_loop(
      b, &(fr_loop){.initial = values, .carried_count = 2, .step = try_gamma, .state = &s}, last);
  return last[DRAWN];
}

// Gamma(a) = Gamma(a + 1) u^(1 / a).
fr_value fr_random_gamma(fr_builder *b, fr_value key, fr_value shapes) {
  fr_value x = gamma_from_one(b, subkey(b, key, 0), fr_shift(b, shapes, 1));
  fr_value time = fr_random_exponential(b, subkey(b, key, 1), &shapes->shape, FR_F64);
  return fr_mul(b, x, fr_exp(b, fr_neg(b, fr_div(b, time, shapes))));
}

// ---- Counts

enum { COUNT, TRIALS, CHANCE, MEAN };

// The median of the trials' uniform numbers follows a beta distribution, and settles half of them.
static fr_value halve_trials(fr_builder *b, void *state, fr_value number, const fr_value *now,
                             fr_value *next) {
  fr_value key = fr_derived_key(b, ((const sampler *)state)->key, number), p = now[CHANCE];
  fr_value trials = fr_with_number(b, FR_MAX, now[TRIALS], 1);
  fr_value lower = fr_floor(b, fr_scale(b, trials, 0.5)), rank = fr_shift(b, lower, 1);
  fr_value below = gamma_from_one(b, subkey(b, key, 0), rank), rest = fr_sub(b, trials, lower);
  fr_value median = fr_div(b, below, fr_add(b, below, gamma_from_one(b, subkey(b, key, 1), rest)));
  fr_value succeeds = fr_lt(b, median, p);
  succeeds = fr_and(b, succeeds, fr_number_with(b, FR_LT, 0, now[TRIALS]));
  next[COUNT] = fr_add(b, now[COUNT], fr_keep_where(b, succeeds, rank, 0));
  next[TRIALS] = fr_select(b, succeeds, fr_shift(b, rest, -1), lower);
  fr_value above = fr_number_with(b, FR_SUB, 1, median);
  above = fr_div(b, fr_sub(b, p, median), above);
  next[CHANCE] = fr_select(b, succeeds, above, fr_div(b, p, median));
  return any(b, fr_number_with(b, FR_LT, 0, next[TRIALS]));
}

// Adds the successes to the count.
static fr_value run_trials(fr_builder *b, fr_value key, const fr_value *values) {
  fr_value last[3];
  fr_build_loop(b,
                &(fr_loop){.initial = values,
                           .carried_count = 3,
                           .step = halve_trials,
                           .state = &(sampler){.key = key}},
                last);
  return last[COUNT];
}

fr_value fr_random_binomial(fr_builder *b, fr_value key, fr_value trials, fr_value chances) {
  fr_value none = filled_like(b, trials, FR_F64, 0);
  return run_trials(b, key, (fr_value[]){none, fr_floor(b, trials), chances});
}

// The time of arrival number m follows a gamma distribution. If it is past the end, the arrivals
// before it are trials. The mean is what is left of the time, and is 0 once it is used up.
static fr_value skip_arrivals(fr_builder *b, void *state, fr_value number, const fr_value *now,
                              fr_value *next) {
  fr_value key = fr_derived_key(b, ((const sampler *)state)->key, number), left = now[MEAN];
  fr_value m = fr_with_number(b, FR_MAX, fr_floor(b, left), 1), time = gamma_from_one(b, key, m);
  fr_value is_in_time = fr_lt(b, time, left), is_over = fr_with_number(b, FR_EQ, left, 0);
  next[COUNT] = fr_add(b, now[COUNT], fr_keep_where(b, is_in_time, m, 0));
  next[TRIALS] =
      fr_select(b, is_over, now[TRIALS], fr_fill_where(b, is_in_time, fr_shift(b, m, -1), 0));
  next[CHANCE] = fr_select(b, is_over, now[CHANCE], fr_div(b, left, time));
  next[MEAN] = fr_keep_where(b, is_in_time, fr_sub(b, left, time), 0);
  return any(b, is_in_time);
}

fr_value fr_random_poisson(fr_builder *b, fr_value key, fr_value means) {
  fr_value none = filled_like(b, means, FR_F64, 0), values[] = {none, none, none, means}, last[4];
  sampler s = {.key = subkey(b, key, 0)};
  fr_build_loop(
      b, &(fr_loop){.initial = values, .carried_count = 4, .step = skip_arrivals, .state = &s},
      last);
  return run_trials(b, subkey(b, key, 1), last);
}
