// singular.c: Jacobi's method. Pairs of rows are rotated until all are orthogonal, and their
// lengths are then the singular values. Each step treats every row, as a round of a tournament
// does.
#include "ops/singular.h"

#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/loop.h"
#include "ops/reductions.h"
#include "ops/selection.h"
#include "ops/views.h"

// The error squares with each sweep, and about ten suffice for a thousand rows.
enum { SWEEPS = 20 };

// Carries [batch, rows, columns]. Each row meets its mirror, and then all but the first move up.
static fr_value rotate_rows(fr_builder *b, void *state, fr_value number, const fr_value *x,
                            fr_value *next) {
  (void)state;
  (void)number;
  fr_expr count = fr_dim(b, *x, 1), map[FR_MAX_RANK];
  fr_value rows = fr_positions(b, 3, 1, count), partner = fr_flip(b, *x, 1);
  fr_value own = fr_sum_of_squares(b, *x, fr_only_axis(2));
  fr_value gap = fr_sub(b, fr_flip(b, own, 1), own), is_first = fr_lt(b, rows, fr_flip(b, rows, 1));
  fr_value is_shorter = fr_number_with(b, FR_LT, 0, gap);
  is_shorter = fr_select(b, fr_with_number(b, FR_EQ, gap, 0), is_first, is_shorter);
  fr_value overlap = fr_scale(b, fr_sum(b, fr_mul(b, *x, partner), fr_only_axis(2)), 2);
  overlap = fr_select(b, is_shorter, overlap, fr_neg(b, overlap));
  fr_value angle = fr_scale(b, fr_binary(b, FR_ATAN2, overlap, fr_abs(b, gap)), 0.5);
  fr_value y = fr_mul(b, fr_unary(b, FR_COS, angle), *x);
  y = fr_sub(b, y, fr_mul(b, fr_unary(b, FR_SIN, angle), partner));
  if (b->status != FR_OK) return NULL;
  fr_identity_index(&y->shape, map);
  map[1] = fr_least(fr_plus(fr_modulo(map[1], fr_greatest(fr_minus(count, 1), 1)), 1),
                    fr_times(fr_minus(count, 1), fr_at_least(map[1], 1)));
  *next = fr_view(b, y, &y->shape, map);
  return NULL;
}

fr_value fr_singular_values(fr_builder *b, fr_value x) {
  fr_need_float(b, x);
  if (!fr_need_rank(b, x, 2, FR_MAX_RANK, "the input")) return b->poison;
  int batch = x->shape.rank - 2;
  if (fr_likely(fr_dim(b, x, -2)) > fr_likely(fr_dim(b, x, -1))) x = fr_transpose_matrices(b, x);
  fr_expr rows = fr_dim(b, x, -2), zero = fr_size(b, 0);
  fr_shape shape = {0};
  fr_add_dims(b, &shape, &x->shape, 0, batch);
  fr_add_dim(b, &shape, fr_least(rows, fr_dim(b, x, -1)));
  if (fr_is_empty(&shape)) return fr_broadcast(b, fr_number(b, x->dtype, 0), &shape);

  fr_value matrices = fr_merge_axes(b, fr_cast(b, x, FR_F64), 0, batch), last = NULL;
  fr_expr before[] = {zero, zero, zero}, after[] = {zero, fr_modulo(rows, 2), zero};
  matrices = fr_pad(b, matrices, before, after, fr_number(b, FR_F64, 0));
  fr_loop loop = {fr_times(rows, SWEEPS), NULL, &matrices, 1, 0, rotate_rows, NULL};
  if (b->status != FR_OK) return b->poison;
  fr_build_loop(b, &loop, &last);
  fr_value lengths = fr_l2_norm(b, last, fr_only_axis(2));
  fr_value order = fr_top_positions(b, lengths, 1, shape.dim[batch], FR_COMBINE_MAX);
  return fr_cast(b, fr_reshape(b, fr_take_along(b, lengths, 1, order), &shape), x->dtype);
}
