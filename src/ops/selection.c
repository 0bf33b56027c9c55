// selection.c: a few elements are picked one by one, and anything more is sorted.
#include "ops/selection.h"

#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/loop.h"
#include "ops/reductions.h"
#include "ops/sort.h"
#include "ops/views.h"

#include <math.h>

// Each pick reads every element twice. Past this many, a whole sort reads fewer.
enum { MOST_PICKS = 256 };

// ---- The best elements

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

static fr_value is_better(fr_builder *b, void *state, const fr_value *left, const fr_value *right) {
  const ranking *r = state;
  return (r->extreme == FR_COMBINE_MAX ? fr_greater : fr_lt)(b, *left, *right);
}

fr_value fr_top_positions(fr_builder *b, fr_value x, int axis, fr_expr count, fr_combine extreme) {
  fr_expr size = fr_dim(b, x, axis);
  fr_require(b, fr_at_least(size, count), "cannot choose {} elements from {}", count, size);
  if (fr_is_float(x->dtype)) x = fr_fill_where(b, fr_is_nan(b, x), x, INFINITY);
  ranking r = {x, axis, extreme};
  if (count->high > MOST_PICKS) {
    fr_value sorted = fr_sorted_positions(b, &(fr_ordering){&x, 1, is_better, &r}, axis);
    return fr_span(b, sorted, axis, fr_size(b, 0), count);
  }
  fr_shape shape = x->shape;
  shape.dim[axis] = fr_size(b, 1);
  fr_combine opposite = extreme == FR_COMBINE_MAX ? FR_COMBINE_MIN : FR_COMBINE_MAX;
  fr_value initial[2], results[3];
  initial[0] = fr_broadcast(b, fr_combine_identity(b, opposite, x->dtype), &shape);
  initial[1] = fr_broadcast(b, fr_integer(b, FR_I64, -1), &shape);

  fr_build_loop(b, &(fr_loop){count, NULL, initial, 2, 1, choose_next, &r}, results);
  return fr_move_axis(b, results[2], 0, axis);
}

// ---- Distinct slices

static fr_value is_less(fr_builder *b, fr_value x, fr_value y) {
  fr_value is_number = fr_eq(b, x, x);
  return fr_and(b, is_number, fr_not(b, fr_le(b, y, x)));
}

// `state` points at a matrix, and the keys are numbers of its rows. The first column in which two
// rows differ decides.
static fr_value row_precedes(fr_builder *b, void *state, const fr_value *left,
                             const fr_value *right) {
  fr_value rows = *(const fr_value *)state, x = fr_take(b, rows, 0, *left),
           y = fr_take(b, rows, 0, *right);
  fr_axes across = fr_only_axis(1);
  fr_value columns = fr_positions(b, 2, 1, fr_dim(b, rows, 1));
  fr_value first_less =
      fr_minimum(b, fr_keep_where(b, is_less(b, x, y), columns, FR_MAX_SIZE), across);
  fr_value first_more =
      fr_minimum(b, fr_keep_where(b, is_less(b, y, x), columns, FR_MAX_SIZE), across);
  return fr_drop_axes(b, fr_lt(b, first_less, first_more), across);
}

// The vector whose element order[i] is x[i].
static fr_value unsort(fr_builder *b, fr_value x, fr_value order) {
  return fr_put_along(b, x, 0, order, x, FR_COMBINE_REPLACE);
}

static fr_distinct by_first_occurrence(fr_builder *b, fr_distinct found) {
  ranking least = {.extreme = FR_COMBINE_MIN};
  fr_value order = fr_sorted_positions(b, &(fr_ordering){&found.firsts, 1, is_better, &least}, 0);
  fr_value numbers = unsort(b, fr_positions(b, 1, 0, fr_dim(b, order, 0)), order);
  found.firsts = fr_take(b, found.firsts, 0, order);
  found.counts = fr_take(b, found.counts, 0, order);
  found.groups = fr_take(b, numbers, 0, found.groups);
  return found;
}

fr_distinct fr_distinct_slices(fr_builder *b, fr_value x, int axis, bool is_sorted) {
  fr_value rows = fr_merge_axes(b, fr_move_axis(b, x, axis, 0), 1, x->shape.rank);
  if (rows->dtype == FR_BOOL) rows = fr_cast(b, rows, FR_U8);
  fr_value places = fr_positions(b, 1, 0, fr_dim(b, rows, 0));
  fr_value order =
      fr_sorted_positions(b, &(fr_ordering){&places, 1, row_precedes, (void *)&rows}, 0);
  fr_value before = fr_take(b, order, 0, fr_with_number(b, FR_MAX, fr_shift(b, places, -1), 0));
  fr_value is_new = row_precedes(b, (void *)&rows, &before, &order);
  is_new = fr_or(b, is_new, fr_with_number(b, FR_EQ, places, 0));
  fr_value groups = fr_shift(b, fr_scan(b, fr_cast(b, is_new, FR_I64), 0, FR_COMBINE_ADD), -1);

  fr_distinct found = {.firsts = fr_take(b, order, 0, fr_nonzero_positions(b, is_new))};
  fr_value zeros = fr_broadcast(b, fr_integer(b, FR_I64, 0), &found.firsts->shape);
  fr_value ones = fr_broadcast(b, fr_integer(b, FR_I64, 1), &groups->shape);
  found.counts = fr_put_along(b, zeros, 0, groups, ones, FR_COMBINE_ADD);
  found.groups = unsort(b, groups, order);
  return is_sorted ? found : by_first_occurrence(b, found);
}
