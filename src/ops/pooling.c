// pooling.c: a pool is a reduction over a view of the windows.
#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/reductions.h"
#include "ops/views.h"
#include "ops/windows.h"

fr_expr fr_window_span(const fr_window *window, int axis) {
  return fr_plus(fr_times(fr_minus(window->size[axis], 1), window->dilation[axis]), 1);
}

fr_expr fr_window_count(fr_builder *b, const fr_window *window, int axis, fr_expr size) {
  int64_t stride = window->stride[axis];
  fr_expr end = fr_plus(size, window->before[axis]), span = fr_window_span(window, axis);
  fr_expr padded = fr_plus(end, window->after[axis]), room = fr_minus(padded, span);
  fr_expr last = window->rounds_up ? fr_over_up(room, stride) : fr_over(room, stride);
  // Rounding up adds no window that would start in the padding at the far end.
  if (window->rounds_up) last = fr_minus(last, fr_at_least(fr_times(last, stride), end));
  fr_require(b, fr_at_least(last, -1), "a window of {} does not fit into a padded size of {}", span,
             padded);
  return fr_checked_size(b, fr_plus(last, 1));
}

// Where an element of the view of windows lies in the padded image.
static void map_windows(const fr_shape *windows, const fr_window *window, fr_expr *map) {
  fr_identity_index(windows, map);
  for (int k = 0; k < window->rank; k++) {
    fr_expr start = fr_times(map[2 + k], window->stride[k]);
    map[2 + k] = fr_plus(start, fr_times(map[2 + window->rank + k], window->dilation[k]));
  }
}

// The padding of every axis.
typedef struct {
  fr_expr before[FR_MAX_RANK], after[FR_MAX_RANK];
} padding;

static padding padding_of(fr_builder *b, const fr_window *window) {
  padding pads;
  for (int k = 0; k < FR_MAX_RANK; k++) {
    bool is_spatial = k >= 2 && k < 2 + window->rank;
    pads.before[k] = is_spatial ? window->before[k - 2] : fr_size(b, 0);
    pads.after[k] = is_spatial ? window->after[k - 2] : fr_size(b, 0);
  }
  return pads;
}

// `overhang` fills what a last window covers beyond the padding.
static fr_value windows_of(fr_builder *b, fr_value x, const fr_window *window, fr_value fill,
                           fr_value overhang) {
  if (!fr_need_rank(b, x, 2 + window->rank, 2 + window->rank, "the input")) return b->poison;
  fr_shape shape = x->shape;
  padding pads = padding_of(b, window), extra = padding_of(b, &(fr_window){0});
  for (int k = 0; k < window->rank; k++) {
    fr_expr size = x->shape.dim[2 + k];
    shape.dim[2 + k] = fr_window_count(b, window, k, size);
    fr_add_dim(b, &shape, window->size[k]);
    if (!window->rounds_up) continue;
    fr_expr last_start = fr_times(fr_minus(shape.dim[2 + k], 1), window->stride[k]);
    fr_expr padded = fr_plus(fr_plus(size, window->before[k]), window->after[k]);
    fr_expr over = fr_greatest(fr_minus(fr_plus(last_start, fr_window_span(window, k)), padded), 0);
    fr_expr *after = fill == overhang ? &pads.after[2 + k] : &extra.after[2 + k];
    *after = fr_plus(*after, over);
  }
  x = fr_pad(b, x, pads.before, pads.after, fill);
  if (fill != overhang) x = fr_pad(b, x, extra.before, extra.after, overhang);
  fr_expr map[FR_MAX_RANK];
  map_windows(&shape, window, map);
  return fr_view(b, x, &shape, map);
}

fr_value fr_windows_of(fr_builder *b, fr_value x, const fr_window *window, fr_value fill) {
  return windows_of(b, x, window, fill, fill);
}

static fr_axes window_axes(const fr_window *window) {
  return fr_axis_range(2 + window->rank, 2 + 2 * window->rank);
}

static fr_value pool(fr_builder *b, fr_reduction *reduce, fr_value windows,
                     const fr_window *window) {
  return fr_drop_axes(b, reduce(b, windows, window_axes(window)), window_axes(window));
}

fr_value fr_max_pool(fr_builder *b, fr_value x, const fr_window *window) {
  return pool(b, fr_maximum,
              fr_windows_of(b, x, window, fr_combine_identity(b, FR_COMBINE_MAX, x->dtype)),
              window);
}

fr_value fr_max_pool_labels(fr_builder *b, fr_value x, fr_value labels, const fr_window *window) {
  fr_value windows = fr_windows_of(b, x, window, fr_combine_identity(b, FR_COMBINE_MAX, x->dtype));
  fr_value is_top = fr_eq(b, windows, fr_maximum(b, windows, window_axes(window)));
  is_top = fr_or(b, is_top, fr_is_nan(b, windows));
  // Among equals, the one that comes first in x.
  fr_value none = fr_size_scalar(b, fr_size(b, INT64_MAX));
  fr_value positions = fr_windows_of(b, fr_flat_positions(b, &x->shape), window, none);
  fr_value first = pool(b, fr_minimum, fr_select(b, is_top, positions, none), window);
  fr_value is_found = fr_lt(b, first, none);
  fr_value flat = fr_as_line(b, labels, 1, 0);
  return fr_keep_where(b, is_found, fr_take(b, flat, 0, fr_keep_where(b, is_found, first, 0)), -1);
}

fr_value fr_average_pool(fr_builder *b, fr_value x, const fr_window *window, bool counts_padding) {
  fr_value zero = fr_number(b, x->dtype, 0), one = fr_number(b, x->dtype, 1);
  fr_value windows = fr_windows_of(b, x, window, zero);
  bool is_padded = false;
  for (int k = 0; k < window->rank; k++)
    is_padded |= !fr_is(window->before[k], 0) || !fr_is(window->after[k], 0);
  if (!window->rounds_up && (counts_padding || !is_padded))
    return pool(b, fr_mean, windows, window);
  fr_shape plane = x->shape;
  plane.dim[0] = plane.dim[1] = fr_size(b, 1);
  fr_value ones =
      windows_of(b, fr_broadcast(b, one, &plane), window, counts_padding ? one : zero, zero);
  fr_value counts = pool(b, fr_sum, ones, window);
  return fr_div(b, pool(b, fr_sum, windows, window), counts);
}

fr_value fr_lp_pool(fr_builder *b, fr_value x, const fr_window *window, double p) {
  fr_value windows = fr_windows_of(b, x, window, fr_number(b, x->dtype, 0));
  return fr_drop_axes(b, fr_lp_norm(b, windows, window_axes(window), p), window_axes(window));
}

fr_value fr_overlap_add(fr_builder *b, fr_value windows, const fr_window *window,
                        const fr_expr *sizes) {
  if (!fr_need_rank(b, windows, 2 + 2 * window->rank, FR_MAX_RANK, "the input")) return b->poison;
  fr_shape padded = {0};
  fr_add_dims(b, &padded, &windows->shape, 0, 2);
  for (int k = 0; k < window->rank; k++)
    fr_add_dim(b, &padded, fr_plus(fr_plus(sizes[k], window->before[k]), window->after[k]));
  fr_expr map[FR_MAX_RANK];
  map_windows(&windows->shape, window, map);
  fr_value zeros = fr_broadcast(b, fr_number(b, windows->dtype, 0), &padded);
  fr_value image = fr_scatter(b, zeros, windows, map, NULL, FR_COMBINE_ADD);
  for (int k = 0; k < window->rank; k++)
    image = fr_span(b, image, 2 + k, window->before[k], sizes[k]);
  return image;
}
