// math_parts.h: what the files behind math.h share: a short notation for formulas, facts about
// float formats, and each other's functions.
#ifndef FR_KERNEL_MATH_PARTS_H
#define FR_KERNEL_MATH_PARTS_H

#include "kernel/math.h"
#include "kernel/math_tables.h"

// ---- The notation. An operand is a register or a C number, which takes the registers' type.

typedef struct {
  fr_reg reg;
  double number;
} fr_operand;

static inline fr_operand fr_reg_operand(fr_reg reg) { return (fr_operand){.reg = reg}; }
static inline fr_operand fr_number_operand(double number) { return (fr_operand){.number = number}; }
#define OPERAND(x) _Generic((x), fr_reg: fr_reg_operand, default: fr_number_operand)(x)

fr_reg fr_math_op(fr_gen *g, fr_op op, fr_operand x, fr_operand y);
fr_reg fr_math_fma(fr_gen *g, fr_operand x, fr_operand y, fr_operand z);
fr_reg fr_math_select(fr_gen *g, fr_reg condition, fr_operand x, fr_operand y);

// These emit to the `g` in scope.
#define UNARY(op, x) fr_gen_op(g, op, x, NULL)
#define BINARY(op, x, y) fr_math_op(g, op, OPERAND(x), OPERAND(y))
#define NEG(x) UNARY(FR_NEG, x)
#define ABS(x) UNARY(FR_ABS, x)
#define ADD(x, y) BINARY(FR_ADD, x, y)
#define SUB(x, y) BINARY(FR_SUB, x, y)
#define MUL(x, y) BINARY(FR_MUL, x, y)
#define DIV(x, y) BINARY(FR_DIV, x, y)
#define LESS(x, y) BINARY(FR_LT, x, y)
#define EQUAL(x, y) BINARY(FR_EQ, x, y)
#define FMA(x, y, z) fr_math_fma(g, OPERAND(x), OPERAND(y), OPERAND(z))
#define SELECT(condition, x, y) fr_math_select(g, condition, OPERAND(x), OPERAND(y))
// A NaN in x stays.
#define AT_MOST(limit, x) BINARY(FR_MIN, limit, x)
#define AT_LEAST(limit, x) BINARY(FR_MAX, limit, x)

fr_reg fr_math_polynomial(fr_gen *g, fr_coefficients p, fr_reg x);
// The bits of a float as a signed integer, and back.
fr_reg fr_math_bits(fr_gen *g, fr_reg x);
fr_reg fr_math_from_bits(fr_gen *g, fr_reg bits);
// `magnitude`, whose sign is clear, with the sign of `sign`.
fr_reg fr_math_with_sign(fr_gen *g, fr_reg magnitude, fr_reg sign);

// ---- Formats

typedef struct {
  int fraction_bits, bias;
  const fr_math_table *table;
} fr_float_format;

static inline fr_float_format fr_format_of(fr_reg x) {
  return x->dtype == FR_F32 ? (fr_float_format){23, 127, &fr_f32_table}
                            : (fr_float_format){52, 1023, &fr_f64_table};
}

// What a constant loses in rounding to x's type; `beyond` is what it has already lost as a double.
static inline double fr_low_part(fr_reg x, double constant, double beyond) {
  return (x->dtype == FR_F32 ? constant - (float)constant : 0) + beyond;
}
#define FR_LN2_BEYOND 0x1.abc9e3b39803fp-56
#define FR_PI_BEYOND 0x1.1a62633145c07p-53

// ---- Twice the precision: a sum of two floats, the second far smaller.

typedef struct {
  fr_reg high, low;
} fr_long_float;

fr_long_float fr_exact_sum(fr_gen *g, fr_reg x, fr_reg y);
fr_long_float fr_exact_product(fr_gen *g, fr_reg x, fr_reg y);
fr_long_float fr_long_add(fr_gen *g, fr_long_float x, fr_reg y);

// ---- The functions

typedef fr_reg fr_unary_function(fr_gen *g, fr_reg x);
typedef fr_reg fr_binary_function(fr_gen *g, fr_reg x, fr_reg y);

// In math_exp.c:
fr_unary_function fr_math_exp, fr_math_expm1, fr_math_tanh, fr_math_erf, fr_math_gelu,
    fr_math_gelu_tanh;
// Its error before the last rounding is below half a unit, so a result that can be exact is.
fr_reg fr_math_long_exp(fr_gen *g, fr_long_float x);
// In math_log.c:
fr_unary_function fr_math_log, fr_math_log1p;
fr_binary_function fr_math_pow;
// In math_periodic.c:
fr_unary_function fr_math_sin, fr_math_cos;
fr_binary_function fr_math_atan2, fr_math_fmod;
// In math_small.c, for integers below 8 bits and floats below 16. Those widen to their compute
// type, and come from any integer and from f32 in turn.
fr_unary_function fr_widen_small_integer, fr_widen_small_float;
fr_reg fr_to_small_integer(fr_gen *g, fr_reg x, fr_dtype dtype);
fr_reg fr_to_small_float(fr_gen *g, fr_reg x, fr_dtype dtype);

#endif
