// elementwise.c: ONNX's arithmetic, comparisons and activations.
#include "import/onnx/table.h"
#include "ops/activations.h"

#include <math.h>

static fr_value input(const fr_call *call) { return fr_get_tensor(call, "X"); }
static double alpha(const fr_call *call) { return fr_get_number(call, "alpha"); }

// ---- Arithmetic

static fr_value fold_operands(fr_builder *b, fr_call *call) {
  fr_value total = input(call);
  FR_EACH (operand, &call->rest) total = fr_binary(b, call->row->op, total, *operand);
  return total;
}

static fr_value mean(fr_builder *b, fr_call *call) {
  return fr_with_number(b, FR_DIV, fold_operands(b, call), call->rest.count + 1);
}

// The exponent may have any type, and the result has that of the base.
static fr_value power(fr_builder *b, fr_call *call) {
  fr_value x = input(call), y = fr_get_tensor(call, "Y");
  double exponent;
  bool fits = fr_is_splat(y, &exponent) && exponent == (float)exponent;
  fr_dtype dtype = FR_F64;
  if (x->dtype == y->dtype || (fr_is_float(x->dtype) && fits))
    dtype = x->dtype;
  else if (!fr_is_float(x->dtype) && !fr_is_float(y->dtype))
    dtype = FR_I64;
  fr_value base = fr_cast(b, x, dtype);
  return fr_cast(b, fr_binary(b, FR_POW, base, fr_cast(b, y, dtype)), x->dtype);
}

static fr_value modulo(fr_builder *b, fr_call *call) {
  fr_value x = fr_get_tensor(call, "A"), y = fr_get_tensor(call, "B");
  return fr_get_flag(call, "fmod") ? fr_binary(b, FR_REM, x, y) : fr_floored_remainder(b, x, y);
}

static fr_value bit_shift(fr_builder *b, fr_call *call) {
  fr_op op = fr_get_choice(call, "direction", "LEFT|RIGHT") ? FR_SHR : FR_SHL;
  return fr_binary(b, op, input(call), fr_get_tensor(call, "Y"));
}

static fr_value clip(fr_builder *b, fr_call *call) {
  fr_value x = input(call);
  if (fr_has(call, "min")) x = fr_max(b, x, fr_get_scalar(call, "min", x->dtype));
  return fr_has(call, "max") ? fr_min(b, x, fr_get_scalar(call, "max", x->dtype)) : x;
}

// Opsets 9 to 12 allow integers.
static fr_value error_function(fr_builder *b, fr_value x) {
  return fr_cast(b, fr_unary(b, FR_ERF, fr_is_float(x->dtype) ? x : fr_cast(b, x, FR_F64)),
                 x->dtype);
}

static fr_value is_infinite(fr_builder *b, fr_call *call) {
  bool negative = fr_get_flag(call, "detect_negative"),
       positive = fr_get_flag(call, "detect_positive");
  fr_value x = input(call);
  if (!fr_need_float(b, x)) return b->poison;
  if (negative && positive) return fr_with_number(b, FR_EQ, fr_abs(b, x), INFINITY);
  return fr_with_number(b, FR_EQ, x, positive ? INFINITY : negative ? -INFINITY : NAN);
}

static fr_value where(fr_builder *b, fr_call *call) {
  return fr_select(b, fr_get_tensor(call, "condition"), input(call), fr_get_tensor(call, "Y"));
}

// ---- Activations

static fr_value leaky_relu(fr_builder *b, fr_call *call) {
  return fr_leaky_relu(b, input(call), fr_get_scalar(call, "alpha", input(call)->dtype));
}

static fr_value prelu(fr_builder *b, fr_value x, fr_value slope) {
  return fr_leaky_relu(b, x, fr_broadcast(b, slope, &x->shape));
}

static fr_value thresholded_relu(fr_builder *b, fr_call *call) {
  return fr_thresholded_relu(b, input(call), alpha(call));
}

static fr_value elu(fr_builder *b, fr_call *call) { return fr_elu(b, input(call), alpha(call), 1); }

static fr_value celu(fr_builder *b, fr_call *call) {
  return fr_elu(b, input(call), alpha(call), 1 / alpha(call));
}

static fr_value selu(fr_builder *b, fr_call *call) {
  return fr_scale(b, elu(b, call), fr_get_number(call, "gamma"));
}

static fr_value hard_sigmoid(fr_builder *b, fr_call *call) {
  return fr_hard_sigmoid(b, input(call), alpha(call), fr_get_number(call, "beta"));
}

static fr_value swish(fr_builder *b, fr_call *call) {
  return fr_swish(b, input(call), alpha(call));
}

static fr_value gelu(fr_builder *b, fr_call *call) {
  return fr_unary(b, fr_get_choice(call, "approximate", "none|tanh") ? FR_GELU_TANH : FR_GELU,
                  input(call));
}

static fr_value gate(fr_builder *b, const fr_call *call, fr_value activated) {
  return fr_mul(b, activated, fr_conform(b, fr_get_tensor(call, "B"), &activated->shape));
}

static fr_value swiglu(fr_builder *b, fr_call *call) { return gate(b, call, swish(b, call)); }
static fr_value geglu(fr_builder *b, fr_call *call) { return gate(b, call, gelu(b, call)); }

static fr_value shrink(fr_builder *b, fr_call *call) {
  fr_value x = input(call), real = fr_is_float(x->dtype) ? x : fr_cast(b, x, FR_F64);
  real = fr_shrink(b, real, fr_get_number(call, "lambd"), fr_get_number(call, "bias"));
  return fr_cast(b, real, x->dtype);
}

const fr_row fr_onnx_elementwise[] = {
    {"Abs", 1, "X", .op = FR_ABS},
    {"Acos", 7, "X", .unary = fr_acos, .widens = true},
    {"Acosh", 9, "X", .unary = fr_acosh, .widens = true},
    {"Add", 1, "A, B", .op = FR_ADD},
    {"And", 1, "A, B", .op = FR_AND},
    {"Asin", 7, "X", .unary = fr_asin, .widens = true},
    {"Asinh", 9, "X", .unary = fr_asinh, .widens = true},
    {"Atan", 7, "X", .unary = fr_atan, .widens = true},
    {"Atanh", 9, "X", .unary = fr_atanh, .widens = true},
    {"BitShift", 11, "X, Y; direction", .lower = bit_shift},
    {"BitwiseAnd", 18, "A, B", .op = FR_AND},
    {"BitwiseNot", 18, "X", .op = FR_NOT},
    {"BitwiseOr", 18, "A, B", .op = FR_OR},
    {"BitwiseXor", 18, "A, B", .op = FR_XOR},
    {"Ceil", 1, "X", .op = FR_CEIL},
    {"Celu", 12, "X; alpha=1", .lower = celu, .widens = true},
    {"Clip", 1, "X; min?, max?", .lower = clip},
    {"Clip", 11, "X, min?, max?", .lower = clip},
    {"Cos", 7, "X", .op = FR_COS},
    {"Cosh", 9, "X", .unary = fr_cosh, .widens = true},
    {"Div", 1, "A, B", .op = FR_DIV},
    {"Elu", 1, "X; alpha=1", .lower = elu, .widens = true},
    {"Equal", 1, "A, B", .op = FR_EQ},
    {"Erf", 9, "X", .unary = error_function},
    {"Exp", 1, "X", .op = FR_EXP},
    {"Expm1", 29, "X", .op = FR_EXPM1},
    {"Floor", 1, "X", .op = FR_FLOOR},
    {"GeGLU", 29, "X, B; approximate=none", .lower = geglu, .widens = true},
    {"Gelu", 20, "X; approximate=none", .lower = gelu},
    {"Greater", 1, "A, B", .binary = fr_greater},
    {"GreaterOrEqual", 12, "A, B", .binary = fr_greater_or_equal},
    {"HardSigmoid", 1, "X; alpha=0.2, beta=0.5", .lower = hard_sigmoid, .widens = true},
    {"HardSwish", 14, "X", .unary = fr_hard_swish, .widens = true},
    {"IsInf", 10, "X; detect_negative=1, detect_positive=1", .lower = is_infinite},
    {"IsNaN", 9, "X", .unary = fr_is_nan},
    {"LeakyRelu", 1, "X; alpha=0.01", .lower = leaky_relu, .widens = true},
    {"Less", 1, "A, B", .op = FR_LT},
    {"LessOrEqual", 12, "A, B", .op = FR_LE},
    {"Log", 1, "X", .op = FR_LOG},
    {"Log1p", 29, "X", .op = FR_LOG1P},
    {"Max", 1, "X, others...", .lower = fold_operands, .op = FR_MAX},
    {"Mean", 1, "X, others...", .lower = mean, .op = FR_ADD, .widens = true},
    {"Min", 1, "X, others...", .lower = fold_operands, .op = FR_MIN},
    {"Mish", 18, "X", .unary = fr_mish, .widens = true},
    {"Mod", 10, "A, B; fmod=0", .lower = modulo},
    {"Mul", 1, "A, B", .op = FR_MUL},
    {"Neg", 1, "X", .op = FR_NEG},
    {"Not", 1, "X", .op = FR_NOT},
    {"Or", 1, "A, B", .op = FR_OR},
    {"PRelu", 7, "X, slope", .binary = prelu},
    {"Pow", 1, "X, Y", .lower = power, .widens = true},
    {"Reciprocal", 1, "X", .unary = fr_reciprocal},
    {"Relu", 1, "X", .unary = fr_relu},
    {"Round", 11, "X", .op = FR_ROUND},
    {"Selu", 6, "X; alpha=1.6732632423543772, gamma=1.0507009873554805", .lower = selu,
     .widens = true},
    {"Shrink", 9, "X; bias=0, lambd=0.5", .lower = shrink, .widens = true},
    {"Sigmoid", 1, "X", .unary = fr_sigmoid, .widens = true},
    {"Sign", 9, "X", .unary = fr_sign},
    {"Sin", 7, "X", .op = FR_SIN},
    {"Sinh", 9, "X", .unary = fr_sinh, .widens = true},
    {"Softplus", 1, "X", .unary = fr_softplus, .widens = true},
    {"Softsign", 1, "X", .unary = fr_softsign, .widens = true},
    {"Sqrt", 1, "X", .op = FR_SQRT},
    {"Sub", 1, "A, B", .op = FR_SUB},
    {"Sum", 1, "X, others...", .lower = fold_operands, .op = FR_ADD, .widens = true},
    {"SwiGLU", 28, "X, B; alpha=1", .lower = swiglu, .widens = true},
    {"Swish", 24, "X; alpha=1", .lower = swish, .widens = true},
    {"Tan", 7, "X", .unary = fr_tan, .widens = true},
    {"Tanh", 1, "X", .op = FR_TANH},
    {"ThresholdedRelu", 10, "X; alpha=1", .lower = thresholded_relu, .widens = true},
    {"Where", 9, "condition, X, Y", .lower = where},
    {"Xor", 1, "A, B", .op = FR_XOR},
    {0},
};
