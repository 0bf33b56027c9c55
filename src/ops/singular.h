// singular.h: the singular values of the matrices in the last two axes.
#ifndef FR_OPS_SINGULAR_H
#define FR_OPS_SINGULAR_H

#include "ops/shapes.h"

// [batch..., the lesser size], from the greatest down.
fr_value fr_singular_values(fr_builder *b, fr_value x);

#endif
