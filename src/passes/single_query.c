// single_query.c: a GPU's attention kernel shares out the queries, so with one query a single
// subgroup would walk through all the keys of a head. The scores of one query take little memory,
// so it becomes plain sums, which share out the keys. Exact, but for the order of the sums.
#include "passes/single_query.h"

#include "graph/prove.h"
#include "passes/branch.h"

#include <math.h>

enum { FEWEST_KEYS = 65 }; // fewer are one block of that kernel

// An operand, in the type of the sums. One that has a row for each query keeps only the first.
static fr_value operand(fr_rewriter *r, fr_value old, int which) {
  fr_builder *b = r->b;
  fr_value x = fr_new(r, old->in[which]);
  if (which != FR_KEY && which != FR_VALUE)
    x = fr_slice(b, x, -2, fr_size(b, 0), fr_size(b, 1), fr_size(b, 1));
  if (which >= FR_SCALE) x = fr_move_axis(b, x, -1, -2);
  return fr_cast(b, x, fr_compute_dtype(x->dtype));
}

// [batch..., keys, 1]
static fr_value scores_of(fr_rewriter *r, fr_value old) {
  fr_builder *b = r->b;
  fr_value in[FR_ATTENTION_OPERANDS];
  for (int i = 0; i < FR_ATTENTION_OPERANDS; i++) in[i] = operand(r, old, i);
  fr_value products = fr_reduce(b, fr_mul(b, in[FR_KEY], in[FR_QUERY]),
                                fr_only_axis(old->shape.rank - 1), FR_COMBINE_ADD);
  fr_value scores = fr_add(b, fr_mul(b, products, in[FR_SCALE]), in[FR_BIAS]);
  return fr_select(b, in[FR_KEEP], scores, in[FR_FILL]);
}

// The softmax, but -1 throughout a row that the rule makes zeros of.
static fr_value weights_of(fr_builder *b, fr_value scores, fr_axes keys, fr_row_rule rule) {
  fr_value greatest = fr_reduce(b, scores, keys, FR_COMBINE_MAX);
  fr_value powers = fr_exp(b, fr_sub(b, scores, greatest));
  fr_value total = fr_reduce(b, powers, keys, FR_COMBINE_ADD);
  fr_value weights = fr_mul(b, powers, fr_div(b, fr_number(b, scores->dtype, 1), total));
  if (rule == FR_NAN_ROW_STAYS) return weights;
  fr_value is_zeroed = rule == FR_NAN_ROW_IS_ZERO
                           ? fr_not(b, fr_eq(b, total, total))
                           : fr_eq(b, greatest, fr_number(b, scores->dtype, -INFINITY));
  return fr_select(b, is_zeroed, fr_number(b, scores->dtype, -1), weights);
}

static fr_value attend(fr_rewriter *r, fr_value old, bool is_single) {
  if (!is_single) return fr_rebuild(r, old, NULL);
  fr_builder *b = r->b;
  fr_axes keys = fr_only_axis(old->shape.rank - 2);
  // Stored, the softmax is one kernel.
  fr_value weights = fr_copy(b, weights_of(b, scores_of(r, old), keys, old->is.row_rule));
  fr_value terms = fr_mul(b, operand(r, old, FR_VALUE), weights);
  if (old->is.row_rule != FR_NAN_ROW_STAYS) { // a weight of 0 would let a NaN value through
    fr_value zero = fr_number(b, terms->dtype, 0);
    terms = fr_select(b, fr_lt(b, fr_broadcast(b, weights, &terms->shape), zero), zero, terms);
  }
  fr_value sums = fr_cast(b, fr_reduce(b, terms, keys, FR_COMBINE_ADD), old->dtype);
  return fr_broadcast(b, sums, &old->shape);
}

fr_value fr_spread_single_query(fr_rewriter *r, fr_value old) {
  if (old->op != FR_ATTENTION || old->is.panel) return NULL;
  int down = old->shape.rank - 2;
  fr_expr queries = old->shape.dim[down], keys = old->in[FR_KEY]->shape.dim[down];
  if (keys->high < FEWEST_KEYS || fr_proves(NULL, fr_minus(queries, keys))) return NULL;
  return fr_branch_on_sizes(r, fr_equal(queries, 1), attend, old);
}
