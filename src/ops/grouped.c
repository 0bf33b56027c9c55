// grouped.c: a loop with one product for each group that has rows, so the code does not grow with
// the number of groups, and a matrix that no row needs is never read.
#include "ops/grouped.h"

#include "ops/loop.h"
#include "ops/reductions.h"
#include "ops/views.h"

typedef struct {
  fr_value rows, matrices, ends, last_end;
} groups;

enum { START, PRODUCTS, CARRIED_COUNT };

static fr_value multiply_group(fr_builder *b, void *state, fr_value number, const fr_value *carried,
                               fr_value *results) {
  (void)number;
  const groups *all = state;
  fr_value is_done = fr_cast(b, fr_le(b, all->ends, carried[START]), FR_I64);
  fr_expr group = fr_checked_size(b, fr_scalar_as_size(b, fr_sum(b, is_done, fr_only_axis(0))));
  results[START] = fr_pick(b, all->ends, 0, group);
  fr_expr start = fr_checked_size(b, fr_scalar_as_size(b, carried[START]));
  fr_expr count = fr_checked_size(b, fr_minus(fr_scalar_as_size(b, results[START]), start));
  fr_value rows = fr_span(b, all->rows, 0, start, count);
  fr_value products = fr_matmul(b, rows, fr_pick(b, all->matrices, 0, group));
  fr_expr map[] = {fr_plus(start, fr_axis(0, count)), fr_axis(1, fr_dim(b, products, 1))};
  results[PRODUCTS] = fr_scatter(b, carried[PRODUCTS], products, map, NULL, FR_COMBINE_REPLACE);
  return fr_lt(b, results[START], all->last_end);
}

fr_value fr_grouped_product(fr_builder *b, fr_value rows, fr_value matrices, fr_value ends) {
  fr_need_rank(b, rows, 2, 2, "the rows");
  fr_need_rank(b, matrices, 3, 3, "the matrices");
  if (!fr_need_rank(b, ends, 1, 1, "the ends of the groups")) return b->poison;
  fr_expr count = fr_dim(b, matrices, 0);
  groups all = {.rows = rows, .matrices = matrices};
  all.ends = fr_conform(b, fr_cast(b, ends, FR_I64), &(fr_shape){1, {count}});
  all.last_end = fr_as_scalar(b, fr_maximum(b, all.ends, fr_only_axis(0)));
  fr_shape shape = {2, {fr_dim(b, rows, 0), fr_dim(b, matrices, 2)}};
  fr_value initial[CARRIED_COUNT], results[CARRIED_COUNT];
  initial[START] = fr_integer(b, FR_I64, 0);
  initial[PRODUCTS] = fr_broadcast(b, fr_integer(b, rows->dtype, 0), &shape);
  fr_value starts = fr_lt(b, initial[START], all.last_end);
  fr_build_loop(b, &(fr_loop){count, starts, initial, CARRIED_COUNT, 0, multiply_group, &all},
                results);
  return results[PRODUCTS];
}
