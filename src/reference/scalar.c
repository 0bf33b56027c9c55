// scalar.c: the meaning of each elementwise op, in f64 and in 64-bit integers.
#include "reference/scalar.h"

#include "base/integer.h"

#include <math.h>

static fr_wide real(double value) { return (fr_wide){.real = value}; }
static fr_wide integer(int64_t value) { return (fr_wide){.integer = value}; }

// (1 + tanh(u)) / 2 = 1 / (1 + exp(-2u)), which does not cancel for negative x.
static double gelu_tanh(double x) {
  double u = sqrt(2 / M_PI) * (x + 0.044715 * x * x * x);
  return x / (1 + exp(-2 * u));
}

static double apply_to_reals(fr_op op, double x, double y) {
  switch (op) {
  case FR_NEG: return -x;
  case FR_ABS: return fabs(x);
  case FR_FLOOR: return floor(x);
  case FR_CEIL: return ceil(x);
  case FR_ROUND: return nearbyint(x);
  case FR_TRUNC: return trunc(x);
  case FR_SQRT: return sqrt(x);
  case FR_EXP: return exp(x);
  case FR_EXPM1: return expm1(x);
  case FR_LOG: return log(x);
  case FR_LOG1P: return log1p(x);
  case FR_SIN: return sin(x);
  case FR_COS: return cos(x);
  case FR_TANH: return tanh(x);
  case FR_ERF: return erf(x);
  case FR_GELU: return x * (erfc(-x * M_SQRT1_2) / 2);
  case FR_GELU_TANH: return gelu_tanh(x);
  case FR_ADD: return x + y;
  case FR_SUB: return x - y;
  case FR_MUL: return x * y;
  case FR_DIV: return x / y;
  case FR_REM: return fmod(x, y);
  case FR_POW: return pow(x, y);
  case FR_ATAN2: return atan2(x, y);
  case FR_MIN: return isnan(x) || x < y ? x : y;
  case FR_MAX: return isnan(x) || x > y ? x : y;
  default: return NAN;
  }
}

static bool is_less(fr_dtype dtype, int64_t x, int64_t y) {
  return fr_is_signed(dtype) ? x < y : (uint64_t)x < (uint64_t)y;
}

static int64_t quotient(fr_dtype dtype, int64_t x, int64_t y) {
  if (!fr_is_signed(dtype)) return (int64_t)((uint64_t)x / (uint64_t)y);
  return y == -1 ? fr_wrapping_mul(x, -1) : x / y;
}

static int64_t difference(int64_t x, int64_t y) { return (int64_t)((uint64_t)x - (uint64_t)y); }

static int64_t power(fr_dtype dtype, int64_t base, int64_t exponent) {
  if (is_less(dtype, exponent, 0) && base != 1 && base != -1) return 0;
  int64_t result = 1;
  for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1) {
    if (bits & 1) result = fr_wrapping_mul(result, base);
    base = fr_wrapping_mul(base, base);
  }
  return result;
}

static int64_t shift(fr_op op, fr_dtype dtype, int64_t x, int64_t count) {
  bool fills_with_ones = op == FR_SHR && is_less(dtype, x, 0);
  if (count < 0 || count >= fr_value_bits(dtype)) return fills_with_ones ? -1 : 0;
  if (op == FR_SHL) return (int64_t)((uint64_t)x << count);
  return (int64_t)(fills_with_ones ? ~(~(uint64_t)x >> count) : (uint64_t)x >> count);
}

static int64_t apply_to_integers(fr_op op, fr_dtype dtype, int64_t x, int64_t y) {
  switch (op) {
  case FR_NEG: return difference(0, x);
  case FR_ABS: return is_less(dtype, x, 0) ? difference(0, x) : x;
  case FR_NOT: return dtype == FR_BOOL ? !x : ~x;
  case FR_ADD: return fr_wrapping_add(x, y);
  case FR_SUB: return difference(x, y);
  case FR_MUL: return fr_wrapping_mul(x, y);
  case FR_DIV: return quotient(dtype, x, y);
  case FR_REM: return difference(x, fr_wrapping_mul(quotient(dtype, x, y), y));
  case FR_POW: return power(dtype, x, y);
  case FR_MIN: return is_less(dtype, x, y) ? x : y;
  case FR_MAX: return is_less(dtype, x, y) ? y : x;
  case FR_AND: return x & y;
  case FR_OR: return x | y;
  case FR_XOR: return x ^ y;
  case FR_SHL:
  case FR_SHR: return shift(op, dtype, x, y);
  case FR_EQ: return x == y;
  case FR_LT: return is_less(dtype, x, y);
  case FR_LE: return !is_less(dtype, y, x);
  default: return 0;
  }
}

static bool compare_reals(fr_op op, double x, double y) {
  return op == FR_EQ ? x == y : op == FR_LT ? x < y : x <= y;
}

void fr_wide_apply_each(fr_op op, fr_dtype dtype, fr_wide *x, const fr_wide *y, int count) {
  if (!fr_is_float(dtype))
    for (int i = 0; i < count; i++)
      x[i].integer = apply_to_integers(op, dtype, x[i].integer, y[i].integer);
  else if (fr_is_comparison(op))
    for (int i = 0; i < count; i++) x[i].integer = compare_reals(op, x[i].real, y[i].real);
  else
    for (int i = 0; i < count; i++) x[i].real = apply_to_reals(op, x[i].real, y[i].real);
}

fr_wide fr_wide_apply(fr_op op, fr_dtype dtype, fr_wide x, fr_wide y) {
  fr_wide_apply_each(op, dtype, &x, &y, 1);
  return x;
}

static int64_t real_to_integer(fr_dtype to, double x) {
  if (to == FR_BOOL) return x != 0;
  if (isnan(x)) return 0;
  if (x <= (double)fr_dtype_min(to)) return fr_dtype_min(to);
  if (x >= (double)(uint64_t)fr_dtype_max(to)) return fr_dtype_max(to);
  return fr_is_signed(to) ? (int64_t)x : (int64_t)(uint64_t)x;
}

static double integer_to_real(fr_dtype from, fr_dtype to, int64_t x) {
  bool is_negative = is_less(from, x, 0);
  uint64_t magnitude = (uint64_t)(is_negative ? difference(0, x) : x);
  // To round only once, on storing, fold the bits that f64 may lack into one that it has.
  const uint64_t low_bits = 0x7ff;
  if (to != FR_F64 && magnitude >> 53 && magnitude & low_bits)
    magnitude = (magnitude & ~low_bits) | (low_bits + 1);
  return is_negative ? -(double)magnitude : (double)magnitude;
}

void fr_wide_cast_each(fr_dtype from, fr_dtype to, fr_wide *x, int count) {
  bool is_real = fr_is_float(from);
  if (is_real == fr_is_float(to)) return;
  for (int i = 0; i < count; i++)
    x[i] = is_real ? integer(real_to_integer(to, x[i].real))
                   : real(integer_to_real(from, to, x[i].integer));
}

fr_wide fr_wide_cast(fr_dtype from, fr_dtype to, fr_wide x) {
  fr_wide_cast_each(from, to, &x, 1);
  return x;
}

fr_wide fr_wide_identity(fr_combine combine, fr_dtype dtype) {
  bool is_float = fr_is_float(dtype);
  if (combine == FR_COMBINE_MIN) return is_float ? real(INFINITY) : integer(fr_dtype_max(dtype));
  if (combine == FR_COMBINE_MAX) return is_float ? real(-INFINITY) : integer(fr_dtype_min(dtype));
  int identity = combine == FR_COMBINE_MUL;
  return is_float ? real(identity) : integer(identity);
}
