// random.c: ONNX's ops that draw random numbers.
#include "ops/random.h"

#include "import/onnx/table.h"
#include "ops/arithmetic.h"
#include "ops/norms.h"

#include <string.h>

static fr_value input(const fr_call *call) { return fr_get_tensor(call, "X"); }

// Most seeds are floats, so it is the bits of an f64 that count.
static fr_value key_of(const fr_call *call) {
  if (!fr_has(call, "seed")) return fr_fresh_key(call->b);
  double seed = fr_get_number(call, "seed");
  int64_t bits;
  memcpy(&bits, &seed, sizeof bits);
  return fr_seeded_key(call->b, bits);
}

static fr_shape shape_of(const fr_call *call) {
  return input(call) ? input(call)->shape : fr_shape_of_sizes(call->b, fr_get_sizes(call, "shape"));
}

static fr_dtype dtype_of(const fr_call *call) {
  return fr_get_onnx_dtype(call, "dtype", input(call) ? input(call)->dtype : FR_F32);
}

static fr_value uniform(fr_builder *b, fr_call *call) {
  fr_shape shape = shape_of(call);
  fr_value low = fr_get_scalar(call, "low", FR_F64), high = fr_get_scalar(call, "high", FR_F64);
  return fr_cast(b, fr_random_uniform(b, key_of(call), &shape, dtype_of(call), low, high),
                 dtype_of(call));
}

static fr_value normal(fr_builder *b, fr_call *call) {
  fr_shape shape = shape_of(call);
  fr_value x = fr_random_normal(b, key_of(call), &shape, dtype_of(call));
  x = fr_shift(b, fr_scale(b, x, fr_get_number(call, "scale")), fr_get_number(call, "mean"));
  return fr_cast(b, x, dtype_of(call));
}

static fr_value bernoulli(fr_builder *b, fr_call *call) {
  fr_value chances = input(call);
  return fr_cast(b, fr_random_trials(b, key_of(call), &chances->shape, chances), dtype_of(call));
}

// The input holds logarithms.
static fr_value multinomial(fr_builder *b, fr_call *call) {
  if (!fr_need_rank(b, input(call), 2, 2, "the input")) return b->poison;
  fr_value chances = fr_softmax(b, fr_cast(b, input(call), FR_F64), fr_only_axis(1));
  fr_expr count = fr_checked_size(b, fr_get_size(call, "sample_size"));
  return fr_cast(b, fr_random_choices(b, key_of(call), chances, count, true), dtype_of(call));
}

static bool is_known_zero(fr_value x) {
  double value;
  return fr_is_splat(x, &value) && value == 0;
}

// Outside training the rate is 0, which keeps every element as it is.
static fr_value dropout(fr_builder *b, fr_call *call) {
  fr_value x = input(call), training = fr_get_scalar(call, "training_mode", FR_BOOL);
  fr_value rate = fr_get_scalar(call, "ratio", FR_F64);
  if (!training || is_known_zero(training) || (rate && is_known_zero(rate))) {
    fr_dtype dtype = call->version < 10 ? x->dtype : FR_BOOL;
    fr_give(call, 1, fr_broadcast(b, fr_integer(b, dtype, 1), &x->shape));
    return x;
  }
  rate = fr_keep_where(b, training, rate ? rate : fr_number(b, FR_F64, 0.5), 0);
  fr_value is_sound = fr_number_with(b, FR_LE, 0, rate);
  fr_require_all(b, fr_and(b, is_sound, fr_with_number(b, FR_LT, rate, 1)),
                 "the ratio must be at least 0 and below 1");
  fr_value keep = fr_not(b, fr_random_trials(b, key_of(call), &x->shape, rate));
  fr_give(call, 1, keep);
  return fr_drop_out(b, x, keep, rate);
}

#define UNIFORM "dtype?, low=0, high=1, seed?"
#define NORMAL "dtype?, mean=0, scale=1, seed?"

const fr_row fr_onnx_random[] = {
    {"Bernoulli", 15, "X; dtype?, seed?", .lower = bernoulli},
    {"Dropout", 7, "X; ratio?", .lower = dropout},
    {"Dropout", 12, "X, ratio?, training_mode?; seed?", .lower = dropout},
    {"Multinomial", 7, "X; dtype=6, sample_size=1, seed?", .lower = multinomial},
    {"RandomNormal", 1, "; shape, " NORMAL, .lower = normal},
    {"RandomNormalLike", 1, "X; " NORMAL, .lower = normal},
    {"RandomUniform", 1, "; shape, " UNIFORM, .lower = uniform},
    {"RandomUniformLike", 1, "X; " UNIFORM, .lower = uniform},
    {0},
};
