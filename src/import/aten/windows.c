// windows.c: PyTorch's convolutions and pools. A pool's variant is its number of spatial axes.
// Each takes a batch, or one sample without that axis.
#include "import/aten/windows.h"

#include "import/aten/arguments.h"
#include "ops/adaptive_pooling.h"
#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/reductions.h"
#include "ops/views.h"

fr_value fr_aten_as_batch(fr_builder *b, fr_value x, int spatial_rank) {
  fr_need_rank(b, x, spatial_rank + 1, spatial_rank + 2, "the input");
  return x->shape.rank == spatial_rank + 1 ? fr_insert_axis(b, x, 0) : x;
}

static fr_value like_input(fr_builder *b, const fr_aten_op *op, fr_value y) {
  return y->shape.rank > fr_self(op)->shape.rank ? fr_drop_axes(b, y, fr_only_axis(0)) : y;
}

static void read_steps(const fr_aten_op *op, const char *name, int rank, int64_t *steps) {
  const fr_expr *given = fr_has_arg(op, name) ? fr_arg_each(op, name, rank) : NULL;
  for (int k = 0; k < rank; k++) {
    steps[k] = given ? fr_aten_known(op, name, given[k]) : 1;
    if (steps[k] >= 1 && steps[k] <= INT32_MAX) continue;
    fr_reject(op->b, FR_INVALID, "'%s' is out of range", name);
    steps[k] = 1;
  }
}

fr_window fr_aten_window(const fr_aten_op *op, int rank, const fr_expr *sizes) {
  fr_builder *b = op->b;
  fr_window window = {rank, .rounds_up = fr_arg_flag(op, "ceil_mode")};
  read_steps(op, fr_arg_sizes(op, "stride").count ? "stride" : "kernel_size", rank, window.stride);
  read_steps(op, "dilation", rank, window.dilation);
  bool is_named = fr_arg(op, "padding").kind == FR_ATEN_STRING;
  bool keeps_size = is_named && fr_arg_choice(op, "padding", "valid|same");
  const fr_expr *padding = is_named ? NULL : fr_arg_each(op, "padding", rank);
  for (int k = 0; k < rank; k++) {
    window.size[k] = fr_checked_size(b, sizes[k]);
    fr_expr total = keeps_size ? fr_minus(fr_window_span(&window, k), 1) : fr_size(b, 0);
    window.before[k] = padding ? padding[k] : fr_over(total, 2);
    window.after[k] = padding ? padding[k] : fr_minus(total, window.before[k]);
  }
  return window;
}

static fr_window pool_window(const fr_aten_op *op) {
  return fr_aten_window(op, op->row->variant, fr_arg_each(op, "kernel_size", op->row->variant));
}

// ---- Convolution

// The variant says whether it is transposed, if no argument does.
static fr_value convolution(fr_builder *b, fr_aten_op *op) {
  fr_value weights = fr_arg_tensor(op, "weight"), bias = fr_arg_tensor(op, "bias");
  if (!fr_need_rank(b, weights, 3, 2 + FR_MAX_SPATIAL, "the weights")) return b->poison;
  int rank = weights->shape.rank - 2;
  fr_window window = fr_aten_window(op, rank, weights->shape.dim + 2);
  fr_value x = fr_aten_as_batch(b, fr_self(op), rank);
  int64_t groups = fr_arg_integer(op, "groups");
  if (!op->row->variant && !fr_arg_flag(op, "transposed"))
    return like_input(b, op, fr_convolution(b, x, weights, bias, &window, groups));
  const fr_expr *extra = fr_arg_each(op, "output_padding", rank);
  for (int k = 0; k < rank; k++) window.after[k] = fr_minus(window.after[k], extra[k]);
  return like_input(b, op, fr_transposed_convolution(b, x, weights, bias, &window, groups));
}

// Time, batch and channels, with weights as [window, inputs, outputs].
static fr_value time_first_convolution(fr_builder *b, fr_aten_op *op) {
  fr_value weights = fr_arg_tensor(op, "weight");
  fr_need_rank(b, fr_self(op), 3, 3, "the input");
  if (!fr_need_rank(b, weights, 3, 3, "the weights")) return b->poison;
  fr_window window = fr_aten_window(op, 1, weights->shape.dim);
  fr_value x = fr_move_axis(b, fr_self(op), 0, 2);
  weights = fr_transpose(b, weights, (int[]){2, 1, 0});
  return fr_move_axis(b, fr_convolution(b, x, weights, fr_arg_tensor(op, "bias"), &window, 1), 2,
                      0);
}

// ---- Pools

static fr_value max_pool(fr_builder *b, fr_aten_op *op) {
  fr_window window = pool_window(op);
  return like_input(b, op, fr_max_pool(b, fr_aten_as_batch(b, fr_self(op), window.rank), &window));
}

static fr_value max_pool_with_indices(fr_builder *b, fr_aten_op *op) {
  fr_value y = max_pool(b, op);
  fr_window window = pool_window(op);
  fr_value x = fr_aten_as_batch(b, fr_self(op), window.rank);
  fr_shape plane = {0};
  fr_add_dims(b, &plane, &x->shape, 2, x->shape.rank);
  fr_value labels = fr_broadcast(b, fr_flat_positions(b, &plane), &x->shape);
  fr_aten_give(op, like_input(b, op, fr_max_pool_labels(b, x, labels, &window)));
  return y;
}

static fr_value average_pool(fr_builder *b, fr_aten_op *op) {
  fr_window window = pool_window(op);
  fr_value x = fr_aten_as_batch(b, fr_self(op), window.rank);
  if (!fr_has_arg(op, "divisor_override"))
    return like_input(b, op, fr_average_pool(b, x, &window, fr_arg_flag(op, "count_include_pad")));
  fr_axes inside = fr_axis_range(2 + window.rank, 2 + 2 * window.rank);
  fr_value sums = fr_sum(b, fr_windows_of(b, x, &window, fr_number(b, x->dtype, 0)), inside);
  sums = fr_drop_axes(b, sums, inside);
  return like_input(b, op, fr_div(b, sums, fr_arg_as(op, "divisor_override", x->dtype)));
}

static fr_sizes output_sizes(const fr_aten_op *op) {
  return (fr_sizes){fr_arg_each(op, "output_size", op->row->variant), op->row->variant};
}

static fr_value adaptive_average_pool(fr_builder *b, fr_aten_op *op) {
  return fr_adaptive_average_pool(b, fr_self(op), output_sizes(op));
}

static fr_value adaptive_max_pool(fr_builder *b, fr_aten_op *op) {
  fr_value positions = NULL, y = fr_adaptive_max_pool(b, fr_self(op), output_sizes(op), &positions);
  fr_aten_give(op, positions);
  return y;
}

// Where each window starts along an axis, for a sample in [0, 1) of each plane: [planes, outputs].
static fr_value fractional_starts(fr_builder *b, fr_value samples, fr_expr room, fr_expr count) {
  fr_value step = fr_size_as(b, room, samples->dtype), outputs = fr_positions(b, 1, 0, count);
  step = fr_div(b, step, fr_size_as(b, fr_greatest(fr_minus(count, 1), 1), samples->dtype));
  fr_value starts = fr_mul(b, fr_add(b, fr_cast(b, outputs, samples->dtype), samples), step);
  starts = fr_cast(b, starts, FR_I64);
  starts = fr_sub(b, starts, fr_cast(b, fr_mul(b, samples, step), FR_I64));
  fr_value is_last = fr_eq(b, outputs, fr_size_scalar(b, fr_minus(count, 1)));
  return fr_select(b, is_last, fr_size_scalar(b, room), starts);
}

// Lists the positions in every window, as [planes, windows, elements]. In two dimensions the sample
// for the width comes first.
static fr_value fractional_max_pool(fr_builder *b, fr_aten_op *op) {
  int rank = op->row->variant, first = fr_self(op)->shape.rank - rank;
  fr_value x = fr_aten_as_batch(b, fr_self(op), rank);
  fr_value samples = fr_merge_axes(b, fr_arg_tensor(op, "random_samples"), 0, 2);
  const fr_expr *sizes = fr_arg_each(op, "kernel_size", rank), *counts = output_sizes(op).at;
  if (b->status != FR_OK) return b->poison;
  fr_shape shape = fr_self(op)->shape;
  fr_value places = fr_as_line(b, fr_integer(b, FR_I64, 0), 3, 0);
  for (int k = 0; k < rank; k++) {
    fr_expr size = x->shape.dim[2 + k], length = fr_checked_size(b, sizes[k]);
    shape.dim[first + k] = fr_checked_size(b, counts[k]);
    fr_value sample = fr_span(b, samples, 1, fr_size(b, rank == 2 ? 1 - k : k), fr_size(b, 1));
    fr_value own = fractional_starts(b, sample, fr_minus(size, length), shape.dim[first + k]);
    own = fr_insert_axis(b, fr_insert_axis(b, fr_insert_axis(b, own, 2), 2), 1);
    own = fr_add(b, own, fr_positions(b, 1, 0, length));
    places = fr_insert_axis(b, fr_insert_axis(b, places, 3), 2);
    places = fr_add(b, fr_mul(b, places, fr_size_scalar(b, size)), own);
    places = fr_merge_axes(b, fr_merge_axes(b, places, 3, 5), 1, 3);
  }
  fr_value planes = fr_merge_axes(b, fr_merge_axes(b, x, 2, 2 + rank), 0, 2);
  fr_value windows = fr_take_along(b, planes, 1, fr_merge_axes(b, places, 1, 3));
  windows = fr_reshape(b, windows, &places->shape);
  fr_value best = fr_position_of_extreme(b, windows, 2, FR_COMBINE_MAX, false);
  fr_aten_give(op, fr_reshape(b, fr_take_along(b, places, 2, best), &shape));
  return fr_reshape(b, fr_maximum(b, windows, fr_only_axis(2)), &shape);
}

static fr_value max_unpool(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  if (!fr_need_rank(b, x, op->row->variant + 1, FR_MAX_RANK, "the input")) return b->poison;
  int rank = x->shape.rank, first = rank - op->row->variant;
  fr_shape shape = x->shape, plane = fr_shape_of_sizes(b, output_sizes(op));
  for (int k = 0; k < plane.rank; k++) shape.dim[first + k] = plane.dim[k];
  fr_value zeros =
      fr_merge_axes(b, fr_broadcast(b, fr_number(b, x->dtype, 0), &shape), first, rank);
  fr_value places = fr_merge_axes(b, fr_arg_tensor(op, "indices"), first, rank);
  x = fr_put_along(b, zeros, first, places, fr_merge_axes(b, x, first, rank), FR_COMBINE_REPLACE);
  return fr_reshape(b, x, &shape);
}

// ---- Windows as columns

// Between [batch, channels, rows, columns, window...] and the same with the window first.
static const int window_first[] = {0, 1, 4, 5, 2, 3};

static fr_value image_to_columns(fr_builder *b, fr_aten_op *op) {
  fr_window window = pool_window(op);
  fr_value x = fr_aten_as_batch(b, fr_self(op), 2);
  fr_value y =
      fr_transpose(b, fr_windows_of(b, x, &window, fr_integer(b, x->dtype, 0)), window_first);
  y = fr_merge_axes(b, fr_merge_axes(b, y, 4, 6), 1, 4);
  return fr_self(op)->shape.rank == 3 ? fr_drop_axes(b, y, fr_only_axis(0)) : y;
}

static fr_value columns_to_image(fr_builder *b, fr_aten_op *op) {
  fr_window window = pool_window(op);
  const fr_expr *sizes = output_sizes(op).at;
  fr_value x = fr_aten_as_batch(b, fr_self(op), 1);
  fr_expr parts[] = {fr_dim(b, x, 0), fr_size(b, -1), window.size[0], window.size[1], NULL, NULL};
  for (int k = 0; k < 2; k++) parts[4 + k] = fr_window_count(b, &window, k, sizes[k]);
  parts[1] = fr_over(fr_dim(b, x, 1), fr_greatest(fr_times(parts[2], parts[3]), 1));
  x = fr_transpose(b, fr_reshape_inferring(b, x, (fr_sizes){parts, 6}), window_first);
  fr_value y = fr_overlap_add(b, x, &window, sizes);
  return fr_self(op)->shape.rank == 2 ? fr_drop_axes(b, y, fr_only_axis(0)) : y;
}

#define CONVOLUTION "*input, *weight, *bias?, stride=1, padding=0, "
#define EXACT .promotion = FR_ATEN_EXACT
#define FRACTIONAL "self, kernel_size, output_size, random_samples", .lower = fractional_max_pool
#define POOL "self, kernel_size, stride?, padding=0, "
#define POOLS(rank)                                                                                \
  {"max_pool" #rank "d", POOL "dilation=1, ceil_mode?", .lower = max_pool, .variant = (rank)},     \
      {"max_pool" #rank "d_with_indices", POOL "dilation=1, ceil_mode?",                           \
       .lower = max_pool_with_indices, .variant = (rank)},                                         \
      {"avg_pool" #rank "d", "*" POOL "ceil_mode?, count_include_pad=true, divisor_override?",     \
       .lower = average_pool, .variant = (rank)},                                                  \
      {"adaptive_avg_pool" #rank "d", "*self, output_size", .lower = adaptive_average_pool,        \
       .variant = (rank)},                                                                         \
  {                                                                                                \
    "adaptive_max_pool" #rank "d", "self, output_size", .lower = adaptive_max_pool,                \
        .variant = (rank)                                                                          \
  }

const fr_aten_row fr_aten_windows[] = {
    {"conv1d conv2d conv3d conv1d.padding conv2d.padding conv3d.padding _convolution_mode",
     CONVOLUTION "dilation=1, groups=1", .lower = convolution, EXACT},
    {"conv_transpose1d conv_transpose2d.input conv_transpose3d.input",
     CONVOLUTION "output_padding=0, groups=1, dilation=1", .lower = convolution, .variant = true,
     EXACT},
    {"convolution _convolution _convolution.deprecated",
     CONVOLUTION "dilation, transposed, output_padding, groups, benchmark?, deterministic?, "
                 "cudnn_enabled?, allow_tf32?",
     .lower = convolution, EXACT},
    {"conv_tbc", "*self, *weight, *bias, padding|pad=0", .lower = time_first_convolution, EXACT},
    POOLS(1),
    POOLS(2),
    POOLS(3),
    {"_adaptive_avg_pool2d", "*self, output_size", .lower = adaptive_average_pool, .variant = 2},
    {"_adaptive_avg_pool3d", "*self, output_size", .lower = adaptive_average_pool, .variant = 3},
    {"fractional_max_pool2d", FRACTIONAL, .variant = 2},
    {"fractional_max_pool3d", FRACTIONAL, .variant = 3},
    {"max_unpool2d", "self, indices, output_size", .lower = max_unpool, .variant = 2},
    {"max_unpool3d", "self, indices, output_size, stride, padding", .lower = max_unpool,
     .variant = 3},
    {"im2col", "self, kernel_size, dilation, padding, stride", .lower = image_to_columns,
     .variant = 2},
    {"col2im", "*self, output_size, kernel_size, dilation, padding, stride",
     .lower = columns_to_image, .variant = 2},
    {0},
};
