// deform.c: samples the input at every tap of every place, and multiplies that by the weights.
#include "ops/deform.h"

#include "ops/norms.h"
#include "ops/resample.h"
#include "ops/views.h"

// Where each tap of each place lies along spatial axis k before it is moved: [taps, places].
static fr_value regular_grid(fr_builder *b, const fr_window *window, const fr_shape *taps,
                             const fr_shape *places, int k) {
  fr_shape shape = {2, {fr_shape_count(b->pool, taps)}};
  shape.dim[1] = fr_shape_count(b->pool, places);
  fr_expr tap[FR_MAX_RANK], place[FR_MAX_RANK];
  fr_unflatten_index(taps, fr_axis(0, shape.dim[0]), tap);
  fr_unflatten_index(places, fr_axis(1, shape.dim[1]), place);
  fr_expr start = fr_minus(fr_times(place[k], window->stride[k]), window->before[k]);
  return fr_iota(b, &shape, fr_plus(start, fr_times(tap[k], window->dilation[k])));
}

// From [batch, groups * taps * parts, places...] to [batch * groups, 1, taps, parts, places].
static fr_value by_tap(fr_builder *b, fr_value x, const fr_shape *result, fr_expr groups,
                       fr_expr taps, int parts) {
  fr_shape given = *result, shape = {5, {fr_times(result->dim[0], groups), fr_size(b, 1), taps}};
  given.dim[1] = fr_times(fr_times(groups, taps), parts);
  shape.dim[3] = fr_size(b, parts);
  shape.dim[4] = fr_size_of_axes(b->pool, result, 2, result->rank);
  return fr_reshape(b, fr_conform(b, x, &given), &shape);
}

fr_value fr_deformable_convolution(fr_builder *b, fr_value x, fr_value weights, fr_value bias,
                                   const fr_window *window, int64_t groups,
                                   const fr_deformation *by) {
  int rank = window->rank;
  fr_need_rank(b, x, 2 + rank, 2 + rank, "the input");
  if (!fr_need_rank(b, weights, 2 + rank, 2 + rank, "the weights")) return b->poison;
  fr_shape taps = {0}, places = {0}, result = {2, {x->shape.dim[0], weights->shape.dim[0]}};
  fr_add_dims(b, &taps, &weights->shape, 2, 2 + rank);
  for (int k = 0; k < rank; k++)
    fr_add_dim(b, &places, fr_window_count(b, window, k, x->shape.dim[2 + k]));
  fr_add_dims(b, &result, &places, 0, rank);
  fr_expr tap_count = fr_shape_count(b->pool, &taps);

  fr_value images = fr_merge_axes(b, fr_split_axis(b, x, 1, by->groups), 0, 2);
  fr_value offsets = by_tap(b, by->offsets, &result, by->groups, tap_count, rank);
  fr_value coordinates[FR_MAX_SPATIAL];
  for (int k = 0; k < rank; k++) {
    fr_value regular = fr_cast(b, regular_grid(b, window, &taps, &places, k), offsets->dtype);
    coordinates[k] = fr_add(b, regular, fr_pick(b, offsets, 3, fr_size(b, k)));
  }
  fr_value columns = fr_sample(b, images, coordinates, &(fr_sampling){.method = FR_LINEAR});
  if (by->mask) {
    fr_value mask = by_tap(b, by->mask, &result, by->groups, tap_count, 1);
    columns = fr_mul(b, columns, fr_drop_axes(b, mask, fr_only_axis(3)));
  }

  fr_value filters =
      fr_split_axis(b, fr_merge_axes(b, weights, 1, 2 + rank), 0, fr_size(b, groups));
  fr_shape grouped = {4, {result.dim[0], fr_size(b, groups), fr_dim(b, filters, 2)}};
  grouped.dim[3] = fr_dim(b, columns, 3);
  fr_value y = fr_reshape(b, fr_matmul(b, filters, fr_reshape(b, columns, &grouped)), &result);
  return fr_scale_and_bias(b, y, NULL, fr_per_channel(b, bias, y));
}
