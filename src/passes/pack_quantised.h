// pack_quantised.h: keeps quantised weights in their few bits, for kernels to unpack as they read.
#ifndef FR_PASSES_PACK_QUANTISED_H
#define FR_PASSES_PACK_QUANTISED_H

#include "passes/rewrite.h"

// The replacement of a matmul whose right operand is quantised weights, or NULL.
fr_value fr_pack_quantised_matmul(fr_rewriter *r, fr_value matmul);
// Likewise for a gather from a quantised table. If a matmul multiplies by its transpose, the two
// share their words.
fr_value fr_pack_quantised_gather(fr_rewriter *r, fr_value gather);

#endif
