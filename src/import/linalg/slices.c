// slices.c: see slices.h.
#include "import/linalg/slices.h"

#include "ops/views.h"

fr_part fr_part_of_op(fr_mlir_importer *m, const fr_mlir_op *op, int rank) {
  static const char *const names[] = {"static_offsets", "static_sizes", "static_strides"};
  int next = op->operands.count;
  for (size_t i = 0; i < FR_COUNT(names); i++) next -= fr_linalg_count_holes(m, op, names[i]);
  fr_part part;
  part.offsets = fr_linalg_mixed_list(m, op, names[0], rank, &next);
  part.sizes = fr_linalg_mixed_list(m, op, names[1], rank, &next);
  part.strides = fr_linalg_mixed_list(m, op, names[2], rank, &next);
  for (int k = 0; k < rank; k++) part.sizes.dim[k] = fr_checked_size(m->b, part.sizes.dim[k]);
  return part;
}

static void map_part(const fr_part *part, fr_expr *map) {
  fr_identity_index(&part->sizes, map);
  for (int k = 0; k < part->sizes.rank; k++)
    map[k] = fr_plus(part->offsets.dim[k], fr_times(map[k], part->strides.dim[k]));
}

fr_value fr_read_part(fr_builder *b, fr_value x, const fr_part *part) {
  fr_expr map[FR_MAX_RANK];
  map_part(part, map);
  return fr_view(b, x, &part->sizes, map);
}

fr_value fr_read_declared_part(fr_mlir_importer *m, const fr_mlir_op *op, fr_value x) {
  fr_part part = fr_part_of_op(m, op, x->shape.rank);
  fr_linalg_list sizes = fr_linalg_integers(m, op, "static_sizes");
  const fr_mlir_integers *kept = &fr_linalg_result_type(m, op)->sizes;
  fr_axes dropped = 0;
  for (int k = 0, next = 0, extra = sizes.count - kept->count; k < sizes.count && extra > 0; k++) {
    if (sizes.at[k] != 1 || (next < kept->count && kept->items[next] == 1)) {
      next++;
      continue;
    }
    dropped |= fr_only_axis(k);
    extra--;
  }
  return fr_drop_axes(m->b, fr_read_part(m->b, x, &part), dropped);
}

// The axes along which the part is not the whole, or all if it has gaps or moves from run to run.
static fr_axes partial_axes(fr_value x, const fr_part *part) {
  fr_axes axes = 0;
  for (int k = 0; k < x->shape.rank; k++) {
    if (!fr_is(part->strides.dim[k], 1) || !fr_is_constant(part->offsets.dim[k]))
      return ~(fr_axes)0;
    if (!fr_is(part->offsets.dim[k], 0) || part->sizes.dim[k] != x->shape.dim[k])
      axes |= fr_only_axis(k);
  }
  return axes;
}

// A scatter runs on one thread, so a block that stays put becomes a pad or a concat where it can.
fr_value fr_write_part(fr_builder *b, fr_value x, const fr_part *part, fr_value piece) {
  if (!fr_has_failed(b, (fr_value[]){x, piece}, 2) && x->dtype != piece->dtype)
    fr_reject(b, FR_INVALID, "cannot write %s into %s", fr_type_of(b, piece), fr_type_of(b, x));
  piece = piece->shape.rank == x->shape.rank ? fr_conform(b, piece, &part->sizes)
                                             : fr_reshape(b, piece, &part->sizes);
  fr_axes partial = partial_axes(x, part);
  if (b->status != FR_OK || !partial) return piece;
  bool is_uniform = x->op == FR_VIEW && x->in[0]->shape.rank == 0;
  fr_expr map[FR_MAX_RANK], after[FR_MAX_RANK];
  if (partial == ~(fr_axes)0 || (!is_uniform && __builtin_popcount(partial) > 1)) {
    map_part(part, map);
    return fr_scatter(b, x, piece, map, NULL, FR_COMBINE_REPLACE);
  }
  const fr_expr *before = part->offsets.dim;
  for (int k = 0; k < x->shape.rank; k++) {
    after[k] = fr_minus(fr_minus(x->shape.dim[k], before[k]), part->sizes.dim[k]);
    fr_require(b, fr_nonneg(fr_least(before[k], after[k])),
               "a slice from {} does not fit in an axis of size {}", before[k], x->shape.dim[k]);
  }
  if (is_uniform) return fr_conform(b, fr_pad(b, piece, before, after, x->in[0]), &x->shape);
  int axis = __builtin_ctz(partial);
  fr_value pieces[] = {fr_span(b, x, axis, fr_size(b, 0), before[axis]), piece, NULL};
  fr_expr end = fr_plus(before[axis], part->sizes.dim[axis]);
  pieces[2] = fr_span(b, x, axis, end, fr_greatest(after[axis], 0));
  return fr_conform(b, fr_concat(b, pieces, 3, axis), &x->shape);
}
