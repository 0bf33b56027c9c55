// products.h: the forms in which generators take the operands of matmuls and convolutions.
#ifndef FR_PASSES_PRODUCTS_H
#define FR_PASSES_PRODUCTS_H

#include "passes/rewrite.h"

// `x`, which stands for the input of `conv`, with the scalar `fill` wherever the windows reach past
// it. If `tile` is set, each spatial size of the result counts as a whole number of those.
fr_value fr_with_halo(fr_builder *b, fr_value conv, fr_value x, fr_value fill, const int64_t *tile);
// `x` without the repeats along those of `axes` where it is broadcast.
fr_value fr_without_repeats(fr_builder *b, fr_value x, fr_axes axes);
// One matrix if all of the batch are the same, else `matrices` without repeats along the batch.
fr_value fr_without_batch(fr_builder *b, fr_value matrices);
// `x` with zeros at the end of the axis, up to `size`.
fr_value fr_padded_to(fr_builder *b, fr_value x, int axis, fr_expr size);
// Whether the elements along the last axis are side by side in memory.
bool fr_has_whole_rows(fr_value x);
// A matmul of the old graph whose weights are a view of the same tensor as `table`, or NULL.
fr_value fr_tied_matmul(fr_rewriter *r, fr_value table);
// A view of [batch..., k, n] as [batch..., ceil(n / panel), k, panel], padded with zeros.
fr_value fr_in_panels(fr_builder *b, fr_value matrices, int panel);
// Whether `x` widens weights that are stored narrow on purpose, and so must never be stored itself.
static inline bool fr_is_widened_copy(fr_value x) {
  return x->op == FR_CAST && x->is_fixed && x->in[0]->op == FR_COPY &&
         (x->dtype == FR_F32 ? fr_dtype_bits(x->in[0]->dtype) == 16
                             : x->dtype == FR_I32 && x->in[0]->dtype == FR_U8);
}
// Whether `x` widens signed bytes, as the operands of a product on a GPU's matrix unit do.
static inline bool fr_is_widened_bytes(fr_value x) {
  return x->op == FR_CAST && x->dtype == FR_I32 && x->in[0]->dtype == FR_I8;
}
// What replaces the right operand of an old matmul on a GPU.
fr_value fr_gpu_right_operand(fr_rewriter *r, fr_value matmul);

#endif
