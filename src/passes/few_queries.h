// few_queries.h: says when an attention is faster with its keys and values left where they are than
// with copies of them in panels.
#ifndef FR_PASSES_FEW_QUERIES_H
#define FR_PASSES_FEW_QUERIES_H

#include "graph/graph.h"

// A condition on sizes, for an attention without a panel.
fr_expr fr_has_few_queries(const fr_node *attention);

#endif
