// prove.h: proves inequalities between expressions. It is sound but not complete: "false" means
// only that no proof was found.
#ifndef FR_GRAPH_PROVE_H
#define FR_GRAPH_PROVE_H

#include "graph/expr.h"

// Expressions known not to be negative. NULL is the empty list.
typedef struct fr_facts {
  fr_expr nonneg;
  const struct fr_facts *next;
} fr_facts;

// `facts` and e >= 0, along with what plainly follows from it.
const fr_facts *fr_assume(const fr_facts *facts, fr_expr e);

// Whether e >= 0 for every value of its symbols and variables that the facts allow.
bool fr_proves(const fr_facts *facts, fr_expr e);
// The same with a far longer search, for the few claims whose failure is costly.
bool fr_proves_patiently(const fr_facts *facts, fr_expr e);
bool fr_proves_equal(const fr_facts *facts, fr_expr a, fr_expr b);

// Not negative exactly when `e` is negative.
static inline fr_expr fr_negation(fr_expr e) { return fr_minus(fr_int(e->pool, -1), e); }

// Formulas without variables between which `e` lies, both included, provided that no variable's
// extent is 0. They are exact where `e` is monotonic in each variable and names it once.
void fr_bounds(fr_expr e, fr_expr *low, fr_expr *high);

#endif
