// prepare.c: gathers what depends on weights alone into a function of its own.
#include "plan/plan.h"

typedef struct {
  fr_arena *arena;
  fr_function function;
  bool *is_needed; // by id
  fr_values fixed; // in order
} gathering;

static void list_fixed_nodes(gathering *g, const fr_region *region) {
  FR_EACH (node, &region->nodes) {
    if ((*node)->is_fixed) FR_PUSH(g->arena, &g->fixed, *node);
    for (int i = 0; i < 2 && (*node)->is.regions[i]; i++)
      list_fixed_nodes(g, (*node)->is.regions[i]);
  }
}

fr_function fr_preparing_function(const fr_program *program, const bool *is_stored,
                                  const fr_weights *weights) {
  fr_arena *arena = program->arena;
  fr_region *body = FR_NEW(arena, fr_region, 1);
  gathering g = {
      arena, {"prepare", .body = body}, .is_needed = FR_NEW(arena, bool, program->node_count)};
  FR_EACH (weight, &weights->list) {
    if (weight->value->op == FR_CONSTANT) continue;
    g.is_needed[weight->value->id] = true;
    FR_PUSH(arena, &body->results, weight->value);
    FR_PUSH(arena, &g.function.result_names, "weight");
  }
  FR_EACH (function, &program->functions) list_fixed_nodes(&g, function->body);
  for (int i = g.fixed.count - 1; i >= 0; i--) {
    fr_value node = g.fixed.items[i];
    for (int j = 0; g.is_needed[node->id] && j < node->input_count; j++)
      g.is_needed[node->in[j]->id] = true;
  }
  FR_EACH (node, &g.fixed) {
    if (!g.is_needed[(*node)->id]) continue;
    FR_PUSH(arena, &body->nodes, *node);
    if ((*node)->op != FR_CONSTANT || !is_stored[(*node)->id]) continue;
    FR_PUSH(arena, &body->parameters, *node);
    FR_PUSH(arena, &g.function.parameter_names, "constant");
  }
  return g.function;
}
