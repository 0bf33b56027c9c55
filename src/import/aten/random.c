// random.c: the ops that draw random numbers, dropout among them. A generator is always None in an
// exported graph, and the context's seed stands for PyTorch's.
#include "ops/random.h"

#include "import/aten/arguments.h"
#include "ops/arithmetic.h"
#include "ops/reductions.h"

#include <float.h>
#include <math.h>

// A result has the shape and type of `self`, unless the op has arguments for those.
static fr_shape shape_of(const fr_aten_op *op) {
  return fr_has_arg(op, "self") ? fr_self(op)->shape : fr_arg_shape(op, "size");
}

static fr_dtype dtype_of(const fr_aten_op *op, fr_dtype fallback) {
  return fr_arg_dtype(op, "dtype", fr_has_arg(op, "self") ? fr_self(op)->dtype : fallback);
}

// ---- Floats

static fr_value fraction(fr_builder *b, fr_aten_op *op) {
  fr_shape shape = shape_of(op);
  fr_dtype dtype = dtype_of(op, fr_aten_default_float(op));
  return fr_cast(b, fr_random_fraction(b, fr_fresh_key(b), &shape, dtype), dtype);
}

static fr_value uniform(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op), low = fr_arg_tensor(op, "from"), high = fr_arg_tensor(op, "to");
  return fr_cast(b, fr_random_uniform(b, fr_fresh_key(b), &x->shape, x->dtype, low, high),
                 x->dtype);
}

typedef enum { NORMAL, LOG_NORMAL, CAUCHY } family;

static fr_value spread(fr_builder *b, const fr_aten_op *op, const fr_shape *shape, fr_dtype dtype) {
  family kind = (family)op->row->variant;
  fr_value x =
      (kind == CAUCHY ? fr_random_cauchy : fr_random_normal)(b, fr_fresh_key(b), shape, dtype);
  fr_value scale = fr_arg_as(op, "std", x->dtype), centre = fr_arg_as(op, "mean", x->dtype);
  if (scale) {
    fr_require_all(b, fr_number_with(b, FR_LE, 0, scale), "the spread must not be negative");
    x = fr_add(b, fr_mul(b, x, scale), centre);
  }
  return fr_cast(b, kind == LOG_NORMAL ? fr_exp(b, x) : x, dtype);
}

static fr_value normal(fr_builder *b, fr_aten_op *op) {
  fr_shape shape = shape_of(op);
  return spread(b, op, &shape, dtype_of(op, fr_aten_default_float(op)));
}

static fr_value normal_around(fr_builder *b, fr_aten_op *op) {
  fr_value mean = fr_arg_tensor(op, "mean"), deviation = fr_arg_tensor(op, "std");
  fr_shape shape = fr_broadcast_shapes(b, &mean->shape, &deviation->shape);
  return spread(b, op, &shape, op->dtype);
}

// The rule for in-place ops would take this for normal.Tensor_Tensor.
static fr_value normal_in_place(fr_builder *b, fr_aten_op *op) {
  fr_aten_tensor *self = fr_self_tensor(op);
  if (self) fr_aten_write(b, self, normal(b, op));
  return fr_aten_return(op, fr_arg(op, "self"));
}

static fr_value exponential(fr_builder *b, fr_aten_op *op) {
  fr_value self = fr_self(op);
  fr_value x = fr_random_exponential(b, fr_fresh_key(b), &self->shape, self->dtype);
  fr_value rate = fr_arg_as(op, "lambd", x->dtype);
  fr_require_all(b, fr_number_with(b, FR_LT, 0, rate), "lambd must be positive");
  return fr_cast(b, fr_div(b, x, rate), self->dtype);
}

static fr_value amounts(fr_builder *b, fr_value x, const char *message) {
  x = fr_cast(b, x, FR_F64);
  fr_value is_sound = fr_number_with(b, FR_LE, 0, x);
  fr_require_all(b, fr_and(b, is_sound, fr_with_number(b, FR_LT, x, INFINITY)), message);
  return x;
}

// The variant divides by the sum along the last axis. PyTorch never gives 0, whose logarithm its
// callers would take, nor there 1.
static fr_value gamma_variates(fr_builder *b, fr_aten_op *op) {
  fr_dtype dtype = fr_self(op)->dtype;
  if (!fr_need_float(b, fr_self(op))) return b->poison;
  fr_value x = amounts(b, fr_self(op), "a concentration must be finite and not negative");
  x = fr_with_number(b, FR_MAX, fr_random_gamma(b, fr_fresh_key(b), x), DBL_MIN);
  if (op->row->variant) {
    x = fr_div(b, x, fr_sum(b, x, fr_only_axis(fr_normal_axis(b, -1, x->shape.rank))));
    x = fr_with_number(b, FR_MIN, x, 1 - ldexp(1, -fr_float_digits(dtype)));
  }
  double least_normal = ldexp(1, 1 - ilogb(fr_largest_float(dtype)));
  return fr_cast(b, fr_with_number(b, FR_MAX, x, least_normal), dtype);
}

// ---- Integers

static fr_value poisson(fr_builder *b, fr_aten_op *op) {
  fr_value means = amounts(b, fr_self(op), "a rate must be finite and not negative");
  return fr_cast(b, fr_random_poisson(b, fr_fresh_key(b), means), fr_self(op)->dtype);
}

static fr_value binomial(fr_builder *b, fr_aten_op *op) {
  fr_value trials = amounts(b, fr_self(op), "a count must be finite and not negative");
  fr_value chances = fr_arg_as(op, "prob", FR_F64);
  fr_shape shape = fr_broadcast_shapes(b, &trials->shape, &chances->shape);
  trials = fr_broadcast(b, trials, &shape);
  chances = fr_broadcast(b, chances, &shape);
  return fr_cast(b, fr_random_binomial(b, fr_fresh_key(b), trials, chances), fr_self(op)->dtype);
}

// The number of trials up to the first success.
static fr_value geometric(fr_builder *b, fr_aten_op *op) {
  double p = fr_arg_number(op, "p");
  if (!(p > 0 && p < 1))
    return fr_reject(b, FR_INVALID, "p must lie between 0 and 1, not be %g", p);
  fr_value x = fr_random_exponential(b, fr_fresh_key(b), &fr_self(op)->shape, FR_F64);
  return fr_cast(b, fr_unary(b, FR_CEIL, fr_scale(b, x, -1 / log1p(-p))), fr_self(op)->dtype);
}

// Just past the whole numbers that a type holds without a gap. For 64 bits it wraps.
static int64_t end_of_integers(fr_dtype dtype) {
  if (!fr_is_float(dtype)) return (int64_t)((uint64_t)fr_dtype_max(dtype) + 1);
  return ((int64_t)1 << fr_float_digits(dtype)) + 1;
}

static fr_value integers(fr_builder *b, fr_aten_op *op) {
  fr_shape shape = shape_of(op);
  fr_dtype dtype = dtype_of(op, FR_I64);
  fr_value low = fr_arg_as(op, "low", FR_I64), high = fr_arg_as(op, "high", FR_I64);
  if (!low) low = fr_integer(b, FR_I64, 0);
  if (high) fr_require_all(b, fr_lt(b, low, high), "the low bound must be below the high one");
  high = high ? fr_as_scalar(b, high) : fr_integer(b, FR_I64, end_of_integers(dtype));
  fr_value key = fr_fresh_key(b);
  return fr_cast(b, fr_random_integers(b, key, &shape, low, fr_sub(b, high, low)), dtype);
}

static fr_value bernoulli(fr_builder *b, fr_aten_op *op) {
  fr_value self = fr_self(op), p = fr_has_arg(op, "p") ? fr_arg_tensor(op, "p") : self;
  fr_value is_sound = fr_number_with(b, FR_LE, 0, p);
  fr_require_all(b, fr_and(b, is_sound, fr_with_number(b, FR_LE, p, 1)),
                 "a chance must be from 0 to 1");
  return fr_cast(b, fr_random_trials(b, fr_fresh_key(b), &self->shape, p), self->dtype);
}

static fr_value permutation(fr_builder *b, fr_aten_op *op) {
  fr_expr count = fr_checked_size(b, fr_arg_size(op, "n"));
  return fr_cast(b, fr_random_permutation(b, fr_fresh_key(b), count), dtype_of(op, FR_I64));
}

static fr_value multinomial(fr_builder *b, fr_aten_op *op) {
  fr_expr count = fr_checked_size(b, fr_arg_size(op, "num_samples"));
  return fr_random_choices(b, fr_fresh_key(b), fr_self(op), count, fr_arg_flag(op, "replacement"));
}

// ---- Layers that are random in training

enum { BY_FEATURE = 1, SELF_NORMALISING = 2, WITH_MASK = 4 };

// What is dropped takes SELU's least value, and an affine map restores the mean and the variance.
static fr_value alpha_drop_out(fr_builder *b, fr_value x, fr_value keep, double rate) {
  const double least = -1.7580993408473766;
  double gain = rate == 1 ? 0 : 1 / sqrt((least * least * rate + 1) * (1 - rate));
  fr_value y = fr_keep_where(b, keep, fr_cast(b, x, fr_compute_dtype(x->dtype)), least);
  return fr_cast(b, fr_shift(b, fr_scale(b, y, gain), -gain * least * rate), x->dtype);
}

static fr_value dropout(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  int kind = op->row->variant;
  double rate = fr_arg_flag(op, "train") ? fr_arg_number(op, "p") : 0;
  if (!(rate >= 0 && rate <= 1))
    return fr_reject(b, FR_INVALID, "p must be from 0 to 1, not %g", rate);
  if (rate == 0 && !(kind & WITH_MASK)) return fr_aten_return(op, fr_arg(op, "input"));
  fr_shape shape = x->shape;
  for (int k = 2; kind & BY_FEATURE && k < shape.rank; k++) shape.dim[k] = fr_size(b, 1);
  fr_value chance = fr_number(b, FR_F64, 1 - rate);
  fr_value keep = rate == 0 ? fr_broadcast(b, fr_integer(b, FR_BOOL, true), &shape)
                            : fr_random_trials(b, fr_fresh_key(b), &shape, chance);
  if (kind & WITH_MASK) fr_aten_give(op, keep);
  if (rate == 0) return x;
  return kind & SELF_NORMALISING ? alpha_drop_out(b, x, keep, rate)
                                 : fr_drop_out(b, x, keep, fr_number(b, FR_F64, rate));
}

// The factors are the noise, which the variant gives as a result, and the plain op writes.
static fr_value randomized_relu(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op), noise = fr_arg_tensor(op, "noise");
  fr_value low = fr_arg_as(op, "lower", x->dtype), high = fr_arg_as(op, "upper", x->dtype);
  bool is_training = fr_arg_flag(op, "training");
  fr_value slopes = is_training
                        ? fr_random_uniform(b, fr_fresh_key(b), &x->shape, x->dtype, low, high)
                        : fr_scale(b, fr_add(b, low, high), 0.5);
  fr_value factors = fr_keep_where(b, fr_with_number(b, FR_LE, x, 0), slopes, 1);
  if (op->row->variant)
    fr_aten_give(op, is_training ? factors : noise);
  else if (is_training && fr_arg(op, "noise").kind == FR_ATEN_TENSOR)
    fr_aten_write(b, fr_arg(op, "noise").tensor, factors);
  return fr_mul(b, x, factors);
}

#define GENERATOR ", generator?"
#define OPTIONS ", dtype?, layout?, device?, pin_memory?"
#define LIKE OPTIONS ", memory_format?"
#define RRELU "lower=0.125, upper=0.3333333333333333, training?" GENERATOR

const fr_aten_row fr_aten_random[] = {
    {"rand", "size" OPTIONS, .lower = fraction},
    {"rand.generator", "size" GENERATOR OPTIONS, .lower = fraction},
    {"rand_like", "self" LIKE, .lower = fraction},
    {"rand_like.generator", "self" GENERATOR LIKE, .lower = fraction},
    {"randn", "size" OPTIONS, .lower = normal},
    {"randn.generator", "size" GENERATOR OPTIONS, .lower = normal},
    {"randn_like", "self" LIKE, .lower = normal},
    {"randn_like.generator", "self" GENERATOR LIKE, .lower = normal},
    {"randint", "high, size" OPTIONS, .lower = integers},
    {"randint.generator", "high, size" GENERATOR OPTIONS, .lower = integers},
    {"randint.low", "low, high, size" OPTIONS, .lower = integers},
    {"randint.low_generator", "low, high, size" GENERATOR OPTIONS, .lower = integers},
    {"randint_like randint_like.Tensor", "self, high" LIKE, .lower = integers},
    {"randint_like.generator randint_like.Tensor_generator", "self, high" GENERATOR LIKE,
     .lower = integers},
    {"randint_like.low_dtype", "self, low, high" LIKE, .lower = integers},
    {"randint_like.low_generator_dtype", "self, low, high" GENERATOR LIKE, .lower = integers},
    {"randperm", "n" OPTIONS, .lower = permutation},
    {"randperm.generator", "n" GENERATOR OPTIONS, .lower = permutation},

    {"uniform", "self, from=0, to=1" GENERATOR, .lower = uniform},
    {"normal_functional", "self, mean=0, std=1" GENERATOR, .lower = normal},
    {"normal_", "self, mean=0, std=1" GENERATOR, .lower = normal_in_place},
    {"normal.float_float", "mean, std, size" GENERATOR OPTIONS, .lower = normal},
    {"normal.Tensor_float normal.float_Tensor normal.Tensor_Tensor", "*mean, *std=1" GENERATOR,
     .lower = normal_around},
    {"log_normal", "self, mean=1, std=2" GENERATOR, .lower = normal, .variant = LOG_NORMAL},
    {"cauchy", "self, mean|median=0, std|sigma=1" GENERATOR, .lower = normal, .variant = CAUCHY},
    {"exponential", "self, lambd=1" GENERATOR, .lower = exponential},
    {"_standard_gamma", "self" GENERATOR, .lower = gamma_variates},
    {"_sample_dirichlet", "self" GENERATOR, .lower = gamma_variates, .variant = true},
    {"poisson", "self" GENERATOR, .lower = poisson},
    {"binomial", "count, prob" GENERATOR, .lower = binomial},
    {"geometric", "self, p" GENERATOR, .lower = geometric},
    {"random", "self" GENERATOR, .lower = integers},
    {"random.to", "self, high|to" GENERATOR, .lower = integers},
    {"random.from", "self, low|from, high|to?" GENERATOR, .lower = integers},
    {"bernoulli", "self" GENERATOR, .lower = bernoulli},
    {"bernoulli.p bernoulli.float bernoulli.Tensor", "self, p=0.5" GENERATOR, .lower = bernoulli},
    {"multinomial", "self, num_samples, replacement?" GENERATOR, .lower = multinomial},

    {"dropout", "input|self, p, train", .lower = dropout},
    {"feature_dropout", "input|self, p, train", .lower = dropout, .variant = BY_FEATURE},
    {"alpha_dropout", "input|self, p, train", .lower = dropout, .variant = SELF_NORMALISING},
    {"feature_alpha_dropout", "input|self, p, train", .lower = dropout,
     .variant = BY_FEATURE | SELF_NORMALISING},
    {"native_dropout", "input, p, train=true", .lower = dropout, .variant = WITH_MASK},
    {"rrelu", "*self, " RRELU, .lower = randomized_relu},
    {"rrelu_with_noise", "*self, noise, " RRELU, .lower = randomized_relu},
    {"rrelu_with_noise_functional", "*self, noise, " RRELU, .lower = randomized_relu,
     .variant = true},
    {0},
};
