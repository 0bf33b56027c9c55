// quantised_weights.h: sees how fixed weights are dequantised, however the model spells that.
#ifndef FR_PASSES_QUANTISED_WEIGHTS_H
#define FR_PASSES_QUANTISED_WEIGHTS_H

#include "passes/rewrite.h"

// (codes - zero) * scale + minimum. All have one shape, and each but the codes repeats its
// elements.
typedef struct {
  fr_value codes;          // i32, within the range of `code`
  fr_dtype code;           // u2, u4 or u8
  fr_value zero;           // NULL, or i32: all one number, or within the range of u8
  fr_value scale, minimum; // NULL, or f32
} fr_quantised_weights;

// Whether `x`, a value of the new graph, has that form. Where the model rounds a step to a narrower
// float, these parts do not.
bool fr_read_quantised_weights(fr_builder *b, fr_value x, fr_quantised_weights *weights);
static inline bool fr_is_quantised(fr_builder *b, fr_value x) {
  return fr_read_quantised_weights(b, x, &(fr_quantised_weights){0});
}

#endif
