// blocks.c: ONNX's and ONNX Runtime's ops on weights that are quantised block by block.
#include "ops/blocks.h"

#include "import/onnx/table.h"
#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/quantize.h"
#include "ops/views.h"

#include <inttypes.h>
#include <string.h>

static fr_value dequantize_packed(fr_builder *b, fr_call *call) {
  static const char prefix[] = "gguf:";
  const char *name = fr_get_string(call, "format");
  bool is_ggml = strncmp(name, prefix, strlen(prefix)) == 0;
  const fr_block_format *format = is_ggml ? fr_find_block_format(name + strlen(prefix)) : NULL;
  if (!format) return fr_reject(b, FR_UNSUPPORTED, "the format '%s' is not supported", name);
  fr_shape shape = fr_shape_of_sizes(b, fr_get_sizes(call, "shape"));
  if (shape.rank == 0 || !fr_is(fr_modulo(shape.dim[shape.rank - 1], format->elements), 0))
    return fr_reject(b, FR_INVALID, "the last size must be a multiple of %d", format->elements);
  fr_expr count = fr_over(fr_shape_count(b->pool, &shape), format->elements);
  fr_value blocks =
      fr_reshape(b, fr_get_tensor(call, "x"), &(fr_shape){2, {count, fr_size(b, format->bytes)}});
  if (b->status != FR_OK) return b->poison;
  fr_value values = fr_reshape(b, format->decode(b, blocks), &shape);
  return fr_cast(b, values, fr_get_onnx_dtype(call, "output_dtype", FR_F32));
}

// ---- ONNX Runtime's

static int bits_of(const fr_call *call) {
  int64_t bits = fr_get_integer(call, "bits");
  if (bits == 2 || bits == 4 || bits == 8) return (int)bits;
  fr_reject(call->b, FR_UNSUPPORTED, "'bits' may be 2, 4 or 8, not %" PRId64, bits);
  return 8;
}

static fr_dtype unsigned_codes(int bits) { return bits == 2 ? FR_U2 : bits == 4 ? FR_U4 : FR_U8; }

static fr_value unpack(fr_builder *b, fr_value bytes, int bits, fr_expr count) {
  return fr_cast(b, fr_unpack_fields(b, bytes, bits, 1, count), unsigned_codes(bits));
}

// A value for each block of an axis becomes one for each of its `count` elements.
static fr_value per_element(fr_builder *b, fr_value x, int axis, fr_expr block, fr_expr count) {
  return fr_span(b, fr_repeat_each(b, x, axis, block), axis, fr_size(b, 0), count);
}

// A zero point may be a float here.
static fr_value dequantize(fr_builder *b, fr_value codes, fr_value scales, fr_value zero_points) {
  if (!zero_points || zero_points->dtype == codes->dtype)
    return fr_dequantize(b, codes, scales, zero_points, scales->dtype);
  fr_value steps = fr_cast(b, codes, FR_F32);
  steps = fr_sub(b, steps, fr_cast(b, zero_points, FR_F32));
  return fr_cast(b, fr_mul(b, steps, fr_cast(b, scales, FR_F32)), scales->dtype);
}

// As [N, K]. A matrix that was left out is zeros.
static fr_value packed_matrix(fr_builder *b, const fr_call *call, fr_expr rows, fr_expr depth) {
  fr_value packed = fr_get_tensor(call, "B"), groups = fr_get_tensor(call, "g_idx");
  fr_value parameters[] = {fr_get_tensor(call, "scales"), fr_get_tensor(call, "zero_points")};
  if (fr_is_empty(&packed->shape))
    return fr_broadcast(b, fr_number(b, FR_F32, 0), &(fr_shape){2, {rows, depth}});
  int bits = bits_of(call);
  fr_expr block = fr_checked_size(b, fr_get_size(call, "block_size"));
  if (fr_is(block, 0)) return fr_reject(b, FR_INVALID, "'block_size' must be positive");
  fr_shape blocks = {2, {rows, fr_over_up(depth, block)}};
  fr_expr row_bytes = fr_over_up(fr_times(fr_times(blocks.dim[1], block), bits), 8);
  fr_value codes = unpack(b, fr_reshape(b, packed, &(fr_shape){2, {rows, row_bytes}}), bits, depth);
  if (!parameters[1]) {
    parameters[1] = fr_broadcast(b, fr_integer(b, unsigned_codes(bits), 1 << (bits - 1)), &blocks);
  } else if (parameters[1]->dtype == FR_U8) {
    fr_shape bytes = {2, {rows, fr_over_up(fr_times(blocks.dim[1], bits), 8)}};
    parameters[1] = unpack(b, fr_reshape(b, parameters[1], &bytes), bits, blocks.dim[1]);
  }
  if (groups) groups = fr_span(b, fr_as_line(b, groups, 1, 0), 0, fr_size(b, 0), depth);
  for (int i = 0; i < 2; i++) {
    fr_value x = fr_reshape(b, parameters[i], &blocks);
    parameters[i] = groups ? fr_take(b, x, 1, groups) : per_element(b, x, 1, block, depth);
  }
  return dequantize(b, codes, parameters[0], parameters[1]);
}

// `accuracy_level` only permits a narrower product.
static fr_value packed_matmul(fr_builder *b, fr_call *call) {
  if (fr_get_flag(call, "weight_prepacked"))
    return fr_reject(b, FR_UNSUPPORTED, "weights that are prepacked for CUDA are not supported");
  fr_value x = fr_get_tensor(call, "A"), bias = fr_get_tensor(call, "bias");
  fr_expr rows = fr_checked_size(b, fr_get_size(call, "N"));
  fr_expr depth = fr_checked_size(b, fr_get_size(call, "K"));
  fr_value weights = fr_cast(b, packed_matrix(b, call, rows, depth), x->dtype);
  fr_value y = fr_matrix_product(b, x, fr_transpose_matrices(b, weights));
  return bias ? fr_add(b, y, bias) : y;
}

typedef struct {
  fr_value indices; // in range
  int axis, blocked_axis;
  fr_expr block;
  fr_shape whole; // of the unpacked data
} lookup;

// The scale or zero point of each element that is looked up.
static fr_value look_up_parameter(fr_builder *b, const lookup *l, fr_value x) {
  fr_shape blocks = l->whole;
  fr_expr count = blocks.dim[l->blocked_axis];
  blocks.dim[l->blocked_axis] = fr_over_up(count, l->block);
  x = fr_broadcast(b, x, &blocks);
  if (l->axis == l->blocked_axis)
    return fr_take(b, x, l->axis, fr_div(b, l->indices, fr_size_scalar(b, l->block)));
  int moved = l->blocked_axis + (l->blocked_axis > l->axis ? l->indices->shape.rank - 1 : 0);
  x = fr_take(b, x, l->axis, l->indices);
  return b->status == FR_OK ? per_element(b, x, moved, l->block, count) : b->poison;
}

// It looks up first, so that the table stays quantised. An index out of range gives zeros.
static fr_value gather_quantized(fr_builder *b, fr_call *call) {
  fr_value data = fr_get_tensor(call, "data"), scales = fr_get_tensor(call, "scales");
  fr_value zero_points = fr_get_tensor(call, "zero_points");
  int rank = data->shape.rank, bits = data->dtype == FR_U8 ? bits_of(call) : 8;
  lookup l = {.axis = fr_get_axis(call, "gather_axis", rank), .whole = data->shape};
  l.blocked_axis = fr_get_axis(call, "quantize_axis", rank);
  if (bits < 8 && l.axis == rank - 1)
    fr_reject(b, FR_INVALID, "it cannot gather along a packed axis");
  if (!fr_need_rank(b, scales, rank, rank, "the scales")) return b->poison;
  fr_expr columns = l.whole.dim[rank - 1] = fr_times(data->shape.dim[rank - 1], 8 / bits);
  l.block = fr_checked_size(b, fr_get_size(call, "block_size"));
  if (fr_is(l.block, 0)) l.block = fr_greatest(l.whole.dim[l.blocked_axis], 1);

  fr_value size = fr_size_scalar(b, data->shape.dim[l.axis]);
  fr_value indices = fr_wrap_indices(b, fr_get_tensor(call, "indices"), data->shape.dim[l.axis]);
  fr_value is_inside = fr_number_with(b, FR_LE, 0, indices);
  is_inside = fr_and(b, is_inside, fr_lt(b, indices, size));
  l.indices = fr_keep_where(b, is_inside, indices, 0);
  fr_value codes = fr_take(b, data, l.axis, l.indices);
  if (data->dtype == FR_U8) {
    codes = unpack(b, codes, bits, columns);
    zero_points = zero_points ? unpack(b, zero_points, bits, scales->shape.dim[rank - 1])
                              : fr_integer(b, unsigned_codes(bits), 1 << (bits - 1));
  }
  if (zero_points) zero_points = look_up_parameter(b, &l, zero_points);
  fr_value y = dequantize(b, codes, look_up_parameter(b, &l, scales), zero_points);
  for (int k = l.axis + 1; k < rank; k++)
    is_inside = fr_insert_axis(b, is_inside, is_inside->shape.rank);
  return fr_keep_where(b, is_inside, y, 0);
}

const fr_row fr_onnx_blocks[] = {
    {"DequantizePacked", 29, "x; format, shape, output_dtype?", .lower = dequantize_packed},
    {"com.microsoft.GatherBlockQuantized", 1,
     "data, indices, scales, zero_points?; bits=4, block_size=128, gather_axis=0, quantize_axis=1",
     .lower = gather_quantized},
    {"com.microsoft.MatMulNBits", 1,
     "A, B, scales, zero_points?, g_idx?, bias?; K, N, bits=4, block_size, accuracy_level?, "
     "weight_prepacked=0",
     .lower = packed_matmul},
    {0},
};
