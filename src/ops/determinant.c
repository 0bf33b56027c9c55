// determinant.c: one loop over the columns serves all matrices, with partial pivoting.
#include "ops/determinant.h"

#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/loop.h"
#include "ops/reductions.h"

// Carries [batch, n, n]. Clears column `k` below the diagonal, and yields the pivots.
static fr_value eliminate(fr_builder *b, void *state, fr_value k, const fr_value *matrices,
                          fr_value *next) {
  (void)state;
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
  next[0] = fr_select(b, fr_lt(b, k, rows), cleared, swapped);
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
