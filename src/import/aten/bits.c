// bits.c: the elementwise ops that take numbers apart: common factors, exponents and neighbours.
#include "import/aten/arguments.h"
#include "ops/arithmetic.h"
#include "ops/loop.h"
#include "ops/reductions.h"

#include <math.h>

static fr_value is_zero(fr_builder *b, fr_value x) { return fr_with_number(b, FR_EQ, x, 0); }
static fr_value as_divisor(fr_builder *b, fr_value x) {
  return fr_fill_where(b, is_zero(b, x), x, 1);
}

static fr_value euclid_step(fr_builder *b, void *state, fr_value number, const fr_value *old,
                            fr_value *next) {
  (void)state;
  (void)number;
  next[0] = fr_select(b, is_zero(b, old[1]), old[0], old[1]);
  next[1] = fr_binary(b, FR_REM, old[0], as_divisor(b, old[1]));
  fr_axes all = fr_axis_range(0, next[1]->shape.rank);
  return fr_as_scalar(b, fr_maximum(b, fr_cast(b, next[1], FR_BOOL), all));
}

static fr_value greatest_common_divisor(fr_builder *b, fr_value x, fr_value y) {
  fr_shape shape = fr_broadcast_shapes(b, &x->shape, &y->shape);
  fr_value pair[] = {x, y}, last[2];
  for (int i = 0; i < 2; i++) pair[i] = fr_broadcast(b, pair[i], &shape);
  if (!fr_is_integer(x->dtype)) fr_reject(b, FR_INVALID, "it needs integers");
  if (b->status != FR_OK) return b->poison;
  fr_build_loop(b, &(fr_loop){NULL, NULL, pair, 2, 0, euclid_step, NULL}, last);
  return fr_abs(b, last[0]);
}

static fr_value least_common_multiple(fr_builder *b, fr_value x, fr_value y) {
  return fr_abs(b, fr_mul(b, fr_div(b, x, as_divisor(b, greatest_common_divisor(b, x, y))), y));
}

static fr_value with_integer(fr_builder *b, fr_op op, fr_value x, int64_t integer) {
  return fr_binary(b, op, x, fr_integer(b, x->dtype, integer));
}

// A small number is scaled up first, so that it is not subnormal.
static fr_value mantissa_and_exponent(fr_builder *b, fr_aten_op *op) {
  enum { FRACTION_BITS = 52, EXPONENT_MASK = 0x7ff, EXPONENT_OF_HALF = 1022, BOOST = 64 };
  fr_value x = fr_cast(b, fr_self(op), FR_F64), size = fr_abs(b, x);
  fr_value is_small = fr_with_number(b, FR_LT, size, 1);
  fr_value bits = fr_bitcast(b, fr_select(b, is_small, fr_scale(b, x, ldexp(1, BOOST)), x), FR_I64);
  fr_value exponent =
      with_integer(b, FR_AND, with_integer(b, FR_SHR, bits, FRACTION_BITS), EXPONENT_MASK);
  exponent = fr_shift(b, exponent, -EXPONENT_OF_HALF);
  fr_value mantissa = fr_sub(b, bits, with_integer(b, FR_SHL, exponent, FRACTION_BITS));
  exponent = fr_select(b, is_small, fr_shift(b, exponent, -BOOST), exponent);
  fr_value is_usual = fr_with_number(b, FR_LT, size, INFINITY);
  is_usual = fr_and(b, is_usual, fr_not(b, is_zero(b, x)));
  fr_aten_give(op, fr_cast(b, fr_keep_where(b, is_usual, exponent, 0), FR_I32));
  return fr_cast(b, fr_select(b, is_usual, fr_bitcast(b, mantissa, FR_F64), x), op->dtype);
}

// The bits of floats of one sign are in the order of their sizes.
static fr_value next_after(fr_builder *b, fr_value x, fr_value y) {
  int width = fr_dtype_bits(x->dtype);
  fr_dtype bits = width == 64 ? FR_I64 : width == 32 ? FR_I32 : FR_I16;
  if (!fr_need_float(b, x)) return b->poison;
  fr_value rises = fr_lt(b, x, y), is_positive = fr_number_with(b, FR_LT, 0, x);
  fr_value step = fr_shift(b, fr_scale(b, fr_cast(b, fr_eq(b, rises, is_positive), bits), 2), -1);
  fr_value moved = fr_bitcast(b, fr_add(b, fr_bitcast(b, x, bits), step), x->dtype);
  fr_value least = fr_bitcast(b, fr_integer(b, bits, 1), x->dtype);
  fr_value from_zero = fr_select(b, rises, least, fr_neg(b, least));
  moved = fr_select(b, is_zero(b, x), from_zero, moved);
  fr_value differ = fr_or(b, rises, fr_lt(b, y, x));
  return fr_select(b, differ, moved, fr_select(b, fr_eq(b, x, x), y, x));
}

const fr_aten_row fr_aten_bits[] = {
    {"gcd", "*self, *other", .binary = greatest_common_divisor},
    {"lcm", "*self, *other", .binary = least_common_multiple},
    {"frexp.Tensor", "*self", .lower = mantissa_and_exponent, .promotion = FR_ATEN_TO_FLOAT},
    {"nextafter", "*self, *other", .binary = next_after, .promotion = FR_ATEN_EXACT},
    {0},
};
