// math.c: picks the function for an op, and holds the pieces that all the functions use.
#include "base/integer.h"
#include "kernel/math_parts.h"

// A number takes the type of `model`.
static fr_reg to_register(fr_gen *g, fr_operand x, fr_reg model) {
  return x.reg ? x.reg : fr_gen_number(g, model ? model->dtype : FR_F64, x.number);
}

fr_reg fr_math_op(fr_gen *g, fr_op op, fr_operand x, fr_operand y) {
  fr_reg first = to_register(g, x, y.reg);
  return fr_gen_op(g, op, first, to_register(g, y, first));
}

fr_reg fr_math_fma(fr_gen *g, fr_operand x, fr_operand y, fr_operand z) {
  fr_reg first = to_register(g, x, y.reg);
  fr_reg second = to_register(g, y, first);
  return fr_gen_fma(g, first, second, to_register(g, z, first));
}

fr_reg fr_math_select(fr_gen *g, fr_reg condition, fr_operand x, fr_operand y) {
  fr_reg first = to_register(g, x, y.reg);
  return fr_gen_select(g, condition, first, to_register(g, y, first));
}

fr_reg fr_math_polynomial(fr_gen *g, fr_coefficients p, fr_reg x) {
  fr_reg sum = fr_gen_number(g, x->dtype, p.values[p.count - 1]);
  for (int k = p.count - 2; k >= 0; k--) sum = FMA(sum, x, p.values[k]);
  return sum;
}

fr_reg fr_math_bits(fr_gen *g, fr_reg x) {
  return fr_gen_bitcast(g, x, x->dtype == FR_F32 ? FR_I32 : FR_I64);
}

fr_reg fr_math_from_bits(fr_gen *g, fr_reg bits) {
  return fr_gen_bitcast(g, bits, fr_dtype_bits(bits->dtype) == 32 ? FR_F32 : FR_F64);
}

fr_reg fr_math_with_sign(fr_gen *g, fr_reg magnitude, fr_reg sign) {
  fr_reg bits = fr_math_bits(g, sign);
  fr_reg sign_bit = BINARY(FR_AND, bits, (double)fr_dtype_min(bits->dtype));
  return fr_math_from_bits(g, BINARY(FR_OR, fr_math_bits(g, magnitude), sign_bit));
}

fr_long_float fr_exact_sum(fr_gen *g, fr_reg x, fr_reg y) {
  fr_reg sum = ADD(x, y);
  fr_reg y_share = SUB(sum, x);
  fr_reg x_lost = SUB(x, SUB(sum, y_share));
  return (fr_long_float){sum, ADD(x_lost, SUB(y, y_share))};
}

fr_long_float fr_exact_product(fr_gen *g, fr_reg x, fr_reg y) {
  fr_reg product = MUL(x, y);
  return (fr_long_float){product, FMA(x, y, NEG(product))};
}

fr_long_float fr_long_add(fr_gen *g, fr_long_float x, fr_reg y) {
  fr_long_float sum = fr_exact_sum(g, x.high, y);
  return (fr_long_float){sum.high, ADD(sum.low, x.low)};
}

// Squares and multiplies, once for each bit of the exponent.
static fr_reg integer_pow(fr_gen *g, fr_reg x, fr_reg y) {
  int lanes = (int)fr_max64(x->lanes, y->lanes);
  fr_reg product = fr_gen_cell(g, fr_gen_number(g, x->dtype, 1), lanes);
  fr_reg square = fr_gen_cell(g, x, lanes);
  FR_FOR (g, bit, fr_int(g->pool, fr_dtype_bits(x->dtype))) {
    fr_reg rest = BINARY(FR_SHR, y, fr_gen_cast(g, fr_gen_index(g, bit), y->dtype));
    fr_reg is_clear = EQUAL(BINARY(FR_AND, rest, 1), 0);
    fr_reg power = fr_gen_get(g, square);
    fr_reg factor = SELECT(is_clear, 1, power);
    fr_gen_set(g, product, MUL(fr_gen_get(g, product), factor));
    fr_gen_set(g, square, MUL(power, power));
  }
  fr_reg result = fr_gen_get(g, product);
  if (!fr_is_signed(x->dtype)) return result;
  fr_reg reciprocal = SELECT(EQUAL(ABS(x), 1), result, 0);
  return SELECT(LESS(y, 0), reciprocal, result);
}

fr_reg fr_gen_function(fr_gen *g, fr_op op, fr_reg x, fr_reg y) {
  static fr_unary_function *const unary[] = {
      [FR_EXP] = fr_math_exp,   [FR_EXPM1] = fr_math_expm1,
      [FR_LOG] = fr_math_log,   [FR_LOG1P] = fr_math_log1p,
      [FR_SIN] = fr_math_sin,   [FR_COS] = fr_math_cos,
      [FR_TANH] = fr_math_tanh, [FR_ERF] = fr_math_erf,
      [FR_GELU] = fr_math_gelu, [FR_GELU_TANH] = fr_math_gelu_tanh,
  };
  if (op == FR_POW) return fr_is_float(x->dtype) ? fr_math_pow(g, x, y) : integer_pow(g, x, y);
  if (op == FR_ATAN2) return fr_math_atan2(g, x, y);
  if (op == FR_REM) return fr_math_fmod(g, x, y);
  return unary[op](g, x);
}
