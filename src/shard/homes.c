// homes.c: a node runs where the largest of its placed operands lies, so the least has to travel.
// A branch or a loop runs on one rank as a whole.
#include "shard/homes.h"

typedef struct {
  const fr_region *body;
  void (*visit)(fr_value x, void *state);
  void *state;
} reading;

static void visit_node(const reading *r, fr_value node) {
  for (int i = 0; i < node->input_count; i++)
    if (node->in[i]->region == r->body) r->visit(node->in[i], r->state);
  for (int i = 0; i < 2 && node->is.regions[i]; i++) {
    FR_EACH (inner, &node->is.regions[i]->nodes) visit_node(r, *inner);
    FR_EACH (result, &node->is.regions[i]->results)
      if ((*result)->region == r->body) r->visit(*result, r->state);
  }
}

void fr_visit_reads(fr_value node, void (*visit)(fr_value x, void *state), void *state) {
  visit_node(&(reading){node->region, visit, state}, node);
}

typedef struct {
  const int *homes;
  int home;
  int64_t elements; // of the operand that lies there
} choice;

static void consider(fr_value x, void *state) {
  choice *c = state;
  const fr_shape *shape = &(x->op == FR_VIEW ? x->in[0] : x)->shape;
  int64_t elements = shape->rank ? fr_likely(fr_shape_count(shape->dim[0]->pool, shape)) : 1;
  if (c->homes[x->id] != FR_ANY_RANK && elements > c->elements)
    *c = (choice){c->homes, c->homes[x->id], elements};
}

void fr_find_homes(const fr_function *function, int ranks, int *homes) {
  FR_EACH (item, &function->body->nodes) {
    fr_value node = *item;
    choice best = {homes, FR_ANY_RANK, -1};
    const fr_tie *tie = node->op == FR_PARAMETER ? fr_tie_of(function, node->is.index) : NULL;
    if (tie && tie->home)
      best.home = (tie->home - 1) % ranks;
    else if (node->op == FR_TRANSFER)
      best.home = node->is.index % ranks;
    else if (node->op != FR_READ_SIZE) // every rank must know every size
      fr_visit_reads(node, consider, &best);
    homes[node->id] = best.home;
  }
}
