// arithmetic.h: the graph's elementwise ops, with their full meaning, on registers.
#ifndef FR_KERNEL_ARITHMETIC_H
#define FR_KERNEL_ARITHMETIC_H

#include "kernel/gen.h"

// `dtype` is the result's. The caller has checked that no integer divisor that matters is zero.
fr_reg fr_gen_apply(fr_gen *g, fr_op op, fr_dtype dtype, const fr_reg *operands);
// To the type that arithmetic is done in.
fr_reg fr_gen_widen(fr_gen *g, fr_reg x);

// These take any type that arithmetic is done in.
// That of `dtype`, in its compute type.
fr_reg fr_gen_identity(fr_gen *g, fr_combine combine, fr_dtype dtype);
fr_reg fr_gen_combine(fr_gen *g, fr_combine combine, fr_reg x, fr_reg y);
// Combines every lane into a scalar.
fr_reg fr_gen_combine_lanes(fr_gen *g, fr_combine combine, fr_reg x);

#endif
