// quantize.c: PyTorch's quantised tensors, which carry their scale and zero point, and the
// quantized_decomposed ops, which take them as arguments.
#include "ops/quantize.h"

#include "import/aten/arguments.h"
#include "import/aten/types.h"
#include "ops/arithmetic.h"
#include "ops/linear.h"
#include "ops/views.h"

// A scale or a zero point, made to broadcast to the first argument. None stays NULL.
static fr_value parameter(fr_builder *b, const fr_aten_op *op, const char *name, fr_dtype dtype) {
  fr_value values = fr_arg_as(op, name, dtype);
  if (!values) return NULL;
  if (!fr_has_arg(op, "axis")) return fr_as_scalar(b, values);
  int rank = fr_self(op)->shape.rank;
  return fr_as_line(b, values, rank, fr_arg_axis(op, "axis", rank));
}

static fr_value quantized(fr_builder *b, const fr_aten_op *op, fr_dtype dtype) {
  fr_value x = fr_cast(b, fr_self(op), FR_F32), scale = parameter(b, op, "scale", FR_F32);
  if (fr_is_float(dtype) && fr_has_arg(op, "quant_min")) { // PyTorch rounds to whole steps even so
    x = fr_quantization_steps(b, x, scale, parameter(b, op, "zero_point", FR_F32), FR_I32);
    x = fr_clamp(b, x, fr_arg_number(op, "quant_min"), fr_arg_number(op, "quant_max"));
    return fr_aten_convert(b, x, dtype);
  }
  x = fr_quantize(b, x, scale, parameter(b, op, "zero_point", dtype), dtype);
  if (!fr_has_arg(op, "quant_min") || b->status != FR_OK) return x;
  int64_t low = fr_arg_integer(op, "quant_min"), high = fr_arg_integer(op, "quant_max");
  if (low > fr_dtype_min(dtype)) x = fr_max(b, x, fr_integer(b, dtype, low));
  return high < fr_dtype_max(dtype) ? fr_min(b, x, fr_integer(b, dtype, high)) : x;
}

static fr_value dequantized(fr_builder *b, const fr_aten_op *op, fr_value x, fr_dtype dtype) {
  fr_value scale = parameter(b, op, "scale", fr_compute_dtype(dtype));
  if (!fr_is_float(x->dtype))
    return fr_dequantize(b, x, scale, parameter(b, op, "zero_point", x->dtype), dtype);
  fr_value zero_point = parameter(b, op, "zero_point", scale->dtype); // a small float may lack it
  x = fr_cast(b, x, scale->dtype);
  return fr_cast(b, fr_mul(b, zero_point ? fr_sub(b, x, zero_point) : x, scale), dtype);
}

// ---- With the parameters as arguments

static fr_value quantize_to_integers(fr_builder *b, fr_aten_op *op) {
  return quantized(b, op, fr_arg_dtype(op, "dtype", FR_U8));
}

static fr_value dequantize_integers(fr_builder *b, fr_aten_op *op) {
  return dequantized(b, op, fr_self(op), fr_arg_dtype(op, "out_dtype", FR_F32));
}

// Each row of the scales is repeated until it is as long as a row of the codes.
static fr_value dequantize_groups(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_arg_as(op, "input", FR_F32);
  fr_value parameters[] = {fr_arg_as(op, "scales", FR_F32), fr_arg_as(op, "zero_points", FR_F32)};
  int64_t size = fr_arg_integer(op, "group_size");
  if (size < 1) return fr_reject(b, FR_INVALID, "'group_size' must be positive");
  if (!fr_need_rank(b, x, 2, 2, "the input")) return b->poison;
  fr_shape groups = {2, {x->shape.dim[0], fr_over_up(x->shape.dim[1], size)}};
  for (int i = 0; i < 2 && parameters[i]; i++) {
    fr_value repeated =
        fr_repeat_each(b, fr_reshape(b, parameters[i], &groups), 1, fr_size(b, size));
    parameters[i] = fr_span(b, repeated, 1, fr_size(b, 0), x->shape.dim[1]);
  }
  x = fr_mul(b, parameters[1] ? fr_sub(b, x, parameters[1]) : x, parameters[0]);
  return fr_aten_convert(b, x, fr_arg_dtype(op, "output_dtype", FR_F32));
}

// The weights are [outputs, inputs], with a scale for each output.
static fr_value matmul_with_bytes(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_arg_as(op, "self", FR_F32);
  fr_value y = fr_matrix_product(b, x, fr_transpose_matrices(b, fr_arg_as(op, "mat2", FR_F32)));
  return fr_cast(b, fr_mul(b, y, fr_arg_as(op, "scales", FR_F32)), fr_self(op)->dtype);
}

// It goes through the narrowest integers that hold the range.
static fr_value fake_quantize(fr_builder *b, fr_aten_op *op) {
  int64_t low = fr_arg_integer(op, "quant_min"), high = fr_arg_integer(op, "quant_max");
  fr_dtype dtype = low >= 0 && high <= UINT8_MAX         ? FR_U8
                   : low >= INT8_MIN && high <= INT8_MAX ? FR_I8
                                                         : FR_I32;
  return dequantized(b, op, quantized(b, op, dtype), fr_self(op)->dtype);
}

// A product of 8-bit floats, with one scale for each operand or for each of its rows or columns.
static fr_value scaled_matmul(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_arg_as(op, "self", FR_F32), bias = fr_arg_as(op, "bias", FR_F32);
  fr_value y = fr_matmul(b, x, fr_arg_as(op, "mat2", FR_F32));
  for (int i = 2; i < 4; i++) {
    fr_value scale = fr_arg_at(op, i);
    if (scale->dtype != FR_F32 || (scale->shape.rank == 2 && !fr_is(scale->shape.dim[3 - i], 1)))
      return fr_reject(b, FR_UNSUPPORTED, "scales for blocks are not supported");
    y = fr_mul(b, y, scale);
  }
  if (bias) y = fr_add(b, y, bias);
  if (fr_has_arg(op, "scale_result"))
    return fr_reject(b, FR_UNSUPPORTED, "'scale_result' is not supported");
  return fr_aten_convert(b, y, fr_arg_dtype(op, "out_dtype", fr_self(op)->dtype));
}

// ---- Quantised tensors

static fr_value with_parameters(fr_builder *b, fr_aten_op *op, fr_value integers) {
  fr_aten_value result = fr_aten_new_tensor(b, integers);
  if (result.kind != FR_ATEN_TENSOR) return b->poison;
  result.tensor->scale = parameter(b, op, "scale", FR_F32);
  result.tensor->zero_point = parameter(b, op, "zero_point", integers->dtype);
  return fr_aten_return(op, result);
}

static fr_value quantize(fr_builder *b, fr_aten_op *op) {
  return with_parameters(b, op, quantize_to_integers(b, op));
}

static fr_value make_quantized(fr_builder *b, fr_aten_op *op) {
  return with_parameters(b, op, fr_self(op));
}

static fr_value integers_of(fr_builder *b, fr_value x) {
  return fr_is_integer(x->dtype) ? x : fr_reject(b, FR_INVALID, "the tensor is not quantised");
}

static fr_value dequantize(fr_builder *b, fr_aten_op *op) {
  const fr_aten_tensor *self = fr_self_tensor(op);
  if (!self || !self->scale) return fr_cast(b, fr_self(op), FR_F32);
  return fr_dequantize(b, fr_self(op), self->scale, self->zero_point, FR_F32);
}

#define PER_TENSOR "scale, zero_point, "
#define PER_CHANNEL "scale|scales, zero_point|zero_points?, axis, "
#define RANGE "quant_min, quant_max"
#define DECOMPOSED(name) "quantized_decomposed." name " quantized_decomposed." name ".tensor"

const fr_aten_row fr_aten_quantize[] = {
    {DECOMPOSED("quantize_per_tensor"), "input, " PER_TENSOR RANGE ", dtype",
     .lower = quantize_to_integers},
    {DECOMPOSED("dequantize_per_tensor"), "input, " PER_TENSOR RANGE ", dtype, out_dtype?",
     .lower = dequantize_integers},
    {"quantized_decomposed.quantize_per_channel", "input, " PER_CHANNEL RANGE ", dtype",
     .lower = quantize_to_integers},
    {"quantized_decomposed.dequantize_per_channel",
     "input, " PER_CHANNEL RANGE ", dtype, out_dtype?", .lower = dequantize_integers},
    {"quantized_decomposed.dequantize_per_channel_group",
     "input, scales, zero_points?, " RANGE ", dtype, group_size=128, output_dtype?",
     .lower = dequantize_groups},
    {"_weight_int8pack_mm", "self, mat2, scales", .lower = matmul_with_bytes},
    {"fake_quantize_per_tensor_affine fake_quantize_per_tensor_affine.tensor_qparams "
     "fake_quantize_per_tensor_affine_cachemask",
     "self, " PER_TENSOR RANGE, .lower = fake_quantize},
    {"fake_quantize_per_channel_affine fake_quantize_per_channel_affine_cachemask",
     "self, " PER_CHANNEL RANGE, .lower = fake_quantize},

    {"_scaled_mm",
     "self, mat2, scale_a, scale_b, bias?, scale_result?, out_dtype?, use_fast_accum?",
     .lower = scaled_matmul},

    {"quantize_per_tensor quantize_per_tensor.tensor_qparams", "self, " PER_TENSOR "dtype",
     .lower = quantize},
    {"quantize_per_channel", "self, " PER_CHANNEL "dtype", .lower = quantize},
    {"_make_per_tensor_quantized_tensor", "self, scale, zero_point", .lower = make_quantized},
    {"_make_per_channel_quantized_tensor", "self, scale, zero_point, axis",
     .lower = make_quantized},
    {"int_repr", "self", .unary = integers_of, .takes_quantized = true},
    {"dequantize.self dequantize.tensor", "self|qtensor", .lower = dequantize,
     .takes_quantized = true},
    {0},
};
