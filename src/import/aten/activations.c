// activations.c: the activation functions of torch.nn.
#include "ops/activations.h"

#include "import/aten/arguments.h"
#include "ops/norms.h"
#include "ops/views.h"

static fr_value relu6(fr_builder *b, fr_value x) { return fr_clamp(b, x, 0, 6); }
static fr_value silu(fr_builder *b, fr_value x) { return fr_swish(b, x, 1); }
static fr_value hard_sigmoid(fr_builder *b, fr_value x) {
  return fr_hard_sigmoid(b, x, 1.0 / 6, 0.5);
}

static fr_value log_sigmoid(fr_builder *b, fr_value x) {
  return fr_neg(b, fr_softplus(b, fr_neg(b, x)));
}

static fr_value selu(fr_builder *b, fr_value x) {
  return fr_scale(b, fr_elu(b, x, 1.6732632423543772, 1), 1.0507009873554805);
}

static fr_value hard_tanh(fr_builder *b, fr_aten_op *op) {
  return fr_clamp(b, fr_self(op), fr_arg_number(op, "min_val"), fr_arg_number(op, "max_val"));
}

static fr_value leaky_relu(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  return fr_leaky_relu(b, x, fr_arg_as(op, "negative_slope", x->dtype));
}

static fr_value prelu(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op), slope = fr_arg_at(op, 1);
  if (fr_aten_is_at_most_1(fr_shape_count(b->pool, &slope->shape)))
    return fr_leaky_relu(b, x, fr_as_scalar(b, slope));
  return fr_leaky_relu(b, x, slope->shape.rank == 1 ? fr_per_channel(b, slope, x) : slope);
}

static fr_value elu(fr_builder *b, fr_aten_op *op) {
  fr_value y = fr_elu(b, fr_self(op), fr_arg_number(op, "alpha"), fr_arg_number(op, "input_scale"));
  return fr_scale(b, y, fr_arg_number(op, "scale"));
}

static fr_value celu(fr_builder *b, fr_aten_op *op) {
  double alpha = fr_arg_number(op, "alpha");
  return fr_elu(b, fr_self(op), alpha, 1 / alpha);
}

static fr_value gelu(fr_builder *b, fr_aten_op *op) {
  bool approximates = fr_arg_choice(op, "approximate", "none|tanh");
  return fr_unary(b, approximates ? FR_GELU_TANH : FR_GELU, fr_self(op));
}

static fr_value softplus(fr_builder *b, fr_aten_op *op) {
  double beta = fr_arg_number(op, "beta");
  fr_value x = fr_self(op), steep = fr_scale(b, x, beta);
  fr_value curve = fr_with_number(b, FR_DIV, fr_softplus(b, steep), beta);
  return fr_select(b, fr_number_with(b, FR_LT, fr_arg_number(op, "threshold"), steep), x, curve);
}

static fr_value threshold(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op), is_low = fr_le(b, x, fr_arg_as(op, "threshold", x->dtype));
  return fr_select(b, is_low, fr_arg_as(op, "value", x->dtype), x);
}

// The variant says whether what is left moves toward 0. NaN stays.
static fr_value shrink(fr_builder *b, fr_aten_op *op) {
  double limit = fr_arg_number(op, "lambd");
  fr_value x = fr_self(op), y = fr_shrink(b, x, limit, op->row->variant ? limit : 0);
  return fr_select(b, fr_eq(b, x, x), y, x);
}

static fr_value gated_linear(fr_builder *b, fr_aten_op *op) {
  int axis = fr_arg_axis(op, "dim", fr_self(op)->shape.rank);
  fr_value halves = fr_split_axis(b, fr_self(op), axis, fr_size(b, 2));
  fr_value gate = fr_sigmoid(b, fr_pick(b, halves, axis, fr_size(b, 1)));
  return fr_mul(b, fr_pick(b, halves, axis, fr_size(b, 0)), gate);
}

#define TO_FLOAT .promotion = FR_ATEN_TO_FLOAT

const fr_aten_row fr_aten_activations[] = {
    {"relu", "*self", .unary = fr_relu},
    {"relu6", "*self", .unary = relu6},
    {"hardtanh", "*self, min_val=-1, max_val=1", .lower = hard_tanh},
    {"leaky_relu", "*self, negative_slope=0.01", .lower = leaky_relu},
    {"prelu _prelu_kernel", "*self, *weight", .lower = prelu},
    {"elu", "*self, alpha=1, scale=1, input_scale=1", .lower = elu},
    {"selu", "*self", .unary = selu},
    {"celu", "*self, alpha=1", .lower = celu},
    {"gelu", "*self, approximate=none", .lower = gelu},
    {"sigmoid special_expit", "*self", .unary = fr_sigmoid, TO_FLOAT},
    {"silu", "*self", .unary = silu},
    {"mish", "*self", .unary = fr_mish},
    {"hardsigmoid", "*self", .unary = hard_sigmoid},
    {"hardswish", "*self", .unary = fr_hard_swish},
    {"softplus", "*self, beta=1, threshold=20", .lower = softplus},
    {"log_sigmoid log_sigmoid_forward", "*self", .unary = log_sigmoid},
    {"threshold", "*self, threshold, value", .lower = threshold},
    {"hardshrink", "*self, lambd=0.5", .lower = shrink},
    {"softshrink", "*self, lambd=0.5", .lower = shrink, .variant = true},
    {"glu", "*self, dim=-1", .lower = gated_linear},
    {0},
};
