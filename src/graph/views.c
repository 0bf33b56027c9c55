// views.c: answers from the normal form of a view's map.
#include "graph/views.h"

#include "graph/builder.h"
#include "graph/prove.h"

static fr_expr_pool *pool_of(fr_value x) { return x->shape.dim[0]->pool; } // unused sizes are 1

fr_expr fr_view_address(fr_value view) {
  return fr_flatten_index(pool_of(view), &view->in[0]->shape, view->is.map);
}

bool fr_is_reshape(fr_value x) {
  if (x->op != FR_VIEW) return false;
  fr_expr_pool *pool = pool_of(x);
  fr_expr index[FR_MAX_RANK];
  fr_identity_index(&x->shape, index);
  return fr_shape_count(pool, &x->shape) == fr_shape_count(pool, &x->in[0]->shape) &&
         fr_view_address(x) == fr_flatten_index(pool, &x->shape, index);
}

bool fr_is_broadcast(fr_value x) {
  if (x->op != FR_VIEW || x->shape.rank != x->in[0]->shape.rank) return false;
  for (int k = 0; k < x->shape.rank; k++) {
    fr_expr size = x->in[0]->shape.dim[k];
    if (!fr_is(size, 1) && (size != x->shape.dim[k] || x->is.map[k] != fr_axis(k, size)))
      return false;
  }
  return true;
}

static bool has_as_many(const fr_shape *shape, fr_axes axes, fr_expr wanted) {
  fr_expr count = fr_int(wanted->pool, 1);
  for (int k = 0; k < shape->rank; k++)
    if (fr_has_axis(axes, k)) count = fr_times(count, shape->dim[k]);
  return count == wanted || fr_proves(NULL, fr_minus(count, wanted));
}

// An axis is skipped along if too few indices lead to it, alone or with the axes that share them.
fr_axes fr_axes_skipped(fr_value view, fr_axes own) {
  const fr_shape *source = &view->in[0]->shape;
  fr_axes used[FR_MAX_RANK], skipped = 0;
  for (int k = 0; k < source->rank; k++) used[k] = fr_axes_in(view->is.map[k]);
  for (int k = 0; k < source->rank; k++) {
    fr_expr size = source->dim[k];
    fr_axes all = used[k];
    for (int j = 0; j < source->rank; j++) {
      if (j == k || !(used[j] & used[k])) continue;
      size = fr_times(size, source->dim[j]);
      all |= used[j];
    }
    if ((used[k] & own) || !has_as_many(&view->shape, all, size)) skipped |= fr_only_axis(k);
  }
  return skipped;
}

typedef struct {
  fr_expr variable, run;
} run_search;

// Looks for (c * variable + ...) / d or % d, where d / c divides the run so far.
static void shorten_run(fr_expr atom, void *state) {
  run_search *search = state;
  if (atom->kind != FR_EXPR_DIV && atom->kind != FR_EXPR_MOD) return;
  fr_expr slope = fr_slope(atom->a, search->variable);
  if (!slope || !fr_is_constant(slope) || slope->constant <= 0 || atom->b->has_variable) return;
  if (!fr_is(fr_modulo(atom->b, slope), 0)) return;
  fr_expr period = fr_over(atom->b, slope);
  if (!fr_is(period, 1) && fr_times(fr_over(search->run, period), period) == search->run &&
      fr_is(fr_modulo(search->run, period), 0))
    search->run = period;
}

fr_expr fr_even_run(const fr_expr *formulas, int count, fr_expr variable) {
  if (fr_is_constant(variable)) return fr_plus(variable, 1);
  run_search search = {variable, variable->a};
  for (int i = 0; i < count; i++) fr_visit_atoms(formulas[i], shorten_run, &search);
  return search.run;
}
