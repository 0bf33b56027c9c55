// thin_products.c: a matmul packs its right operand, which for a cache that a step has only added
// a row to costs far more than the product. With few rows on the left, such a matmul becomes a sum
// of elementwise products, which reads the cache in place. Exact, but for the order of the sum.
// This serves the attention that is not recognised as such, as with capped scores or sinks.
#include "passes/branch.h"
#include "passes/single_query.h"

enum { MOST_ROWS = 2 };

static bool is_updated_memory(fr_value x) {
  while (x->op == FR_VIEW || x->op == FR_CAST) x = x->in[0];
  return x->op == FR_SCATTER;
}

// `x`, which is [batch..., a, b], spread over `shape`, where those two axes are `first` and
// `second`.
static fr_value spread(fr_builder *b, fr_value x, const fr_shape *shape, int first, int second) {
  fr_expr map[FR_MAX_RANK];
  fr_identity_index(shape, map);
  fr_expr row = map[first], column = map[second];
  map[x->shape.rank - 2] = row;
  map[x->shape.rank - 1] = column;
  return fr_view(b, fr_cast(b, x, fr_compute_dtype(x->dtype)), shape, map);
}

static fr_value multiply(fr_rewriter *r, fr_value old, bool is_thin) {
  if (!is_thin) return fr_rebuild(r, old, NULL);
  fr_builder *b = r->b;
  int rows = old->shape.rank - 2, depth = rows + 1, columns = rows + 2;
  fr_shape shape = old->in[0]->shape;
  fr_add_dim(b, &shape, old->shape.dim[rows + 1]);
  fr_value left = spread(b, fr_new(r, old->in[0]), &shape, rows, depth);
  fr_value terms = fr_mul(b, left, spread(b, fr_new(r, old->in[1]), &shape, depth, columns));
  fr_value sums = fr_reduce(b, terms, fr_only_axis(depth), FR_COMBINE_ADD);
  return fr_reshape(b, fr_cast(b, sums, old->dtype), &old->shape);
}

fr_value fr_thin_products(fr_rewriter *r, fr_value old) {
  if (r->machine->gpu) return fr_spread_single_query(r, old);
  if (old->op != FR_MATMUL || old->is.panel || old->is.dot || !fr_is_float(old->dtype) ||
      old->shape.rank == FR_MAX_RANK || !is_updated_memory(old->in[1]))
    return NULL;
  fr_expr rows = old->shape.dim[old->shape.rank - 2];
  return fr_branch_on_sizes(r, fr_at_least(fr_size(r->b, MOST_ROWS), rows), multiply, old);
}
