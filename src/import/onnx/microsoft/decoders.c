// decoders.c: what ONNX Runtime's language models are made of: GroupQueryAttention with its cache,
// and rotary embeddings.
#include "import/onnx/table.h"
#include "ops/activations.h"
#include "ops/attention.h"
#include "ops/indexing.h"
#include "ops/norms.h"
#include "ops/views.h"

// ---- Rotary embeddings

// Which of time, height and width gives the position for each pair of features.
static fr_value streams_of(fr_builder *b, const fr_call *call, fr_expr pairs) {
  fr_shape sections = fr_shape_of_sizes(b, fr_get_sizes(call, "mrope_section"));
  if (sections.rank != 3) return fr_reject(b, FR_INVALID, "'mrope_section' must have 3 values");
  const fr_expr *size = sections.dim;
  fr_expr i = fr_axis(0, pairs), turn = fr_modulo(i, 3), stream = fr_at_least(i, size[0]);
  stream = fr_plus(stream, fr_at_least(i, fr_plus(size[0], size[1])));
  fr_expr turns = fr_choose(fr_equal(turn, 1), size[1], size[2]);
  if (fr_get_flag(call, "mrope_layout"))
    stream = fr_times(turn, fr_unless(fr_at_least(i, fr_times(turns, 3))));
  return fr_iota(b, &(fr_shape){1, {pairs}}, stream);
}

// `positions` is [batch, queries], or has a last axis with a position for each pair.
static fr_value rotate(fr_builder *b, const fr_call *call, fr_value x, fr_value positions,
                       fr_expr pairs, bool is_interleaved) {
  fr_value parts[] = {fr_get_tensor(call, "cos_cache"), fr_get_tensor(call, "sin_cache")};
  for (int i = 0; i < 2; i++) {
    if (!parts[i]) return fr_reject(b, FR_INVALID, "it has no cosines or no sines");
    if (!fr_need_rank(b, parts[i], 2, 2, "a table of angles")) return b->poison;
    parts[i] = fr_span(b, parts[i], 1, fr_size(b, 0), pairs ? pairs : parts[i]->shape.dim[1]);
    fr_expr map[] = {NULL, fr_axis(2, fr_dim(b, parts[i], 1))};
    parts[i] = positions->shape.rank == 3
                   ? fr_gather(b, parts[i], &positions->shape, map, &positions)
                   : fr_take(b, parts[i], 0, positions);
    parts[i] = fr_insert_axis(b, parts[i], 1);
  }
  fr_value wide = fr_cast(b, x, fr_compute_dtype(x->dtype));
  return fr_cast(b, fr_rotate_pairs(b, wide, parts[0], parts[1], is_interleaved), x->dtype);
}

// [batch, queries], counting up from each sample's start.
static fr_value counting_from(fr_builder *b, fr_value starts, fr_expr queries) {
  fr_value column = fr_as_line(b, fr_cast(b, starts, FR_I64), 2, 0);
  return fr_add(b, column, fr_positions(b, 2, 1, queries));
}

static fr_value rotary_embedding(fr_builder *b, fr_call *call) {
  if (fr_get_flag(call, "is_packed_batching") || fr_get_number(call, "scale") != 1)
    fr_reject(b, FR_UNSUPPORTED, "is_packed_batching and scale are not supported");
  fr_value x = fr_get_tensor(call, "input"), positions = fr_get_tensor(call, "position_ids");
  if (!fr_need_rank(b, x, 3, 4, "the input")) return b->poison;
  fr_expr heads = fr_checked_size(b, fr_get_size(call, "num_heads"));
  fr_expr pairs = fr_over(fr_checked_size(b, fr_get_size(call, "rotary_embedding_dim")), 2);
  if (fr_is(pairs, 0)) pairs = fr_dim(b, fr_get_tensor(call, "cos_cache"), -1);
  if (fr_is(heads, 0)) heads = fr_over(x->shape.dim[2], fr_greatest(fr_times(pairs, 2), 1));
  fr_value y = x->shape.rank == 3 ? fr_split_heads(b, x, heads) : x;
  if (fr_has(call, "mrope_section") && fr_need_rank(b, positions, 3, 3, "the positions"))
    positions = fr_move_axis(b, fr_take(b, positions, 0, streams_of(b, call, pairs)), 0, 2);
  else if (fr_need_rank(b, positions, 0, 2, "the positions") && positions->shape.rank < 2)
    positions = counting_from(b, fr_as_scalar(b, positions), fr_dim(b, y, 2));
  y = rotate(b, call, y, positions, pairs, fr_get_flag(call, "interleaved"));
  return x->shape.rank == 3 ? fr_merge_heads(b, y) : y;
}

// ---- GroupQueryAttention

// Without a key, the query holds all three side by side.
static fr_attention_inputs unpack_heads(fr_builder *b, const fr_call *call) {
  fr_expr heads = fr_checked_size(b, fr_get_size(call, "num_heads"));
  fr_expr shared = fr_checked_size(b, fr_get_size(call, "kv_num_heads"));
  fr_value query = fr_get_tensor(call, "query"), key = fr_get_tensor(call, "key");
  fr_value value = fr_get_tensor(call, "value");
  fr_attention_inputs in = {.cap = fr_get_number(call, "softcap")};
  if (!key != !value) fr_reject(b, FR_INVALID, "it must have both a key and a value, or neither");
  if (key && value) {
    in.query = fr_split_heads(b, query, heads);
    in.key = fr_split_heads(b, key, shared);
    in.value = fr_split_heads(b, value, shared);
    return in;
  }
  fr_value all = fr_split_heads(b, query, fr_plus(heads, fr_times(shared, 2)));
  in.query = fr_span(b, all, 1, fr_size(b, 0), heads);
  in.key = fr_span(b, all, 1, heads, shared);
  in.value = fr_span(b, all, 1, fr_plus(heads, shared), shared);
  return in;
}

// Of the positions that it is given, a first prompt takes only the very first, and counts from it.
static fr_value rotary_positions(fr_builder *b, const fr_call *call, fr_value places,
                                 fr_expr total) {
  fr_value given = fr_get_tensor(call, "position_ids");
  if (!given || !fr_get_flag(call, "do_rotary")) return places;
  const fr_shape *tokens = &places->shape;
  given = fr_broadcast(b, fr_cast(b, given, FR_I64), tokens);
  fr_value first = fr_view(b, given, tokens, (fr_expr[]){fr_size(b, 0), fr_size(b, 0)});
  fr_value counted = fr_add(b, first, fr_positions(b, 2, 1, tokens->dim[1]));
  return fr_select(b, fr_size_as(b, fr_equal(total, tokens->dim[1]), FR_BOOL), counted, given);
}

// A query or a key, by its letter, after its optional norm and rotation.
static fr_value positioned(fr_builder *b, const fr_call *call, fr_value x, char letter,
                           fr_value positions) {
  fr_value weights = fr_get_tensor(call, fr_format(b->arena, "%c_norm_weight", letter));
  if (weights) {
    const char *own = fr_format(b->arena, "%c_norm_epsilon", letter);
    double epsilon = fr_get_number(call, fr_has(call, own) ? own : "qk_norm_epsilon");
    fr_value y =
        fr_rms_normalize(b, fr_cast(b, x, fr_compute_dtype(x->dtype)), fr_only_axis(3), epsilon);
    x = fr_cast(b, fr_scale_and_bias(b, y, weights, NULL), x->dtype);
  }
  if (!fr_get_flag(call, "do_rotary")) return x;
  return rotate(b, call, x, positions, NULL, fr_get_flag(call, "rotary_interleaved"));
}

// The cache grows to `total` positions if it is shorter, and takes x at `places`.
static fr_value cached(fr_builder *b, fr_value past, fr_value x, fr_value places, fr_expr total) {
  if (!fr_need_rank(b, x, 4, 4, "a key or value with heads")) return b->poison;
  fr_expr zero = fr_size(b, 0), before[] = {zero, zero, zero, zero},
          after[] = {zero, zero, zero, zero};
  fr_shape shape = x->shape;
  shape.dim[2] = past ? fr_dim(b, past, 2) : zero;
  past = past ? fr_conform(b, past, &shape) : fr_span(b, x, 2, zero, zero);
  after[2] = fr_greatest(fr_minus(total, shape.dim[2]), 0);
  fr_value grown = fr_pad(b, past, before, after, fr_integer(b, x->dtype, 0));
  fr_expr map[FR_MAX_RANK];
  fr_identity_index(&x->shape, map);
  map[2] = NULL;
  places = fr_insert_axis(b, fr_insert_axis(b, places, 1), 3);
  return fr_scatter(b, grown, x, map, &places, FR_COMBINE_REPLACE);
}

static fr_value visible_keys(fr_builder *b, const fr_call *call, fr_value places, fr_value lengths,
                             fr_expr total) {
  fr_value key = fr_positions(b, 4, 3, total), keep = fr_lt(b, key, fr_as_line(b, lengths, 4, 0));
  fr_value behind = fr_sub(b, fr_insert_axis(b, fr_insert_axis(b, places, 1), 3), key);
  if (fr_get_flag(call, "causal")) keep = fr_and(b, keep, fr_number_with(b, FR_LE, 0, behind));
  int64_t window = fr_get_integer(call, "local_window_size");
  return window < 0 ? keep : fr_and(b, keep, fr_lt(b, behind, fr_integer(b, FR_I64, window)));
}

// Each sample's new tokens are the last of its own length. A first prompt is padded at its end.
static fr_value group_query_attention(fr_builder *b, fr_call *call) {
  fr_get_choice(call, "k_quant_type", "NONE");
  fr_get_choice(call, "v_quant_type", "NONE");
  if (fr_get_flag(call, "sliding_window_cache") || fr_get_flag(call, "qk_output"))
    fr_reject(b, FR_UNSUPPORTED, "sliding_window_cache and qk_output are not supported");
  if (!fr_need_rank(b, fr_get_tensor(call, "query"), 3, 3, "the query")) return b->poison;
  fr_attention_inputs in = unpack_heads(b, call);
  fr_expr total = fr_checked_size(b, fr_get_size(call, "total_sequence_length"));
  fr_shape tokens = {2, {fr_dim(b, in.query, 0), fr_dim(b, in.query, 2)}};
  fr_value lengths = fr_shift(b, fr_cast(b, fr_get_tensor(call, "seqlens_k"), FR_I64), 1);
  lengths = fr_reshape(b, lengths, &(fr_shape){1, {tokens.dim[0]}});
  fr_value counts = fr_get_tensor(call, "query_seqlens");
  counts = counts ? fr_cast(b, counts, FR_I64) : fr_size_scalar(b, tokens.dim[1]);
  fr_value starts = fr_with_number(b, FR_MAX, fr_sub(b, lengths, counts), 0);
  fr_value places = fr_conform(b, counting_from(b, starts, tokens.dim[1]), &tokens);
  fr_value positions = rotary_positions(b, call, places, total);

  fr_dtype dtype = in.query->dtype, wide = fr_compute_dtype(dtype);
  in.query = positioned(b, call, in.query, 'q', positions);
  fr_value key = cached(b, fr_get_tensor(call, "past_key"),
                        positioned(b, call, in.key, 'k', positions), places, total);
  fr_value value = cached(b, fr_get_tensor(call, "past_value"), in.value, places, total);
  fr_give(call, 1, key);
  fr_give(call, 2, value);
  in.key = fr_span(b, key, 2, fr_size(b, 0), total);
  in.value = fr_span(b, value, 2, fr_size(b, 0), total);
  in.keep = visible_keys(b, call, places, lengths, total);
  in.bias = fr_get_tensor(call, "attention_bias");
  if (fr_get_number(call, "scale") != 0) in.scale = fr_get_scalar(call, "scale", wide);
  in.sinks = fr_get_tensor(call, "head_sink");
  if (!in.sinks && fr_get_integer(call, "smooth_softmax") == 1) in.sinks = fr_number(b, wide, 0);
  return fr_cast(b, fr_merge_heads(b, fr_multi_head_attention(b, &in)), dtype);
}

// The decay and the rate of LinearAttention.
static fr_value linear_attention_gate(fr_builder *b, fr_call *call) {
  fr_value x = fr_scale_and_bias(b, fr_get_tensor(call, "a"), NULL, fr_get_tensor(call, "dt_bias"));
  if (fr_has(call, "b")) fr_give(call, 1, fr_sigmoid(b, fr_get_tensor(call, "b")));
  return fr_scale_and_bias(b, fr_softplus(b, x), fr_get_tensor(call, "decay_scale"), NULL);
}

#define ROTARY                                                                                     \
  "input, position_ids, cos_cache, sin_cache; interleaved=0, is_packed_batching=0, num_heads=0, "  \
  "rotary_embedding_dim=0, scale=1"

const fr_row fr_microsoft_decoders[] = {
    {FR_MICROSOFT "GroupQueryAttention", 1,
     "query, key?, value?, past_key?, past_value?, seqlens_k, total_sequence_length, cos_cache?, "
     "sin_cache?, position_ids?, attention_bias?, head_sink?, k_scale?, v_scale?, q_norm_weight?, "
     "k_norm_weight?, query_seqlens?; causal=1, do_rotary=0, k_norm_epsilon?, k_quant_type=NONE, "
     "kv_cache_bit_width?, kv_num_heads, local_window_size=-1, num_heads, q_norm_epsilon?, "
     "qk_norm_epsilon=1e-6, qk_output=0, rotary_interleaved=0, scale=0, sliding_window_cache=0, "
     "smooth_softmax=0, softcap=0, v_quant_type=NONE",
     .lower = group_query_attention},
    {FR_MICROSOFT "LinearAttentionGate", 1, "a, dt_bias, decay_scale, b?",
     .lower = linear_attention_gate, .widens = true},
    {FR_MICROSOFT "MRotaryEmbedding", 1, ROTARY ", mrope_layout=0, mrope_section",
     .lower = rotary_embedding},
    {FR_MICROSOFT "RotaryEmbedding", 1, ROTARY, .lower = rotary_embedding},
    {0},
};
