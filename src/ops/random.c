// random.c: the generator is SplitMix64, whose output number n is a hash of seed + n gamma. The
// same hash makes a key out of what sets a draw apart.
#include "ops/random.h"

#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/reductions.h"
#include "ops/selection.h"

#include <math.h>

static fr_value with_word(fr_builder *b, fr_op op, fr_value x, uint64_t word) {
  return fr_binary(b, op, x, fr_integer(b, FR_U64, (int64_t)word));
}

static fr_value fold_down(fr_builder *b, fr_value x, uint64_t bits) {
  return fr_binary(b, FR_XOR, x, with_word(b, FR_SHR, x, bits));
}

// Output `number`, counted from 0.
static fr_value split_mix(fr_builder *b, fr_value seed, fr_value number) {
  const uint64_t gamma = 0x9e3779b97f4a7c15;
  fr_value x = with_word(b, FR_MUL, fr_cast(b, number, FR_U64), gamma);
  x = fr_add(b, x, with_word(b, FR_ADD, seed, gamma));
  x = with_word(b, FR_MUL, fold_down(b, x, 30), 0xbf58476d1ce4e5b9);
  x = with_word(b, FR_MUL, fold_down(b, x, 27), 0x94d049bb133111eb);
  return fold_down(b, x, 31);
}

// ---- Keys

static fr_value key_for(fr_builder *b, fr_value seed, int use) {
  fr_value key = split_mix(b, fr_integer(b, FR_U64, 0), seed);
  key = split_mix(b, key, fr_call_number(b));
  key = split_mix(b, key, fr_integer(b, FR_I64, use));
  FR_EACH (step, &b->steps) key = split_mix(b, key, *step);
  return key;
}

fr_value fr_fresh_key(fr_builder *b) { return key_for(b, fr_context_seed(b), ++b->draws); }

fr_value fr_seeded_key(fr_builder *b, int64_t seed) {
  return key_for(b, fr_integer(b, FR_U64, seed), 0);
}

// No element has a negative position. Output -1 is left out, since it is 0 for a key of 0.
fr_value fr_derived_key(fr_builder *b, fr_value key, fr_value number) {
  return split_mix(b, key, fr_number_with(b, FR_SUB, -2, number));
}

// ---- Distributions

fr_value fr_random_bits(fr_builder *b, fr_value key, const fr_shape *shape) {
  return split_mix(b, key, fr_flat_positions(b, shape));
}

fr_value fr_random_fraction(fr_builder *b, fr_value key, const fr_shape *shape, fr_dtype dtype) {
  if (!fr_is_float(dtype))
    return fr_reject(b, FR_INVALID, "it draws floats, not %s", fr_dtype_name(dtype));
  int digits = fr_float_digits(dtype);
  fr_value top = with_word(b, FR_SHR, fr_random_bits(b, key, shape), (uint64_t)(64 - digits));
  top = fr_cast(b, top, dtype == FR_F64 ? FR_I64 : FR_I32);
  return fr_scale(b, fr_cast(b, top, fr_compute_dtype(dtype)), ldexp(1, -digits));
}

// What rounds up to `high` wraps round to `low`.
fr_value fr_random_uniform(fr_builder *b, fr_value key, const fr_shape *shape, fr_dtype dtype,
                           fr_value low, fr_value high) {
  fr_value x = fr_random_fraction(b, key, shape, fr_compute_dtype(dtype));
  low = fr_cast(b, low, x->dtype);
  high = fr_cast(b, high, x->dtype);
  x = fr_add(b, fr_mul(b, x, fr_sub(b, high, low)), low);
  fr_value end = fr_cast(b, high, dtype);
  return fr_select(b, fr_eq(b, fr_cast(b, x, dtype), end), low, x);
}

// In (0, 1): half a step of the grid stands for 0.
static fr_value open_fraction(fr_builder *b, fr_value key, const fr_shape *shape, fr_dtype dtype) {
  fr_value x = fr_random_fraction(b, key, shape, fr_compute_dtype(dtype));
  return fr_with_number(b, FR_MAX, x, ldexp(0.5, -fr_float_digits(x->dtype)));
}

fr_value fr_random_exponential(fr_builder *b, fr_value key, const fr_shape *shape, fr_dtype dtype) {
  return fr_neg(b, fr_log(b, open_fraction(b, key, shape, dtype)));
}

// Box and Muller: a radius whose square is exponential, at a uniform angle.
fr_value fr_random_normal(fr_builder *b, fr_value key, const fr_shape *shape, fr_dtype dtype) {
  fr_value radius = fr_sqrt(b, fr_scale(b, fr_random_exponential(b, key, shape, dtype), 2));
  key = fr_derived_key(b, key, fr_integer(b, FR_I64, 0));
  fr_value angle = fr_scale(b, fr_random_fraction(b, key, shape, radius->dtype), 2 * M_PI);
  return fr_mul(b, radius, fr_unary(b, FR_COS, angle));
}

fr_value fr_random_cauchy(fr_builder *b, fr_value key, const fr_shape *shape, fr_dtype dtype) {
  return fr_tan(b, fr_scale(b, fr_shift(b, open_fraction(b, key, shape, dtype), -0.5), M_PI));
}

// As in PyTorch, the remainder favours low values by up to count / 2^64.
fr_value fr_random_integers(fr_builder *b, fr_value key, const fr_shape *shape, fr_value low,
                            fr_value count) {
  fr_value bits = fr_random_bits(b, key, shape), divisor = fr_cast(b, count, FR_U64);
  fr_value rest = fr_binary(b, FR_REM, bits, with_word(b, FR_MAX, divisor, 1));
  rest = fr_select(b, with_word(b, FR_EQ, divisor, 0), bits, rest);
  return fr_add(b, fr_cast(b, rest, FR_I64), low);
}

fr_value fr_random_trials(fr_builder *b, fr_value key, const fr_shape *shape, fr_value chances) {
  fr_dtype dtype = chances->dtype == FR_F64 && chances->shape.rank ? FR_F64 : FR_F32;
  fr_value x = fr_random_fraction(b, key, shape, dtype);
  return fr_lt(b, x, fr_broadcast(b, fr_cast(b, chances, dtype), shape));
}

// ---- Choices

fr_value fr_random_permutation(fr_builder *b, fr_value key, fr_expr count) {
  fr_value ranks = fr_cast(b, fr_random_bits(b, key, &(fr_shape){1, {count}}), FR_I64);
  return fr_top_positions(b, ranks, 0, count, FR_COMBINE_MAX);
}

// A choice is the number of running sums that a uniform share of the whole reaches.
static fr_value choose_freely(fr_builder *b, fr_value key, fr_value weights, fr_expr count) {
  int last = weights->shape.rank - 1;
  fr_shape shape = weights->shape;
  shape.dim[last] = count;
  fr_value sums = fr_scan(b, weights, last, FR_COMBINE_ADD);
  fr_value shares = fr_random_fraction(b, key, &shape, FR_F64);
  shares = fr_insert_axis(b, fr_mul(b, shares, fr_maximum(b, sums, fr_only_axis(last))), last + 1);
  fr_value is_reached = fr_le(b, fr_insert_axis(b, sums, last), shares);
  fr_axes classes = fr_only_axis(last + 1);
  return fr_drop_axes(b, fr_sum(b, fr_cast(b, is_reached, FR_I64), classes), classes);
}

// Without repeats, the choices are the winners of a race in which each weight is a speed.
fr_value fr_random_choices(fr_builder *b, fr_value key, fr_value weights, fr_expr count,
                           bool may_repeat) {
  if (!fr_need_rank(b, weights, 1, FR_MAX_RANK - 1, "the weights")) return b->poison;
  int last = weights->shape.rank - 1;
  weights = fr_cast(b, weights, FR_F64);
  fr_value total = fr_sum(b, weights, fr_only_axis(last));
  fr_value is_sound = fr_number_with(b, FR_LE, 0, fr_minimum(b, weights, fr_only_axis(last)));
  is_sound = fr_and(b, is_sound, fr_number_with(b, FR_LT, 0, total));
  fr_require_all(b, fr_and(b, is_sound, fr_with_number(b, FR_LT, total, INFINITY)),
                 "the chances must be finite and not negative, and not all 0");
  if (may_repeat) return choose_freely(b, key, weights, count);
  fr_require(b, fr_at_least(weights->shape.dim[last], count),
             "cannot choose {} out of {} without replacement", count, weights->shape.dim[last]);
  fr_value times = fr_random_exponential(b, key, &weights->shape, FR_F64);
  return fr_top_positions(b, fr_div(b, weights, times), last, count, FR_COMBINE_MAX);
}

// ---- Dropout

// It multiplies, as PyTorch and ONNX do, so a NaN stays even where it is dropped.
fr_value fr_drop_out(fr_builder *b, fr_value x, fr_value keep, fr_value rate) {
  fr_dtype wide = fr_compute_dtype(x->dtype);
  if (!fr_need_float(b, x)) return b->poison;
  fr_value gain = fr_reciprocal(b, fr_number_with(b, FR_SUB, 1, fr_cast(b, rate, FR_F64)));
  fr_value factors = fr_keep_where(b, keep, fr_cast(b, gain, wide), 0);
  return fr_cast(b, fr_mul(b, fr_cast(b, x, wide), factors), x->dtype);
}

fr_value fr_dropout(fr_builder *b, fr_value x, double rate) {
  if (!(rate >= 0 && rate <= 1))
    return fr_reject(b, FR_INVALID, "the chance of a drop must be from 0 to 1, not %g", rate);
  if (rate == 0) return x;
  fr_value key = fr_fresh_key(b);
  fr_value keep = fr_random_trials(b, key, &x->shape, fr_number(b, FR_F64, 1 - rate));
  return fr_drop_out(b, x, keep, fr_number(b, FR_F64, rate));
}
