// arithmetic.c: each formula is arranged so that it neither overflows early nor cancels.
#include "ops/arithmetic.h"

#include "graph/intern.h"

#include <math.h>

fr_value fr_with_number(fr_builder *b, fr_op op, fr_value x, double number) {
  return fr_binary(b, op, x, fr_number(b, x->dtype, number));
}

fr_value fr_number_with(fr_builder *b, fr_op op, double number, fr_value x) {
  return fr_binary(b, op, fr_number(b, x->dtype, number), x);
}

fr_value fr_scale(fr_builder *b, fr_value x, double factor) {
  return factor == 1 ? x : fr_with_number(b, FR_MUL, x, factor);
}

fr_value fr_shift(fr_builder *b, fr_value x, double term) {
  return term == 0 ? x : fr_with_number(b, FR_ADD, x, term);
}

fr_value fr_keep_where(fr_builder *b, fr_value condition, fr_value x, double number) {
  return fr_select(b, condition, x, fr_number(b, x->dtype, number));
}

fr_value fr_fill_where(fr_builder *b, fr_value condition, fr_value x, double number) {
  return fr_select(b, condition, fr_number(b, x->dtype, number), x);
}

fr_value fr_size_as(fr_builder *b, fr_expr size, fr_dtype dtype) {
  if (fr_is_constant(size)) return fr_integer(b, dtype, size->constant);
  return fr_cast(b, fr_size_scalar(b, size), dtype);
}

fr_value fr_greater(fr_builder *b, fr_value x, fr_value y) { return fr_lt(b, y, x); }
fr_value fr_greater_or_equal(fr_builder *b, fr_value x, fr_value y) { return fr_le(b, y, x); }
fr_value fr_is_nan(fr_builder *b, fr_value x) { return fr_not(b, fr_eq(b, x, x)); }
fr_value fr_square(fr_builder *b, fr_value x) { return fr_mul(b, x, x); }
fr_value fr_reciprocal(fr_builder *b, fr_value x) { return fr_number_with(b, FR_DIV, 1, x); }

fr_value fr_clamp(fr_builder *b, fr_value x, double low, double high) {
  return fr_with_number(b, FR_MIN, fr_with_number(b, FR_MAX, x, low), high);
}

// Zeros and NaN are their own sign.
fr_value fr_sign(fr_builder *b, fr_value x) {
  fr_value capped = fr_fill_where(b, fr_number_with(b, FR_LT, 0, x), x, 1);
  return fr_fill_where(b, fr_with_number(b, FR_LT, x, 0), capped, -1);
}

// Taking the remainder off first makes a float quotient all but whole, so that rounding cannot lift
// it to the next number.
// Formulas round down already, so a size over a positive one needs no cases for signs. Gives NULL
// for any other operands.
static fr_value divide_sizes(fr_builder *b, fr_expr (*divide)(fr_expr, fr_expr), fr_value x,
                             fr_value y) {
  const fr_value operands[] = {x, y};
  for (int i = 0; i < 2; i++) {
    fr_value operand = operands[i];
    if (operand->dtype != FR_I64 || !operand->elements || fr_static_count(&operand->shape) != 1 ||
        !fr_is_modest(operand->elements[0], FR_MODEST))
      return NULL;
  }
  if (y->elements[0]->low < 1) return NULL;
  fr_shape shape = fr_broadcast_shapes(b, &x->shape, &y->shape);
  return fr_iota(b, &shape, divide(x->elements[0], y->elements[0]));
}

fr_value fr_floored_quotient(fr_builder *b, fr_value x, fr_value y) {
  fr_value size = divide_sizes(b, fr_expr_over, x, y);
  if (size) return size;
  fr_value quotient = fr_div(b, x, y), rest = fr_binary(b, FR_REM, x, y);
  if (fr_is_integer(x->dtype) && !fr_is_signed(x->dtype)) return quotient;
  fr_value is_negative = fr_with_number(b, FR_LT, y, 0);
  fr_value is_high = fr_binary(b, FR_XOR, fr_with_number(b, FR_LT, rest, 0), is_negative);
  is_high = fr_and(b, is_high, fr_not(b, fr_with_number(b, FR_EQ, rest, 0)));
  fr_value excess = fr_cast(b, is_high, x->dtype);
  if (!fr_is_float(x->dtype)) return fr_sub(b, quotient, excess);
  fr_value whole = fr_unary(b, FR_ROUND, fr_div(b, fr_sub(b, x, rest), y));
  whole = fr_sub(b, whole, excess);
  return fr_select(b, fr_with_number(b, FR_EQ, y, 0), quotient, whole);
}

fr_value fr_floored_remainder(fr_builder *b, fr_value x, fr_value y) {
  fr_value size = divide_sizes(b, fr_expr_modulo, x, y);
  if (size) return size;
  fr_value rest = fr_binary(b, FR_REM, x, y);
  if (fr_is_integer(x->dtype) && !fr_is_signed(x->dtype)) return rest;
  fr_value is_negative = fr_with_number(b, FR_LT, y, 0);
  fr_value differs = fr_binary(b, FR_XOR, fr_with_number(b, FR_LT, rest, 0), is_negative);
  fr_value moved = fr_select(b, differs, fr_add(b, rest, y), rest);
  fr_value zero = fr_fill_where(b, is_negative, fr_number(b, x->dtype, 0), -0.0);
  return fr_select(b, fr_with_number(b, FR_EQ, rest, 0), zero, moved);
}

fr_value fr_tan(fr_builder *b, fr_value x) {
  fr_value sine = fr_unary(b, FR_SIN, x);
  return fr_div(b, sine, fr_unary(b, FR_COS, x));
}

// sqrt(1 - x^2)
static fr_value other_leg(fr_builder *b, fr_value x) {
  fr_value below = fr_number_with(b, FR_SUB, 1, x);
  return fr_sqrt(b, fr_mul(b, below, fr_shift(b, x, 1)));
}

fr_value fr_asin(fr_builder *b, fr_value x) { return fr_binary(b, FR_ATAN2, x, other_leg(b, x)); }
fr_value fr_acos(fr_builder *b, fr_value x) { return fr_binary(b, FR_ATAN2, other_leg(b, x), x); }
fr_value fr_atan(fr_builder *b, fr_value x) { return fr_with_number(b, FR_ATAN2, x, 1); }

// cosh x = 1 + 2 sinh(x / 2)^2 and sinh x = 2 sinh(x / 2) cosh(x / 2): halving x first keeps exp
// finite for as long as the result is.
static fr_value twice_sinh_of_half(fr_builder *b, fr_value x) {
  fr_value up = fr_unary(b, FR_EXPM1, fr_scale(b, x, 0.5));
  return fr_sub(b, up, fr_unary(b, FR_EXPM1, fr_scale(b, x, -0.5)));
}

fr_value fr_sinh(fr_builder *b, fr_value x) {
  fr_value e = fr_exp(b, fr_scale(b, fr_abs(b, x), 0.5));
  fr_value cosh_of_half = fr_scale(b, fr_add(b, e, fr_reciprocal(b, e)), 0.5);
  return fr_mul(b, twice_sinh_of_half(b, x), cosh_of_half);
}

fr_value fr_cosh(fr_builder *b, fr_value x) {
  fr_value twice = twice_sinh_of_half(b, x);
  return fr_shift(b, fr_mul(b, fr_scale(b, twice, 0.5), twice), 1);
}

// Past this, 1 + x^2 is x^2 in every type, and asinh and acosh are both log(2x).
static fr_value unless_huge(fr_builder *b, fr_value x, fr_value result) {
  fr_value far = fr_shift(b, fr_log(b, x), M_LN2);
  return fr_select(b, fr_number_with(b, FR_LT, 1e9, x), far, result);
}

// asinh a = log1p(a + a^2 / (1 + sqrt(1 + a^2))) for a >= 0
fr_value fr_asinh(fr_builder *b, fr_value x) {
  fr_value a = fr_abs(b, x), square = fr_square(b, a);
  fr_value excess = fr_div(b, square, fr_shift(b, fr_sqrt(b, fr_shift(b, square, 1)), 1));
  fr_value size = unless_huge(b, a, fr_unary(b, FR_LOG1P, fr_add(b, a, excess)));
  return fr_mul(b, size, fr_sign(b, x));
}

// acosh x = log1p(t + sqrt(t) sqrt(t + 2)), where t = x - 1
fr_value fr_acosh(fr_builder *b, fr_value x) {
  fr_value t = fr_shift(b, x, -1), root = fr_sqrt(b, t);
  fr_value leg = fr_mul(b, root, fr_sqrt(b, fr_shift(b, t, 2)));
  return unless_huge(b, x, fr_unary(b, FR_LOG1P, fr_add(b, t, leg)));
}

static fr_value log_in_base(fr_builder *b, fr_value x, double base) {
  fr_value y = fr_with_number(b, FR_DIV, fr_log(b, x), log(base)), whole = fr_unary(b, FR_ROUND, y);
  return fr_select(b, fr_eq(b, x, fr_number_with(b, FR_POW, base, whole)), whole, y);
}

fr_value fr_log_2(fr_builder *b, fr_value x) { return log_in_base(b, x, 2); }
fr_value fr_log_10(fr_builder *b, fr_value x) { return log_in_base(b, x, 10); }

fr_value fr_atanh(fr_builder *b, fr_value x) {
  fr_value above = fr_unary(b, FR_LOG1P, x);
  return fr_scale(b, fr_sub(b, above, fr_unary(b, FR_LOG1P, fr_neg(b, x))), 0.5);
}
