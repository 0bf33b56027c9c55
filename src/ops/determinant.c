// determinant.c: one loop over the columns serves all matrices, with partial pivoting.
#include "ops/determinant.h"

#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/loop.h"
#include "ops/reductions.h"
#include "ops/views.h"

// Carries [batch, n, n or more]. Clears column `k` below the diagonal, and above it too if `state`
// is not NULL. Yields the pivots.
static fr_value eliminate(fr_builder *b, void *state, fr_value k, const fr_value *matrices,
                          fr_value *next) {
  fr_value rows = fr_positions(b, 3, 1, fr_dim(b, *matrices, 1)), at_k = fr_as_line(b, k, 1, 0);
  fr_value sizes = fr_abs(b, fr_take(b, *matrices, 2, at_k));
  sizes = fr_fill_where(b, fr_lt(b, rows, k), sizes, -1);
  fr_value best = fr_position_of_extreme(b, sizes, 1, FR_COMBINE_MAX, false);
  fr_value order = fr_select(b, fr_eq(b, rows, best), k, rows);
  order = fr_select(b, fr_eq(b, rows, k), best, order);
  fr_value swapped = fr_take_along(b, *matrices, 1, fr_broadcast(b, order, &(*matrices)->shape));

  fr_value row = fr_take(b, swapped, 1, at_k), pivot = fr_take(b, row, 2, at_k);
  fr_value divisor = fr_fill_where(b, fr_with_number(b, FR_EQ, pivot, 0), pivot, 1);
  fr_value factors = fr_div(b, fr_take(b, swapped, 2, at_k), divisor);
  fr_value cleared = fr_sub(b, swapped, fr_mul(b, factors, row));
  fr_value is_cleared = state ? fr_not(b, fr_eq(b, k, rows)) : fr_lt(b, k, rows);
  next[0] = fr_select(b, is_cleared, cleared, swapped);
  fr_value negated = fr_neg(b, pivot);
  next[1] = fr_as_line(b, fr_select(b, fr_eq(b, best, k), pivot, negated), 1, 0);
  return NULL;
}

fr_value fr_signed_pivots(fr_builder *b, fr_value x) {
  fr_need_float(b, x);
  if (!fr_need_rank(b, x, 2, FR_MAX_RANK, "the input")) return b->poison;
  fr_shape shape = x->shape;
  int last = shape.rank - 1;
  fr_expr n = shape.dim[last - 1];
  fr_require(b, fr_equal(n, shape.dim[last]), "a matrix of {} by {} is not square", n,
             shape.dim[last]);
  shape.dim[last] = n;
  fr_value matrices = fr_merge_axes(b, fr_conform(b, x, &shape), 0, last - 1), results[2];
  shape.rank--;
  if (fr_is(n, 0)) return fr_reshape(b, x, &shape);
  fr_build_loop(b, &(fr_loop){n, NULL, &matrices, 1, 1, eliminate, NULL}, results);
  return fr_reshape(b, fr_move_axis(b, results[1], 0, 1), &shape);
}

fr_value fr_determinant(fr_builder *b, fr_value x) {
  fr_value pivots = fr_signed_pivots(b, x);
  if (b->status != FR_OK) return b->poison;
  fr_axes last = fr_only_axis(pivots->shape.rank - 1);
  return fr_drop_axes(b, fr_product(b, pivots, last), last);
}

static fr_value with_batch(fr_builder *b, fr_value x, const fr_shape *batch) {
  fr_shape shape = *batch;
  fr_add_dims(b, &shape, &x->shape, x->shape.rank - 2, x->shape.rank);
  return fr_merge_axes(b, fr_broadcast(b, fr_cast(b, x, FR_F64), &shape), 0, batch->rank);
}

// Clearing both triangles of [a y] leaves a diagonal to divide by. It works in f64.
fr_value fr_solve(fr_builder *b, fr_value a, fr_value y, fr_value *pivots) {
  *pivots = fr_signed_pivots(b, fr_cast(b, a, FR_F64));
  if (!fr_need_rank(b, y, 2, FR_MAX_RANK, "the right side")) return b->poison;
  fr_shape own = {0}, shape = {0};
  fr_add_dims(b, &own, &a->shape, 0, a->shape.rank - 2);
  fr_add_dims(b, &shape, &y->shape, 0, y->shape.rank - 2);
  shape = fr_broadcast_shapes(b, &own, &shape);
  fr_value sides[] = {a, y}, results[2];
  for (int i = 0; i < 2; i++) sides[i] = with_batch(b, sides[i], &shape);
  fr_expr n = fr_dim(b, a, -2), columns = fr_dim(b, y, -1), zero = fr_size(b, 0);
  fr_add_dim(b, &shape, n);
  fr_add_dim(b, &shape, columns);
  fr_value joined = fr_concat(b, sides, 2, 2);
  if (fr_is_empty(&shape) || b->status != FR_OK)
    return fr_broadcast(b, fr_number(b, a->dtype, 0), &shape);
  fr_build_loop(b, &(fr_loop){n, NULL, &joined, 1, 1, eliminate, &shape}, results);
  fr_value diagonal = fr_insert_axis(b, fr_diagonal(b, results[0], 1, 2, zero), 2);
  fr_value x = fr_div(b, fr_span(b, results[0], 2, n, columns), diagonal);
  return fr_cast(b, fr_reshape(b, x, &shape), a->dtype);
}
