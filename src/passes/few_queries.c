// few_queries.c: packing costs about as much as reading the keys and values in place for several
// queries. Where the queries are as many as the keys, it is never a large part of the work.
#include "passes/few_queries.h"

#include "graph/builder.h"
#include "graph/prove.h"

enum { MOST_QUERIES = 8 };

// Whether a step along the axis is a step of one element in the memory that `x` is read from.
static bool is_contiguous(fr_value x, int axis) {
  if (fr_is(x->shape.dim[axis], 1)) return true;
  if (x->op == FR_CAST) return is_contiguous(x->in[0], axis);
  if (x->op != FR_VIEW) return axis == x->shape.rank - 1;
  int source = -1;
  for (int k = 0; k < x->in[0]->shape.rank; k++) {
    fr_expr index = x->is.map[k]->kind == FR_EXPR_WITHIN ? x->is.map[k]->a : x->is.map[k];
    if (!fr_has_axis(fr_axes_in(index), axis)) continue;
    fr_expr step = fr_slope(index, fr_axis(axis, x->shape.dim[axis]));
    if (source >= 0 || !step || !fr_is(step, 1)) return false;
    source = k;
  }
  return source >= 0 && is_contiguous(x->in[0], source);
}

fr_expr fr_has_few_queries(const fr_node *attention) {
  int last = attention->shape.rank - 1;
  fr_value key = attention->in[FR_KEY], value = attention->in[FR_VALUE];
  fr_expr queries = attention->shape.dim[last - 1], never = fr_int(queries->pool, 0);
  bool packs_once = key->is_fixed && value->is_fixed;
  if (packs_once || !is_contiguous(key, last) || !is_contiguous(value, last)) return never;
  if (!fr_is(queries, 1) && fr_proves(NULL, fr_minus(queries, key->shape.dim[last - 1])))
    return never;
  return fr_at_least(fr_int(queries->pool, MOST_QUERIES), queries);
}
