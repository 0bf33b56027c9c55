// attention.c: FR_ATTENTION where it can say all, and otherwise the products and softmax in full.
#include "ops/attention.h"

#include "ops/arithmetic.h"
#include "ops/norms.h"
#include "ops/reductions.h"
#include "ops/views.h"

#include <math.h>

fr_value fr_split_heads(fr_builder *b, fr_value x, fr_expr heads) {
  return fr_move_axis(b, fr_split_axis(b, x, 2, heads), 2, 1);
}

fr_value fr_merge_heads(fr_builder *b, fr_value x) {
  return fr_merge_axes(b, fr_move_axis(b, x, 1, 2), 2, 4);
}

static fr_value for_each_query_head(fr_builder *b, fr_value x, fr_value query) {
  if (!fr_need_rank(b, x, 4, 4, "a key or value with heads")) return b->poison;
  fr_expr heads = fr_dim(b, query, 1), shared = x->shape.dim[1];
  fr_expr group = fr_over(heads, fr_greatest(shared, 1));
  fr_require(b, fr_equal(fr_times(group, shared), heads),
             "{} query heads cannot share {} key heads", heads, shared);
  return heads == shared ? x : fr_repeat_each(b, x, 1, group);
}

static fr_value scale_of(fr_builder *b, const fr_attention_inputs *inputs) {
  fr_dtype dtype = fr_compute_dtype(inputs->query->dtype);
  if (inputs->scale) return fr_cast(b, inputs->scale, dtype);
  fr_value features = fr_size_as(b, fr_dim(b, inputs->query, -1), FR_F64);
  return fr_cast(b, fr_reciprocal(b, fr_sqrt(b, features)), dtype);
}

static fr_value softmax_beside(fr_builder *b, fr_value s, fr_value sinks) {
  sinks = fr_as_line(b, fr_cast(b, sinks, s->dtype), 4, 1);
  fr_value top = fr_max(b, fr_maximum(b, s, fr_only_axis(3)), sinks);
  fr_value e = fr_exp(b, fr_sub(b, s, top)), sunk = fr_exp(b, fr_sub(b, sinks, top));
  return fr_div(b, e, fr_add(b, fr_sum(b, e, fr_only_axis(3)), sunk));
}

fr_value fr_attention_scores(fr_builder *b, const fr_attention_inputs *inputs,
                             fr_score_stage stage) {
  fr_dtype dtype = fr_compute_dtype(inputs->query->dtype);
  fr_value keys = for_each_query_head(b, fr_cast(b, inputs->key, dtype), inputs->query);
  fr_value s = fr_matmul(b, fr_cast(b, inputs->query, dtype), fr_transpose_matrices(b, keys));
  s = fr_mul(b, s, scale_of(b, inputs));
  if (stage == FR_SCALED_SCORES) return s;
  if (inputs->cap != 0)
    s = fr_scale(b, fr_tanh(b, fr_with_number(b, FR_DIV, s, inputs->cap)), inputs->cap);
  if (stage == FR_CAPPED_SCORES) return s;
  s = fr_scale_and_bias(b, s, NULL, inputs->bias);
  if (inputs->keep) s = fr_keep_where(b, fr_broadcast(b, inputs->keep, &s->shape), s, -INFINITY);
  if (stage == FR_MASKED_SCORES) return s;
  if (inputs->sinks) return softmax_beside(b, s, inputs->sinks);
  fr_value sees_nothing = fr_with_number(b, FR_EQ, fr_maximum(b, s, fr_only_axis(3)), -INFINITY);
  return fr_fill_where(b, sees_nothing, fr_softmax(b, s, fr_only_axis(3)), 0);
}

// A narrow type is kept where it can be, so that a GPU's matrix unit may take it.
static fr_dtype working_dtype(const fr_attention_inputs *inputs) {
  fr_dtype dtype = inputs->query->dtype;
  bool is_uniform = inputs->key->dtype == dtype && inputs->value->dtype == dtype &&
                    (!inputs->bias || inputs->bias->dtype == dtype);
  return is_uniform ? dtype : fr_compute_dtype(dtype);
}

fr_value fr_multi_head_attention(fr_builder *b, const fr_attention_inputs *inputs) {
  fr_value query = inputs->query;
  if (!fr_need_rank(b, query, 4, 4, "a query with heads")) return b->poison;
  fr_value value = for_each_query_head(b, inputs->value, query);
  if (inputs->cap != 0 || inputs->sinks) {
    fr_value weights = fr_attention_scores(b, inputs, FR_PROBABILITIES);
    return fr_matmul(b, weights, fr_cast(b, value, weights->dtype));
  }
  fr_dtype dtype = working_dtype(inputs);
  fr_value operands[FR_ATTENTION_OPERANDS] = {[FR_KEEP] = inputs->keep};
  operands[FR_QUERY] = fr_cast(b, query, dtype);
  operands[FR_KEY] = for_each_query_head(b, fr_cast(b, inputs->key, dtype), query);
  operands[FR_VALUE] = fr_cast(b, value, dtype);
  operands[FR_SCALE] = scale_of(b, inputs);
  if (inputs->bias) operands[FR_BIAS] = fr_cast(b, inputs->bias, dtype);
  return fr_attention(b, operands, FR_EMPTY_ROW_IS_ZERO);
}

fr_value fr_rotate_pairs(fr_builder *b, fr_value x, fr_value cosines, fr_value sines,
                         bool is_interleaved) {
  if (!fr_need_rank(b, x, 1, FR_MAX_RANK, "the input")) return b->poison;
  int last = x->shape.rank - 1;
  fr_expr pairs = fr_dim(b, cosines, -1), rotated = fr_times(pairs, 2);
  fr_expr step = fr_size(b, is_interleaved ? 2 : 1);
  fr_value real = fr_slice(b, x, last, fr_size(b, 0), pairs, step);
  fr_value imaginary = fr_slice(b, x, last, is_interleaved ? fr_size(b, 1) : pairs, pairs, step);
  fr_value parts[] = {fr_scale_and_bias(b, real, cosines, NULL), NULL};
  parts[0] = fr_sub(b, parts[0], fr_scale_and_bias(b, imaginary, sines, NULL));
  parts[1] = fr_scale_and_bias(b, real, sines, NULL);
  parts[1] = fr_add(b, parts[1], fr_scale_and_bias(b, imaginary, cosines, NULL));
  for (int i = 0; i < 2; i++) parts[i] = fr_insert_axis(b, parts[i], last + is_interleaved);
  parts[0] = fr_merge_axes(b, fr_concat(b, parts, 2, last + is_interleaved), last, last + 2);
  parts[1] =
      fr_span(b, x, last, rotated, fr_checked_size(b, fr_minus(x->shape.dim[last], rotated)));
  return fr_concat(b, parts, 2, last);
}
