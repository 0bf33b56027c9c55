// linear.c: products that are one FR_MATMUL.
#include "ops/linear.h"

#include "ops/arithmetic.h"

#include <math.h>

fr_value fr_matrix_product(fr_builder *b, fr_value x, fr_value y) {
  fr_need_rank(b, x, 1, FR_MAX_RANK, "the first operand");
  if (!fr_need_rank(b, y, 1, FR_MAX_RANK, "the second operand")) return b->poison;
  bool is_row = x->shape.rank == 1, is_column = y->shape.rank == 1;
  if (is_row) x = fr_insert_axis(b, x, 0);
  if (is_column) y = fr_insert_axis(b, y, 1);
  fr_value product = fr_matmul(b, x, y);
  if (b->status != FR_OK || !(is_row || is_column)) return product;
  int rank = product->shape.rank;
  return fr_drop_axes(b, product, fr_axis_range(rank - 1 - is_row, rank - 1 + is_column));
}

fr_value fr_scaled_product(fr_builder *b, fr_value x, fr_value y, fr_value addend, double alpha,
                           double beta) {
  // A product in f16 may overflow where the scaled one does not.
  if (x->dtype == FR_F16 && y->dtype == FR_F16 && fabs(alpha) < 1) {
    x = fr_cast(b, x, FR_F32);
    y = fr_cast(b, y, FR_F32);
    if (addend) addend = fr_cast(b, addend, FR_F32);
    return fr_cast(b, fr_scaled_product(b, x, y, addend, alpha, beta), FR_F16);
  }
  fr_value product = fr_matrix_product(b, x, y);
  bool is_exact = fr_is_float(x->dtype) || (alpha == trunc(alpha) && beta == trunc(beta));
  fr_dtype dtype = is_exact ? x->dtype : FR_F64;
  fr_value sum = fr_scale(b, fr_cast(b, product, dtype), alpha);
  if (addend && beta != 0) {
    fr_value term = fr_scale(b, is_exact ? addend : fr_cast(b, addend, dtype), beta);
    sum = fr_add(b, sum, fr_broadcast(b, term, &product->shape));
  }
  return fr_cast(b, sum, x->dtype);
}
