// nest.c: see nest.h.
#include "import/linalg/nest.h"

fr_expr fr_loop_variable(fr_builder *b, int loop) { return fr_axis(loop, fr_size(b, FR_MAX_SIZE)); }

fr_axes fr_loops_of(const fr_mapped *x) {
  fr_axes loops = 0;
  for (int k = 0; k < x->tensor->shape.rank; k++) loops |= fr_axes_in(x->map[k]);
  return loops;
}

fr_mapped fr_along_loops(fr_builder *b, fr_value x, fr_axes skipped) {
  fr_mapped mapped = {.tensor = x};
  for (int k = 0, loop = 0; k < x->shape.rank; k++, loop++) {
    while (fr_has_axis(skipped, loop)) loop++;
    mapped.map[k] = fr_loop_variable(b, loop < FR_MAX_RANK ? loop : 0);
  }
  return mapped;
}

static bool apply_map(fr_mlir_importer *m, const fr_mlir_attribute *attribute, int loop_count,
                      fr_mapped *x) {
  const fr_mlir_affine_map *map = attribute->map;
  if (attribute->kind != FR_MLIR_AFFINE_MAP || map->dim_count != loop_count ||
      map->symbol_count > 0 || map->results.count != x->tensor->shape.rank)
    return false;
  fr_expr loops[FR_MAX_RANK];
  for (int loop = 0; loop < loop_count; loop++) loops[loop] = fr_loop_variable(m->b, loop);
  for (int k = 0; k < map->results.count; k++)
    x->map[k] = fr_mlir_affine_value(m, map->results.items[k], loops, NULL);
  return true;
}

fr_mapped *fr_mapped_operands(fr_mlir_importer *m, const fr_mlir_op *op, int *loop_count) {
  fr_builder *b = m->b;
  int count = op->operands.count;
  fr_mapped *operands = FR_NEW(b->arena, fr_mapped, count + 1);
  const fr_mlir_attribute *maps = fr_mlir_find(op, "indexing_maps", FR_MLIR_ARRAY);
  *loop_count = 0;
  if (!maps || count == 0 || maps->items.count != count || !maps->items.items[0]->map) {
    fr_reject(b, FR_INVALID, "it needs an indexing map for each operand");
    return operands;
  }
  *loop_count = maps->items.items[0]->map->dim_count;
  if (*loop_count > FR_MAX_RANK)
    fr_reject(b, FR_UNSUPPORTED, "it has more than %d loops", FR_MAX_RANK);
  for (int i = 0; i < count && b->status == FR_OK; i++) {
    operands[i].tensor = fr_mlir_operand(m, op, i);
    if (!apply_map(m, maps->items.items[i], *loop_count, &operands[i]))
      fr_reject(b, FR_INVALID, "indexing map %d does not fit its operand", i);
  }
  return operands;
}

bool fr_span_loops(fr_builder *b, const fr_mapped *operands, int count, int loop_count,
                   fr_lanes *lanes) {
  if (b->status != FR_OK) return false;
  fr_shape space = {.rank = loop_count};
  for (const fr_mapped *x = operands; x < operands + count; x++) {
    for (int k = 0; k < x->tensor->shape.rank; k++) {
      if (x->map[k]->axis < 0) continue;
      fr_expr size = x->tensor->shape.dim[k], *extent = &space.dim[x->map[k]->axis];
      if (*extent)
        fr_require(b, fr_equal(*extent, size), "one loop runs over sizes {} and {}", *extent, size);
      if (!*extent || fr_is_constant(size)) *extent = size;
    }
  }
  for (int loop = 0; loop < loop_count; loop++)
    if (!space.dim[loop]) fr_reject(b, FR_INVALID, "no operand gives loop %d a size", loop);
  if (b->status != FR_OK) return false;
  *lanes = fr_all_lanes(&space);
  return true;
}

fr_lanes fr_without_loops(fr_builder *b, const fr_lanes *lanes, fr_axes loops) {
  fr_lanes fewer = *lanes;
  for (int loop = 0; loop < fewer.space.rank; loop++) {
    if (!fr_has_axis(loops, loop)) continue;
    fewer.space.dim[loop] = fr_size(b, 1);
    fewer.index[loop] = fr_size(b, 0);
  }
  return fewer;
}

static void map_at(const fr_mapped *x, const fr_expr *index, fr_expr *map) {
  for (int k = 0; k < x->tensor->shape.rank; k++) map[k] = fr_at_index(x->map[k], index);
}

fr_value fr_read_mapped(fr_builder *b, const fr_lanes *lanes, const fr_mapped *x) {
  if (x->tensor->shape.rank == 0) return x->tensor;
  fr_expr map[FR_MAX_RANK];
  map_at(x, lanes->index, map);
  return fr_view(b, x->tensor, &lanes->space, map);
}

bool fr_is_plainly_mapped(const fr_mapped *x) {
  fr_axes seen = 0;
  for (int k = 0; k < x->tensor->shape.rank; k++) {
    int loop = x->map[k]->axis;
    if (fr_is(x->map[k], 0) && fr_is(x->tensor->shape.dim[k], 1)) continue;
    if (loop < 0 || fr_has_axis(seen, loop)) return false;
    seen |= fr_only_axis(loop);
  }
  return true;
}

fr_axes fr_missing_loops(const fr_lanes *lanes, const fr_mapped *x) {
  fr_axes missing = 0, present = fr_loops_of(x);
  for (int loop = 0; loop < lanes->space.rank; loop++)
    if (!fr_has_axis(present, loop) && !fr_is(lanes->space.dim[loop], 1))
      missing |= fr_only_axis(loop);
  return missing;
}

// Whether the points write each element once.
static bool replaces_all(const fr_lanes *lanes, const fr_mapped *x) {
  if (!fr_is_plainly_mapped(x) || fr_missing_loops(lanes, x)) return false;
  for (int k = 0; k < x->tensor->shape.rank; k++) {
    int loop = x->map[k]->axis;
    if (loop >= 0 && lanes->index[loop] != fr_axis(loop, lanes->space.dim[loop])) return false;
  }
  return true;
}

fr_value fr_write_mapped(fr_builder *b, const fr_lanes *lanes, const fr_mapped *x,
                         fr_value values) {
  if (!fr_has_failed(b, &values, 1) && values->dtype != x->tensor->dtype)
    return fr_reject(b, FR_INVALID, "it writes %s to %s", fr_dtype_name(values->dtype),
                     fr_type_of(b, x->tensor));
  values = fr_broadcast(b, values, &lanes->space);
  fr_expr map[FR_MAX_RANK];
  if (!replaces_all(lanes, x)) {
    map_at(x, lanes->index, map);
    return fr_scatter(b, x->tensor, values, map, NULL, FR_COMBINE_REPLACE);
  }
  fr_shape shape = x->tensor->shape;
  for (int loop = 0; loop < lanes->space.rank; loop++) map[loop] = fr_size(b, 0);
  for (int k = 0; k < shape.rank; k++) {
    int loop = x->map[k]->axis;
    if (loop < 0) continue;
    shape.dim[k] = lanes->space.dim[loop];
    map[loop] = fr_axis(k, shape.dim[k]);
  }
  return fr_view(b, values, &shape, map);
}

// The loops of some groups in a row, and the groups' sizes.
typedef struct {
  fr_shape apart, together;
  int loop[FR_MAX_RANK]; // of each axis of `apart`
} grouping;

static grouping group(fr_builder *b, const fr_shape *space, const fr_axes *groups, int count) {
  grouping g = {0};
  for (int i = 0; i < count; i++) {
    int first = g.apart.rank;
    for (int loop = 0; loop < space->rank; loop++) {
      if (!fr_has_axis(groups[i], loop)) continue;
      g.loop[g.apart.rank] = loop;
      g.apart.dim[g.apart.rank++] = space->dim[loop];
    }
    fr_add_dim(b, &g.together, fr_size_of_axes(b->pool, &g.apart, first, g.apart.rank));
  }
  return g;
}

fr_value fr_group_loops(fr_builder *b, const fr_shape *space, const fr_mapped *x,
                        const fr_axes *groups, int count) {
  grouping g = group(b, space, groups, count);
  fr_lanes lanes = {.space = g.apart};
  for (int k = 0; k < g.apart.rank; k++) lanes.index[g.loop[k]] = fr_axis(k, g.apart.dim[k]);
  return fr_reshape(b, fr_broadcast(b, fr_read_mapped(b, &lanes, x), &g.apart), &g.together);
}

fr_value fr_ungroup_loops(fr_builder *b, const fr_shape *space, fr_value x, const fr_axes *groups,
                          int count) {
  grouping g = group(b, space, groups, count);
  fr_shape shape = *space;
  fr_expr map[FR_MAX_RANK];
  for (int loop = 0; loop < shape.rank; loop++) shape.dim[loop] = fr_size(b, 1);
  for (int k = 0; k < g.apart.rank; k++) {
    shape.dim[g.loop[k]] = g.apart.dim[k];
    map[k] = fr_axis(g.loop[k], g.apart.dim[k]);
  }
  return fr_view(b, fr_reshape(b, x, &g.apart), &shape, map);
}
