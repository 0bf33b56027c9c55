// parse_claims.c: turns what a node claims about its formulas into guards.
// The builder guards that sizes and padding are not negative and that indices are in range, and
// every later stage relies on it. Text can claim anything, so each claim that neither a proof nor
// an earlier guard covers gets a guard of its own, and one that can never hold is rejected.
#include "graph/parser.h"

#include "graph/typing.h"

typedef struct {
  fr_parser *p;
  const fr_shape *domain;
  bool is_index;
} claims;

// Requires e >= 0 unless `domain` is empty. It forms its condition as the builder does.
static void claim(fr_parser *p, const fr_shape *domain, fr_expr e, const char *message,
                  fr_expr first, fr_expr second) {
  if (e->low >= 0) return;
  const fr_facts *facts = p->facts;
  fr_expr full = fr_size(&p->builder, 1);
  for (int axis = 0; domain && axis < domain->rank; axis++) {
    full = fr_least(full, fr_at_least(domain->dim[axis], 1));
    facts = fr_assume(facts, fr_minus(domain->dim[axis], 1));
  }
  fr_expr condition = fr_greatest(fr_unless(full), fr_nonneg(e));
  if (fr_proves(facts, e) || fr_proves(p->facts, fr_minus(condition, 1))) return;
  fr_require(&p->builder, condition, message, first, second);
  p->facts = fr_assume(p->facts, fr_minus(condition, 1));
}

// Inner atoms go first, since the bounds of the outer ones lean on them.
static void claim_parts(const claims *c, fr_expr e) {
  if (e->kind == FR_EXPR_SYMBOL || e->kind == FR_EXPR_VARIABLE) return;
  for (int i = 0; e->kind == FR_EXPR_SUM && i < e->term_count; i++)
    claim_parts(c, e->terms[i].factor);
  if (e->a) claim_parts(c, e->a);
  if (e->b) claim_parts(c, e->b);

  fr_expr low, high, b_low, b_high;
  if (e->kind == FR_EXPR_WITHIN) {
    const char *message = "index {} is out of range for an axis of size {}";
    fr_bounds(e->a, &low, &high);
    fr_bounds(e->b, &b_low, &b_high);
    claim(c->p, c->domain, low, message, low, b_low);
    claim(c->p, c->domain, fr_minus(b_low, fr_plus(high, 1)), message, high, b_low);
  } else if (e->kind == FR_EXPR_DIV || e->kind == FR_EXPR_MOD) {
    fr_bounds(e->b, &b_low, &b_high);
    claim(c->p, c->domain, fr_minus(b_low, c->is_index ? 1 : 0), "a divisor is {}", b_low, NULL);
  }
}

static void claim_formula(fr_expr formula, const fr_shape *domain, void *state) {
  claims c = *(const claims *)state;
  c.domain = domain;
  c.is_index = c.is_index && domain;
  claim_parts(&c, formula);
}

static void claim_padding(fr_parser *p, const fr_node *pad) {
  for (int axis = 0; axis < pad->shape.rank; axis++) {
    fr_expr before = pad->is.before[axis];
    fr_expr after = fr_minus(fr_minus(pad->shape.dim[axis], pad->in[0]->shape.dim[axis]), before);
    claim(p, NULL, before, "padding would be {}", before, NULL);
    claim(p, NULL, after, "padding would be {}", after, NULL);
  }
}

static void claim_filters(fr_parser *p, const fr_node *conv) {
  const fr_shape *weights = &conv->in[1]->shape;
  fr_expr channels = weights->dim[weights->rank - 1],
          groups = fr_size(&p->builder, conv->is.conv->groups);
  claim(p, NULL, fr_times(fr_modulo(channels, groups), -1),
        "{} channels do not divide into {} groups", channels, groups);
  for (int axis = 0; axis < weights->rank - 2; axis++)
    claim(p, NULL, fr_minus(weights->dim[axis], 1), "a window is empty", NULL, NULL);
}

static void bound_map(fr_parser *p, fr_node *node) {
  const fr_shape *source = &node->in[0]->shape;
  fr_expr *map = FR_COPY(p->arena, fr_expr, node->is.map, source->rank);
  for (int axis = 0; axis < source->rank; axis++) {
    fr_expr size = source->dim[axis];
    if (map[axis])
      map[axis] = fr_within(map[axis], size);
    else
      claim(p, fr_formula_domain(node), fr_minus(size, 1), "an empty axis has no index", NULL,
            NULL);
  }
  node->is.map = map;
}

void fr_guard_claims(fr_parser *p, fr_node *node) {
  if (node->op == FR_RESULT) return; // its sizes are those of other nodes
  for (int axis = 0; axis < node->shape.rank; axis++)
    claim(p, NULL, node->shape.dim[axis], "a size would be {}", node->shape.dim[axis], NULL);
  if (node->op == FR_PAD) claim_padding(p, node);
  if (node->op == FR_CONV) claim_filters(p, node);
  if (node->is.map && !fr_is_empty(fr_formula_domain(node))) bound_map(p, node);
  fr_visit_formulas(node, claim_formula, &(claims){p, .is_index = node->is.map != NULL});
  if (node->op == FR_GUARD && node->is.condition->low >= 0)
    p->facts = fr_assume(p->facts, fr_minus(node->is.condition, 1));
}
