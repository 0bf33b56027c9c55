// expr_walk.c: what walks an expression: substitution, search, evaluation and printing.
#include "base/integer.h"
#include "graph/intern.h"

#include <inttypes.h>

static bool is_leaf(fr_expr e) { return e->kind == FR_EXPR_SYMBOL || e->kind == FR_EXPR_VARIABLE; }

static fr_expr rebuild(fr_expr_kind kind, fr_expr a, fr_expr b) {
  if (kind == FR_EXPR_PRODUCT) return fr_times(a, b);
  a = fr_recombine(a);
  switch (kind) {
  case FR_EXPR_DIV: return fr_over(a, b);
  case FR_EXPR_MOD: return fr_modulo(a, b);
  case FR_EXPR_MIN: return fr_least(a, b);
  case FR_EXPR_MAX: return fr_greatest(a, b);
  case FR_EXPR_NONNEG: return fr_nonneg(a);
  default: return fr_within(a, b);
  }
}

fr_expr fr_rewrite_atoms(fr_expr e, fr_expr (*replace)(fr_expr atom, void *state), void *state) {
  if (e->kind == FR_EXPR_SUM) {
    fr_expr sum = fr_int(e->pool, e->constant);
    for (int i = 0; i < e->term_count; i++)
      sum = fr_plus(sum, fr_times(fr_rewrite_atoms(e->terms[i].factor, replace, state),
                                  e->terms[i].coefficient));
    return sum;
  }
  fr_expr replacement = e->kind == FR_EXPR_PRODUCT ? NULL : replace(e, state);
  if (replacement || is_leaf(e)) return replacement ? replacement : e;
  fr_expr a = fr_rewrite_atoms(e->a, replace, state);
  fr_expr b = e->b ? fr_rewrite_atoms(e->b, replace, state) : NULL;
  return a == e->a && b == e->b ? e : rebuild(e->kind, a, b);
}

typedef struct {
  fr_expr atom, value;
} substitution;

static fr_expr replace_one(fr_expr atom, void *state) {
  const substitution *wanted = state;
  return atom == wanted->atom ? wanted->value : atom->id < wanted->atom->id ? atom : NULL;
}

fr_expr fr_substitute(fr_expr e, fr_expr atom, fr_expr value) {
  return fr_rewrite_atoms(e, replace_one, &(substitution){atom, value});
}

static fr_expr replace_axis(fr_expr atom, void *index) {
  return !atom->has_variable ? atom : atom->axis >= 0 ? ((const fr_expr *)index)[atom->axis] : NULL;
}

fr_expr fr_at_index(fr_expr e, const fr_expr *index) {
  return e->has_variable ? fr_recombine(fr_rewrite_atoms(e, replace_axis, (void *)index)) : e;
}

// Writes each remainder among the factors of `e` as a - b * (a / b): all of them, or only `which`.
static fr_expr expand_remainder(fr_expr atom, void *which) {
  if (atom->kind != FR_EXPR_MOD || (which && atom != which)) return atom;
  return fr_minus(atom->a, fr_times(atom->b, fr_over(atom->a, atom->b)));
}

fr_expr fr_recombine(fr_expr e) {
  bool has_remainder = false;
  for (int i = 0; i < e->term_count && e->term_count > 1; i++) {
    for (fr_expr rest = e->terms[i].factor; rest; rest = fr_other_atoms(rest)) {
      if (fr_first_atom(rest)->kind != FR_EXPR_MOD) continue;
      has_remainder = true;
      fr_expr expanded = fr_rewrite_atoms(e, expand_remainder, (void *)fr_first_atom(rest));
      if (expanded->weight < e->weight) return fr_recombine(expanded);
    }
  }
  fr_expr expanded = has_remainder ? fr_rewrite_atoms(e, expand_remainder, NULL) : e;
  return expanded->weight < e->weight ? fr_recombine(expanded) : e;
}

bool fr_mentions(fr_expr e, fr_expr atom) {
  if (e->id <= atom->id || is_leaf(e) || (atom->has_variable && !e->has_variable)) return e == atom;
  if (e->kind != FR_EXPR_SUM) return fr_mentions(e->a, atom) || (e->b && fr_mentions(e->b, atom));
  for (int i = 0; i < e->term_count; i++)
    if (fr_mentions(e->terms[i].factor, atom)) return true;
  return false;
}

void fr_visit_atoms(fr_expr e, void (*visit)(fr_expr atom, void *state), void *state) {
  if (e->kind == FR_EXPR_SUM) {
    for (int i = 0; i < e->term_count; i++) fr_visit_atoms(e->terms[i].factor, visit, state);
    return;
  }
  if (e->kind != FR_EXPR_PRODUCT) visit(e, state);
  if (is_leaf(e)) return;
  fr_visit_atoms(e->a, visit, state);
  if (e->b) fr_visit_atoms(e->b, visit, state);
}

fr_expr fr_slope(fr_expr e, fr_expr variable) {
  fr_expr coefficient, rest;
  fr_split_on(e, variable, &coefficient, &rest);
  return fr_mentions(coefficient, variable) || fr_mentions(rest, variable) ? NULL : coefficient;
}

int64_t fr_evaluate(fr_expr e, int64_t (*value_of)(fr_expr leaf, void *state), void *state) {
  if (is_leaf(e)) return value_of(e, state);
  if (e->kind == FR_EXPR_SUM) {
    int64_t sum = e->constant;
    for (int i = 0; i < e->term_count; i++)
      sum = fr_wrapping_add(sum, fr_wrapping_mul(e->terms[i].coefficient,
                                                 fr_evaluate(e->terms[i].factor, value_of, state)));
    return sum;
  }
  int64_t a = fr_evaluate(e->a, value_of, state);
  if (e->kind == FR_EXPR_NONNEG) return a >= 0;
  if (e->kind == FR_EXPR_WITHIN) return a;
  int64_t b = fr_evaluate(e->b, value_of, state);
  switch (e->kind) {
  case FR_EXPR_DIV: return fr_floor_div(a, fr_max64(b, 1));
  case FR_EXPR_MOD: return fr_floor_mod(a, fr_max64(b, 1));
  case FR_EXPR_MIN: return fr_min64(a, b);
  case FR_EXPR_MAX: return fr_max64(a, b);
  default: return fr_wrapping_mul(a, b);
  }
}

static int64_t usual_length(fr_expr leaf, void *unused) {
  (void)unused;
  return fr_max64(leaf->low, fr_min64(leaf->high, 128));
}

int64_t fr_likely(fr_expr size) {
  return fr_max64(0, fr_min64(fr_evaluate(size, usual_length, NULL), INT32_MAX));
}

static void print_term(fr_text *text, int64_t coefficient, fr_expr factor, bool is_first) {
  uint64_t magnitude = coefficient < 0 ? -(uint64_t)coefficient : (uint64_t)coefficient;
  fr_print(text, "%s", coefficient < 0 ? (is_first ? "-" : " - ") : (is_first ? "" : " + "));
  if (!factor || magnitude != 1) fr_print(text, "%" PRIu64 "%s", magnitude, factor ? "*" : "");
  if (factor) fr_print_expr(text, factor);
}

void fr_print_expr(fr_text *text, fr_expr e) {
  static const char *const functions[] = {
      [FR_EXPR_DIV] = "div", [FR_EXPR_MOD] = "mod",       [FR_EXPR_MIN] = "min",
      [FR_EXPR_MAX] = "max", [FR_EXPR_NONNEG] = "nonneg", [FR_EXPR_WITHIN] = "within"};
  if (e->kind == FR_EXPR_SUM) {
    for (int i = 0; i < e->term_count; i++)
      print_term(text, e->terms[i].coefficient, e->terms[i].factor, i == 0);
    if (e->constant || !e->term_count) print_term(text, e->constant, NULL, !e->term_count);
  } else if (e->kind == FR_EXPR_PRODUCT) {
    fr_print_expr(text, e->b);
    fr_print(text, "*");
    fr_print_expr(text, e->a);
  } else if (is_leaf(e)) {
    fr_print(text, "%s", e->name);
    if (e->axis >= 0) fr_print(text, "%d", e->axis);
  } else {
    fr_print(text, "%s(", functions[e->kind]);
    fr_print_expr(text, e->a);
    if (e->b) {
      fr_print(text, ", ");
      fr_print_expr(text, e->b);
    }
    fr_print(text, ")");
  }
}

const char *fr_expr_text(fr_expr e) {
  fr_text text = {.arena = e->pool->arena};
  fr_print_expr(&text, e);
  return fr_text_string(&text);
}
