// math.h: the graph's functions and conversions, made of the loop IR's basic operations.
// None has a branch or a table, so they suit any target. docs/numerics.md gives their errors.
#ifndef FR_KERNEL_MATH_H
#define FR_KERNEL_MATH_H

#include "kernel/gen.h"

// FR_EXP to FR_GELU_TANH (y is NULL), FR_POW, FR_ATAN2 and FR_REM on f32 or f64, and FR_POW on
// integers, each as graph.h defines it.
fr_reg fr_gen_function(fr_gen *g, fr_op op, fr_reg x, fr_reg y);

// FR_EXP in two thirds of the operations, for an x that is at most 0, or NaN: what softmax needs.
fr_reg fr_gen_exp_nonpositive(fr_gen *g, fr_reg x);

// FR_CAST as graph.h defines it, between any two types, rounding once.
fr_reg fr_gen_convert(fr_gen *g, fr_reg x, fr_dtype dtype);

#endif
