// views.c: answers from the normal form of a view's map.
#include "graph/views.h"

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
