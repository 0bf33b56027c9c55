// attention.c: ONNX's Attention, LinearAttention and RotaryEmbedding.
#include "ops/attention.h"

#include "import/onnx/table.h"
#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/linear_attention.h"
#include "ops/views.h"

#include <math.h>

// An operand of rank 3 has its heads side by side, and an attribute says how many.
static fr_value with_heads(const fr_call *call, const char *name, const char *heads) {
  fr_builder *b = call->b;
  fr_value x = fr_get_tensor(call, name);
  if (!fr_need_rank(b, x, 3, 4, name) || x->shape.rank == 4) return x;
  if (!fr_has(call, heads)) return fr_reject(b, FR_INVALID, "its attribute '%s' is missing", heads);
  return fr_split_heads(b, x, fr_get_size(call, heads));
}

static fr_value after_past(const fr_call *call, const char *past, fr_value x) {
  if (!fr_has(call, past)) return x;
  return fr_concat(call->b, (fr_value[]){fr_get_tensor(call, past), x}, 2, 2);
}

static void restrict_to(fr_builder *b, fr_attention_inputs *inputs, fr_value keep) {
  inputs->keep = inputs->keep ? fr_and(b, inputs->keep, keep) : keep;
}

// A mask that is too short hides the keys that it does not reach.
static void add_mask(fr_builder *b, fr_attention_inputs *inputs, fr_value mask, bool may_be_short) {
  if (!fr_need_rank(b, mask, 1, 4, "the mask")) return;
  int last = mask->shape.rank - 1;
  fr_expr before[FR_MAX_RANK], after[FR_MAX_RANK];
  for (int k = 0; k <= last; k++) before[k] = after[k] = fr_size(b, 0);
  if (mask->dtype != FR_BOOL && mask->dtype != inputs->query->dtype)
    mask = fr_cast(b, mask, fr_compute_dtype(inputs->query->dtype));
  if (may_be_short)
    after[last] = fr_checked_size(b, fr_minus(fr_dim(b, inputs->key, 2), mask->shape.dim[last]));
  mask = fr_pad(b, mask, before, after,
                fr_number(b, mask->dtype, mask->dtype == FR_BOOL ? 0 : -INFINITY));
  *(mask->dtype == FR_BOOL ? &inputs->keep : &inputs->bias) = mask;
}

// Query i stands at key position i + offset, where the offset counts the keys that came before.
static void add_position_masks(const fr_call *call, fr_attention_inputs *inputs) {
  fr_builder *b = call->b;
  fr_expr queries = fr_dim(b, inputs->query, 2), keys = fr_dim(b, inputs->key, 2);
  fr_value past = fr_get_tensor(call, "past_key"),
           lengths = fr_get_tensor(call, "nonpad_kv_seqlen");
  fr_value key = fr_positions(b, 4, 3, keys);
  fr_value offset = fr_size_scalar(b, past ? fr_dim(b, past, 2) : fr_size(b, 0));
  if (lengths) {
    lengths = fr_as_line(b, lengths, 4, 0);
    restrict_to(b, inputs, fr_lt(b, key, lengths));
    if (!past) offset = fr_sub(b, lengths, fr_size_scalar(b, queries));
  }
  fr_value ahead = fr_sub(b, key, fr_add(b, fr_positions(b, 4, 2, queries), offset));
  int64_t left = fr_get_integer(call, "left_window_size");
  int64_t right = fr_get_flag(call, "is_causal") ? 0 : fr_get_integer(call, "right_window_size");
  if (left >= 0) restrict_to(b, inputs, fr_le(b, fr_integer(b, FR_I64, -left), ahead));
  if (right >= 0) restrict_to(b, inputs, fr_le(b, ahead, fr_integer(b, FR_I64, right)));
}

// The softmax is never narrower than f32, whatever `softmax_precision` allows.
static fr_value attention(fr_builder *b, fr_call *call) {
  fr_value query = with_heads(call, "Q", "q_num_heads");
  fr_value key = after_past(call, "past_key", with_heads(call, "K", "kv_num_heads"));
  fr_value value = after_past(call, "past_value", with_heads(call, "V", "kv_num_heads"));
  fr_give(call, 1, key);
  fr_give(call, 2, value);
  bool is_double = fr_get_onnx_dtype(call, "softmax_precision", FR_F32) == FR_F64;
  fr_attention_inputs inputs = {is_double ? fr_cast(b, query, FR_F64) : query, key, value,
                                .cap = fr_get_number(call, "softcap")};
  inputs.scale = fr_get_scalar(call, "scale", fr_compute_dtype(inputs.query->dtype));
  if (fr_has(call, "attn_mask"))
    add_mask(b, &inputs, fr_get_tensor(call, "attn_mask"), call->version >= 24);
  add_position_masks(call, &inputs);
  if (fr_wants(call, 3)) {
    int64_t stage = fr_get_integer(call, "qk_matmul_output_mode");
    if (stage < 0 || stage > FR_PROBABILITIES)
      return fr_reject(b, FR_INVALID, "qk_matmul_output_mode is out of range");
    fr_give(call, 3,
            fr_cast(b, fr_attention_scores(b, &inputs, (fr_score_stage)stage), query->dtype));
  }
  fr_value y = fr_cast(b, fr_multi_head_attention(b, &inputs), query->dtype);
  return fr_get_tensor(call, "Q")->shape.rank == 3 ? fr_merge_heads(b, y) : y;
}

// [batch, 1, positions, pairs]
static fr_value rotation(const fr_call *call, const char *name, fr_expr pairs) {
  fr_builder *b = call->b;
  fr_value cache = fr_get_tensor(call, name), positions = fr_get_tensor(call, "position_ids");
  if (positions) cache = fr_take(b, cache, 0, positions);
  if (!fr_need_rank(b, cache, 3, 3, name)) return b->poison;
  return fr_insert_axis(b, fr_span(b, cache, 2, fr_size(b, 0), pairs), 1);
}

static fr_value rotary_embedding(fr_builder *b, fr_call *call) {
  fr_value x = with_heads(call, "X", "num_heads");
  fr_expr rotated = fr_checked_size(b, fr_get_size(call, "rotary_embedding_dim"));
  fr_expr pairs = fr_over(fr_is(rotated, 0) ? fr_dim(b, x, 3) : rotated, 2);
  fr_value cosines = rotation(call, "cos_cache", pairs), sines = rotation(call, "sin_cache", pairs);
  fr_value y = fr_rotate_pairs(b, x, cosines, sines, fr_get_flag(call, "interleaved"));
  return fr_get_tensor(call, "X")->shape.rank == 3 ? fr_merge_heads(b, y) : y;
}

// An operand of LinearAttention, in f32, with the batch and the positions of the query.
static fr_value step_operand(fr_builder *b, const fr_call *call, const char *name, fr_expr heads) {
  fr_value x = fr_get_tensor(call, name);
  if (!x) return NULL;
  fr_shape shape = fr_get_tensor(call, "query")->shape;
  shape.dim[2] = fr_dim(b, x, -1);
  return fr_split_heads(b, fr_cast(b, fr_conform(b, x, &shape), FR_F32), heads);
}

static fr_value linear_attention(fr_builder *b, fr_call *call) {
  enum { IS_GATED = 1, IS_DELTA = 2 };
  fr_value query = fr_get_tensor(call, "query"), past = fr_get_tensor(call, "past_state");
  int rule = fr_get_choice(call, "update_rule", "linear|gated|delta|gated_delta");
  if (fr_has(call, "decay") != !!(rule & IS_GATED) || fr_has(call, "beta") != !!(rule & IS_DELTA))
    fr_reject(b, FR_INVALID, "decay and beta must be given exactly if the update rule uses them");
  fr_expr key_heads = fr_checked_size(b, fr_get_size(call, "kv_num_heads"));
  fr_expr query_heads = fr_checked_size(b, fr_get_size(call, "q_num_heads"));
  fr_expr heads = fr_greatest(fr_checked_size(b, fr_get_size(call, "v_num_heads")), key_heads);
  if (!fr_need_rank(b, query, 3, 3, "the query")) return b->poison;
  fr_expr copies = fr_over(heads, fr_greatest(key_heads, 1));
  fr_linear_attention_inputs in = {.value = step_operand(b, call, "value", heads)};
  in.query = fr_repeat_each(b, step_operand(b, call, "query", query_heads), 1, copies);
  in.key = fr_repeat_each(b, step_operand(b, call, "key", key_heads), 1, copies);
  in.decay = step_operand(b, call, "decay", heads);
  if (rule & IS_DELTA)
    in.rate = step_operand(b, call, "beta", fr_dim(b, fr_get_tensor(call, "beta"), -1));

  fr_shape shape = {4, {query->shape.dim[0], heads, fr_dim(b, in.key, 3), fr_dim(b, in.value, 3)}};
  fr_value states = NULL, state = past ? fr_conform(b, fr_cast(b, past, FR_F32), &shape)
                                       : fr_broadcast(b, fr_number(b, FR_F32, 0), &shape);
  fr_value y = fr_linear_attention(b, &in, &state, fr_wants(call, 2) ? &states : NULL);
  fr_give(call, 1, fr_cast(b, state, (past ? past : query)->dtype));
  if (states) fr_give(call, 2, fr_cast(b, states, (past ? past : query)->dtype));
  double scale = fr_get_number(call, "scale");
  y = scale != 0 ? fr_scale(b, y, scale)
                 : fr_div(b, y, fr_sqrt(b, fr_size_as(b, shape.dim[2], FR_F32)));
  return fr_cast(b, fr_merge_heads(b, y), query->dtype);
}

#define LINEAR_ATTENTION                                                                           \
  "query, key, value, past_state?, decay?, beta?; chunk_size?, kv_num_heads, q_num_heads, "        \
  "scale=0, update_rule=gated_delta, v_num_heads=0"

const fr_row fr_onnx_attention[] = {
    {"Attention", 23,
     "Q, K, V, attn_mask?, past_key?, past_value?, nonpad_kv_seqlen?; is_causal=0, kv_num_heads?, "
     "left_window_size=-1, q_num_heads?, qk_matmul_output_mode=0, right_window_size=-1, scale?, "
     "softcap=0, softmax_precision?",
     .lower = attention},
    {"LinearAttention", 27, LINEAR_ATTENTION, .lower = linear_attention},
    {"RotaryEmbedding", 23,
     "X, cos_cache, sin_cache, position_ids?; interleaved=0, num_heads?, rotary_embedding_dim=0",
     .lower = rotary_embedding, .widens = true},
    {0},
};
