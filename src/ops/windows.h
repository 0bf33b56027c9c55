// windows.h: convolution and pooling, on tensors laid out as [batch, channels, space...].
#ifndef FR_OPS_WINDOWS_H
#define FR_OPS_WINDOWS_H

#include "ops/shapes.h"

// How a window slides along each spatial axis. Strides and dilations are positive.
typedef struct {
  int rank;
  fr_expr size[FR_MAX_SPATIAL];
  int64_t stride[FR_MAX_SPATIAL], dilation[FR_MAX_SPATIAL];
  fr_expr before[FR_MAX_SPATIAL], after[FR_MAX_SPATIAL]; // padding
  bool rounds_up; // for pooling: a last window may hang over the far end
} fr_window;

// How far the window reaches along a spatial axis, from its first element to its last.
fr_expr fr_window_span(const fr_window *window, int axis);
// How many places it has along a spatial axis of this size.
fr_expr fr_window_count(fr_builder *b, const fr_window *window, int axis, fr_expr size);

// `weights` is [outputs, channels / groups, window...]. `bias` may be NULL.
fr_value fr_convolution(fr_builder *b, fr_value x, fr_value weights, fr_value bias,
                        const fr_window *window, int64_t groups);
// `weights` is [channels, outputs / groups, window...]. The padding is cut off the result, and
// where it is negative the result grows.
fr_value fr_transposed_convolution(fr_builder *b, fr_value x, fr_value weights, fr_value bias,
                                   const fr_window *window, int64_t groups);

// A view, [batch, channels, places..., window...], of x padded with the scalar `fill`.
fr_value fr_windows_of(fr_builder *b, fr_value x, const fr_window *window, fr_value fill);
fr_value fr_max_pool(fr_builder *b, fr_value x, const fr_window *window);
// The element of `labels`, an i64 tensor of x's shape, where each window has its first maximum.
fr_value fr_max_pool_labels(fr_builder *b, fr_value x, fr_value labels, const fr_window *window);
fr_value fr_average_pool(fr_builder *b, fr_value x, const fr_window *window, bool counts_padding);
fr_value fr_lp_pool(fr_builder *b, fr_value x, const fr_window *window, double p);

// Adds up windows, [batch, channels, places..., window...], into an image with these spatial sizes.
fr_value fr_overlap_add(fr_builder *b, fr_value windows, const fr_window *window,
                        const fr_expr *sizes);

#endif
