// elementwise.c: PyTorch's arithmetic, comparisons and mathematical functions.
#include "import/aten/arguments.h"
#include "ops/arithmetic.h"

#include <math.h>

static fr_value other(const fr_aten_op *op) { return fr_arg_at(op, 1); }

// x times the argument of this name.
static fr_value scaled(fr_builder *b, const fr_aten_op *op, fr_value x, const char *name) {
  fr_value factor = fr_arg_as(op, name, x->dtype);
  double known = 0;
  return fr_is_splat(factor, &known) && known == 1 ? x : fr_mul(b, x, factor);
}

// ---- Arithmetic

static fr_value add_scaled(fr_builder *b, fr_aten_op *op) {
  return fr_binary(b, op->row->op, fr_self(op), scaled(b, op, other(op), "alpha"));
}

static fr_value subtract_from(fr_builder *b, fr_aten_op *op) {
  return fr_sub(b, other(op), scaled(b, op, fr_self(op), "alpha"));
}

static fr_value add_combined(fr_builder *b, fr_aten_op *op) {
  fr_value first = scaled(b, op, fr_arg_at(op, 1), "value");
  return fr_add(b, fr_self(op), fr_binary(b, op->row->op, first, fr_arg_at(op, 2)));
}

static fr_value divide_rounding(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op), y = other(op);
  if (!fr_has_arg(op, "rounding_mode")) {
    if (fr_is_float(x->dtype)) return fr_div(b, x, y);
    fr_dtype dtype = fr_aten_default_float(op);
    x = fr_cast(b, x, dtype);
    return fr_div(b, x, fr_cast(b, fr_aten_read(b, fr_arg(op, "other")), dtype));
  }
  if (fr_arg_choice(op, "rounding_mode", "trunc|floor")) return fr_floored_quotient(b, x, y);
  fr_value quotient = fr_div(b, x, y);
  return fr_is_float(x->dtype) ? fr_unary(b, FR_TRUNC, quotient) : quotient;
}

static fr_value reciprocal_root(fr_builder *b, fr_value x) {
  return fr_reciprocal(b, fr_sqrt(b, x));
}

// PyTorch takes these powers as roots, which differ from pow at -0 and -infinity.
static fr_value power_of_number(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  double exponent = 0;
  fr_is_splat(other(op), &exponent);
  if (exponent == 0.5) return fr_sqrt(b, x);
  if (exponent == -0.5) return reciprocal_root(b, x);
  if (exponent == -1 && fr_is_float(x->dtype)) return fr_reciprocal(b, x);
  return fr_binary(b, FR_POW, x, other(op));
}

static fr_value square(fr_builder *b, fr_aten_op *op) {
  return fr_square(b, op->dtype == FR_BOOL ? fr_cast(b, fr_self(op), FR_I64) : fr_self(op));
}

static fr_value double_power(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_cast(b, fr_self(op), FR_F64);
  return fr_binary(b, FR_POW, x, fr_cast(b, other(op), FR_F64));
}

// Starts from the nearer end, so that both ends are exact.
static fr_value lerp(fr_builder *b, fr_aten_op *op) {
  fr_value start = fr_self(op), end = other(op), weight = fr_arg_at(op, 2);
  fr_value is_near_start = fr_with_number(b, FR_LT, fr_abs(b, weight), 0.5);
  fr_value step = fr_select(b, is_near_start, weight, fr_shift(b, weight, -1));
  step = fr_mul(b, step, fr_sub(b, end, start));
  return fr_add(b, fr_select(b, is_near_start, start, end), step);
}

// ---- Rounding and signs

static fr_value round_floats(fr_builder *b, fr_aten_op *op) {
  return fr_is_float(op->dtype) ? fr_unary(b, op->row->op, fr_self(op)) : fr_self(op);
}

static fr_value round_decimals(fr_builder *b, fr_aten_op *op) {
  double decimals = fr_arg_number(op, "decimals"), unit = pow(10, fabs(decimals));
  if (!fr_is_float(op->dtype) && decimals >= 0) return fr_self(op);
  fr_value moved = fr_with_number(b, decimals < 0 ? FR_DIV : FR_MUL, fr_self(op), unit);
  return fr_with_number(b, decimals < 0 ? FR_MUL : FR_DIV, fr_unary(b, FR_ROUND, moved), unit);
}

static fr_value fraction(fr_builder *b, fr_value x) {
  return fr_sub(b, x, fr_unary(b, FR_TRUNC, x));
}

static fr_value is_negative(fr_builder *b, fr_value x) { return fr_with_number(b, FR_LT, x, 0); }

// That of NaN is 0.
static fr_value sign(fr_builder *b, fr_value x) {
  fr_value up = fr_cast(b, fr_number_with(b, FR_LT, 0, x), x->dtype);
  return fr_sub(b, up, fr_cast(b, is_negative(b, x), x->dtype));
}

static fr_value sign_bit(fr_builder *b, fr_value x) {
  if (fr_is_float(x->dtype)) x = fr_bitcast(b, x, x->dtype == FR_F64 ? FR_I64 : FR_I32);
  return is_negative(b, x);
}

static fr_value copy_sign(fr_builder *b, fr_value x, fr_value y) {
  fr_value size = fr_abs(b, x), negated = fr_neg(b, size);
  return fr_select(b, sign_bit(b, y), negated, size);
}

static fr_value angle(fr_builder *b, fr_value x) {
  fr_value turn = fr_scale(b, fr_cast(b, is_negative(b, x), x->dtype), M_PI);
  return fr_select(b, fr_eq(b, x, x), turn, x);
}

static fr_value heaviside(fr_builder *b, fr_value x, fr_value at_zero) {
  fr_value step = fr_cast(b, fr_number_with(b, FR_LT, 0, x), x->dtype);
  return fr_select(b, fr_with_number(b, FR_EQ, x, 0), at_zero, step);
}

// ---- Functions

static fr_value is_infinite(fr_builder *b, fr_value x) {
  if (!fr_is_float(x->dtype)) return fr_is_nan(b, x);
  return fr_with_number(b, FR_EQ, fr_abs(b, x), INFINITY);
}

static fr_value is_finite(fr_builder *b, fr_value x) {
  return fr_is_float(x->dtype) ? fr_with_number(b, FR_LT, fr_abs(b, x), INFINITY) : fr_eq(b, x, x);
}

static fr_value exp_2(fr_builder *b, fr_value x) { return fr_number_with(b, FR_POW, 2, x); }
static fr_value to_radians(fr_builder *b, fr_value x) { return fr_scale(b, x, M_PI / 180); }
static fr_value to_degrees(fr_builder *b, fr_value x) { return fr_scale(b, x, 180 / M_PI); }

// In two steps, since the power alone may be out of range.
static fr_value times_power_of_2(fr_builder *b, fr_value x, fr_value y) {
  int most = x->dtype == FR_F64 ? 1000 : 120;
  fr_value first = fr_with_number(b, FR_MAX, fr_with_number(b, FR_MIN, y, most), -most);
  x = fr_mul(b, x, exp_2(b, first));
  return fr_mul(b, x, exp_2(b, fr_sub(b, y, first)));
}

static fr_value normal_distribution(fr_builder *b, fr_value x) {
  return fr_scale(b, fr_shift(b, fr_unary(b, FR_ERF, fr_scale(b, x, M_SQRT1_2)), 1), 0.5);
}

static fr_value sinc(fr_builder *b, fr_value x) {
  fr_value angle = fr_scale(b, x, M_PI), ratio = fr_div(b, fr_unary(b, FR_SIN, angle), angle);
  return fr_fill_where(b, fr_with_number(b, FR_EQ, x, 0), ratio, 1);
}

static fr_value logit(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  if (fr_has_arg(op, "eps")) {
    double low = fr_arg_number(op, "eps");
    fr_value capped = fr_with_number(b, FR_MIN, x, 1 - low);
    x = fr_fill_where(b, fr_with_number(b, FR_LT, x, low), capped, low);
  }
  return fr_log(b, fr_div(b, x, fr_number_with(b, FR_SUB, 1, x)));
}

static fr_value length_in_f64(fr_builder *b, fr_value x, fr_value y) {
  fr_value first = fr_square(b, fr_cast(b, x, FR_F64));
  return fr_sqrt(b, fr_add(b, first, fr_square(b, fr_cast(b, y, FR_F64))));
}

// A power of 2 that brings the longer side's square into range.
static fr_value unit_of_sides(fr_builder *b, fr_value x, fr_value y) {
  x = fr_abs(b, x);
  fr_value longer = fr_max(b, x, fr_abs(b, y)), unit = fr_number(b, FR_F64, 1);
  unit = fr_fill_where(b, fr_with_number(b, FR_LT, longer, 0x1p-500), unit, 0x1p-600);
  return fr_fill_where(b, fr_number_with(b, FR_LT, 0x1p500, longer), unit, 0x1p600);
}

// The squares of narrower floats are in the range of f64.
static fr_value hypotenuse(fr_builder *b, fr_value x, fr_value y) {
  fr_value length;
  if (x->dtype == FR_F64) {
    fr_value unit = unit_of_sides(b, x, y), first = fr_div(b, x, unit);
    length = fr_mul(b, length_in_f64(b, first, fr_div(b, y, unit)), unit);
  } else {
    length = fr_cast(b, length_in_f64(b, x, y), x->dtype);
  }
  length = fr_fill_where(b, is_infinite(b, x), length, INFINITY);
  return fr_fill_where(b, is_infinite(b, y), length, INFINITY);
}

// max(x, y) + log1p(exp(-|x - y|)), where equal infinities have a difference of 0.
static fr_value log_add_exp(fr_builder *b, fr_value x, fr_value y) {
  fr_value gap = fr_neg(b, fr_abs(b, fr_sub(b, x, y)));
  fr_value rest = fr_unary(b, FR_LOG1P, fr_exp(b, fr_fill_where(b, fr_eq(b, x, y), gap, 0)));
  return fr_add(b, fr_max(b, x, y), rest);
}

static fr_value log_add_exp_2(fr_builder *b, fr_value x, fr_value y) {
  x = fr_scale(b, x, M_LN2);
  return fr_scale(b, log_add_exp(b, x, fr_scale(b, y, M_LN2)), M_LOG2E);
}

// x log(y), which is 0 where x is, unless y is NaN.
static fr_value times_log(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op), y = other(op), product = fr_mul(b, x, fr_unary(b, op->row->op, y));
  fr_value is_zero = fr_with_number(b, FR_EQ, x, 0);
  return fr_fill_where(b, fr_and(b, is_zero, fr_eq(b, y, y)), product, 0);
}

// ---- Comparisons and choices

static fr_value differs(fr_builder *b, fr_value x, fr_value y) { return fr_not(b, fr_eq(b, x, y)); }

static fr_value is_signed_infinity(fr_builder *b, fr_aten_op *op) {
  return fr_with_number(b, FR_EQ, fr_self(op), copysign(INFINITY, op->row->variant));
}

static fr_value is_close(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op), y = other(op);
  fr_value allowed = fr_scale(b, fr_abs(b, y), fr_arg_number(op, "rtol"));
  allowed = fr_shift(b, allowed, fr_arg_number(op, "atol"));
  fr_value error = fr_abs(b, fr_sub(b, x, y)), is_near = fr_le(b, error, allowed);
  is_near = fr_and(b, is_near, is_finite(b, error));
  is_near = fr_or(b, is_near, fr_eq(b, x, y));
  if (!fr_arg_flag(op, "equal_nan")) return is_near;
  fr_value x_is_nan = fr_is_nan(b, x);
  return fr_or(b, is_near, fr_and(b, x_is_nan, fr_is_nan(b, y)));
}

static fr_value logical(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_cast(b, fr_self(op), FR_BOOL);
  if (op->row->op == FR_NOT) return fr_not(b, x);
  return fr_binary(b, op->row->op, x, fr_cast(b, other(op), FR_BOOL));
}

static fr_value extreme_number(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op), y = other(op), extreme = fr_binary(b, op->row->op, x, y);
  extreme = fr_select(b, fr_eq(b, y, y), extreme, x);
  return fr_select(b, fr_eq(b, x, x), extreme, y);
}

// A number beyond the range of an integer type does not wrap.
static fr_value limit(fr_builder *b, const fr_aten_op *op, const char *name) {
  fr_aten_value given = fr_arg(op, name);
  fr_value x = fr_arg_tensor(op, name);
  if (given.kind != FR_ATEN_INT || fr_is_float(x->dtype) || fr_dtype_bits(x->dtype) == 64) return x;
  fr_expr size = fr_greatest(given.integer, fr_dtype_min(x->dtype));
  return fr_size_as(b, fr_least(size, fr_dtype_max(x->dtype)), x->dtype);
}

static fr_value clamp(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  if (fr_has_arg(op, "min")) x = fr_max(b, x, limit(b, op, "min"));
  return fr_has_arg(op, "max") ? fr_min(b, x, limit(b, op, "max")) : x;
}

static fr_value where(fr_builder *b, fr_aten_op *op) {
  return fr_select(b, fr_arg_as(op, "condition", FR_BOOL), fr_arg_at(op, 1), fr_arg_at(op, 2));
}

static fr_value masked_fill(fr_builder *b, fr_aten_op *op) {
  fr_value mask = fr_arg_as(op, "mask", FR_BOOL);
  return fr_select(b, mask, fr_arg_as(op, "value", op->dtype), fr_self(op));
}

static fr_value replace_special(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  if (!fr_is_float(x->dtype)) return x;
  double high =
      fr_has_arg(op, "posinf") ? fr_arg_number(op, "posinf") : fr_largest_float(op->dtype);
  double low =
      fr_has_arg(op, "neginf") ? fr_arg_number(op, "neginf") : -fr_largest_float(op->dtype);
  fr_value y = fr_keep_where(b, fr_eq(b, x, x), x, fr_arg_number(op, "nan"));
  y = fr_fill_where(b, fr_with_number(b, FR_EQ, x, INFINITY), y, high);
  return fr_fill_where(b, fr_with_number(b, FR_EQ, x, -INFINITY), y, low);
}

#define ONE "*self"
#define TWO "*self, *other"
#define BOTH(name) name ".Tensor " name ".Scalar "
#define BITWISE(name, python) BOTH("bitwise_" name) "bitwise_" name ".Scalar_Tensor " BOTH(python)
#define TO_FLOAT .promotion = FR_ATEN_TO_FLOAT
#define EXACT .promotion = FR_ATEN_EXACT

const fr_aten_row fr_aten_elementwise[] = {
    {BOTH("add"), TWO ", alpha=1", .lower = add_scaled, .op = FR_ADD},
    {BOTH("sub") BOTH("subtract"), TWO ", alpha=1", .lower = add_scaled, .op = FR_SUB},
    {BOTH("rsub"), TWO ", alpha=1", .lower = subtract_from},
    {BOTH("mul") BOTH("multiply"), TWO, .op = FR_MUL},
    {BOTH("div") BOTH("divide") BOTH("true_divide"), TWO, .op = FR_DIV, TO_FLOAT},
    {"div.Tensor_mode div.Scalar_mode divide.Tensor_mode divide.Scalar_mode",
     TWO ", rounding_mode?", .lower = divide_rounding},
    {"floor_divide floor_divide.Scalar", TWO, .binary = fr_floored_quotient},
    {BOTH("remainder") "remainder.Scalar_Tensor", TWO, .binary = fr_floored_remainder},
    {BOTH("fmod"), TWO, .op = FR_REM},
    {"pow.Tensor_Tensor pow.Scalar", "*self, *exponent", .op = FR_POW},
    {"pow.Tensor_Scalar", "*self, *exponent", .lower = power_of_number},
    {"float_power.Tensor_Tensor float_power.Tensor_Scalar float_power.Scalar", "self, exponent",
     .lower = double_power},
    {"addcmul", "*self, *tensor1, *tensor2, value=1", .lower = add_combined, .op = FR_MUL},
    {"addcdiv", "*self, *tensor1, *tensor2, value=1", .lower = add_combined, .op = FR_DIV,
     TO_FLOAT},
    {BOTH("lerp"), "*self, *end, *weight", .lower = lerp, TO_FLOAT},
    {"neg negative", ONE, .op = FR_NEG},
    {"abs absolute", ONE, .op = FR_ABS},
    {"square", ONE, .lower = square},
    {"reciprocal", ONE, .unary = fr_reciprocal, TO_FLOAT},

    {"floor", ONE, .lower = round_floats, .op = FR_FLOOR},
    {"ceil", ONE, .lower = round_floats, .op = FR_CEIL},
    {"round", ONE, .lower = round_floats, .op = FR_ROUND},
    {"trunc fix", ONE, .lower = round_floats, .op = FR_TRUNC},
    {"round.decimals special_round", "*self, decimals=0", .lower = round_decimals},
    {"frac", ONE, .unary = fraction},
    {"sign sgn", ONE, .unary = sign},
    {"signbit", ONE, .unary = sign_bit},
    {BOTH("copysign"), TWO, .binary = copy_sign, TO_FLOAT},
    {"angle", ONE, .unary = angle, TO_FLOAT},
    {"heaviside", "*self, *values", .binary = heaviside},

    {"sqrt", ONE, .op = FR_SQRT, TO_FLOAT},
    {"prims.sqrt", "*self|a", .op = FR_SQRT, TO_FLOAT},
    {"rsqrt", ONE, .unary = reciprocal_root, TO_FLOAT},
    {"exp", ONE, .op = FR_EXP, TO_FLOAT},
    {"exp2 special_exp2", ONE, .unary = exp_2, TO_FLOAT},
    {"expm1 special_expm1", ONE, .op = FR_EXPM1, TO_FLOAT},
    {"log", ONE, .op = FR_LOG, TO_FLOAT},
    {"log2", ONE, .unary = fr_log_2, TO_FLOAT},
    {"log10", ONE, .unary = fr_log_10, TO_FLOAT},
    {"log1p special_log1p", ONE, .op = FR_LOG1P, TO_FLOAT},
    {"sin", ONE, .op = FR_SIN, TO_FLOAT},
    {"cos", ONE, .op = FR_COS, TO_FLOAT},
    {"tan", ONE, .unary = fr_tan, TO_FLOAT},
    {"asin arcsin", ONE, .unary = fr_asin, TO_FLOAT},
    {"acos arccos", ONE, .unary = fr_acos, TO_FLOAT},
    {"atan arctan", ONE, .unary = fr_atan, TO_FLOAT},
    {"atan2 arctan2", TWO, .op = FR_ATAN2, TO_FLOAT},
    {"sinh", ONE, .unary = fr_sinh, TO_FLOAT},
    {"cosh", ONE, .unary = fr_cosh, TO_FLOAT},
    {"tanh", ONE, .op = FR_TANH, TO_FLOAT},
    {"asinh arcsinh", ONE, .unary = fr_asinh, TO_FLOAT},
    {"acosh arccosh", ONE, .unary = fr_acosh, TO_FLOAT},
    {"atanh arctanh", ONE, .unary = fr_atanh, TO_FLOAT},
    {"erf special_erf", ONE, .op = FR_ERF, TO_FLOAT},
    {"special_ndtr", ONE, .unary = normal_distribution, TO_FLOAT},
    {"sinc special_sinc", ONE, .unary = sinc, TO_FLOAT},
    {"logit special_logit", "*self, eps?", .lower = logit, TO_FLOAT},
    {"deg2rad", ONE, .unary = to_radians, TO_FLOAT},
    {"rad2deg", ONE, .unary = to_degrees, TO_FLOAT},
    {"hypot", TWO, .binary = hypotenuse, TO_FLOAT},
    {"ldexp.Tensor", TWO, .binary = times_power_of_2, TO_FLOAT},
    {"logaddexp", TWO, .binary = log_add_exp, TO_FLOAT},
    {"logaddexp2", TWO, .binary = log_add_exp_2, TO_FLOAT},
    {"xlogy.Tensor xlogy.Scalar_Self xlogy.Scalar_Other special_xlogy special_xlogy.self_scalar "
     "special_xlogy.other_scalar",
     TWO, .lower = times_log, .op = FR_LOG, TO_FLOAT},
    {"special_xlog1py special_xlog1py.self_scalar special_xlog1py.other_scalar", TWO,
     .lower = times_log, .op = FR_LOG1P, TO_FLOAT},

    {BOTH("eq"), TWO, .op = FR_EQ, EXACT},
    {BOTH("ne") BOTH("not_equal"), TWO, .binary = differs, EXACT},
    {BOTH("lt") BOTH("less"), TWO, .op = FR_LT, EXACT},
    {BOTH("le") BOTH("less_equal"), TWO, .op = FR_LE, EXACT},
    {BOTH("gt") BOTH("greater"), TWO, .binary = fr_greater, EXACT},
    {BOTH("ge") BOTH("greater_equal"), TWO, .binary = fr_greater_or_equal, EXACT},
    {"isnan", ONE, .unary = fr_is_nan},
    {"isinf", ONE, .unary = is_infinite},
    {"isfinite", ONE, .unary = is_finite},
    {"isposinf", ONE, .lower = is_signed_infinity, .variant = 1, TO_FLOAT},
    {"isneginf", ONE, .lower = is_signed_infinity, .variant = -1, TO_FLOAT},
    {"isclose", TWO ", rtol=1e-5, atol=1e-8, equal_nan?", .lower = is_close, TO_FLOAT},
    {"logical_not", "self", .lower = logical, .op = FR_NOT},
    {"logical_and", "self, other", .lower = logical, .op = FR_AND},
    {"logical_or", "self, other", .lower = logical, .op = FR_OR},
    {"logical_xor", "self, other", .lower = logical, .op = FR_XOR},
    {"bitwise_not", ONE, .op = FR_NOT, EXACT},
    {BITWISE("and", "__and__"), TWO, .op = FR_AND, EXACT},
    {BITWISE("or", "__or__"), TWO, .op = FR_OR, EXACT},
    {BITWISE("xor", "__xor__"), TWO, .op = FR_XOR, EXACT},
    {BOTH("__lshift__") "bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar "
                        "bitwise_left_shift.Scalar_Tensor",
     TWO, .op = FR_SHL},
    {BOTH("__rshift__") "bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar "
                        "bitwise_right_shift.Scalar_Tensor",
     TWO, .op = FR_SHR},

    {"maximum max.other", TWO, .op = FR_MAX},
    {"minimum min.other", TWO, .op = FR_MIN},
    {"fmax", TWO, .lower = extreme_number, .op = FR_MAX},
    {"fmin", TWO, .lower = extreme_number, .op = FR_MIN},
    {"clamp clamp.Tensor clip clip.Tensor", "*self, *min?, *max?", .lower = clamp},
    {"clamp_min clamp_min.Tensor", "*self, *min", .lower = clamp},
    {"clamp_max clamp_max.Tensor", "*self, *max", .lower = clamp},
    {"where.self where.Scalar where.ScalarSelf where.ScalarOther", "condition, *self, *other",
     .lower = where, EXACT},
    {BOTH("masked_fill"), "*self, mask, value", .lower = masked_fill, EXACT},
    {"nan_to_num", "*self, nan=0, posinf?, neginf?", .lower = replace_special},
    {0},
};
