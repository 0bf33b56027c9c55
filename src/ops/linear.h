// linear.h: products of vectors, matrices and tensors.
#ifndef FR_OPS_LINEAR_H
#define FR_OPS_LINEAR_H

#include "ops/shapes.h"

// As NumPy's matmul: either operand may be a vector.
fr_value fr_matrix_product(fr_builder *b, fr_value x, fr_value y);

// alpha x y + beta addend. The addend broadcasts, and may be NULL.
fr_value fr_scaled_product(fr_builder *b, fr_value x, fr_value y, fr_value addend, double alpha,
                           double beta);

// As NumPy's einsum, with an equation such as "...ij,...jk->...ik".
fr_value fr_einsum(fr_builder *b, const char *equation, const fr_value *operands, int count);

#endif
