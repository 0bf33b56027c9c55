// attention.c: scaled_dot_product_attention, and the spellings of it that PyTorch's back ends have.
#include "import/aten/arguments.h"
#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/norms.h"
#include "ops/random.h"
#include "ops/reductions.h"
#include "ops/views.h"

#include <math.h>

// Several query heads in a row may share one key and value head. One head for all broadcasts.
static fr_value for_each_query_head(fr_builder *b, fr_value x, fr_value query) {
  if (x->shape.rank < 3 || query->shape.rank < 3) return x;
  fr_expr heads = fr_dim(b, query, -3), shared = fr_dim(b, x, -3);
  if (!fr_is_constant(heads) || !fr_is_constant(shared) || shared->constant < 2 ||
      heads->constant <= shared->constant)
    return x;
  return fr_repeat_each(b, x, x->shape.rank - 3, fr_over(heads, shared));
}

static fr_value scores(fr_builder *b, const fr_value *operands) {
  fr_dtype dtype = fr_compute_dtype(operands[FR_QUERY]->dtype);
  fr_value query = fr_cast(b, operands[FR_QUERY], dtype);
  fr_value s = fr_matmul(b, query, fr_transpose_matrices(b, fr_cast(b, operands[FR_KEY], dtype)));
  s = fr_mul(b, s, operands[FR_SCALE]);
  if (operands[FR_BIAS]) s = fr_add(b, s, fr_cast(b, operands[FR_BIAS], dtype));
  return operands[FR_KEEP] ? fr_keep_where(b, operands[FR_KEEP], s, -INFINITY) : s;
}

static fr_value attention_with_dropout(fr_builder *b, const fr_value *operands, double rate) {
  fr_value s = scores(b, operands), value = operands[FR_VALUE];
  if (b->status != FR_OK) return b->poison;
  fr_axes last = fr_only_axis(s->shape.rank - 1);
  fr_value sees_nothing = fr_with_number(b, FR_EQ, fr_maximum(b, s, last), -INFINITY);
  fr_value weights = fr_dropout(b, fr_fill_where(b, sees_nothing, fr_softmax(b, s, last), 0), rate);
  return fr_cast(b, fr_matmul(b, weights, fr_cast(b, value, s->dtype)), value->dtype);
}

// A row with no key to see has 0.
static fr_value log_sum_exp_of_scores(fr_builder *b, const fr_value *operands) {
  fr_value s = scores(b, operands);
  if (b->status != FR_OK) return b->poison;
  fr_axes last = fr_only_axis(s->shape.rank - 1);
  fr_value total = fr_drop_axes(b, fr_log_sum_exp(b, s, last), last);
  return fr_fill_where(b, fr_with_number(b, FR_EQ, total, -INFINITY), total, 0);
}

// The variant says whether the second result is the scores' logsumexp.
static fr_value attention(fr_builder *b, fr_aten_op *op) {
  double rate = fr_arg_number(op, "dropout_p");
  fr_value query = fr_self(op), mask = fr_arg_tensor(op, "attn_mask");
  // Narrow operands may come with a mask of f32, which would not survive narrowing.
  fr_dtype dtype = query->dtype;
  if (mask && mask->dtype == FR_F32) query = fr_cast(b, query, fr_compute_dtype(dtype));
  fr_value operands[FR_ATTENTION_OPERANDS] = {[FR_QUERY] = query};
  operands[FR_KEY] = for_each_query_head(b, fr_arg_as(op, "key", query->dtype), query);
  operands[FR_VALUE] = for_each_query_head(b, fr_arg_as(op, "value", query->dtype), query);
  fr_value scale = fr_arg_tensor(op, "scale");
  if (!scale) scale = fr_reciprocal(b, fr_sqrt(b, fr_size_as(b, fr_dim(b, query, -1), FR_F64)));
  operands[FR_SCALE] = fr_cast(b, scale, fr_compute_dtype(query->dtype));
  if (mask && mask->dtype == FR_BOOL) operands[FR_KEEP] = mask;
  if (mask && mask->dtype != FR_BOOL) operands[FR_BIAS] = fr_cast(b, mask, query->dtype);
  if (fr_arg_flag(op, "is_causal")) {
    fr_expr queries = fr_dim(b, query, -2), keys = fr_dim(b, operands[FR_KEY], -2);
    fr_value earlier = fr_band(b, queries, keys, NULL, fr_size(b, 0));
    operands[FR_KEEP] = operands[FR_KEEP] ? fr_and(b, operands[FR_KEEP], earlier) : earlier;
  }
  fr_value y = rate == 0 ? fr_attention(b, operands, FR_EMPTY_ROW_IS_ZERO)
                         : attention_with_dropout(b, operands, rate);
  fr_aten_give(op, fr_cast(b, y, dtype));
  if (op->row->variant) fr_aten_give(op, log_sum_exp_of_scores(b, operands));
  return NULL;
}

#define OPERANDS "query, key, value, "
#define OPTIONS "dropout_p=0, is_causal?, "

const fr_aten_row fr_aten_attention[] = {
    {"scaled_dot_product_attention", OPERANDS "attn_mask?, " OPTIONS "scale?, enable_gqa?",
     .lower = attention},
    {"_scaled_dot_product_attention_math",
     OPERANDS "attn_mask?, " OPTIONS "dropout_mask?, scale?, enable_gqa?", .lower = attention},
    {"_scaled_dot_product_flash_attention_for_cpu", OPERANDS OPTIONS "attn_mask?, scale?",
     .lower = attention, .variant = true},
    {"_scaled_dot_product_flash_attention", OPERANDS OPTIONS "return_debug_mask?, scale?",
     .lower = attention, .variant = true},
    {"_scaled_dot_product_efficient_attention",
     OPERANDS "attn_mask|attn_bias?, compute_log_sumexp, " OPTIONS "scale?", .lower = attention},
    {"_scaled_dot_product_cudnn_attention",
     OPERANDS "attn_mask|attn_bias?, compute_log_sumexp, " OPTIONS "return_debug_mask?, scale?",
     .lower = attention},
    {"_scaled_dot_product_fused_attention_overrideable",
     OPERANDS "attn_mask|attn_bias?, " OPTIONS "return_debug_mask?, scale?", .lower = attention},
    {0},
};
