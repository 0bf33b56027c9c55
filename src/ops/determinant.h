// determinant.h: determinants and linear systems of the matrices in the last two axes, by Gaussian
// elimination.
#ifndef FR_OPS_DETERMINANT_H
#define FR_OPS_DETERMINANT_H

#include "ops/shapes.h"

// [batch..., n]: the pivots, each negated if its row was swapped. Their product is the determinant.
fr_value fr_signed_pivots(fr_builder *b, fr_value x);
fr_value fr_determinant(fr_builder *b, fr_value x);
// The x for which a x = y. Batch axes broadcast. Sets `pivots` as above, with a's batch axes.
fr_value fr_solve(fr_builder *b, fr_value a, fr_value y, fr_value *pivots);

#endif
