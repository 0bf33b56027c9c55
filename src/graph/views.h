// views.h: questions about what a view does.
#ifndef FR_GRAPH_VIEWS_H
#define FR_GRAPH_VIEWS_H

#include "graph/graph.h"

// Where in its operand's memory each element of a view lies, as a formula of the view's index.
fr_expr fr_view_address(fr_value view);
// Whether `x` is a view that keeps every element, in the same order.
bool fr_is_reshape(fr_value x);
// Whether `x` is a view that does nothing but repeat axes of size 1.
bool fr_is_broadcast(fr_value x);
// The axes of a view's operand along which it leaves elements unread, if its `own` such are these.
// It goes by counts, so it misses the gaps between windows.
fr_axes fr_axes_skipped(fr_value view, fr_axes own);

// A divisor d of the variable's extent such that, with the variable written d * high + low, the
// formulas no longer divide `low`. It is the whole extent if they do not divide it at all.
fr_expr fr_even_run(const fr_expr *formulas, int count, fr_expr variable);

static inline fr_value fr_under_reshape(fr_value x) { return fr_is_reshape(x) ? x->in[0] : x; }

#endif
