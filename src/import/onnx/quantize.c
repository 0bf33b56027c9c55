// quantize.c: ONNX's ops on quantised tensors.
#include "ops/quantize.h"

#include "import/onnx/table.h"
#include "import/onnx/windows.h"
#include "ops/arithmetic.h"
#include "ops/linear.h"
#include "ops/views.h"

// A scale or a zero point, made to broadcast to a tensor of this rank. It is one value, a vector
// along `axis`, or has that rank already. What is absent stays NULL.
static fr_value along(const fr_call *call, const char *name, int rank, int64_t axis) {
  fr_builder *b = call->b;
  fr_value values = fr_get_tensor(call, name);
  if (!values || values->shape.rank > 1) return values;
  if (fr_static_count(&values->shape) == 1) return fr_as_scalar(b, values);
  return fr_as_line(b, values, rank, fr_normal_axis(b, axis, rank));
}

// The same for QuantizeLinear and DequantizeLinear, where a value may also serve a block.
static fr_value parameter_for(const fr_call *call, const char *name, fr_value x) {
  fr_builder *b = call->b;
  if (!fr_has(call, name)) return NULL;
  fr_expr block = fr_checked_size(b, fr_get_size(call, "block_size"));
  if (fr_is(block, 0))
    return fr_broadcast(b, along(call, name, x->shape.rank, fr_get_integer(call, "axis")),
                        &x->shape);
  int axis = fr_get_axis(call, "axis", x->shape.rank);
  fr_shape blocks = x->shape;
  blocks.dim[axis] = fr_over_up(x->shape.dim[axis], block);
  fr_value repeated =
      fr_repeat_each(b, fr_broadcast(b, fr_get_tensor(call, name), &blocks), axis, block);
  return fr_span(b, repeated, axis, fr_size(b, 0), x->shape.dim[axis]);
}

// An f8E8M0FNU scale is no type to compute in, so there that of the other operand serves.
static fr_value quantize(fr_builder *b, fr_call *call) {
  fr_value x = fr_get_tensor(call, "x"), scale = parameter_for(call, "scale", x);
  fr_value zero_point = parameter_for(call, "zero_point", x);
  fr_dtype precision = scale->dtype == FR_F8E8M0FNU ? fr_compute_dtype(x->dtype) : scale->dtype;
  precision = fr_get_onnx_dtype(call, "precision", fr_is_float(precision) ? precision : FR_F64);
  fr_dtype dtype = fr_get_onnx_dtype(call, "output_dtype", zero_point ? zero_point->dtype : FR_U8);
  x = fr_cast(b, x, precision);
  if (fr_get_flag(call, "saturate")) return fr_quantize(b, x, scale, zero_point, dtype);
  return fr_cast(b, fr_quantization_steps(b, x, scale, zero_point, dtype), dtype);
}

static fr_value dequantize(fr_builder *b, fr_call *call) {
  fr_value x = fr_get_tensor(call, "x"), scale = parameter_for(call, "scale", x);
  fr_value zero_point = parameter_for(call, "zero_point", x);
  fr_dtype dtype = scale->dtype == FR_F8E8M0FNU ? FR_F32 : scale->dtype;
  return fr_dequantize(b, x, scale, zero_point, fr_get_onnx_dtype(call, "output_dtype", dtype));
}

static fr_value dynamic_quantize(fr_builder *b, fr_call *call) {
  fr_quantized q = fr_quantize_by_range(b, fr_get_tensor(call, "x"));
  fr_give(call, 1, q.scale);
  fr_give(call, 2, q.zero_point);
  return q.codes;
}

// ---- Products. The operands are `x` and `w`, with parameters for each row of the one, or for each
// output of the other.

static bool are_integers(const fr_call *call) {
  return !fr_is_float(fr_get_tensor(call, "x")->dtype) &&
         !fr_is_float(fr_get_tensor(call, "w")->dtype);
}

static fr_value centred(const fr_call *call, const char *name, const char *zero_point, int axis) {
  fr_value x = fr_get_tensor(call, name);
  return fr_remove_zero_point(call->b, x, along(call, zero_point, x->shape.rank, axis),
                              are_integers(call) ? FR_I32 : FR_F32);
}

static fr_value integer_matmul(fr_builder *b, fr_call *call) {
  fr_value x = centred(call, "x", "x_zero_point", -2);
  return fr_matrix_product(b, x, centred(call, "w", "w_zero_point", -1));
}

static fr_value integer_conv(fr_builder *b, fr_call *call) {
  (void)b;
  fr_value x = centred(call, "x", "x_zero_point", 1);
  return fr_onnx_convolution(call, x, centred(call, "w", "w_zero_point", 0),
                             fr_get_tensor(call, "B"));
}

static fr_value requantize(fr_builder *b, const fr_call *call, fr_value sums, int rows,
                           int outputs) {
  int rank = sums->shape.rank;
  fr_value x_scale = fr_cast(b, along(call, "x_scale", rank, rows), FR_F32);
  fr_value scale = fr_mul(b, x_scale, fr_cast(b, along(call, "w_scale", rank, outputs), FR_F32));
  scale = fr_div(b, scale, fr_cast(b, along(call, "y_scale", rank, rows), FR_F32));
  fr_value steps = fr_mul(b, fr_cast(b, sums, FR_F32), scale);
  fr_value zero_point = along(call, "y_zero_point", rank, rows);
  return fr_quantize(b, steps, fr_number(b, FR_F32, 1), zero_point, zero_point->dtype);
}

static fr_value quantized_matmul(fr_builder *b, fr_call *call) {
  return requantize(b, call, integer_matmul(b, call), -2, -1);
}

static fr_value quantized_conv(fr_builder *b, fr_call *call) {
  return requantize(b, call, integer_conv(b, call), 1, 1);
}

#define AFFINE "x, scale, zero_point?; axis=1, block_size=0, output_dtype?"
#define INTEGER "x, w, x_zero_point?, w_zero_point?"
#define QUANTIZED "x, x_scale, x_zero_point, w, w_scale, w_zero_point, y_scale, y_zero_point"

const fr_row fr_onnx_quantize[] = {
    {"ConvInteger", 10, INTEGER "; " FR_ONNX_CONVOLUTION, .lower = integer_conv},
    {"DequantizeLinear", 10, AFFINE, .lower = dequantize},
    {"DynamicQuantizeLinear", 11, "x", .lower = dynamic_quantize},
    {"MatMulInteger", 10, INTEGER, .lower = integer_matmul},
    {"QLinearConv", 10, QUANTIZED ", B?; " FR_ONNX_CONVOLUTION, .lower = quantized_conv},
    {"QLinearMatMul", 10, QUANTIZED, .lower = quantized_matmul},
    {"QuantizeLinear", 10, AFFINE ", precision?, saturate=1", .lower = quantize},
    {0},
};
