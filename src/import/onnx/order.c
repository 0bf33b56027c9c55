// order.c: a depth-first search with its own stack, since a graph may be one very long chain.
#include "import/onnx/order.h"

#include "base/map.h"

// A node that waits for those that feed it.
typedef struct {
  int position;
  fr_onnx_names needed; // the names that it reads, and that are still to be looked at
} visit;

// Adds the names that a node reads, those inside its bodies included.
static void add_names_read(fr_arena *arena, const fr_onnx_node *node, fr_onnx_names *names) {
  for (int i = 0; i < node->inputs.count; i++) FR_PUSH(arena, names, node->inputs.items[i]);
  FR_EACH (attribute, &node->attributes) {
    if (!attribute->graph) continue;
    FR_EACH (inner, &attribute->graph->nodes) add_names_read(arena, inner, names);
    FR_EACH (output, &attribute->graph->outputs) FR_PUSH(arena, names, output->name);
  }
}

// Bodies may reuse a name that a later node of the graph around them makes. Such a name is not read
// from outside, so it is taken off the list.
static void add_names_made(fr_arena *arena, const fr_onnx_node *node, fr_map *made) {
  FR_EACH (attribute, &node->attributes) {
    const fr_onnx_graph *body = attribute->graph;
    if (!body) continue;
    FR_EACH (input, &body->inputs) fr_map_put_name(arena, made, input->name, body);
    FR_EACH (tensor, &body->initializers) fr_map_put_name(arena, made, tensor->name, body);
    FR_EACH (inner, &body->nodes) {
      FR_EACH (output, &inner->outputs) fr_map_put_name(arena, made, *output, body);
      add_names_made(arena, inner, made);
    }
  }
}

static visit start_visit(fr_arena *arena, const fr_onnx_graph *graph, int position) {
  const fr_onnx_node *node = &graph->nodes.items[position];
  fr_onnx_names read = {0};
  fr_map made_inside = {0};
  add_names_read(arena, node, &read);
  add_names_made(arena, node, &made_inside);
  visit started = {.position = position};
  for (int i = 0; i < read.count; i++)
    if (i < node->inputs.count || !fr_map_get_name(&made_inside, read.items[i]))
      FR_PUSH(arena, &started.needed, read.items[i]);
  return started;
}

const int *fr_order_onnx_nodes(fr_arena *arena, const fr_onnx_graph *graph) {
  fr_map makers = {0};
  FR_EACH (node, &graph->nodes)
    FR_EACH (output, &node->outputs)
      if (**output) fr_map_put_name(arena, &makers, *output, node);

  int count = graph->nodes.count, placed = 0, depth = 0;
  int *order = FR_NEW(arena, int, count);
  bool *is_seen = FR_NEW(arena, bool, count);
  visit *stack = FR_NEW(arena, visit, count);
  for (int first = 0; first < count; first++) {
    if (!is_seen[first]) stack[depth++] = start_visit(arena, graph, first);
    is_seen[first] = true;
    while (depth > 0) {
      visit *top = &stack[depth - 1];
      if (top->needed.count == 0) {
        order[placed++] = stack[--depth].position;
        continue;
      }
      const fr_onnx_node *maker = fr_map_get_name(&makers, top->needed.items[--top->needed.count]);
      int position = maker ? (int)(maker - graph->nodes.items) : first;
      if (!is_seen[position]) stack[depth++] = start_visit(arena, graph, position);
      is_seen[position] = true;
    }
  }
  return order;
}
