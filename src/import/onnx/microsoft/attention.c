// attention.c: ONNX Runtime's Attention and MultiHeadAttention, whose masks add a large negative
// number to the scores and so hide nothing outright.
#include "ops/attention.h"

#include "import/onnx/table.h"
#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/norms.h"
#include "ops/quantize.h"
#include "ops/views.h"

static fr_expr heads_of(const fr_call *call) {
  return fr_checked_size(call->b, fr_get_size(call, "num_heads"));
}

// The vector has where each sample's keys end, and may go on with where they start. One of 3 batch
// + 2 values goes on with offsets that say nothing new.
static fr_value keys_between(fr_builder *b, fr_value bounds, fr_expr batch, fr_expr keys) {
  fr_expr count = bounds->shape.dim[0], has_starts = fr_equal(count, fr_times(batch, 2));
  fr_expr is_known = fr_greatest(has_starts, fr_equal(count, batch));
  fr_require(b, fr_greatest(is_known, fr_equal(count, fr_plus(fr_times(batch, 3), 2))),
             "a mask of {} values does not fit a batch of {}", count, batch);
  bounds = fr_cast(b, bounds, FR_I64);
  fr_value key = fr_positions(b, 4, 3, keys);
  fr_value is_seen =
      fr_lt(b, key, fr_as_line(b, fr_span(b, bounds, 0, fr_size(b, 0), batch), 4, 0));
  if (count == batch) return is_seen;
  fr_value starts = fr_as_line(b, fr_span(b, bounds, 0, fr_times(has_starts, batch), batch), 4, 0);
  starts = fr_keep_where(b, fr_size_as(b, has_starts, FR_BOOL), starts, 0);
  return fr_and(b, is_seen, fr_le(b, starts, key));
}

static fr_value mask_bias(fr_builder *b, const fr_call *call, const fr_attention_inputs *in) {
  fr_value mask = fr_get_tensor(call, "mask");
  if (mask->shape.rank == 4) fr_reject(b, FR_UNSUPPORTED, "a mask of rank 4 is not supported");
  if (!fr_need_rank(b, mask, 1, 3, "the mask")) return b->poison;
  fr_value is_seen = mask->shape.rank == 1
                         ? keys_between(b, mask, fr_dim(b, in->query, 0), fr_dim(b, in->key, 2))
                         : fr_number_with(b, FR_LT, 0, mask);
  for (int k = is_seen->shape.rank; k < 4; k++) is_seen = fr_insert_axis(b, is_seen, 1);
  fr_dtype dtype = fr_compute_dtype(in->query->dtype);
  return fr_fill_where(b, is_seen, fr_get_scalar(call, "mask_filter_value", dtype), 0);
}

// Adds the options that both ops have. `past` counts the keys from earlier calls.
static void add_options(fr_builder *b, const fr_call *call, fr_attention_inputs *in, fr_expr past) {
  if (fr_has(call, "past_sequence_length") || fr_has(call, "cache_indirection"))
    fr_reject(b, FR_UNSUPPORTED, "a cache that is shared with the result is not supported");
  fr_dtype dtype = fr_compute_dtype(in->query->dtype);
  if (fr_get_number(call, "scale") != 0) in->scale = fr_get_scalar(call, "scale", dtype);
  in->bias = fr_get_tensor(call, "attention_bias");
  if (fr_has(call, "mask")) {
    fr_value masked = mask_bias(b, call, in);
    in->bias = in->bias ? fr_add(b, masked, fr_cast(b, in->bias, dtype)) : masked;
  }
  if (!fr_get_flag(call, "unidirectional")) return;
  fr_expr queries = fr_dim(b, in->query, 2), keys = fr_dim(b, in->key, 2);
  in->keep = fr_band(b, queries, keys, NULL, past);
  if (fr_plus(past, queries) == keys) return;
  // As in ONNX Runtime, the last query sees every key even where there are more keys than queries.
  fr_value last = fr_size_scalar(b, fr_minus(queries, 1));
  in->keep = fr_or(b, in->keep, fr_eq(b, fr_positions(b, 2, 0, queries), last));
}

static fr_value attend(fr_builder *b, const fr_attention_inputs *in) {
  return fr_cast(b, fr_merge_heads(b, fr_multi_head_attention(b, in)), in->value->dtype);
}

// ---- Attention, which projects its input itself

static fr_value projection(fr_builder *b, const fr_call *call, const char *name, fr_expr start,
                           fr_expr count) {
  fr_value x = fr_get_tensor(call, name);
  if (!x || fr_static_count(&x->shape) == 1) return x;
  return fr_span(b, x, fr_normal_axis(b, -1, x->shape.rank), start, count);
}

// Each of query, key and value gets a product of its own, which writes it in the order it is read.
static fr_value project(fr_builder *b, const fr_call *call, fr_expr start, fr_expr count) {
  fr_value x = fr_get_tensor(call, "input"), x_scale = fr_get_tensor(call, "input_scale");
  fr_value weights = projection(b, call, "weights", start, count);
  if (x_scale) {
    x = fr_dequantize(b, x, x_scale, fr_get_tensor(call, "input_zero_point"), x_scale->dtype);
    fr_value scale = projection(b, call, "weight_scale", start, count);
    weights = fr_dequantize(b, weights, scale,
                            projection(b, call, "weight_zero_point", start, count), x->dtype);
  }
  fr_value y = fr_matrix_product(b, x, weights);
  y = fr_scale_and_bias(b, y, NULL, projection(b, call, "bias", start, count));
  return fr_split_heads(b, y, heads_of(call));
}

static fr_value attention(fr_builder *b, fr_call *call) {
  if (fr_get_flag(call, "do_rotary") || fr_get_flag(call, "past_present_share_buffer"))
    fr_reject(b, FR_UNSUPPORTED, "do_rotary and past_present_share_buffer are not supported");
  if (!fr_need_rank(b, fr_get_tensor(call, "input"), 3, 3, "the input")) return b->poison;
  fr_expr width = fr_dim(b, fr_get_tensor(call, "weights"), -1), start = fr_size(b, 0);
  const int64_t *stated = fr_get_integers(call, "qkv_hidden_sizes", 3, 0);
  fr_value parts[3], past = fr_get_tensor(call, "past");
  for (int i = 0; i < 3; i++) {
    fr_expr count = stated[i] ? fr_checked_size(b, fr_size(b, stated[i])) : fr_over(width, 3);
    parts[i] = project(b, call, start, count);
    start = fr_plus(start, count);
    if (past && i > 0)
      parts[i] = fr_concat(b, (fr_value[]){fr_pick(b, past, 0, fr_size(b, i - 1)), parts[i]}, 2, 2);
  }
  fr_require(b, fr_equal(start, width), "the weights have {} columns, not {}", width, start);
  fr_attention_inputs in = {parts[0], parts[1], .value = parts[2]};
  if (fr_wants(call, 1)) {
    for (int i = 1; i < 3; i++) parts[i] = fr_insert_axis(b, parts[i], 0);
    fr_give(call, 1, fr_concat(b, parts + 1, 2, 0));
  }
  add_options(b, call, &in, past ? fr_dim(b, past, 3) : fr_size(b, 0));
  return attend(b, &in);
}

// ---- MultiHeadAttention

// Query, key or value, by number. One that is absent is packed with the one before it, as
// [batch, positions, heads, parts, features]. One of rank 4 has its heads and its bias already.
static fr_value head_operand(fr_builder *b, const fr_call *call, int which, fr_expr *bias_start) {
  static const char *const names[] = {"query", "key", "value"};
  int holder = which;
  while (holder > 0 && !fr_has(call, names[holder])) holder--;
  fr_value x = fr_get_tensor(call, names[holder]), bias = fr_get_tensor(call, "bias");
  if (!fr_need_rank(b, x, holder == which ? 3 : 5, 5, names[holder]) || x->shape.rank == 4)
    return x;
  if (x->shape.rank == 5) x = fr_merge_axes(b, fr_pick(b, x, 3, fr_size(b, which - holder)), 2, 4);
  if (bias) x = fr_scale_and_bias(b, x, NULL, fr_span(b, bias, 0, *bias_start, fr_dim(b, x, 2)));
  *bias_start = fr_plus(*bias_start, fr_dim(b, x, 2));
  return fr_split_heads(b, x, heads_of(call));
}

static fr_value multi_head_attention(fr_builder *b, fr_call *call) {
  fr_value parts[3],
      pasts[] = {NULL, fr_get_tensor(call, "past_key"), fr_get_tensor(call, "past_value")};
  fr_expr bias_start = fr_size(b, 0);
  for (int i = 0; i < 3; i++) {
    parts[i] = head_operand(b, call, i, &bias_start);
    if (pasts[i]) parts[i] = fr_concat(b, (fr_value[]){pasts[i], parts[i]}, 2, 2);
    if (i > 0) fr_give(call, i, parts[i]);
  }
  fr_attention_inputs in = {parts[0], parts[1], .value = parts[2]};
  add_options(b, call, &in, pasts[1] ? fr_dim(b, pasts[1], 2) : fr_size(b, 0));
  if (fr_wants(call, 3))
    fr_give(call, 3, fr_cast(b, fr_attention_scores(b, &in, FR_MASKED_SCORES), in.value->dtype));
  return attend(b, &in);
}

#define OPTIONS "; mask_filter_value=-10000, num_heads, scale=0, unidirectional=0"
#define PROJECTING OPTIONS ", do_rotary=0, past_present_share_buffer=0"

const fr_row fr_microsoft_attention[] = {
    {FR_MICROSOFT "Attention", 1,
     "input, weights, bias?, mask?, past?, attention_bias?, past_sequence_length?" PROJECTING
     ", qkv_hidden_sizes?, rotary_embedding_dim?",
     .lower = attention},
    {FR_MICROSOFT "MultiHeadAttention", 1,
     "query, key?, value?, bias?, mask?, attention_bias?, past_key?, past_value?, "
     "past_sequence_length?, cache_indirection?" OPTIONS,
     .lower = multi_head_attention},
    {FR_MICROSOFT "QAttention", 1,
     "input, weights, bias, input_scale, weight_scale, mask?, input_zero_point?, "
     "weight_zero_point?, past?" PROJECTING,
     .lower = attention},
    {0},
};
