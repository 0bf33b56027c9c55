// quantised.h: sees through a dequantisation, and packs 8-bit numbers into words for a dot product.
#ifndef FR_PASSES_QUANTISED_H
#define FR_PASSES_QUANTISED_H

#include "passes/rewrite.h"

// (steps - zero) * scale. All are values of the new graph, with one shape.
typedef struct {
  fr_value steps; // i8 or u8
  fr_value zero;  // i32, in the range of the steps' type
  fr_value scale; // NULL for 1
} fr_quantised;

// Whether the old value has that form, under any views, which then move onto its parts.
bool fr_read_quantised(fr_rewriter *r, fr_value old, fr_quantised *parts);

// Whether steps - zero fits in a signed byte.
bool fr_is_symmetric(fr_quantised parts);

// An integer product as a dot of words, less a correction.
typedef struct {
  fr_dot dot;
  fr_value left, right;
  fr_value left_zero;  // a scalar word that stands for zeros, to pad with
  fr_value correction; // NULL, or the right operand's shape with size 1 on the summed axes
  // NULL, or of that shape too: the correction then grows by this times the left operand's sum.
  fr_value right_zero;
} fr_words;

// For a matmul or a convolution of two 8-bit operands less their zero points. Both are packed along
// the axis that is summed last: the left's last, and the right's last but one.
bool fr_pack_words(fr_rewriter *r, fr_value old, fr_words *words);
// Likewise for a GPU's matrix unit, where each word is one signed byte.
bool fr_sign_bytes(fr_rewriter *r, fr_value old, fr_words *words);
// Likewise for a product with float weights, where the precision and the machine allow bf16.
bool fr_pack_bf16(fr_rewriter *r, fr_value old, fr_words *words);

#endif
