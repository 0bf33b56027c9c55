// intern.h: what the files behind expr.h share: making atoms as they are, and reading sums.
#ifndef FR_GRAPH_INTERN_H
#define FR_GRAPH_INTERN_H

#include "graph/expr.h"

// Numbers beyond this stand for "no limit" in models, and differences of them would overflow.
#define FR_MODEST ((int64_t)1 << 61)

// The atom `kind(a, b)`, not simplified. `b` is NULL for FR_EXPR_NONNEG.
fr_expr fr_raw_atom(fr_expr_kind kind, fr_expr a, fr_expr b);

static inline fr_expr fr_term_value(fr_term term) {
  return fr_times(term.factor, term.coefficient);
}

// A term's factor is a list of atoms: these give its first atom, and the rest or NULL.
static inline fr_expr fr_first_atom(fr_expr factor) {
  return factor->kind == FR_EXPR_PRODUCT ? factor->a : factor;
}
static inline fr_expr fr_other_atoms(fr_expr factor) {
  return factor->kind == FR_EXPR_PRODUCT ? factor->b : NULL;
}

// factor / divisor, both atoms or products, or NULL if it does not divide.
fr_expr fr_divide_factor(fr_expr factor, fr_expr divisor);
// The greatest number that divides every coefficient, or 0 if there is no term.
int64_t fr_content(fr_expr e);
// An expression with the smallest coefficients that is not negative exactly when `e` is not.
fr_expr fr_reduce_inequality(fr_expr e);

#endif
