// selection.h: ops that choose the best elements one after another. Each pass reads them all, so
// the time grows with the number chosen times the number to choose from.
#ifndef FR_OPS_SELECTION_H
#define FR_OPS_SELECTION_H

#include "ops/shapes.h"

// The positions of the `count` greatest (FR_COMBINE_MAX) or least elements along an axis, best
// first. Among equals the earlier comes first, and NaN counts as infinity.
fr_value fr_top_positions(fr_builder *b, fr_value x, int axis, fr_expr count, fr_combine extreme);

#endif
