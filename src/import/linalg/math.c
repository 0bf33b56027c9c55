// math.c: the math dialect. Narrow floats are computed in f32, and rounded once.
#include "import/linalg/operands.h"
#include "import/linalg/signless.h"
#include "ops/arithmetic.h"
#include "ops/special.h"

#include <math.h>

// What a row does that is not one primitive. One of the two is set.
typedef struct {
  fr_value (*unary)(fr_builder *b, fr_value x);
  fr_value (*of_all)(fr_builder *b, const fr_value *x);
} formula;

static fr_value rsqrt(fr_builder *b, fr_value x) { return fr_reciprocal(b, fr_sqrt(b, x)); }
static fr_value power_of_two(fr_builder *b, fr_value x) { return fr_number_with(b, FR_POW, 2, x); }

// Works in f64, so that an f32 result that should be whole is.
static fr_value cube_root(fr_builder *b, fr_value x) {
  x = fr_cast(b, x, FR_F64);
  fr_value root = fr_with_number(b, FR_POW, fr_abs(b, x), 1.0 / 3);
  return fr_mul(b, root, fr_sign(b, x));
}

static fr_value round_half_away(fr_builder *b, fr_value x) {
  fr_value whole = fr_unary(b, FR_TRUNC, x);
  fr_value goes_on = fr_number_with(b, FR_LE, 0.5, fr_abs(b, fr_sub(b, x, whole)));
  return fr_select(b, goes_on, fr_add(b, whole, fr_sign(b, x)), whole);
}

static fr_value is_infinite(fr_builder *b, fr_value x) {
  return fr_with_number(b, FR_EQ, fr_abs(b, x), INFINITY);
}

static fr_value is_finite(fr_builder *b, fr_value x) {
  return fr_with_number(b, FR_LT, fr_abs(b, x), INFINITY);
}

static fr_value copy_sign(fr_builder *b, const fr_value *x) {
  fr_value bits = fr_bitcast(b, x[1], fr_integer_dtype(fr_value_bits(x[1]->dtype), FR_AS_SIGNED));
  fr_value is_negative = fr_with_number(b, FR_LT, bits, 0), size = fr_abs(b, x[0]);
  return fr_select(b, is_negative, fr_neg(b, size), size);
}

static fr_value multiply_add(fr_builder *b, const fr_value *x) {
  return fr_add(b, fr_mul(b, x[0], x[1]), x[2]);
}

static fr_value whole_power(fr_builder *b, const fr_value *x) {
  return fr_binary(b, FR_POW, x[0], fr_cast(b, x[1], x[0]->dtype));
}

static fr_value clamp(fr_builder *b, const fr_value *x) {
  return fr_max(b, fr_min(b, x[0], x[2]), x[1]);
}

// ---- Counting bits

// Adds up neighbouring fields of 1, 2, 4... bits.
static fr_value count_ones(fr_builder *b, fr_value x) {
  x = fr_read_as(b, x, FR_AS_UNSIGNED);
  for (int width = 1; width < fr_value_bits(x->dtype); width *= 2) {
    uint64_t low_fields = UINT64_MAX / (((uint64_t)1 << width) + 1);
    fr_value mask = fr_integer(b, x->dtype, (int64_t)low_fields), low = fr_and(b, x, mask);
    x = fr_add(b, low, fr_and(b, fr_with_number(b, FR_SHR, x, width), mask));
  }
  return x;
}

static fr_value count_leading_zeros(fr_builder *b, fr_value x) {
  if (x->dtype == FR_BOOL) return fr_not(b, x);
  x = fr_read_as(b, x, FR_AS_UNSIGNED);
  for (int width = 1; width < fr_value_bits(x->dtype); width *= 2)
    x = fr_or(b, x, fr_with_number(b, FR_SHR, x, width));
  return count_ones(b, fr_not(b, x));
}

static fr_value count_trailing_zeros(fr_builder *b, fr_value x) {
  if (x->dtype == FR_BOOL) return fr_not(b, x);
  fr_value below_lowest = fr_with_number(b, FR_SUB, x, 1);
  return count_ones(b, fr_and(b, below_lowest, fr_not(b, x)));
}

// ---- The table. A row's variant is the number of operands that its formula takes.

static void lower_math(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_builder *b = m->b;
  const formula *own = m->row->data;
  int count = own ? m->row->variant : fr_arity(m->row->op);
  fr_value *x = fr_linalg_operands(m, op, 0, count), result;
  if (own) {
    for (int i = 0; i < count; i++) x[i] = fr_cast(b, x[i], fr_compute_dtype(x[i]->dtype));
    result = own->unary ? own->unary(b, x[0]) : own->of_all(b, x);
  } else {
    result = count == 1 ? fr_unary(b, m->row->op, x[0]) : fr_binary(b, m->row->op, x[0], x[1]);
  }
  fr_mlir_give(m, op, 0, fr_cast(b, result, fr_linalg_result_dtype(m, op)));
}

#define PRIMITIVE(primitive) lower_math, .op = (primitive)
#define UNARY(function)                                                                            \
  lower_math, .variant = 1, .data = &(const formula) { .unary = (function) }
#define OF_ALL(count, function)                                                                    \
  lower_math, .variant = (count), .data = &(const formula) { .of_all = (function) }

const fr_mlir_row fr_mlir_math_rows[] = {
    {"math.absf", PRIMITIVE(FR_ABS)},
    {"math.absi", PRIMITIVE(FR_ABS)},
    {"math.acos", UNARY(fr_acos)},
    {"math.acosh", UNARY(fr_acosh)},
    {"math.asin", UNARY(fr_asin)},
    {"math.asinh", UNARY(fr_asinh)},
    {"math.atan", UNARY(fr_atan)},
    {"math.atan2", PRIMITIVE(FR_ATAN2)},
    {"math.atanh", UNARY(fr_atanh)},
    {"math.cbrt", UNARY(cube_root)},
    {"math.ceil", PRIMITIVE(FR_CEIL)},
    {"math.clampf", OF_ALL(3, clamp)},
    {"math.copysign", OF_ALL(2, copy_sign)},
    {"math.cos", PRIMITIVE(FR_COS)},
    {"math.cosh", UNARY(fr_cosh)},
    {"math.ctlz", UNARY(count_leading_zeros)},
    {"math.ctpop", UNARY(count_ones)},
    {"math.cttz", UNARY(count_trailing_zeros)},
    {"math.erf", PRIMITIVE(FR_ERF)},
    {"math.erfc", UNARY(fr_erfc)},
    {"math.exp", PRIMITIVE(FR_EXP)},
    {"math.exp2", UNARY(power_of_two)},
    {"math.expm1", PRIMITIVE(FR_EXPM1)},
    {"math.floor", PRIMITIVE(FR_FLOOR)},
    {"math.fma", OF_ALL(3, multiply_add)},
    {"math.fpowi", OF_ALL(2, whole_power)},
    {"math.ipowi", PRIMITIVE(FR_POW)},
    {"math.isfinite", UNARY(is_finite)},
    {"math.isinf", UNARY(is_infinite)},
    {"math.isnan", UNARY(fr_is_nan)},
    {"math.log", PRIMITIVE(FR_LOG)},
    {"math.log10", UNARY(fr_log_10)},
    {"math.log1p", PRIMITIVE(FR_LOG1P)},
    {"math.log2", UNARY(fr_log_2)},
    {"math.powf", PRIMITIVE(FR_POW)},
    {"math.round", UNARY(round_half_away)},
    {"math.roundeven", PRIMITIVE(FR_ROUND)},
    {"math.rsqrt", UNARY(rsqrt)},
    {"math.sin", PRIMITIVE(FR_SIN)},
    {"math.sinh", UNARY(fr_sinh)},
    {"math.sqrt", PRIMITIVE(FR_SQRT)},
    {"math.tan", UNARY(fr_tan)},
    {"math.tanh", PRIMITIVE(FR_TANH)},
    {"math.trunc", PRIMITIVE(FR_TRUNC)},
    {0},
};
