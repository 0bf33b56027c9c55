// adaptive_pooling.h: pools whose windows follow from the size of the result. Along an axis, output
// i of m covers the inputs from floor(i n / m) up to ceil((i + 1) n / m).
#ifndef FR_OPS_ADAPTIVE_POOLING_H
#define FR_OPS_ADAPTIVE_POOLING_H

#include "ops/shapes.h"

// `sizes` are those of the result's last axes.
fr_value fr_adaptive_average_pool(fr_builder *b, fr_value x, fr_sizes sizes);
// Sets `positions` to the row-major position, among the pooled axes, of each first maximum.
fr_value fr_adaptive_max_pool(fr_builder *b, fr_value x, fr_sizes sizes, fr_value *positions);

#endif
