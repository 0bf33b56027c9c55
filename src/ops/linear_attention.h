// linear_attention.h: attention without a softmax, as a recurrence on one matrix for each head.
#ifndef FR_OPS_LINEAR_ATTENTION_H
#define FR_OPS_LINEAR_ATTENTION_H

#include "ops/shapes.h"

// Each is [batch, heads, positions, features]. Several query heads in a row may share a state.
typedef struct {
  fr_value query, key, value;
  fr_value decay; // a logarithm for each feature of the key, or one for all; or NULL
  fr_value rate;  // of the delta rule, with one feature, and perhaps one head; or NULL
} fr_linear_attention_inputs;

// At each position: S = exp(decay) S, then S += k u^T, and the result is q^T S. Here u is v, or
// with a rate, rate (v - S^T k). `state` is [batch, heads, key features, value features], and
// receives its last value. `states`, unless NULL, receives it after each position, along axis 1.
fr_value fr_linear_attention(fr_builder *b, const fr_linear_attention_inputs *inputs,
                             fr_value *state, fr_value *states);

#endif
