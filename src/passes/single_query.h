// single_query.h: attention with one query, as in a step of decoding, for a GPU.
#ifndef FR_PASSES_SINGLE_QUERY_H
#define FR_PASSES_SINGLE_QUERY_H

#include "passes/rewrite.h"

fr_rule fr_spread_single_query;

#endif
