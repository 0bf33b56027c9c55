// merge_sizes.c: substitutes in every formula of every node. The builder then drops the views and
// guards that only related the symbols, and layers that differed only in them share their kernels.
#include "state/merge_sizes.h"

#include "graph/prove.h"
#include "passes/rewrite.h"

static fr_expr renamed(const fr_map *merged, fr_expr e);

static fr_expr rename_atom(fr_expr atom, void *merged) {
  if (atom->kind == FR_EXPR_VARIABLE) return fr_axis(atom->axis, renamed(merged, atom->a));
  return atom->kind == FR_EXPR_SYMBOL ? fr_map_get_pointer(merged, atom) : NULL;
}

static fr_expr renamed(const fr_map *merged, fr_expr e) {
  return e ? fr_rewrite_atoms(e, rename_atom, (void *)merged) : NULL;
}

static void rename_all(const fr_map *merged, fr_expr *list, int count) {
  for (int i = 0; i < count; i++) list[i] = renamed(merged, list[i]);
}

static const fr_expr *renamed_copy(fr_arena *arena, const fr_map *merged, const fr_expr *list,
                                   int count) {
  fr_expr *copy = FR_COPY(arena, fr_expr, list, count);
  rename_all(merged, copy, count);
  return copy;
}

static void rename_in_node(fr_arena *arena, const fr_map *merged, fr_node *node) {
  fr_attributes *is = &node->is;
  rename_all(merged, node->shape.dim, node->shape.rank);
  rename_all(merged, is->shown, FR_COUNT(is->shown));
  is->formula = renamed(merged, is->formula);
  is->condition = renamed(merged, is->condition);
  if (is->map) is->map = renamed_copy(arena, merged, is->map, node->in[0]->shape.rank);
  if (is->before) is->before = renamed_copy(arena, merged, is->before, node->shape.rank);
  if (!is->conv) return;
  fr_conv_geometry *conv = FR_COPY(arena, fr_conv_geometry, is->conv, 1);
  rename_all(merged, conv->before, node->shape.rank - 2);
  is->conv = conv;
}

static const fr_region *rebuild_region(fr_rewriter *r, const fr_map *merged,
                                       const fr_region *region) {
  fr_builder *b = r->b;
  FR_EACH (old, &region->nodes) {
    fr_node node = **old;
    rename_in_node(b->arena, merged, &node);
    if (node.op == FR_GUARD && fr_proves(NULL, fr_minus(node.is.condition, 1))) continue;
    for (int i = 0; i < 2 && node.is.regions[i]; i++) {
      fr_open_region(b);
      node.is.regions[i] = rebuild_region(r, merged, node.is.regions[i]);
    }
    b->origin = node.origin;
    r->replacements[node.id] = fr_rebuild(r, &node, NULL);
  }
  fr_values results = {0};
  FR_EACH (result, &region->results) FR_PUSH(b->arena, &results, fr_new(r, *result));
  return fr_close_region(b, results.items, results.count);
}

const fr_program *fr_merge_sizes(const fr_program *program, const fr_map *merged) {
  fr_builder b;
  fr_program *rebuilt = fr_program_like(program);
  fr_rewriter r = {&b, .replacements = FR_NEW(program->arena, fr_value, program->node_count)};
  FR_EACH (function, &program->functions) {
    fr_builder_start(&b, rebuilt);
    fr_function copy = *function;
    copy.body = b.region;
    rebuild_region(&r, &merged[function - program->functions.items], function->body);
    if (b.status != FR_OK) return program;
    fr_remove_dead_nodes(rebuilt, copy.body);
    FR_PUSH(b.arena, &rebuilt->functions, copy);
  }
  return rebuilt;
}
