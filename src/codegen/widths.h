// widths.h: which formulas a GPU computes in 32 bits, as its registers have no more.
#ifndef FR_CODEGEN_WIDTHS_H
#define FR_CODEGEN_WIDTHS_H

#include "graph/expr.h"

static inline bool fr_is_narrow(fr_expr x) { return x->low >= INT32_MIN && x->high <= INT32_MAX; }

#endif
