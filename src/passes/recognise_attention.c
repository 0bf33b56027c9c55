// recognise_attention.c: finds softmax(f(q k^T)) v, where f scales, adds and masks, and makes it
// one attention op. Sums are reordered, and the scores are no longer rounded to a narrow type.
#include "graph/views.h"
#include "passes/rewrite.h"

#include <math.h>

enum { LONGEST_SCORE_CHAIN = 8 };

typedef struct {
  fr_rewriter *r;
  fr_dtype dtype; // that the softmax works in
  fr_shape shape; // of the weights
  fr_value operands[FR_ATTENTION_OPERANDS];
} match;

static bool same_matrices(const fr_shape *a, const fr_shape *b) {
  return a->rank >= 2 && b->rank >= 2 && a->dim[a->rank - 1] == b->dim[b->rank - 1] &&
         a->dim[a->rank - 2] == b->dim[b->rank - 2];
}

// Exports regroup the batch axes between steps, to suit batched matmuls.
static fr_value under_regrouping(fr_value x) {
  return fr_is_reshape(x) && same_matrices(&x->shape, &x->in[0]->shape) ? x->in[0] : x;
}

// Whether `x` is the reduction of `of` along its last axis, broadcast back.
static bool is_row_reduction(fr_value x, fr_combine combine, fr_value of) {
  fr_value reduction = fr_is_broadcast(x) ? x->in[0] : x;
  return reduction->op == FR_REDUCE && reduction->is.combine == combine && reduction->in[0] == of &&
         reduction->is.axes == fr_only_axis(of->shape.rank - 1);
}

// The s of e / sum(e), where e = exp(s - max(s)), or NULL.
static fr_value softmax_operand(fr_value p) {
  if (p->op != FR_DIV || p->in[0]->op != FR_EXP || p->in[0]->in[0]->op != FR_SUB) return NULL;
  fr_value e = p->in[0], shifted = e->in[0], s = shifted->in[0];
  bool matches = is_row_reduction(p->in[1], FR_COMBINE_ADD, e) &&
                 is_row_reduction(shifted->in[1], FR_COMBINE_MAX, s);
  return matches ? s : NULL;
}

static bool is_number(fr_value x, double wanted) {
  double value;
  return fr_is_splat(x, &value) && value == wanted;
}

// Whether `x` is all(s == -inf) along rows.
static bool is_empty_row_test(fr_value x, fr_value s) {
  fr_value all = fr_is_broadcast(x) ? x->in[0] : x;
  if (all->op != FR_REDUCE || !is_row_reduction(x, FR_COMBINE_MIN, all->in[0])) return false;
  fr_value test = all->in[0];
  return test->op == FR_EQ && test->in[0] == s && is_number(test->in[1], -INFINITY);
}

// Looks through the select that turns a softmax's NaN rows to zeros, if there is one.
static fr_value under_row_rule(fr_value p, fr_row_rule *rule) {
  *rule = FR_NAN_ROW_STAYS;
  if (p->op != FR_SELECT) return p;
  bool is_negated = p->in[0]->op == FR_NOT;
  fr_value test = is_negated ? p->in[0]->in[0] : p->in[0];
  fr_value if_true = p->in[is_negated ? 2 : 1], if_false = p->in[is_negated ? 1 : 2];
  if (test->op == FR_EQ && test->in[0] == if_true && test->in[1] == if_true &&
      is_number(if_false, 0)) {
    *rule = FR_NAN_ROW_IS_ZERO;
    return if_true;
  }
  if (!is_number(if_true, 0) || !is_empty_row_test(test, softmax_operand(if_false))) return p;
  *rule = FR_EMPTY_ROW_IS_ZERO;
  return if_false;
}

// Which operand of `x` leads on to the product of queries and keys: -1 if `x` is that product, or
// -2 if none does.
static int path_to_product(const match *m, fr_value x, int steps_left) {
  if (x->op == FR_MATMUL) return x->is.panel || x->is_fixed ? -2 : -1;
  int first = x->op == FR_SELECT, last = x->op == FR_DIV ? 0 : x->input_count - 1;
  bool widens = x->op == FR_CAST && fr_compute_dtype(x->in[0]->dtype) == x->dtype;
  bool is_step = x->op == FR_ADD || x->op == FR_MUL || x->op == FR_DIV || x->op == FR_SELECT;
  for (int i = first; (is_step || widens) && steps_left > 0 && i <= last; i++) {
    fr_value operand = under_regrouping(x->in[i]);
    if (m->r->uses[operand->id] == 1 && path_to_product(m, operand, steps_left - 1) != -2) return i;
  }
  return -2;
}

// An old value in the softmax's type and the weights' batch, with these last two sizes.
static fr_value adapt(const match *m, fr_value old) {
  fr_shape shape = m->shape;
  shape.dim[shape.rank - 2] = old->shape.dim[old->shape.rank - 2];
  shape.dim[shape.rank - 1] = old->shape.dim[old->shape.rank - 1];
  fr_value x = fr_new(m->r, old);
  return fr_reshape(m->r->b, x->dtype == FR_BOOL ? x : fr_cast(m->r->b, x, m->dtype), &shape);
}

// (c q) k^T = c (q k^T): a constant factor moves to the scale, and saves a pass over q.
static fr_value adapt_factor(match *m, fr_value old) {
  double factor;
  fr_value product = old->op == FR_VIEW ? old->in[0] : old;
  if (product->op != FR_MUL || product->dtype != fr_compute_dtype(product->dtype) ||
      m->r->uses[product->id] != 1 || !fr_is_splat(product->in[1], &factor) ||
      !(fabs(factor) > 1e-9) || !(fabs(factor) < 1e9))
    return adapt(m, old);
  fr_builder *b = m->r->b;
  fr_absorb(m->r, product);
  m->operands[FR_SCALE] = fr_mul(b, m->operands[FR_SCALE], fr_number(b, m->dtype, factor));
  fr_value x = fr_new(m->r, product->in[0]);
  if (old != product) x = fr_rebuild(m->r, old, &x);
  fr_shape shape = adapt(m, old)->shape;
  return fr_reshape(b, fr_cast(b, x, m->dtype), &shape);
}

static void apply_to(match *m, int operand, fr_op op, fr_value term) {
  if (m->operands[operand])
    m->operands[operand] = fr_binary(m->r->b, op, m->operands[operand], term);
}

// Brings the scores `x` to the form keep ? scale * q k^T + bias : fill, from the inside out.
static void take_scores(match *m, fr_value x, int steps_left) {
  fr_builder *b = m->r->b;
  fr_value *is = m->operands;
  int path = path_to_product(m, x, steps_left);
  fr_absorb(m->r, x);
  if (path < 0) {
    is[FR_SCALE] = fr_number(b, m->dtype, 1);
    is[FR_QUERY] = adapt_factor(m, x->in[0]);
    is[FR_KEY] = fr_move_axis(b, adapt_factor(m, x->in[1]), -1, -2);
    return;
  }
  take_scores(m, under_regrouping(x->in[path]), steps_left - 1);
  if (x->op == FR_CAST) return;
  fr_value term = adapt(m, x->in[x->op == FR_SELECT ? 3 - path : 1 - path]);
  if (x->op == FR_SELECT) {
    fr_value keep = path == 1 ? adapt(m, x->in[0]) : fr_not(b, adapt(m, x->in[0]));
    is[FR_FILL] = is[FR_FILL] ? fr_select(b, keep, is[FR_FILL], term) : term;
    is[FR_KEEP] = is[FR_KEEP] ? fr_and(b, is[FR_KEEP], keep) : keep;
    return;
  }
  if (x->op != FR_ADD) apply_to(m, FR_SCALE, x->op, term);
  apply_to(m, FR_BIAS, x->op, term);
  apply_to(m, FR_FILL, x->op, term);
  if (x->op == FR_ADD && !is[FR_BIAS]) is[FR_BIAS] = term;
}

fr_value fr_recognise_attention(fr_rewriter *r, fr_value old) {
  if (old->op != FR_MATMUL || old->is.panel || !fr_is_float(old->dtype)) return NULL;
  fr_value p = under_regrouping(old->in[0]);
  if (r->uses[p->id] != 1 || r->uses[old->in[0]->id] != 1) return NULL;
  if (p->op == FR_CAST && fr_compute_dtype(p->dtype) == p->in[0]->dtype) p = p->in[0];
  fr_row_rule rule;
  fr_value softmax = under_row_rule(p, &rule), scores = softmax_operand(softmax);
  if (!scores) return NULL;
  match m = {r, softmax->dtype, .shape = softmax->shape};
  scores = under_regrouping(scores);
  if (path_to_product(&m, scores, LONGEST_SCORE_CHAIN) == -2) return NULL;
  fr_absorb(r, p);
  fr_absorb(r, softmax);
  take_scores(&m, scores, LONGEST_SCORE_CHAIN);
  m.operands[FR_VALUE] = adapt(&m, old->in[1]);
  return fr_reshape(r->b, fr_cast(r->b, fr_attention(r->b, m.operands, rule), old->dtype),
                    &old->shape);
}
