// telling.c: undoes formulas by two rules. A sum tells a term whose every step is longer than the
// range of the other unknown terms. A quotient and its remainder tell their dividend.
#include "kernel/gpu/telling.h"

#include "graph/prove.h"

bool fr_is_told(const fr_known *known, fr_expr e) {
  if (!e->has_variable) return true;
  FR_EACH (item, known)
    if (*item == e) return true;
  if (e->kind == FR_EXPR_VARIABLE) return e->high <= 0;
  if (e->kind != FR_EXPR_SUM) return fr_is_told(known, e->a) && (!e->b || fr_is_told(known, e->b));
  for (int i = 0; i < e->term_count; i++)
    if (!fr_is_told(known, e->terms[i].factor)) return false;
  return true;
}

static bool steps_over_rest(fr_expr sum, fr_expr atom) {
  fr_expr step, rest, low, high;
  fr_split_on(sum, atom, &step, &rest);
  if (step->has_variable) return false;
  fr_bounds(rest, &low, &high);
  fr_expr count = fr_plus(fr_minus(high, low), 1);
  return fr_proves(NULL, fr_minus(step, count)) ||
         fr_proves(NULL, fr_minus(fr_times(step, -1), count));
}

// An unknown atom that a known sum tells, or NULL.
static fr_expr leading_atom(const fr_known *known, fr_expr e) {
  fr_expr unknown = fr_int(e->pool, 0);
  for (int i = 0; i < e->term_count; i++)
    if (!fr_is_told(known, e->terms[i].factor))
      unknown = fr_plus(unknown, fr_times(e->terms[i].factor, e->terms[i].coefficient));
  for (int i = 0; i < unknown->term_count; i++) {
    for (fr_expr rest = unknown->terms[i].factor; rest;) {
      bool is_product = rest->kind == FR_EXPR_PRODUCT;
      fr_expr atom = is_product ? rest->a : rest;
      if (!fr_is_told(known, atom) && steps_over_rest(unknown, atom)) return atom;
      rest = is_product ? rest->b : NULL;
    }
  }
  return NULL;
}

// An unknown formula that follows from a known one, or NULL.
static fr_expr consequence(const fr_known *known, fr_expr e) {
  if (e->kind == FR_EXPR_SUM || e->kind == FR_EXPR_PRODUCT) return leading_atom(known, e);
  bool is_undone = e->kind == FR_EXPR_WITHIN;
  if ((e->kind == FR_EXPR_DIV || e->kind == FR_EXPR_MOD) && fr_is_told(known, e->b))
    is_undone = fr_is_told(known, fr_over(e->a, e->b)) && fr_is_told(known, fr_modulo(e->a, e->b));
  return is_undone && !fr_is_told(known, e->a) ? e->a : NULL;
}

bool fr_learn(fr_known *known, fr_expr e) {
  if (fr_is_told(known, e)) return false;
  while (e) {
    FR_PUSH(e->pool->arena, known, e);
    e = NULL;
    for (int i = 0; i < known->count && !e; i++) e = consequence(known, known->items[i]);
  }
  return true;
}
