// norms.c: their formulas, in the forms that fusion turns into one kernel each.
#include "ops/norms.h"

#include "ops/arithmetic.h"
#include "ops/reductions.h"

// softmax(x) = e / sum(e), where e = exp(x - max(x)). The shift keeps exp from overflowing.
fr_value fr_softmax(fr_builder *b, fr_value x, fr_axes axes) {
  fr_value e = fr_exp(b, fr_sub(b, x, fr_maximum(b, x, axes)));
  return fr_div(b, e, fr_sum(b, e, axes));
}

fr_value fr_log_softmax(fr_builder *b, fr_value x, fr_axes axes) {
  fr_value shifted = fr_sub(b, x, fr_maximum(b, x, axes));
  return fr_sub(b, shifted, fr_log_sum(b, fr_exp(b, shifted), axes));
}

// The mean comes off first, so that a large one does not swamp the variance.
fr_moments fr_moments_of(fr_builder *b, fr_value x, fr_axes axes) {
  fr_value mean = fr_mean(b, x, axes), deviations = fr_sub(b, x, mean);
  return (fr_moments){mean, fr_mean(b, fr_square(b, deviations), axes), deviations};
}

fr_value fr_spread(fr_builder *b, fr_value variance, double epsilon) {
  return fr_sqrt(b, fr_shift(b, variance, epsilon));
}

fr_value fr_standardize(fr_builder *b, fr_value x, fr_axes axes, double epsilon) {
  fr_moments moments = fr_moments_of(b, x, axes);
  return fr_div(b, moments.deviations, fr_spread(b, moments.variance, epsilon));
}

fr_value fr_rms_normalize(fr_builder *b, fr_value x, fr_axes axes, double epsilon) {
  return fr_div(b, x, fr_spread(b, fr_mean(b, fr_square(b, x), axes), epsilon));
}

fr_value fr_group_standardize(fr_builder *b, fr_value x, fr_expr groups, double epsilon) {
  if (!fr_need_rank(b, x, 2, FR_MAX_RANK, "the input")) return b->poison;
  fr_value grouped = fr_split_axis(b, x, 1, groups);
  grouped = fr_standardize(b, grouped, fr_axis_range(2, grouped->shape.rank), epsilon);
  return fr_reshape(b, grouped, &x->shape);
}

static fr_value spread_over(fr_builder *b, fr_value values, fr_value x) {
  return fr_broadcast(b, fr_cast(b, values, x->dtype), &x->shape);
}

fr_value fr_scale_and_bias(fr_builder *b, fr_value x, fr_value scale, fr_value bias) {
  if (scale) x = fr_mul(b, x, spread_over(b, scale, x));
  return bias ? fr_add(b, x, spread_over(b, bias, x)) : x;
}

fr_value fr_per_channel(fr_builder *b, fr_value values, fr_value x) {
  if (!values) return NULL;
  if (!fr_need_rank(b, values, 1, FR_MAX_RANK, "a tensor with a value for each channel"))
    return b->poison;
  fr_shape shape = values->shape;
  fr_expr channels = x->shape.rank > 1 ? x->shape.dim[1] : fr_size(b, 1);
  fr_require(b, fr_equal(shape.dim[0], channels), "there are {} values for {} channels",
             shape.dim[0], channels);
  shape.dim[0] = channels;
  while (shape.rank < x->shape.rank - 1) fr_add_dim(b, &shape, fr_size(b, 1));
  return fr_reshape(b, values, &shape);
}

// x s + t, where s and t do not depend on x.
fr_value fr_batch_norm(fr_builder *b, fr_value x, fr_value mean, fr_value variance, fr_value scale,
                       fr_value bias, double epsilon) {
  fr_value spread = fr_spread(b, fr_cast(b, variance, x->dtype), epsilon);
  fr_value s = fr_div(b, fr_cast(b, scale, x->dtype), spread);
  fr_value moved = fr_mul(b, fr_cast(b, mean, x->dtype), s);
  fr_value t = fr_sub(b, fr_cast(b, bias, x->dtype), moved);
  s = fr_per_channel(b, s, x);
  return fr_scale_and_bias(b, x, s, fr_per_channel(b, t, x));
}

fr_value fr_local_response_norm(fr_builder *b, fr_value x, fr_expr before, fr_expr after,
                                double bias, double alpha, double beta) {
  int rank = x->shape.rank;
  fr_expr ahead[FR_MAX_RANK], behind[FR_MAX_RANK], map[FR_MAX_RANK];
  for (int k = 0; k < FR_MAX_RANK; k++) {
    ahead[k] = k == 1 ? fr_checked_size(b, before) : fr_size(b, 0);
    behind[k] = k == 1 ? fr_checked_size(b, after) : fr_size(b, 0);
  }
  fr_shape shape = x->shape;
  fr_add_dim(b, &shape, fr_plus(fr_plus(ahead[1], behind[1]), 1));
  if (!fr_need_rank(b, x, 2, FR_MAX_RANK, "the input")) return b->poison;
  fr_identity_index(&shape, map);
  map[1] = fr_plus(map[1], map[rank]);
  fr_value squares = fr_square(b, x);
  fr_value padded = fr_pad(b, squares, ahead, behind, fr_number(b, x->dtype, 0));
  fr_value mean = fr_mean(b, fr_view(b, padded, &shape, map), fr_only_axis(rank));
  fr_value base = fr_shift(b, fr_scale(b, fr_drop_axes(b, mean, fr_only_axis(rank)), alpha), bias);
  return fr_div(b, x, fr_with_number(b, FR_POW, base, beta));
}
