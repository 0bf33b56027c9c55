// transforms.h: Winograd's transforms of one tile, whose values are in registers in row-major
// order.
#ifndef FR_KERNEL_TRANSFORMS_H
#define FR_KERNEL_TRANSFORMS_H

#include "kernel/gen.h"
#include "machine/winograd.h"

// Both work in place. Integers go in as low + 2^16 high, and come out as two i16 in a word.
void fr_transform_inputs(fr_gen *g, const fr_winograd *conv, fr_reg *values);
// Leaves the results at the start.
void fr_transform_products(fr_gen *g, const fr_winograd *conv, fr_reg *values);

#endif
