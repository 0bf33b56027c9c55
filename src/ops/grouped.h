// grouped.h: products in which each group of rows has a matrix of its own, as experts have.
#ifndef FR_OPS_GROUPED_H
#define FR_OPS_GROUPED_H

#include "ops/shapes.h"

// out[i] = rows[i] matrices[g], for each i from ends[g - 1] up to ends[g]. `rows` is [m, k],
// `matrices` is [groups, k, n], and `ends` is a rising vector. Rows after the last end give 0.
fr_value fr_grouped_product(fr_builder *b, fr_value rows, fr_value matrices, fr_value ends);

#endif
