// telling.h: which variables the values of some formulas tell. Two accesses whose indices tell a
// variable go to different elements wherever that variable differs.
#ifndef FR_KERNEL_GPU_TELLING_H
#define FR_KERNEL_GPU_TELLING_H

#include "base/vec.h"
#include "graph/expr.h"

// Formulas whose values are known. Start with `{0}`. Sizes are always known.
typedef FR_VEC(fr_expr) fr_known;

// Adds a formula and all that follows from it. Returns whether it is news.
bool fr_learn(fr_known *known, fr_expr e);
// It is sound but not complete.
bool fr_is_told(const fr_known *known, fr_expr e);

#endif
