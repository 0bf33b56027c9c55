// weights.c: gives each weight one place, and gathers what computes them into a function.
#include "plan/weights.h"

#include "base/integer.h"
#include "graph/builder.h"
#include "module/program.h"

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

// The builder shares equal nodes within a function, and this does so between functions.
void fr_start_weights(const fr_program *program, fr_weights *weights) {
  gathering g = {.arena = program->arena};
  *weights = (fr_weights){.first_equal = FR_NEW(g.arena, fr_value, program->node_count)};
  FR_EACH (function, &program->functions) list_fixed_nodes(&g, function->body);
  fr_map seen = {0};
  fr_text key = {.arena = g.arena};
  FR_EACH (item, &g.fixed) {
    fr_value node = *item;
    key.length = 0;
    fr_describe_node(&key, node);
    for (int i = 0; i < node->input_count; i++)
      fr_append(&key, &weights->first_equal[node->in[i]->id]->id, sizeof node->id);
    fr_value first = fr_map_get(&seen, key.bytes, key.length);
    if (!first) fr_map_put(g.arena, &seen, key.bytes, key.length, node);
    weights->first_equal[node->id] = first ? first : node;
  }
}

int64_t fr_weight_offset(fr_arena *arena, fr_weights *weights, fr_value value) {
  fr_value first = weights->first_equal[value->id];
  struct {
    const void *content;
    int64_t bytes;
  } key = {first->op == FR_CONSTANT ? first->is.data : first,
           fr_static_count(&value->shape) * (int64_t)fr_dtype_size(value->dtype)};
  const int64_t *known = fr_map_get(&weights->places, &key, sizeof key);
  if (known) return *known;
  fr_weight weight = {value, fr_round_up(weights->bytes, FR_BUFFER_ALIGNMENT)};
  weights->bytes = weight.offset + key.bytes;
  FR_PUSH(arena, &weights->list, weight);
  fr_map_put(arena, &weights->places, &key, sizeof key, FR_COPY(arena, int64_t, &weight.offset, 1));
  return weight.offset;
}

fr_function fr_preparing_function(const fr_program *program, const bool *is_stored,
                                  const fr_weights *weights) {
  fr_arena *arena = program->arena;
  fr_region *body = FR_NEW(arena, fr_region, 1);
  gathering g = {
      arena, {"prepare", .body = body}, .is_needed = FR_NEW(arena, bool, program->node_count)};
  FR_EACH (weight, &weights->list) {
    if (fr_is_weight(weight->value->op)) continue;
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
    if (!fr_is_weight((*node)->op) || !is_stored[(*node)->id]) continue;
    FR_PUSH(arena, &body->parameters, *node);
    FR_PUSH(arena, &g.function.parameter_names, "constant");
  }
  return g.function;
}
