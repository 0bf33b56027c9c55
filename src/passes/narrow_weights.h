// narrow_weights.h: decides which f32 weights are stored in 16 bits, and widened as they are read.
#ifndef FR_PASSES_NARROW_WEIGHTS_H
#define FR_PASSES_NARROW_WEIGHTS_H

#include "passes/rewrite.h"

// The narrowest float type that holds these f32 weights exactly.
fr_dtype fr_lossless_storage(fr_value weights);
// The type to store the right operand of a matmul of the old graph in.
fr_dtype fr_weight_storage(fr_rewriter *r, fr_value matmul);

#endif
