// arithmetic.c: covers the cases that the machine's operations leave open: NaN in a minimum, long
// shifts, the quotient that overflows, and narrow floats.
#include "kernel/arithmetic.h"

#include "kernel/math.h"

#include <math.h>

fr_reg fr_gen_widen(fr_gen *g, fr_reg x) {
  return fr_gen_convert(g, x, fr_compute_dtype(x->dtype));
}

static fr_reg is_nan(fr_gen *g, fr_reg x) {
  return fr_gen_op(g, FR_NOT, fr_gen_op(g, FR_EQ, x, x), NULL);
}

static bool is_known_number(fr_reg x) {
  return x->kind == FR_DO_CONSTANT && !isnan(fr_load_float(x->dtype, &x->bits, 0));
}

// The machine passes on a NaN in its second operand only.
static fr_reg extreme(fr_gen *g, fr_op op, fr_reg x, fr_reg y) {
  if (x->dtype == FR_BOOL) return fr_gen_op(g, op == FR_MIN ? FR_AND : FR_OR, x, y);
  if (!fr_is_float(x->dtype) || is_known_number(x)) return fr_gen_op(g, op, x, y);
  if (is_known_number(y)) return fr_gen_op(g, op, y, x);
  fr_reg x_is_nan = is_nan(g, x);
  return fr_gen_select(g, x_is_nan, x, fr_gen_op(g, op, x, y));
}

// Divides by 1 in place of 0 or -1, and then negates the quotient for -1, which wraps.
static fr_reg divide_integers(fr_gen *g, fr_op op, fr_reg x, fr_reg y) {
  fr_reg one = fr_gen_number(g, y->dtype, 1);
  fr_reg safe = fr_gen_select(g, fr_gen_op_with(g, FR_EQ, y, 0), one, y);
  if (!fr_is_signed(y->dtype)) return fr_gen_op(g, op, x, safe);
  fr_reg negates = fr_gen_op_with(g, FR_EQ, y, -1);
  fr_reg result = fr_gen_op(g, op, x, fr_gen_select(g, negates, one, safe));
  if (op == FR_REM) return result;
  return fr_gen_select(g, negates, fr_gen_op(g, FR_NEG, x, NULL), result);
}

static fr_reg shift(fr_gen *g, fr_op op, fr_reg x, fr_reg count) {
  int last = fr_dtype_bits(x->dtype) - 1;
  fr_reg low_bits = fr_gen_op_with(g, FR_AND, count, last);
  fr_reg is_short = fr_gen_op(g, FR_EQ, low_bits, count);
  fr_reg emptied = op == FR_SHR && fr_is_signed(x->dtype) ? fr_gen_op_with(g, op, x, last)
                                                          : fr_gen_number(g, x->dtype, 0);
  return fr_gen_select(g, is_short, fr_gen_op(g, op, x, low_bits), emptied);
}

static fr_reg compute(fr_gen *g, fr_op op, fr_reg x, fr_reg y) {
  bool is_float = fr_is_float(x->dtype);
  if (op == FR_MIN || op == FR_MAX) return extreme(g, op, x, y);
  if (op == FR_SHL || op == FR_SHR) return shift(g, op, x, y);
  if (!is_float && (op == FR_DIV || op == FR_REM)) return divide_integers(g, op, x, y);
  if ((op >= FR_EXP && op <= FR_GELU_TANH) || op == FR_POW || op == FR_ATAN2 || op == FR_REM)
    return fr_gen_function(g, op, x, y);
  return fr_gen_op(g, op, x, y);
}

fr_reg fr_gen_apply(fr_gen *g, fr_op op, fr_dtype dtype, const fr_reg *operands) {
  if (op == FR_SELECT) return fr_gen_select(g, operands[0], operands[1], operands[2]);
  if (op == FR_BITCAST) return fr_gen_bitcast(g, operands[0], dtype);
  if (op == FR_CAST) return fr_gen_convert(g, operands[0], dtype);
  fr_reg x = fr_gen_widen(g, operands[0]);
  fr_reg y = fr_arity(op) > 1 ? fr_gen_widen(g, operands[1]) : NULL;
  return fr_gen_convert(g, compute(g, op, x, y), dtype);
}

fr_reg fr_gen_identity(fr_gen *g, fr_combine combine, fr_dtype dtype) {
  bool is_min = combine == FR_COMBINE_MIN;
  fr_dtype wide = fr_compute_dtype(dtype);
  if (!is_min && combine != FR_COMBINE_MAX)
    return fr_gen_number(g, wide, combine == FR_COMBINE_MUL);
  if (fr_is_float(dtype)) return fr_gen_number(g, wide, is_min ? INFINITY : -INFINITY);
  return fr_gen_bits(g, wide, (uint64_t)(is_min ? fr_dtype_max(dtype) : fr_dtype_min(dtype)));
}

fr_reg fr_gen_combine(fr_gen *g, fr_combine combine, fr_reg x, fr_reg y) {
  return combine == FR_COMBINE_REPLACE ? y : compute(g, fr_combine_op(combine), x, y);
}

fr_reg fr_gen_combine_lanes(fr_gen *g, fr_combine combine, fr_reg x) {
  fr_op op = fr_combine_op(combine);
  if (x->dtype == FR_BOOL) return fr_gen_across(g, op == FR_MIN ? FR_AND : FR_OR, x);
  fr_reg result = fr_gen_across(g, op, x);
  if (!fr_is_float(x->dtype) || op == FR_ADD || op == FR_MUL) return result;
  fr_reg has_nan = fr_gen_across(g, FR_OR, is_nan(g, x));
  return fr_gen_select(g, has_nan, fr_gen_number(g, x->dtype, NAN), result);
}
