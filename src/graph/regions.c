// regions.c: the builder's control flow, and the removal of dead nodes.
#include "graph/builder.h"

void fr_open_region(fr_builder *b) {
  fr_region *region = FR_NEW(b->arena, fr_region, 1);
  region->parent = b->region;
  b->region = region;
}

const fr_region *fr_close_region(fr_builder *b, const fr_value *results, int count) {
  fr_region *region = b->region;
  for (int i = 0; i < count; i++) FR_PUSH(b->arena, &region->results, results[i]);
  fr_has_failed(b, results, count);
  if (region->parent) b->region = region->parent;
  return region;
}

void fr_inline_region(fr_builder *b, const fr_region *region) {
  FR_EACH (node, &region->nodes) {
    ((fr_node *)*node)->region = b->region;
    for (int i = 0; i < 2; i++)
      if ((*node)->is.regions[i]) ((fr_region *)(*node)->is.regions[i])->parent = b->region;
    FR_PUSH(b->arena, &b->region->nodes, *node);
  }
}

static fr_value pick_result(fr_builder *b, fr_value control, int index, fr_dtype dtype,
                            const fr_shape *shape) {
  return fr_emit(b, &(fr_node){FR_RESULT, dtype, *shape, 1, &control, .is.index = index});
}

static fr_value as_condition(fr_builder *b, fr_value x) {
  if (!fr_has_failed(b, &x, 1) && x->dtype != FR_BOOL)
    return fr_reject(b, FR_INVALID, "a condition must be bool, not %s", fr_type_of(b, x));
  return fr_reshape(b, x, &(fr_shape){0});
}

static void require_alike(fr_builder *b, fr_value x, fr_value y, const char *where) {
  if (x->dtype != y->dtype || x->shape.rank != y->shape.rank)
    fr_reject(b, x->dtype != y->dtype ? FR_INVALID : FR_UNSUPPORTED, "a value is %s %s %s",
              fr_type_of(b, x), where, fr_type_of(b, y));
}

void fr_if(fr_builder *b, fr_value condition, const fr_region *if_true, const fr_region *if_false,
           fr_value *results) {
  int count = if_true->results.count;
  if (count != if_false->results.count)
    fr_reject(b, FR_INVALID, "one branch has %d results, and the other %d", count,
              if_false->results.count);
  condition = as_condition(b, condition);
  fr_value node = fr_emit(
      b, &(fr_node){FR_IF, .input_count = 1, .in = &condition, .is.regions = {if_true, if_false}});
  for (int i = 0; i < count; i++) {
    results[i] = b->poison;
    if (b->status != FR_OK) continue;
    fr_value first = if_true->results.items[i], second = if_false->results.items[i];
    require_alike(b, first, second, "in one branch, and in the other");
    fr_shape shape = first->shape;
    for (int k = 0; k < shape.rank; k++)
      if (shape.dim[k] != second->shape.dim[k])
        shape.dim[k] = fr_symbol(b->pool, "u", 0, FR_MAX_SIZE);
    results[i] = pick_result(b, node, i, first->dtype, &shape);
  }
}

void fr_while(fr_builder *b, const fr_value *initial, int count, const fr_region *body,
              fr_value *results) {
  if (count < 1 || body->parameters.count != count || body->results.count != count)
    fr_reject(b, FR_INVALID, "a loop carries %d values, but its body takes %d and gives %d", count,
              body->parameters.count, body->results.count);
  for (int i = 0; i < count && !fr_has_failed(b, initial, count); i++) {
    require_alike(b, initial[i], body->parameters.items[i], "before a loop, and in it");
    require_alike(b, initial[i], body->results.items[i], "before a loop, and after one turn");
  }
  fr_value node =
      fr_emit(b, &(fr_node){FR_WHILE, .input_count = count, .in = initial, .is.regions = {body}});
  for (int i = 0; i < count; i++) {
    fr_value parameter = b->status == FR_OK ? body->parameters.items[i] : b->poison;
    results[i] = pick_result(b, node, i, parameter->dtype, &parameter->shape);
  }
}

// Control flow stays whole, because it may hold guards and may define sizes.
static void sweep(fr_region *region, bool *is_live) {
  FR_EACH (result, &region->results) is_live[(*result)->id] = true;
  int kept = 0;
  for (int i = region->nodes.count - 1; i >= 0; i--) {
    fr_value node = region->nodes.items[i];
    is_live[node->id] |= node->op == FR_PARAMETER || node->op >= FR_GUARD;
    if (!is_live[node->id]) continue;
    for (int j = 0; j < node->input_count; j++) is_live[node->in[j]->id] = true;
    for (int j = 0; j < 2; j++)
      if (node->is.regions[j]) sweep((fr_region *)node->is.regions[j], is_live);
  }
  FR_EACH (node, &region->nodes)
    if (is_live[(*node)->id]) region->nodes.items[kept++] = *node;
  region->nodes.count = kept;
}

void fr_remove_dead_nodes(fr_program *program, fr_region *body) {
  sweep(body, FR_NEW(program->arena, bool, program->node_count));
}
