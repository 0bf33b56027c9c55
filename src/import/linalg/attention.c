// attention.c: the attention op of tm_tensor and iree_linalg_ext, written out as two matmuls and a
// softmax. The attention pass makes one op of those, unless the op's body does more to the scores
// than scale, add to or mask them.
#include "import/linalg/nest.h"
#include "ops/arithmetic.h"
#include "ops/norms.h"
#include "ops/reductions.h"
#include "ops/views.h"

#include <math.h>

enum { QUERY, KEY, VALUE, SCALE, MASK, PART_COUNT };

static fr_value apply_mask(fr_builder *b, fr_value scores, fr_value mask) {
  mask = fr_broadcast(b, mask, &scores->shape);
  if (fr_is_float(mask->dtype)) return fr_add(b, scores, fr_cast(b, mask, scores->dtype));
  return fr_keep_where(b, fr_cast(b, mask, FR_BOOL), scores, -INFINITY);
}

// The parts are matrices, but for the scalar scale. The scale and the mask may be NULL. A query
// that may see no key gives zeros.
static fr_value attend(fr_mlir_importer *m, const fr_mlir_op *op, fr_value parts[PART_COUNT]) {
  fr_builder *b = m->b;
  if (b->status != FR_OK) return b->poison;
  fr_dtype dtype = fr_compute_dtype(parts[QUERY]->dtype);
  for (int i = QUERY; i <= VALUE; i++) {
    if (!fr_need_rank(b, parts[i], 2, FR_MAX_RANK, "an operand")) return b->poison;
    parts[i] = fr_cast(b, parts[i], dtype);
  }
  // Equal sizes get one name, as a view between the steps would hide them from the pass.
  fr_shape keys = parts[QUERY]->shape;
  keys.dim[keys.rank - 2] = fr_dim(b, parts[KEY], -2);
  parts[KEY] = fr_conform(b, parts[KEY], &keys);
  keys.dim[keys.rank - 1] = fr_dim(b, parts[VALUE], -1);
  parts[VALUE] = fr_conform(b, parts[VALUE], &keys);
  fr_value scale = parts[SCALE];
  if (!scale) scale = fr_reciprocal(b, fr_sqrt(b, fr_size_as(b, fr_dim(b, parts[KEY], -1), dtype)));
  fr_value scores = fr_matmul(b, parts[QUERY], fr_transpose_matrices(b, parts[KEY]));
  scores = fr_mul(b, scores, fr_cast(b, scale, dtype));
  if (fr_mlir_only_block(op, 0)) {
    fr_lanes lanes = fr_all_lanes(&scores->shape);
    scores = fr_broadcast(b, *fr_run_body(m, op, 0, &lanes, &scores, 1, 1), &lanes.space);
  }
  if (parts[MASK]) scores = apply_mask(b, scores, parts[MASK]);
  if (b->status != FR_OK) return b->poison;
  fr_axes row = fr_only_axis(scores->shape.rank - 1);
  fr_value weights = fr_softmax(b, scores, row);
  fr_value sees_none = fr_minimum(b, fr_with_number(b, FR_EQ, scores, -INFINITY), row);
  fr_value result = fr_matmul(b, fr_fill_where(b, sees_none, weights, 0), parts[VALUE]);
  return fr_cast(b, result, fr_linalg_result_dtype(m, op));
}

// The operands are the query, key, value, scale, perhaps a mask, and the output.
static fr_value attend_through_maps(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_builder *b = m->b;
  int count = op->operands.count, loop_count;
  const fr_mapped *x = fr_mapped_operands(m, op, &loop_count), *output = &x[count - 1];
  if (count != PART_COUNT && count != PART_COUNT + 1)
    fr_reject(b, FR_INVALID, "it takes 5 or 6 operands");
  fr_lanes lanes;
  if (!fr_span_loops(b, x, count, loop_count, &lanes)) return b->poison;
  fr_axes in_query = fr_loops_of(&x[QUERY]), in_key = fr_loops_of(&x[KEY]);
  fr_axes in_value = fr_loops_of(&x[VALUE]), kept = fr_loops_of(output);
  fr_axes rows = kept & ~in_key & ~in_value, columns = kept & in_value & ~in_query & ~in_key;
  fr_axes depth = in_query & ~kept, keys = in_key & ~in_query & ~kept;
  fr_axes in_mask = count > PART_COUNT ? fr_loops_of(&x[MASK]) : 0;
  if ((in_value & ~kept & ~keys) || (in_mask & ~keys & (~kept | columns)))
    return fr_reject(b, FR_INVALID, "its indexing maps are not those of attention");

  fr_axes groups[FR_MAX_RANK + 2];
  int batch = 0;
  for (int loop = 0; loop < loop_count; loop++)
    if (fr_has_axis(kept & ~rows & ~columns, loop)) groups[batch++] = fr_only_axis(loop);
  const fr_axes matrices[PART_COUNT][2] = {[QUERY] = {rows, depth},
                                           [KEY] = {keys, depth},
                                           [VALUE] = {keys, columns},
                                           [MASK] = {rows, keys}};
  fr_value parts[PART_COUNT] = {[SCALE] = fr_as_scalar(b, x[SCALE].tensor)};
  for (int i = 0; i < PART_COUNT; i++) {
    if (i == SCALE || (i == MASK && count == PART_COUNT)) continue;
    groups[batch] = matrices[i][0];
    groups[batch + 1] = matrices[i][1];
    parts[i] = fr_group_loops(b, &lanes.space, &x[i], groups, batch + 2);
  }
  groups[batch] = rows;
  groups[batch + 1] = columns;
  fr_value result = fr_ungroup_loops(b, &lanes.space, attend(m, op, parts), groups, batch + 2);
  lanes = fr_without_loops(b, &lanes, ~kept);
  return fr_write_mapped(b, &lanes, output, result);
}

// Without maps, a fourth input is the scale if it is a scalar, and otherwise the mask.
static void lower_attention(fr_mlir_importer *m, const fr_mlir_op *op) {
  static const char *const variations[] = {"is_causal", "scale", "transpose_v"};
  for (size_t i = 0; i < FR_COUNT(variations); i++) {
    const fr_mlir_attribute *set = fr_mlir_find_entry(&op->attributes, variations[i]);
    if (set && (set->kind != FR_MLIR_INTEGER || set->integer))
      fr_reject(m->b, FR_UNSUPPORTED, "its attribute '%s' is not supported", variations[i]);
  }
  if (fr_mlir_find_entry(&op->attributes, "indexing_maps")) {
    fr_mlir_give(m, op, 0, attend_through_maps(m, op));
    return;
  }
  const fr_value *first = fr_linalg_operands(m, op, 0, VALUE + 1);
  fr_value parts[PART_COUNT] = {first[QUERY], first[KEY], first[VALUE]};
  for (int i = VALUE + 1; i < op->operands.count - 1; i++) {
    fr_value x = fr_mlir_operand(m, op, i);
    parts[x->shape.rank == 0 ? SCALE : MASK] = x;
  }
  fr_mlir_give(m, op, 0, attend(m, op, parts));
}

const fr_mlir_row fr_mlir_attention_rows[] = {
    {"iree_linalg_ext.attention", .lower = lower_attention},
    {"tm_tensor.attention", .lower = lower_attention},
    {0},
};
