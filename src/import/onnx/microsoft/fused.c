// fused.c: ONNX Runtime's products and activations that stand for a few standard ops each.
#include "import/onnx/activations.h"
#include "import/onnx/table.h"
#include "import/onnx/windows.h"
#include "ops/activations.h"
#include "ops/linear.h"
#include "ops/norms.h"
#include "ops/views.h"

static fr_value input(const fr_call *call) { return fr_get_tensor(call, "X"); }

static fr_value biased(fr_builder *b, const fr_call *call, fr_value x) {
  return fr_scale_and_bias(b, x, NULL, fr_get_tensor(call, "bias"));
}

static fr_value gelu(fr_builder *b, fr_call *call) {
  fr_value x = input(call), weights = fr_get_tensor(call, "W");
  return fr_unary(b, call->row->op,
                  biased(b, call, weights ? fr_matrix_product(b, x, weights) : x));
}

static fr_value quick_gelu(fr_builder *b, fr_call *call) {
  return fr_swish(b, input(call), fr_get_number(call, "alpha"));
}

// The second half of the last axis gates the first.
static fr_value split_gelu(fr_builder *b, fr_call *call) {
  int last = fr_normal_axis(b, -1, input(call)->shape.rank);
  fr_value halves = fr_split_axis(b, biased(b, call, input(call)), last, fr_size(b, 2));
  fr_value gate = fr_unary(b, FR_GELU, fr_pick(b, halves, last, fr_size(b, 1)));
  return fr_mul(b, fr_pick(b, halves, last, fr_size(b, 0)), gate);
}

static fr_value bias_add(fr_builder *b, fr_call *call) {
  fr_value x = biased(b, call, input(call));
  return fr_add(b, x, fr_get_tensor(call, "skip"));
}

// ---- Products

static fr_value factor(fr_builder *b, const fr_call *call, const char *name) {
  fr_value x = fr_get_tensor(call, name);
  const char *batch = fr_format(b->arena, "transBatch%s", name);
  if (fr_has(call, batch) && fr_get_flag(call, batch)) x = fr_move_axis(b, x, 0, -2);
  bool is_transposed = fr_get_flag(call, fr_format(b->arena, "trans%s", name));
  return is_transposed && x->shape.rank > 1 ? fr_transpose_matrices(b, x) : x;
}

static fr_value matmul(fr_builder *b, fr_call *call) {
  fr_value x = factor(b, call, "A");
  return fr_scaled_product(b, x, factor(b, call, "B"), NULL, fr_get_number(call, "alpha"), 0);
}

static fr_value gemm(fr_builder *b, fr_call *call) {
  fr_value x = factor(b, call, "A");
  fr_value y = fr_scaled_product(b, x, factor(b, call, "B"), fr_get_tensor(call, "C"),
                                 fr_get_number(call, "alpha"), fr_get_number(call, "beta"));
  if (!fr_has(call, "activation")) return y;
  fr_onnx_activation f = fr_onnx_activation_named(b, fr_get_string(call, "activation"));
  if (fr_has(call, "activation_alpha")) f.alpha = fr_get_number(call, "activation_alpha");
  if (fr_has(call, "activation_beta")) f.beta = fr_get_number(call, "activation_beta");
  if (fr_has(call, "activation_gamma")) f.beta = fr_get_number(call, "activation_gamma");
  return fr_onnx_activate(b, &f, y);
}

static fr_value conv(fr_builder *b, fr_call *call) {
  fr_value y =
      fr_onnx_convolution(call, input(call), fr_get_tensor(call, "W"), fr_get_tensor(call, "B"));
  y = fr_scale_and_bias(b, y, NULL, fr_get_tensor(call, "Z"));
  if (!fr_has(call, "activation")) return y;
  fr_onnx_activation f = fr_onnx_activation_named(b, fr_get_string(call, "activation"));
  const fr_argument *given = fr_get(call, "activation_params");
  for (int i = 0; given->kind == FR_ARGUMENT_NUMBERS && i < given->count && i < 2; i++)
    *(i ? &f.beta : &f.alpha) = given->numbers[i];
  return fr_onnx_activate(b, &f, y);
}

static fr_value channels_last_conv(fr_builder *b, fr_call *call) {
  fr_value x = fr_move_axis(b, input(call), -1, 1);
  fr_value weights = fr_move_axis(b, fr_get_tensor(call, "W"), -1, 1);
  return fr_move_axis(b, fr_onnx_convolution(call, x, weights, fr_get_tensor(call, "B")), 1, -1);
}

#define MATMUL "A, B; alpha=1, transA=0, transB=0, transBatchA=0, transBatchB=0"

const fr_row fr_microsoft_fused[] = {
    {FR_MICROSOFT "BiasAdd", 1, "X, bias, skip", .lower = bias_add, .widens = true},
    {FR_MICROSOFT "BiasGelu", 1, "X, bias", gelu, .op = FR_GELU, .widens = true},
    {FR_MICROSOFT "BiasSplitGelu", 1, "X, bias", .lower = split_gelu, .widens = true},
    {FR_MICROSOFT "FastGelu", 1, "X, bias?", gelu, .op = FR_GELU_TANH, .widens = true},
    {FR_MICROSOFT "FusedConv", 1,
     "X, W, B?, Z?; activation?, activation_params?, " FR_ONNX_CONVOLUTION, .lower = conv},
    {FR_MICROSOFT "FusedGemm", 1,
     "A, B, C?; activation?, activation_alpha?, activation_beta?, activation_gamma?, alpha=1, "
     "beta=1, transA=0, transB=0",
     .lower = gemm},
    {FR_MICROSOFT "FusedMatMul", 1, MATMUL, .lower = matmul},
    {FR_MICROSOFT "Gelu", 1, "X", .op = FR_GELU},
    {FR_MICROSOFT "GemmFastGelu", 1, "X, W, bias?", gelu, .op = FR_GELU_TANH},
    {FR_MICROSOFT "NhwcConv", 1, "X, W, B?; " FR_ONNX_CONVOLUTION, .lower = channels_last_conv},
    {FR_MICROSOFT "QuickGelu", 1, "X; alpha=1.702", .lower = quick_gelu, .widens = true},
    {FR_MICROSOFT "TransposeMatMul", 1, MATMUL, .lower = matmul},
    {0},
};
