// quantized.c: what ONNX Runtime's quantiser writes. Each dequantises, applies a float op, and
// perhaps quantises, and the passes find the integer products in that.
#include "import/onnx/table.h"
#include "import/onnx/windows.h"
#include "ops/activations.h"
#include "ops/linear.h"
#include "ops/norms.h"
#include "ops/quantize.h"
#include "ops/reductions.h"
#include "ops/views.h"

static fr_value parameter(const fr_call *call, const char *name, const char *role) {
  fr_value x = fr_get_tensor(call, fr_format(call->b->arena, "%s_%s", name, role));
  return x && fr_static_count(&x->shape) == 1 ? fr_as_scalar(call->b, x) : x;
}

static fr_value dequantized(const fr_call *call, const char *name, fr_value x) {
  fr_value scale = parameter(call, name, "scale");
  return fr_dequantize(call->b, x, scale, parameter(call, name, "zero_point"), scale->dtype);
}

static fr_value real(const fr_call *call, const char *name) {
  return dequantized(call, name, fr_get_tensor(call, name));
}

// Without a zero point, the result has the type of the operand "X".
static fr_value result(const fr_call *call, fr_value y) {
  fr_value scale = parameter(call, "Y", "scale"), zero_point = parameter(call, "Y", "zero_point");
  fr_dtype dtype = (zero_point ? zero_point : fr_get_tensor(call, "X"))->dtype;
  return fr_quantize(call->b, y, scale, zero_point, dtype);
}

// ---- Elementwise ops, pools and concatenation

static fr_value elementwise(fr_builder *b, fr_call *call) {
  fr_value x = real(call, "X");
  return result(call, fr_binary(b, call->row->op, x, real(call, "W")));
}

static fr_value where(fr_builder *b, fr_call *call) {
  fr_value x = real(call, "X");
  return result(call, fr_select(b, fr_get_tensor(call, "condition"), x, real(call, "W")));
}

static fr_value sigmoid(fr_builder *b, fr_call *call) {
  return result(call, fr_sigmoid(b, real(call, "X")));
}

static fr_value leaky_relu(fr_builder *b, fr_call *call) {
  fr_value x = real(call, "X");
  return result(call, fr_leaky_relu(b, x, fr_get_scalar(call, "alpha", x->dtype)));
}

static fr_value softmax(fr_builder *b, fr_call *call) {
  fr_value x = real(call, "X");
  int rank = x->shape.rank, axis = fr_get_axis(call, "axis", rank);
  return result(
      call,
      fr_softmax(b, x, fr_axis_range(axis, fr_get_integer(call, "opset") < 13 ? rank : axis + 1)));
}

static fr_value average_pool(fr_builder *b, fr_call *call) {
  int channels = fr_get_flag(call, "channels_last") ? -1 : 1;
  fr_value x = fr_move_axis(b, real(call, "X"), channels, 1);
  fr_value y = fr_has(call, "kernel_shape") ? fr_onnx_average_pool(call, x)
                                            : fr_mean(b, x, fr_axis_range(2, x->shape.rank));
  return result(call, fr_move_axis(b, y, 1, channels));
}

// Each piece comes with its scale and its zero point.
static fr_value concat(fr_builder *b, fr_call *call) {
  if (call->rest.count % 3) return fr_reject(b, FR_INVALID, "its pieces must come in threes");
  fr_values pieces = {0};
  for (int i = 0; i < call->rest.count; i += 3) {
    const fr_value *piece = call->rest.items + i;
    FR_PUSH(b->arena, &pieces, fr_dequantize(b, piece[0], piece[1], piece[2], FR_F32));
  }
  return result(call, fr_concat(b, pieces.items, pieces.count, fr_get_integer(call, "axis")));
}

// ---- Products

// The input's scale and zero point are worked out from its range, unless it comes quantised.
static fr_value matmul(fr_builder *b, fr_call *call) {
  fr_value x =
      fr_has(call, "X_scale") ? real(call, "X") : fr_round_to_bytes(b, fr_get_tensor(call, "X"));
  return fr_scale_and_bias(b, fr_matrix_product(b, x, real(call, "W")), NULL,
                           fr_get_tensor(call, "bias"));
}

// The addend is in steps of the product.
static fr_value gemm(fr_builder *b, fr_call *call) {
  fr_value x = real(call, "X"), w = fr_get_tensor(call, "W"), addend = fr_get_tensor(call, "C");
  if (fr_get_flag(call, "transA")) x = fr_transpose_matrices(b, x);
  if (fr_get_flag(call, "transB")) w = fr_transpose_matrices(b, w);
  fr_value y = fr_matrix_product(b, x, dequantized(call, "W", w));
  fr_value step = parameter(call, "X", "scale");
  step = fr_mul(b, step, parameter(call, "W", "scale"));
  if (addend) y = fr_scale_and_bias(b, y, NULL, fr_dequantize(b, addend, step, NULL, y->dtype));
  y = fr_scale(b, y, fr_get_number(call, "alpha"));
  return fr_has(call, "Y_scale") ? result(call, y) : y;
}

#define FIRST "X, X_scale, X_zero_point?, "
#define SECOND "W, W_scale, W_zero_point?, "
#define RESULT "Y_scale, Y_zero_point?"

const fr_row fr_microsoft_quantized[] = {
    {FR_MICROSOFT "DynamicQuantizeMatMul", 1, "X, " SECOND "bias?", .lower = matmul},
    {FR_MICROSOFT "MatMulIntegerToFloat", 1,
     "X, W, X_scale, W_scale, X_zero_point?, W_zero_point?, bias?", .lower = matmul},
    {FR_MICROSOFT "QGemm", 1,
     FIRST SECOND "C?, Y_scale?, Y_zero_point?; alpha=1, transA=0, transB=0", .lower = gemm},
    {FR_MICROSOFT "QLinearAdd", 1, FIRST SECOND RESULT, elementwise, .op = FR_ADD},
    {FR_MICROSOFT "QLinearAveragePool", 1,
     FIRST RESULT "; channels_last=0, count_include_pad=0, " FR_ONNX_POOL, .lower = average_pool},
    {FR_MICROSOFT "QLinearConcat", 1, "Y_scale, Y_zero_point, pieces...; axis", .lower = concat},
    {FR_MICROSOFT "QLinearGlobalAveragePool", 1, FIRST RESULT "; channels_last=0",
     .lower = average_pool},
    {FR_MICROSOFT "QLinearLeakyRelu", 1, FIRST RESULT "; alpha=0.01", .lower = leaky_relu},
    {FR_MICROSOFT "QLinearMul", 1, FIRST SECOND RESULT, elementwise, .op = FR_MUL},
    {FR_MICROSOFT "QLinearSigmoid", 1, FIRST RESULT, .lower = sigmoid},
    {FR_MICROSOFT "QLinearSoftmax", 1, FIRST RESULT "; axis=-1, opset", .lower = softmax},
    {FR_MICROSOFT "QLinearWhere", 1, "condition, " FIRST SECOND RESULT, .lower = where},
    {0},
};
