// reductions.c: each is FR_REDUCE or FR_SCAN between elementwise formulas.
#include "ops/reductions.h"

#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/loop.h"
#include "ops/views.h"

#include <math.h>

static fr_value reduce_any(fr_builder *b, fr_value x, fr_axes axes, fr_combine combine) {
  return axes ? fr_reduce(b, x, axes, combine) : x;
}

fr_value fr_sum(fr_builder *b, fr_value x, fr_axes axes) {
  return reduce_any(b, x, axes, FR_COMBINE_ADD);
}

fr_value fr_product(fr_builder *b, fr_value x, fr_axes axes) {
  return reduce_any(b, x, axes, FR_COMBINE_MUL);
}

fr_value fr_minimum(fr_builder *b, fr_value x, fr_axes axes) {
  return reduce_any(b, x, axes, FR_COMBINE_MIN);
}

fr_value fr_maximum(fr_builder *b, fr_value x, fr_axes axes) {
  return reduce_any(b, x, axes, FR_COMBINE_MAX);
}

// Integers go through f64 where a formula needs floats, and the result is cast back.
static fr_value as_float(fr_builder *b, fr_value x) {
  return fr_is_float(x->dtype) ? x : fr_cast(b, x, FR_F64);
}

fr_value fr_mean(fr_builder *b, fr_value x, fr_axes axes) {
  fr_expr count = fr_size(b, 1);
  for (int k = 0; k < x->shape.rank; k++)
    if (fr_has_axis(axes, k)) count = fr_times(count, x->shape.dim[k]);
  fr_value sum = fr_sum(b, as_float(b, x), axes);
  return fr_cast(b, fr_div(b, sum, fr_size_as(b, count, sum->dtype)), x->dtype);
}

fr_value fr_sum_of_squares(fr_builder *b, fr_value x, fr_axes axes) {
  return fr_sum(b, fr_square(b, x), axes);
}

fr_value fr_l1_norm(fr_builder *b, fr_value x, fr_axes axes) {
  return fr_sum(b, fr_abs(b, x), axes);
}

fr_value fr_l2_norm(fr_builder *b, fr_value x, fr_axes axes) {
  return fr_cast(b, fr_sqrt(b, fr_sum_of_squares(b, as_float(b, x), axes)), x->dtype);
}

fr_value fr_lp_norm(fr_builder *b, fr_value x, fr_axes axes, double p) {
  if (p <= 0) return fr_reject(b, FR_INVALID, "p must be positive");
  if (p == 1) return fr_l1_norm(b, x, axes);
  if (p == 2) return fr_l2_norm(b, x, axes);
  fr_value powers = fr_with_number(b, FR_POW, fr_abs(b, as_float(b, x)), p);
  return fr_cast(b, fr_with_number(b, FR_POW, fr_sum(b, powers, axes), 1 / p), x->dtype);
}

fr_value fr_vector_norm(fr_builder *b, fr_value x, fr_axes axes, double p) {
  if (isinf(p)) return (p > 0 ? fr_maximum : fr_minimum)(b, fr_abs(b, x), axes);
  if (p == 0) return fr_sum(b, fr_cast(b, fr_cast(b, x, FR_BOOL), x->dtype), axes);
  if (p > 0) return fr_lp_norm(b, x, axes, p);
  return fr_reciprocal(b, fr_lp_norm(b, fr_reciprocal(b, x), axes, -p));
}

fr_value fr_log_sum(fr_builder *b, fr_value x, fr_axes axes) {
  return fr_cast(b, fr_log(b, fr_sum(b, as_float(b, x), axes)), x->dtype);
}

// m + log(sum(exp(x - m))), where m is the greatest element, or 0 if that is not finite.
fr_value fr_log_sum_exp(fr_builder *b, fr_value x, fr_axes axes) {
  fr_value real = as_float(b, x), top = fr_maximum(b, real, axes);
  fr_value m = fr_keep_where(b, fr_with_number(b, FR_LT, fr_abs(b, top), INFINITY), top, 0);
  return fr_cast(b, fr_add(b, m, fr_log_sum(b, fr_exp(b, fr_sub(b, real, m)), axes)), x->dtype);
}

// Each axis becomes two, one to keep and one to reduce. The run gives one of them the axis's size,
// and the other size 1.
fr_value fr_reduce_listed(fr_builder *b, fr_reduction *reduce, fr_value x, fr_sizes axes) {
  fr_axes known, reduced = 0;
  if (fr_known_axes(axes, &known)) return reduce(b, x, known);
  fr_shape pairs = {0};
  fr_expr one = fr_size(b, 1), map[FR_MAX_RANK];
  for (int k = 0; k < x->shape.rank && b->status == FR_OK; k++) {
    fr_expr is_listed = fr_lists_axis(b, axes, k), size = x->shape.dim[k];
    fr_expr kept = fr_checked_size(b, fr_choose(is_listed, one, size));
    fr_expr summed = fr_checked_size(b, fr_choose(is_listed, size, one));
    fr_add_dim(b, &pairs, kept);
    fr_add_dim(b, &pairs, summed);
    fr_expr outer = fr_axis(2 * k, kept);
    map[k] = fr_plus(outer, fr_axis(2 * k + 1, summed));
    reduced |= fr_only_axis(2 * k + 1);
  }
  if (b->status != FR_OK) return b->poison;
  return fr_drop_axes(b, reduce(b, fr_view(b, x, &pairs, map), reduced), reduced);
}

fr_value fr_position_of_extreme(fr_builder *b, fr_value x, int axis, fr_combine extreme,
                                bool takes_last) {
  fr_expr size = fr_dim(b, x, axis);
  fr_require(b, fr_at_least(size, 1), "an empty axis has no least or greatest element", NULL, NULL);
  fr_value is_extreme = fr_eq(b, x, fr_reduce(b, x, fr_only_axis(axis), extreme));
  if (fr_is_float(x->dtype)) is_extreme = fr_or(b, is_extreme, fr_is_nan(b, x));
  fr_value positions = fr_positions(b, x->shape.rank, axis, size);
  fr_value candidates = fr_keep_where(b, is_extreme, positions, takes_last ? -1 : FR_MAX_SIZE);
  return (takes_last ? fr_maximum : fr_minimum)(b, candidates, fr_only_axis(axis));
}

static fr_value accumulate_along(fr_builder *b, fr_value x, int axis, fr_combine combine,
                                 bool is_exclusive, bool is_reversed) {
  fr_expr size = fr_dim(b, x, axis);
  if (is_reversed) x = fr_flip(b, x, axis);
  if (is_exclusive) {
    fr_expr before[FR_MAX_RANK], after[FR_MAX_RANK];
    for (int k = 0; k < FR_MAX_RANK; k++) {
      before[k] = fr_size(b, k == axis);
      after[k] = fr_size(b, 0);
    }
    x = fr_pad(b, x, before, after, fr_integer(b, x->dtype, combine == FR_COMBINE_MUL));
    x = fr_span(b, x, axis, fr_size(b, 0), size);
  }
  x = fr_scan(b, x, axis, combine);
  return is_reversed ? fr_flip(b, x, axis) : x;
}

fr_value fr_accumulate(fr_builder *b, fr_value x, fr_expr axis, fr_combine combine,
                       bool is_exclusive, bool is_reversed) {
  fr_sizes axes = fr_normal_axes(b, (fr_sizes){&axis, 1}, x->shape.rank);
  if (b->status != FR_OK) return b->poison;
  axis = axes.at[0];
  if (fr_is_constant(axis))
    return accumulate_along(b, x, (int)axis->constant, combine, is_exclusive, is_reversed);
  // Whichever axis it is becomes the middle one of three.
  fr_expr one = fr_size(b, 1), sizes[] = {one, one, one};
  for (int k = 0; k < x->shape.rank; k++) {
    const fr_expr *dim = x->shape.dim;
    fr_expr is_axis = fr_equal(axis, k);
    sizes[0] = fr_choose(is_axis, fr_size_of_axes(b->pool, &x->shape, 0, k), sizes[0]);
    sizes[1] = fr_choose(is_axis, dim[k], sizes[1]);
    sizes[2] =
        fr_choose(is_axis, fr_size_of_axes(b->pool, &x->shape, k + 1, x->shape.rank), sizes[2]);
  }
  fr_shape three = fr_shape_of_sizes(b, (fr_sizes){sizes, 3});
  fr_value folded = fr_reshape(b, x, &three);
  return fr_reshape(b, accumulate_along(b, folded, 1, combine, is_exclusive, is_reversed),
                    &x->shape);
}

// Before step s each element covers the 2^s that end at it, and afterwards twice as many.
static fr_value double_reach(fr_builder *b, void *axis, fr_value number, const fr_value *x,
                             fr_value *next) {
  int along = *(const int *)axis;
  fr_expr size = fr_dim(b, *x, along);
  fr_value reach = fr_number_with(b, FR_SHL, 1, number);
  fr_value places = fr_sub(b, fr_positions(b, 1, 0, size), reach);
  fr_value is_inside = fr_as_line(b, fr_number_with(b, FR_LE, 0, places), (*x)->shape.rank, along);
  fr_value earlier = fr_take(b, *x, along, fr_with_number(b, FR_MAX, places, 0));
  earlier = fr_keep_where(b, is_inside, earlier, -INFINITY);
  fr_value top = fr_max(b, *x, earlier), gap = fr_sub(b, fr_min(b, *x, earlier), top);
  fr_value sum = fr_add(b, top, fr_unary(b, FR_LOG1P, fr_exp(b, gap)));
  *next = fr_select(b, fr_with_number(b, FR_LT, fr_abs(b, top), INFINITY), sum, top);
  fr_value doubled = fr_add(b, reach, reach);
  return fr_lt(b, doubled, fr_size_scalar(b, size));
}

fr_value fr_log_cumulative_sum_exp(fr_builder *b, fr_value x, int axis) {
  if (!fr_need_float(b, x)) return b->poison;
  fr_value result;
  fr_build_loop(b, &(fr_loop){NULL, NULL, &x, 1, 0, double_reach, &axis}, &result);
  return result;
}
