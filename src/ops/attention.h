// attention.h: multi-head attention and rotary position embedding.
// Tensors with heads are laid out as [batch, heads, positions, features].
#ifndef FR_OPS_ATTENTION_H
#define FR_OPS_ATTENTION_H

#include "ops/shapes.h"

// [batch, positions, heads * features] to that layout, and back.
fr_value fr_split_heads(fr_builder *b, fr_value x, fr_expr heads);
fr_value fr_merge_heads(fr_builder *b, fr_value x);

typedef struct {
  fr_value query, key, value; // several query heads in a row may share a key and value head
  fr_value scale;             // NULL for 1 / sqrt(features)
  double cap;                 // if not 0, scores become cap tanh(score / cap)
  fr_value bias, keep;        // these broadcast to the scores, and may be NULL
  fr_value sinks; // for each head or for all, a score that takes part in the softmax; or NULL
} fr_attention_inputs;

typedef enum {
  FR_SCALED_SCORES,
  FR_CAPPED_SCORES,
  FR_MASKED_SCORES,
  FR_PROBABILITIES
} fr_score_stage;

// A query that may see no key gives zeros. The result may have a wider type than the query.
fr_value fr_multi_head_attention(fr_builder *b, const fr_attention_inputs *inputs);
// The same attention's [batch, heads, queries, keys] matrix, at some stage.
fr_value fr_attention_scores(fr_builder *b, const fr_attention_inputs *inputs,
                             fr_score_stage stage);

// Rotates pairs of the first features by the angles whose cosines and sines are given; those have
// one feature for each pair, and broadcast. A pair is two neighbours if `is_interleaved`, and
// otherwise a feature from each half.
fr_value fr_rotate_pairs(fr_builder *b, fr_value x, fr_value cosines, fr_value sines,
                         bool is_interleaved);

#endif
