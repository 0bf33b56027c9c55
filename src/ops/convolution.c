// convolution.c: both directions of convolution, as one channels-last FR_CONV between views.
#include "ops/arithmetic.h"
#include "ops/norms.h"
#include "ops/windows.h"

static bool check_operands(fr_builder *b, fr_value x, fr_value weights, const fr_window *window,
                           int64_t groups) {
  if (groups < 1 || groups > INT32_MAX) fr_reject(b, FR_INVALID, "the number of groups is invalid");
  fr_need_rank(b, x, 2 + window->rank, 2 + window->rank, "the input");
  return fr_need_rank(b, weights, 2 + window->rank, 2 + window->rank, "the weights");
}

static fr_value add_bias(fr_builder *b, fr_value y, fr_value bias) {
  return bias ? fr_add(b, y, fr_per_channel(b, bias, y)) : y;
}

fr_value fr_convolution(fr_builder *b, fr_value x, fr_value weights, fr_value bias,
                        const fr_window *window, int64_t groups) {
  if (!check_operands(b, x, weights, window, groups)) return b->poison;
  fr_conv_geometry geometry = {.groups = (int)groups};
  for (int k = 0; k < window->rank; k++) {
    geometry.stride[k] = window->stride[k];
    geometry.dilation[k] = window->dilation[k];
    geometry.before[k] = window->before[k];
  }
  x = fr_move_axis(b, x, 1, -1);
  weights = fr_move_axis(b, fr_move_axis(b, weights, 1, -1), 0, -1);
  fr_value y = fr_conv(b, x, weights, &geometry, window->after);
  return add_bias(b, fr_move_axis(b, y, -1, 1), bias);
}

// Along an axis with stride s, the outputs q s + r of one phase r are an ordinary convolution of
// the input with the taps r, r + s, r + 2 s... of the window. So one convolution computes all
// phases, as more channels, and nothing is multiplied by the zeros between the inputs.
typedef struct {
  fr_window taps;                // of that convolution
  fr_expr size[FR_MAX_SPATIAL];  // of the result
  fr_expr first[FR_MAX_SPATIAL]; // q s + r for the result's first element
} phase_plan;

static void plan_axis(fr_builder *b, const fr_window *window, int k, fr_expr size,
                      phase_plan *plan) {
  int64_t stride = window->stride[k];
  fr_window *taps = &plan->taps;
  fr_expr span = fr_window_span(window, k);
  fr_expr whole = fr_plus(fr_times(fr_minus(size, 1), stride), span);
  fr_expr lead = fr_over_up(fr_greatest(fr_times(window->before[k], -1), 0), stride);
  plan->size[k] =
      fr_checked_size(b, fr_minus(fr_minus(whole, window->before[k]), window->after[k]));
  plan->first[k] = fr_plus(window->before[k], fr_times(lead, stride));
  taps->stride[k] = 1;
  taps->dilation[k] = stride == 1 ? window->dilation[k] : 1;
  taps->size[k] = stride == 1 ? window->size[k] : fr_over_up(span, stride);
  taps->before[k] = fr_plus(fr_minus(fr_window_span(taps, k), 1), lead);
  fr_expr steps = fr_over_up(fr_plus(plan->first[k], plan->size[k]), stride);
  taps->after[k] = fr_greatest(fr_minus(fr_minus(steps, lead), size), 0);
}

// [groups * phases * outputs, channels, taps...], with 0 where a phase has no such tap.
static fr_value weights_by_phase(fr_builder *b, fr_value weights, const fr_window *window,
                                 const fr_window *taps, int64_t groups) {
  int rank = window->rank;
  fr_value grouped = fr_split_axis(b, weights, 0, fr_size(b, groups));
  if (b->status != FR_OK) return b->poison;
  fr_shape shape = {1, {grouped->shape.dim[0]}};
  for (int k = 0; k < rank; k++) fr_add_dim(b, &shape, fr_size(b, window->stride[k]));
  fr_add_dim(b, &shape, grouped->shape.dim[2]);
  fr_add_dim(b, &shape, grouped->shape.dim[1]);
  for (int k = 0; k < rank; k++) fr_add_dim(b, &shape, taps->size[k]);

  fr_expr index[FR_MAX_RANK], exists = fr_size(b, 1);
  fr_identity_index(&shape, index);
  fr_expr map[FR_MAX_RANK] = {index[0], index[rank + 2], index[rank + 1]};
  for (int k = 0; k < rank; k++) {
    fr_expr back = fr_minus(fr_minus(taps->size[k], 1), index[rank + 3 + k]);
    fr_expr offset = fr_plus(fr_times(back, window->stride[k] * taps->dilation[k]), index[1 + k]);
    fr_expr tap = fr_over(offset, window->dilation[k]), last = fr_minus(window->size[k], 1);
    exists = fr_times(exists, fr_equal(fr_modulo(offset, window->dilation[k]), 0));
    exists = fr_times(exists, fr_at_least(last, tap));
    map[3 + k] = fr_least(tap, last);
  }
  fr_value spread = fr_view(b, grouped, &shape, map);
  if (!fr_is(exists, 1))
    spread = fr_keep_where(b, fr_cast(b, fr_iota(b, &shape, exists), FR_BOOL), spread, 0);
  return fr_merge_axes(b, spread, 0, rank + 2);
}

fr_value fr_transposed_convolution(fr_builder *b, fr_value x, fr_value weights, fr_value bias,
                                   const fr_window *window, int64_t groups) {
  if (!check_operands(b, x, weights, window, groups)) return b->poison;
  phase_plan plan = {.taps.rank = window->rank};
  for (int k = 0; k < window->rank; k++) plan_axis(b, window, k, x->shape.dim[2 + k], &plan);
  fr_value by_phase = weights_by_phase(b, weights, window, &plan.taps, groups);
  fr_value phases = fr_convolution(b, x, by_phase, NULL, &plan.taps, groups);

  fr_expr outputs = weights->shape.dim[1]; // of one group
  fr_shape shape = {2, {x->shape.dim[0], fr_times(outputs, groups)}};
  for (int k = 0; k < window->rank; k++) fr_add_dim(b, &shape, plan.size[k]);
  fr_expr map[FR_MAX_RANK];
  fr_identity_index(&shape, map);
  fr_expr block = fr_over(map[1], outputs);
  for (int k = 0; k < window->rank; k++) {
    fr_expr position = fr_plus(map[2 + k], plan.first[k]);
    block = fr_plus(fr_times(block, window->stride[k]), fr_modulo(position, window->stride[k]));
    map[2 + k] = fr_over(position, window->stride[k]);
  }
  map[1] = fr_plus(fr_times(block, outputs), fr_modulo(map[1], outputs));
  return add_bias(b, fr_view(b, phases, &shape, map), bias);
}
