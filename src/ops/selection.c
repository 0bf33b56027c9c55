// selection.c: each is a loop whose step is a few reductions.
#include "ops/selection.h"

#include "ops/arithmetic.h"
#include "ops/loop.h"
#include "ops/reductions.h"
#include "ops/views.h"

#include <math.h>

typedef struct {
  fr_value keys;
  int axis;
  fr_combine extreme;
} ranking;

// Carries the last choice's key and position, and finds the best of those that rank after it.
static fr_value choose_next(fr_builder *b, void *state, fr_value number, const fr_value *last,
                            fr_value *next) {
  (void)number;
  const ranking *r = state;
  fr_value keys = r->keys,
           positions = fr_positions(b, keys->shape.rank, r->axis, fr_dim(b, keys, r->axis));
  fr_value is_worse = (r->extreme == FR_COMBINE_MAX ? fr_lt : fr_greater)(b, keys, last[0]);
  fr_value is_tied = fr_eq(b, keys, last[0]);
  fr_value is_left = fr_or(b, is_worse, fr_and(b, is_tied, fr_lt(b, last[1], positions)));
  fr_value left = fr_select(b, is_left, keys, fr_combine_identity(b, r->extreme, keys->dtype));
  next[0] = fr_reduce(b, left, fr_only_axis(r->axis), r->extreme);
  fr_value is_best = fr_and(b, is_left, fr_eq(b, keys, next[0]));
  next[1] = fr_minimum(b, fr_keep_where(b, is_best, positions, FR_MAX_SIZE), fr_only_axis(r->axis));
  next[2] = fr_drop_axes(b, next[1], fr_only_axis(r->axis));
  return NULL;
}

fr_value fr_top_positions(fr_builder *b, fr_value x, int axis, fr_expr count, fr_combine extreme) {
  fr_expr size = fr_dim(b, x, axis);
  fr_require(b, fr_at_least(size, count), "cannot choose {} elements from {}", count, size);
  if (fr_is_float(x->dtype)) x = fr_fill_where(b, fr_is_nan(b, x), x, INFINITY);
  fr_shape shape = x->shape;
  shape.dim[axis] = fr_size(b, 1);
  fr_combine opposite = extreme == FR_COMBINE_MAX ? FR_COMBINE_MIN : FR_COMBINE_MAX;
  fr_value initial[2], results[3];
  initial[0] = fr_broadcast(b, fr_combine_identity(b, opposite, x->dtype), &shape);
  initial[1] = fr_broadcast(b, fr_integer(b, FR_I64, -1), &shape);
  ranking r = {x, axis, extreme};
  fr_build_loop(b, &(fr_loop){count, NULL, initial, 2, 1, choose_next, &r}, results);
  return fr_move_axis(b, results[2], 0, axis);
}
