// fit.h: turns a smooth function that C can compute into a polynomial in the graph.
#ifndef FR_OPS_FIT_H
#define FR_OPS_FIT_H

#include "ops/shapes.h"

// Of a point strictly between -1 and 1.
typedef long double fr_curve(long double t, int variant);

// The curve at the f64 points `t`, as closely as `precision`, a float type, can show. The error is
// relative to the curve's greatest value, so it should keep away from 0.
fr_value fr_fit(fr_builder *b, fr_value t, fr_curve *curve, int variant, fr_dtype precision);

#endif
