// backward.c: the gradient operators that Core ATen has, and a few more. Each gives all its
// results, and what the model does not use is dropped later.
#include "import/aten/arguments.h"
#include "import/aten/windows.h"
#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/norms.h"
#include "ops/reductions.h"

static fr_value sum_over(fr_builder *b, fr_value x, fr_axes axes) {
  return fr_drop_axes(b, fr_sum(b, x, axes), axes);
}

static fr_value sum_by_channel(fr_builder *b, fr_value x) {
  return sum_over(b, x, fr_axis_range(0, x->shape.rank) & ~fr_only_axis(1));
}

static fr_value zeros(fr_builder *b, fr_dtype dtype, const fr_shape *shape) {
  return fr_broadcast(b, fr_integer(b, dtype, 0), shape);
}

// ---- Convolutions and pools

// Sets the far padding so that the windows over `image` are exactly the places of `grid`.
static void fit_window(fr_builder *b, fr_window *window, fr_value image, fr_value grid) {
  for (int k = 0; k < window->rank; k++) {
    fr_expr last = fr_times(fr_minus(fr_dim(b, grid, 2 + k), 1), window->stride[k]);
    fr_expr end = fr_minus(fr_plus(last, fr_window_span(window, k)), window->before[k]);
    window->after[k] = fr_minus(end, fr_dim(b, image, 2 + k));
  }
}

// A transposed convolution is the same with the image and the grid exchanged.
static fr_value convolution(fr_builder *b, fr_aten_op *op) {
  fr_value gradient = fr_self(op), x = fr_arg_at(op, 1), weights = fr_arg_at(op, 2);
  if (!fr_need_rank(b, weights, 3, 2 + FR_MAX_SPATIAL, "the weights")) return b->poison;
  int rank = weights->shape.rank - 2;
  bool is_transposed = fr_arg_flag(op, "transposed");
  int64_t groups = fr_arg_integer(op, "groups");
  fr_value image = is_transposed ? gradient : x, grid = is_transposed ? x : gradient;
  fr_window window = fr_aten_window(op, rank, weights->shape.dim + 2);
  fit_window(b, &window, image, grid);
  fr_aten_give(op, (is_transposed ? fr_convolution : fr_transposed_convolution)(
                       b, gradient, weights, NULL, &window, groups));

  fr_value factors[] = {fr_windows_of(b, image, &window, fr_integer(b, x->dtype, 0)), grid};
  factors[0] = fr_merge_axes(b, factors[0], 2 + rank, 2 + 2 * rank);
  for (int i = 0; i < 2; i++)
    factors[i] = fr_split_axis(b, fr_merge_axes(b, factors[i], 2, 2 + rank), 1, fr_size(b, groups));
  fr_aten_give(op, fr_reshape(b, fr_einsum(b, "ngcpk,ngop->gock", factors, 2), &weights->shape));
  fr_aten_give(op, sum_by_channel(b, gradient));
  return NULL;
}

static fr_value average_pool(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_aten_as_batch(b, fr_arg_at(op, 1), 2),
           share = fr_aten_as_batch(b, fr_self(op), 2);
  fr_window window = fr_aten_window(op, 2, fr_arg_each(op, "kernel_size", 2));
  if (b->status != FR_OK) return b->poison;
  if (fr_has_arg(op, "divisor_override")) {
    share = fr_div(b, share, fr_arg_as(op, "divisor_override", x->dtype));
  } else {
    fr_shape plane = {4, {fr_size(b, 1), fr_size(b, 1), x->shape.dim[2], x->shape.dim[3]}};
    fr_value ones = fr_broadcast(b, fr_number(b, x->dtype, 1), &plane);
    share =
        fr_mul(b, share, fr_average_pool(b, ones, &window, fr_arg_flag(op, "count_include_pad")));
    share = fr_div(b, share, fr_lp_pool(b, ones, &window, 1));
  }
  fit_window(b, &window, x, share);
  fr_shape windows = share->shape;
  for (int k = 0; k < 2; k++) {
    window.after[k] = fr_greatest(window.after[k], 0);
    fr_add_dim(b, &windows, window.size[k]);
    share = fr_insert_axis(b, share, share->shape.rank);
  }
  share = fr_overlap_add(b, fr_broadcast(b, share, &windows), &window, x->shape.dim + 2);
  return fr_reshape(b, share, &fr_arg_at(op, 1)->shape);
}

// Along each axis it is a product with the matrix of each input's weight in each output.
static fr_value adaptive_average_pool(fr_builder *b, fr_aten_op *op) {
  fr_value y = fr_self(op), x = fr_arg_at(op, 1);
  for (int axis = -2; axis < 0; axis++) {
    fr_shape shape = {2, {fr_dim(b, y, axis), fr_dim(b, x, axis)}};
    fr_expr m = fr_greatest(shape.dim[0], 1), n = shape.dim[1];
    fr_expr i = fr_axis(0, shape.dim[0]), j = fr_axis(1, n);
    fr_expr is_inside = fr_at_least(j, fr_over(fr_times(i, n), m));
    is_inside =
        fr_times(is_inside, fr_unless(fr_at_least(j, fr_over_up(fr_times(fr_plus(i, 1), n), m))));
    fr_value weights = fr_cast(b, fr_iota(b, &shape, is_inside), y->dtype);
    weights = fr_div(b, weights, fr_sum(b, weights, fr_only_axis(1)));
    y = fr_move_axis(b, fr_matrix_product(b, fr_move_axis(b, y, axis, -1), weights), -1, axis);
  }
  return y;
}

static fr_value max_pool(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_arg_at(op, 1);
  fr_value operands[] = {zeros(b, x->dtype, &x->shape), fr_arg_tensor(op, "indices"), fr_self(op)};
  int rank = x->shape.rank;
  for (int i = 0; i < 3; i++)
    if (fr_need_rank(b, operands[i], rank > 3 ? 4 : 3, rank, "a tensor"))
      operands[i] = fr_merge_axes(b, operands[i], rank - 2, rank);
  if (b->status != FR_OK) return b->poison;
  fr_value sums = fr_put_along(b, operands[0], rank - 2, operands[1], operands[2], FR_COMBINE_ADD);
  return fr_reshape(b, sums, &x->shape);
}

// ---- Embeddings

static fr_value add_rows(fr_builder *b, fr_expr count, fr_value indices, fr_value rows) {
  fr_value table = zeros(b, rows->dtype, &(fr_shape){2, {count, fr_dim(b, rows, 1)}});
  return fr_put_along(b, table, 0, fr_broadcast(b, indices, &rows->shape), rows, FR_COMBINE_ADD);
}

static fr_value embedding(fr_builder *b, fr_aten_op *op) {
  fr_value rows = fr_self(op), indices = fr_as_line(b, fr_arg_as(op, "indices", FR_I64), 2, 0);
  if (!fr_need_rank(b, rows, 1, FR_MAX_RANK, "the gradient")) return b->poison;
  fr_expr count = fr_checked_size(b, fr_arg_size(op, "num_weights"));
  rows = fr_merge_axes(b, rows, 0, rows->shape.rank - 1);
  rows = fr_fill_where(b, fr_eq(b, indices, fr_arg_as(op, "padding_idx", FR_I64)), rows, 0);
  fr_value sums = add_rows(b, count, indices, rows);
  if (!fr_arg_flag(op, "scale_grad_by_freq")) return sums;
  fr_value ones = fr_broadcast(b, fr_number(b, rows->dtype, 1), &indices->shape);
  return fr_div(b, sums, fr_with_number(b, FR_MAX, add_rows(b, count, indices, ones), 1));
}

// ---- Norms

// For y = (x - mean) / spread over some axes, and a gradient g of y, that of x is
// (g - mean(g) - y mean(g y)) / spread.
static fr_value through_norm(fr_builder *b, fr_value g, fr_value y, fr_value reciprocal_spread,
                             fr_axes axes) {
  fr_value along = fr_mul(b, y, fr_mean(b, fr_mul(b, g, y), axes));
  return fr_mul(b, fr_sub(b, fr_sub(b, g, fr_mean(b, g, axes)), along), reciprocal_spread);
}

static fr_value layer_norm(fr_builder *b, fr_aten_op *op) {
  fr_value gradient = fr_self(op), x = fr_arg_at(op, 1), factor = fr_arg_as(op, "rstd", x->dtype);
  int rank = x->shape.rank, count = fr_arg_sizes(op, "normalized_shape").count;
  if (!fr_need_rank(b, x, count, FR_MAX_RANK, "the input")) return b->poison;
  fr_value y = fr_mul(b, fr_sub(b, x, fr_arg_as(op, "mean", x->dtype)), factor);
  fr_value g = fr_scale_and_bias(b, gradient, fr_arg_as(op, "weight", x->dtype), NULL);
  fr_aten_give(op, through_norm(b, g, y, factor, fr_axis_range(rank - count, rank)));
  fr_aten_give(op, sum_over(b, fr_mul(b, gradient, y), fr_axis_range(0, rank - count)));
  fr_aten_give(op, sum_over(b, gradient, fr_axis_range(0, rank - count)));
  return NULL;
}

static fr_value by_group(fr_builder *b, const fr_aten_op *op, fr_value x) {
  x = fr_split_axis(b, x, 1, fr_arg_size(op, "group"));
  return fr_merge_axes(b, x, 2, x->shape.rank);
}

static fr_value group_norm(fr_builder *b, fr_aten_op *op) {
  fr_value gradient = fr_self(op), x = fr_arg_at(op, 1);
  fr_value mean = by_group(b, op, fr_arg_as(op, "mean", x->dtype));
  fr_value factor = by_group(b, op, fr_arg_as(op, "rstd", x->dtype));
  fr_value y = fr_mul(b, fr_sub(b, by_group(b, op, x), mean), factor);
  fr_value weight = fr_per_channel(b, fr_arg_as(op, "weight", x->dtype), x);
  fr_value g = by_group(b, op, fr_scale_and_bias(b, gradient, weight, NULL));
  fr_aten_give(op, fr_reshape(b, through_norm(b, g, y, factor, fr_only_axis(2)), &x->shape));
  fr_aten_give(op, sum_by_channel(b, fr_mul(b, gradient, fr_reshape(b, y, &x->shape))));
  fr_aten_give(op, sum_by_channel(b, gradient));
  return NULL;
}

// The variant says whether the output is the logarithm.
static fr_value softmax(fr_builder *b, fr_aten_op *op) {
  bool is_log = op->row->variant;
  fr_value y = fr_arg_at(op, 1), g = is_log ? fr_self(op) : fr_mul(b, fr_self(op), y);
  fr_value total = fr_sum(b, g, fr_arg_axes(op, "dim", y->shape.rank));
  g = fr_sub(b, g, fr_mul(b, is_log ? fr_exp(b, y) : y, total));
  return fr_cast(b, g, fr_arg_dtype(op, "input_dtype", g->dtype));
}

static fr_value dropout(fr_builder *b, fr_aten_op *op) {
  fr_value kept = fr_mul(b, fr_self(op), fr_arg_at(op, 1));
  return fr_mul(b, kept, fr_arg_at(op, 2));
}

#define POOL "*grad_output, *self, kernel_size, stride, padding, "
#define SOFTMAX "*grad_output, *output, dim, input_dtype", .lower = softmax

const fr_aten_row fr_aten_backward[] = {
    {"convolution_backward",
     "*grad_output, *input, *weight, bias_sizes?, stride, padding, dilation, transposed, "
     "output_padding, groups, output_mask",
     .lower = convolution},
    {"avg_pool2d_backward", POOL "ceil_mode, count_include_pad, divisor_override?",
     .lower = average_pool},
    {"_adaptive_avg_pool2d_backward", "*grad_output, *self", .lower = adaptive_average_pool},
    {"max_pool2d_with_indices_backward", POOL "dilation, ceil_mode, indices", .lower = max_pool},
    {"embedding_dense_backward",
     "*grad_output, indices, num_weights, padding_idx, scale_grad_by_freq", .lower = embedding},
    {"native_layer_norm_backward",
     "*grad_out, *input, normalized_shape, mean, rstd, weight?, bias?, output_mask",
     .lower = layer_norm},
    {"native_group_norm_backward",
     "*grad_out, *input, mean, rstd, weight?, N, C, HxW, group, output_mask", .lower = group_norm},
    {"native_dropout_backward", "*grad_output, *mask, *scale", .lower = dropout},
    {"_softmax_backward_data", SOFTMAX},
    {"_log_softmax_backward_data", SOFTMAX, .variant = true},
    {0},
};
