// build_ops.c: the builder's elementwise ops, and those that move data without being views.
#include "graph/builder.h"

static fr_value reject_types(fr_builder *b, fr_op op, fr_value x, fr_value y) {
  return fr_reject(b, FR_INVALID, "cannot %s %s with %s", fr_op_name(op), fr_type_of(b, x),
                   fr_type_of(b, y));
}

static fr_value elementwise(fr_builder *b, fr_op op, fr_dtype dtype, fr_value *operands) {
  int count = fr_arity(op);
  if (fr_has_failed(b, operands, count)) return b->poison;
  fr_value last = operands[count - 1];
  if (count > 1 && operands[count - 2]->dtype != last->dtype)
    return fr_reject(b, FR_INVALID, "the operands of %s must have one type, but are %s and %s",
                     fr_op_name(op), fr_type_of(b, operands[count - 2]), fr_type_of(b, last));
  if (!fr_op_takes(op, last->dtype))
    return fr_reject(b, FR_INVALID, "%s is not defined for %s", fr_op_name(op),
                     fr_type_of(b, last));
  fr_shape shape = operands[0]->shape;
  for (int i = 1; i < count; i++) shape = fr_broadcast_shapes(b, &shape, &operands[i]->shape);
  for (int i = 0; i < count; i++) operands[i] = fr_broadcast(b, operands[i], &shape);
  return fr_emit(b, &(fr_node){op, dtype, shape, count, .in = operands});
}

fr_value fr_unary(fr_builder *b, fr_op op, fr_value x) { return elementwise(b, op, x->dtype, &x); }

fr_value fr_binary(fr_builder *b, fr_op op, fr_value x, fr_value y) {
  return elementwise(b, op, fr_is_comparison(op) ? FR_BOOL : x->dtype, (fr_value[]){x, y});
}

fr_value fr_select(fr_builder *b, fr_value condition, fr_value x, fr_value y) {
  if (!fr_has_failed(b, &condition, 1) && condition->dtype != FR_BOOL)
    return fr_reject(b, FR_INVALID, "a condition must be bool, not %s", fr_type_of(b, condition));
  return elementwise(b, FR_SELECT, x->dtype, (fr_value[]){condition, x, y});
}

fr_value fr_cast(fr_builder *b, fr_value x, fr_dtype dtype) {
  return elementwise(b, FR_CAST, dtype, &x);
}

fr_value fr_bitcast(fr_builder *b, fr_value x, fr_dtype dtype) {
  if (!fr_has_failed(b, &x, 1) &&
      (dtype == FR_BOOL || fr_value_bits(dtype) != fr_value_bits(x->dtype)))
    return fr_reject(b, FR_INVALID, "cannot read the bits of %s as %s", fr_type_of(b, x),
                     fr_dtype_name(dtype));
  return elementwise(b, FR_BITCAST, dtype, &x);
}

// Finishes a gather or a scatter, whose first operands are set and whose indices span `domain`.
static fr_value emit_indexed(fr_builder *b, fr_node node, const fr_shape *domain,
                             const fr_expr *map, const fr_value *indices) {
  if (fr_has_failed(b, node.in, node.input_count)) return b->poison;
  fr_value operands[FR_MAX_RANK + 2] = {node.in[0], node.in[node.input_count - 1]};
  const fr_shape *source = &node.in[0]->shape;
  for (int k = 0; k < source->rank; k++) {
    if (map[k]) continue;
    fr_value index = *indices++;
    if (!fr_has_failed(b, &index, 1) && !fr_is_integer(index->dtype))
      return fr_reject(b, FR_INVALID, "indices must be integers, not %s", fr_type_of(b, index));
    operands[node.input_count++] = fr_broadcast(b, fr_cast(b, index, FR_I64), domain);
    // No index is valid in an empty axis, and what reasons about indices may assume that one is.
    fr_expr first[FR_MAX_RANK] = {0}, unused[FR_MAX_RANK];
    first[k] = fr_size(b, 0);
    fr_bound_map(b, source, domain, first, unused);
  }
  fr_expr bounded[FR_MAX_RANK];
  fr_bound_map(b, source, domain, map, bounded);
  node.in = operands;
  node.is.map = bounded;
  return fr_emit(b, &node);
}

fr_value fr_gather(fr_builder *b, fr_value x, const fr_shape *shape, const fr_expr *map,
                   const fr_value *indices) {
  return emit_indexed(b, (fr_node){FR_GATHER, x->dtype, *shape, 1, .in = &x}, shape, map, indices);
}

fr_value fr_scatter(fr_builder *b, fr_value x, fr_value updates, const fr_expr *map,
                    const fr_value *indices, fr_combine combine) {
  fr_value operands[] = {x, updates};
  if (fr_has_failed(b, operands, 2)) return b->poison;
  bool combines = combine == FR_COMBINE_REPLACE || fr_op_takes(fr_combine_op(combine), x->dtype);
  if (x->dtype != updates->dtype || !combines) return reject_types(b, FR_SCATTER, x, updates);
  fr_node node = {FR_SCATTER, x->dtype, x->shape, 2, operands, .is.combine = combine};
  return emit_indexed(b, node, &updates->shape, map, indices);
}

fr_value fr_pad(fr_builder *b, fr_value x, const fr_expr *before, const fr_expr *after,
                fr_value fill) {
  if (fr_has_failed(b, (fr_value[]){x, fill}, 2)) return b->poison;
  if (fill->dtype != x->dtype || fr_static_count(&fill->shape) != 1)
    return reject_types(b, FR_PAD, x, fill);
  // Pad first and cut afterwards, as one end may cut into what the other adds.
  fr_shape padded = x->shape, shape = x->shape;
  fr_expr added[FR_MAX_RANK], map[FR_MAX_RANK];
  for (int k = 0; k < shape.rank; k++) {
    added[k] = fr_greatest(before[k], 0);
    padded.dim[k] = fr_plus(fr_plus(padded.dim[k], added[k]), fr_greatest(after[k], 0));
    shape.dim[k] = fr_plus(fr_plus(shape.dim[k], before[k]), after[k]);
    map[k] = fr_plus(fr_axis(k, shape.dim[k]), fr_minus(added[k], before[k]));
  }
  fr_value operands[] = {x, fr_reshape(b, fill, &(fr_shape){0})};
  fr_node node = {FR_PAD, x->dtype, padded, 2, operands, .is.before = added};
  return fr_view(b, fr_emit(b, &node), &shape, map);
}

fr_value fr_concat(fr_builder *b, const fr_value *pieces, int count, int64_t axis) {
  if (count < 1) return fr_reject(b, FR_INVALID, "there is nothing to concatenate");
  if (fr_has_failed(b, pieces, count)) return b->poison;
  fr_shape shape = pieces[0]->shape;
  int along = fr_normal_axis(b, axis, shape.rank);
  for (int i = 1; i < count; i++) {
    if (pieces[i]->dtype != pieces[0]->dtype || pieces[i]->shape.rank != shape.rank)
      return reject_types(b, FR_CONCAT, pieces[0], pieces[i]);
    for (int k = 0; k < shape.rank; k++)
      if (!fr_is_constant(shape.dim[k]) && fr_is_constant(pieces[i]->shape.dim[k]))
        shape.dim[k] = pieces[i]->shape.dim[k];
  }
  fr_value *operands = FR_NEW(b->arena, fr_value, count);
  fr_expr total = fr_size(b, 0);
  for (int i = 0; i < count; i++) {
    shape.dim[along] = pieces[i]->shape.dim[along];
    operands[i] = fr_conform(b, pieces[i], &shape);
    total = fr_plus(total, shape.dim[along]);
  }
  shape.dim[along] = total;
  return fr_emit(b,
                 &(fr_node){FR_CONCAT, pieces[0]->dtype, shape, count, operands, .is.axis = along});
}

fr_value fr_copy(fr_builder *b, fr_value x) {
  return fr_emit(b, &(fr_node){FR_COPY, x->dtype, x->shape, 1, .in = &x});
}
