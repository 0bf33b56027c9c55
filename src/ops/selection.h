// selection.h: ops that choose elements by their order.
#ifndef FR_OPS_SELECTION_H
#define FR_OPS_SELECTION_H

#include "ops/shapes.h"

// The positions of the `count` greatest (FR_COMBINE_MAX) or least elements along an axis, best
// first. Among equals the earlier comes first, and NaN counts as infinity.
fr_value fr_top_positions(fr_builder *b, fr_value x, int axis, fr_expr count, fr_combine extreme);

// The distinct slices of a tensor along an axis. Each of these is an i64 vector.
typedef struct {
  fr_value firsts; // where each distinct slice first occurs
  fr_value counts; // how often it occurs
  fr_value groups; // for every slice, which distinct one it is
} fr_distinct;

// They come in ascending order, with NaN last and equal to itself, or else as they first occur.
fr_distinct fr_distinct_slices(fr_builder *b, fr_value x, int axis, bool is_sorted);

#endif
