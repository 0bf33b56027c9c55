// windows.c: ONNX's convolutions and pools.
#include "import/onnx/windows.h"

#include "import/onnx/table.h"
#include "ops/activations.h"
#include "ops/deform.h"
#include "ops/indexing.h"
#include "ops/reductions.h"
#include "ops/views.h"
#include "ops/windows.h"

typedef enum { NOTSET, VALID, SAME_UPPER, SAME_LOWER } auto_pad;

static fr_value input(const fr_call *call) { return fr_get_tensor(call, "X"); }

static auto_pad auto_pad_of(const fr_call *call) {
  if (!fr_has(call, "auto_pad") || !*fr_get_string(call, "auto_pad")) return NOTSET;
  return (auto_pad)fr_get_choice(call, "auto_pad", "NOTSET|VALID|SAME_UPPER|SAME_LOWER");
}

// `count` integers of at least `least`, which is also their default.
static const int64_t *get_at_least(const fr_call *call, const char *name, int count,
                                   int64_t least) {
  int64_t *values =
      FR_COPY(call->b->arena, int64_t, fr_get_integers(call, name, count, least), count);
  for (int i = 0; i < count; i++) {
    if (values[i] >= least && values[i] <= INT32_MAX) continue;
    fr_reject(call->b, FR_INVALID, "a value of '%s' is out of range", name);
    values[i] = least;
  }
  return values;
}

// The window as the attributes give it, with no regard to auto_pad. `sizes` may be NULL.
static fr_window stated_window(const fr_call *call, int rank, const fr_expr *sizes) {
  fr_builder *b = call->b;
  if (rank < 1) fr_reject(b, FR_INVALID, "the input has no spatial axis");
  if (rank > FR_MAX_SPATIAL)
    fr_reject(b, FR_UNSUPPORTED, "there may be at most %d spatial axes", FR_MAX_SPATIAL);
  if (b->status != FR_OK) return (fr_window){0};
  const int64_t *stated = get_at_least(call, "kernel_shape", rank, 1);
  const int64_t *strides = get_at_least(call, "strides", rank, 1);
  const int64_t *dilations = get_at_least(call, "dilations", rank, 1);
  const int64_t *pads = get_at_least(call, "pads", 2 * rank, 0);
  bool is_padded = auto_pad_of(call) == NOTSET;
  fr_window window = {rank, .rounds_up = is_padded && fr_has(call, "ceil_mode") &&
                                         fr_get_flag(call, "ceil_mode")};
  for (int k = 0; k < rank; k++) {
    window.size[k] = sizes ? sizes[k] : fr_size(b, stated[k]);
    if (fr_has(call, "kernel_shape"))
      fr_require(b, fr_equal(window.size[k], stated[k]),
                 "kernel_shape says {}, but the weights have {}", fr_size(b, stated[k]),
                 window.size[k]);
    window.stride[k] = strides[k];
    window.dilation[k] = dilations[k];
    window.before[k] = fr_size(b, is_padded ? pads[k] : 0);
    window.after[k] = fr_size(b, is_padded ? pads[rank + k] : 0);
  }
  return window;
}

static void share_padding(fr_window *window, int k, fr_expr total, bool has_more_after) {
  window->before[k] = has_more_after ? fr_over(total, 2) : fr_over_up(total, 2);
  window->after[k] = fr_minus(total, window->before[k]);
}

// The "same" paddings make the result ceil(size / stride) long.
static fr_window window_over(const fr_call *call, fr_value x, const fr_expr *sizes) {
  fr_window window = stated_window(call, x->shape.rank - 2, sizes);
  auto_pad mode = auto_pad_of(call);
  for (int k = 0; k < window.rank && (mode == SAME_UPPER || mode == SAME_LOWER); k++) {
    fr_expr size = x->shape.dim[2 + k];
    fr_expr last_start =
        fr_times(fr_minus(fr_over_up(size, window.stride[k]), 1), window.stride[k]);
    fr_expr total = fr_greatest(fr_minus(fr_plus(last_start, fr_window_span(&window, k)), size), 0);
    share_padding(&window, k, total, mode == SAME_UPPER);
  }
  return window;
}

// ---- Convolutions

fr_value fr_onnx_convolution(const fr_call *call, fr_value x, fr_value weights, fr_value bias) {
  fr_builder *b = call->b;
  if (!fr_need_rank(b, weights, x->shape.rank, x->shape.rank, "the weights")) return b->poison;
  fr_window window = window_over(call, x, weights->shape.dim + 2);
  return fr_convolution(b, x, weights, bias, &window, fr_get_integer(call, "group"));
}

static fr_value conv(fr_builder *b, fr_call *call) {
  (void)b;
  return fr_onnx_convolution(call, input(call), fr_get_tensor(call, "W"), fr_get_tensor(call, "B"));
}

static fr_value deform_conv(fr_builder *b, fr_call *call) {
  fr_value x = input(call), weights = fr_get_tensor(call, "W");
  if (!fr_need_rank(b, weights, x->shape.rank, x->shape.rank, "the weights")) return b->poison;
  fr_window window = stated_window(call, x->shape.rank - 2, weights->shape.dim + 2);
  fr_deformation by = {fr_get_tensor(call, "offset"), fr_get_tensor(call, "mask"),
                       fr_checked_size(b, fr_get_size(call, "offset_group"))};
  return fr_deformable_convolution(b, x, weights, fr_get_tensor(call, "B"), &window,
                                   get_at_least(call, "group", 1, 1)[0], &by);
}

// The size of the result, where the op states it or its auto_pad implies it. Otherwise NULL.
static fr_expr stated_size(const fr_call *call, const fr_window *window, int k) {
  fr_sizes shape = fr_get_sizes(call, "output_shape");
  if (shape.count == window->rank || shape.count == window->rank + 2)
    return fr_checked_size(call->b, shape.at[shape.count - window->rank + k]);
  if (shape.count) fr_reject(call->b, FR_INVALID, "'output_shape' has the wrong number of sizes");
  bool is_same = auto_pad_of(call) == SAME_UPPER || auto_pad_of(call) == SAME_LOWER;
  return is_same ? fr_times(input(call)->shape.dim[2 + k], window->stride[k]) : NULL;
}

static fr_value conv_transpose(fr_builder *b, fr_call *call) {
  fr_value x = input(call), weights = fr_get_tensor(call, "W");
  if (!fr_need_rank(b, weights, x->shape.rank, x->shape.rank, "the weights")) return b->poison;
  fr_window window = stated_window(call, x->shape.rank - 2, weights->shape.dim + 2);
  const int64_t *extra = get_at_least(call, "output_padding", window.rank, 0);
  for (int k = 0; k < window.rank; k++) {
    fr_expr size = stated_size(call, &window, k);
    if (size) {
      fr_expr last_start = fr_times(fr_minus(x->shape.dim[2 + k], 1), window.stride[k]);
      fr_expr whole = fr_plus(fr_plus(last_start, fr_window_span(&window, k)), extra[k]);
      fr_expr total = fr_minus(whole, size);
      share_padding(&window, k, fr_greatest(total, 0), auto_pad_of(call) == SAME_UPPER);
      window.after[k] = fr_minus(total, window.before[k]); // a larger result grows at its far end
    }
    window.after[k] = fr_minus(window.after[k], extra[k]);
  }
  return fr_transposed_convolution(b, x, weights, fr_get_tensor(call, "B"), &window,
                                   fr_get_integer(call, "group"));
}

// A depthwise convolution of the input behind its history. Also gives the next call's history.
static fr_value causal_conv(fr_builder *b, fr_call *call) {
  fr_value x = input(call), weights = fr_get_tensor(call, "W"),
           past = fr_get_tensor(call, "past_state");
  fr_need_rank(b, x, 3, 3, "the input");
  if (!fr_need_rank(b, weights, 3, 3, "the weights")) return b->poison;
  fr_expr channels = weights->shape.dim[0], zero = fr_size(b, 0);
  if (!fr_is_constant(channels))
    return fr_reject(b, FR_UNSUPPORTED, "the number of channels must be static");
  fr_window window = {1, {weights->shape.dim[2]}, {1}, .before = {zero}};
  window.after[0] = fr_equal(x->shape.dim[2], 0); // a window must fit even where none is wanted
  window.dilation[0] = get_at_least(call, "dilation", 1, 1)[0];
  fr_shape history = x->shape;
  history.dim[2] = fr_checked_size(b, fr_minus(fr_window_span(&window, 0), 1));
  past =
      past ? fr_conform(b, past, &history) : fr_broadcast(b, fr_number(b, x->dtype, 0), &history);
  fr_value whole = fr_concat(b, (fr_value[]){past, x}, 2, 2);
  fr_give(call, 1, fr_span(b, whole, 2, x->shape.dim[2], history.dim[2]));
  fr_value y =
      fr_convolution(b, whole, weights, fr_get_tensor(call, "B"), &window, channels->constant);
  y = fr_span(b, y, 2, zero, x->shape.dim[2]);
  return fr_get_choice(call, "activation", "none|silu|swish") ? fr_swish(b, y, 1) : y;
}

// The input is [batch, channels * window, places].
static fr_value columns_to_image(fr_builder *b, fr_call *call) {
  fr_value x = input(call);
  fr_shape image = fr_shape_of_sizes(b, fr_get_sizes(call, "image_shape"));
  fr_shape block = fr_shape_of_sizes(b, fr_get_sizes(call, "block_shape"));
  if (image.rank != block.rank) fr_reject(b, FR_INVALID, "the image and the block differ in rank");
  fr_window window = stated_window(call, block.rank, block.dim);
  if (!fr_need_rank(b, x, 3, 3, "the input")) return b->poison;
  fr_expr block_count = fr_shape_count(b->pool, &block),
          channels = fr_over(x->shape.dim[1], block_count);
  fr_shape shape = {2, {x->shape.dim[0], channels}};
  for (int k = 0; k < window.rank; k++)
    fr_add_dim(b, &shape, fr_window_count(b, &window, k, image.dim[k]));
  fr_add_dims(b, &shape, &block, 0, block.rank);
  fr_value apart =
      fr_reshape(b, x, &(fr_shape){4, {shape.dim[0], channels, block_count, x->shape.dim[2]}});
  return fr_overlap_add(b, fr_reshape(b, fr_move_axis(b, apart, 2, 3), &shape), &window, image.dim);
}

// ---- Pools

// Positions in the whole tensor, with the spatial axes counted in either order.
static fr_value storage_positions(fr_builder *b, const fr_shape *shape, bool is_column_major) {
  int order[FR_MAX_RANK];
  fr_shape stored = *shape;
  for (int k = 0; k < shape->rank; k++) {
    order[k] = is_column_major && k >= 2 ? shape->rank + 1 - k : k;
    stored.dim[k] = shape->dim[order[k]];
  }
  return fr_transpose(b, fr_flat_positions(b, &stored), order);
}

static fr_value max_pool(fr_builder *b, fr_call *call) {
  fr_value x = input(call);
  fr_window window = window_over(call, x, NULL);
  if (fr_wants(call, 1)) {
    fr_value positions = storage_positions(b, &x->shape, fr_get_flag(call, "storage_order"));
    fr_give(call, 1, fr_max_pool_labels(b, x, positions, &window));
  }
  return fr_max_pool(b, x, &window);
}

fr_value fr_onnx_average_pool(const fr_call *call, fr_value x) {
  fr_window window = window_over(call, x, NULL);
  return fr_average_pool(call->b, x, &window, fr_get_flag(call, "count_include_pad"));
}

static fr_value average_pool(fr_builder *b, fr_call *call) {
  (void)b;
  return fr_onnx_average_pool(call, input(call));
}

static fr_value lp_pool(fr_builder *b, fr_call *call) {
  fr_window window = window_over(call, input(call), NULL);
  return fr_lp_pool(b, input(call), &window, fr_get_number(call, "p"));
}

static fr_value global_pool(fr_builder *b, fr_call *call) {
  fr_axes space = fr_axis_range(2, input(call)->shape.rank);
  if (call->row->along) return call->row->along(b, input(call), space);
  return fr_lp_norm(b, input(call), space, fr_get_number(call, "p"));
}

static fr_shape unpooled_shape(fr_builder *b, const fr_call *call) {
  if (fr_has(call, "output_shape")) return fr_shape_of_sizes(b, fr_get_sizes(call, "output_shape"));
  fr_shape shape = input(call)->shape;
  if (!fr_need_rank(b, input(call), 3, FR_MAX_RANK, "the input")) return shape;
  int rank = shape.rank - 2;
  const int64_t *kernel = get_at_least(call, "kernel_shape", rank, 1);
  const int64_t *strides = get_at_least(call, "strides", rank, 1);
  const int64_t *pads = get_at_least(call, "pads", 2 * rank, 0);
  for (int k = 0; k < rank; k++) {
    fr_expr last_start = fr_times(fr_minus(shape.dim[2 + k], 1), strides[k]);
    shape.dim[2 + k] =
        fr_checked_size(b, fr_plus(last_start, kernel[k] - pads[k] - pads[rank + k]));
  }
  return shape;
}

// The indices are positions in the whole result.
static fr_value max_unpool(fr_builder *b, fr_call *call) {
  fr_value x = input(call);
  fr_shape shape = unpooled_shape(b, call);
  fr_value zeros = fr_as_line(b, fr_broadcast(b, fr_number(b, x->dtype, 0), &shape), 1, 0);
  fr_value places = fr_as_line(b, fr_conform(b, fr_get_tensor(call, "I"), &x->shape), 1, 0);
  fr_value y = fr_put_along(b, zeros, 0, places, fr_as_line(b, x, 1, 0), FR_COMBINE_REPLACE);
  return fr_reshape(b, y, &shape);
}

#define POOL "X; " FR_ONNX_POOL

const fr_row fr_onnx_windows[] = {
    {"AveragePool", 1, POOL ", count_include_pad=0", .lower = average_pool, .widens = true},
    {"CausalConvWithState", 27, "X, W, B?, past_state?; activation=none, dilation?",
     .lower = causal_conv, .widens = true},
    {"Col2Im", 18, "X, image_shape, block_shape; dilations?, pads?, strides?",
     .lower = columns_to_image},
    {"Conv", 1, "X, W, B?; " FR_ONNX_CONVOLUTION, .lower = conv},
    {"ConvTranspose", 1, "X, W, B?; output_padding?, output_shape?, " FR_ONNX_CONVOLUTION,
     .lower = conv_transpose},
    {"DeformConv", 19, "X, W, offset, B?, mask?; offset_group=1, " FR_ONNX_CONVOLUTION,
     .lower = deform_conv, .widens = true},
    {"GlobalAveragePool", 1, "X", .lower = global_pool, .along = fr_mean, .widens = true},
    {"GlobalLpPool", 1, "X; p=2", .lower = global_pool, .widens = true},
    {"GlobalMaxPool", 1, "X", .lower = global_pool, .along = fr_maximum},
    {"LpPool", 1, POOL ", p=2", .lower = lp_pool, .widens = true},
    {"MaxPool", 1, POOL ", storage_order=0", .lower = max_pool},
    {"MaxUnpool", 9, "X, I, output_shape?; kernel_shape, pads?, strides?", .lower = max_unpool},
    {0},
};
