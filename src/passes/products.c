// products.c: halos and panels, as pads and views.
#include "passes/products.h"

#include "graph/views.h"

fr_value fr_with_halo(fr_builder *b, fr_value conv, fr_value x, fr_value fill,
                      const int64_t *tile) {
  const fr_conv_geometry *geometry = conv->is.conv;
  fr_expr before[FR_MAX_RANK], after[FR_MAX_RANK];
  for (int k = 0; k < x->shape.rank; k++) before[k] = after[k] = fr_size(b, 0);
  for (int k = 0; k < conv->shape.rank - 2; k++) {
    fr_expr size = conv->shape.dim[1 + k], taps = conv->in[1]->shape.dim[k];
    if (tile) size = fr_times(fr_over_up(size, tile[k]), tile[k]);
    fr_expr reach = fr_plus(fr_times(fr_minus(size, 1), geometry->stride[k]),
                            fr_times(fr_minus(taps, 1), geometry->dilation[k]));
    before[1 + k] = geometry->before[k];
    fr_expr missing = fr_minus(fr_plus(reach, 1), fr_plus(before[1 + k], x->shape.dim[1 + k]));
    after[1 + k] = fr_greatest(missing, 0);
  }
  return fr_pad(b, x, before, after, fr_cast(b, fill, x->dtype));
}

fr_value fr_padded_to(fr_builder *b, fr_value x, int axis, fr_expr size) {
  fr_expr before[FR_MAX_RANK];
  for (int k = 0; k < x->shape.rank; k++) before[k] = fr_size(b, 0);
  fr_value operands[] = {x, fr_integer(b, x->dtype, 0)};
  fr_node padded = {FR_PAD, x->dtype, x->shape, 2, operands, .is.before = before};
  padded.shape.dim[axis] = size;
  return fr_emit(b, &padded);
}

fr_value fr_in_panels(fr_builder *b, fr_value matrices, int panel) {
  int batch_rank = matrices->shape.rank - 2;
  fr_expr count = fr_over_up(fr_dim(b, matrices, -1), panel), map[FR_MAX_RANK];
  fr_shape shape = matrices->shape;
  fr_add_dim(b, &shape, fr_size(b, panel));
  if (b->status != FR_OK) return b->poison;
  fr_value padded = fr_padded_to(b, matrices, batch_rank + 1, fr_times(count, panel));
  shape.dim[batch_rank + 1] = shape.dim[batch_rank];
  shape.dim[batch_rank] = count;
  fr_identity_index(&shape, map);
  fr_expr column = fr_plus(fr_times(map[batch_rank], panel), map[batch_rank + 2]);
  map[batch_rank] = map[batch_rank + 1];
  map[batch_rank + 1] = column;
  return fr_view(b, padded, &shape, map);
}

fr_value fr_without_repeats(fr_builder *b, fr_value x, fr_axes axes) {
  fr_shape shape = x->shape;
  for (int k = 0; k < shape.rank; k++)
    if (fr_has_axis(axes & ~fr_varying_axes(x), k)) shape.dim[k] = fr_size(b, 1);
  return fr_can_narrow(x, &shape) ? fr_narrow(b, x, &shape) : x;
}

fr_value fr_without_batch(fr_builder *b, fr_value matrices) {
  int batch_rank = matrices->shape.rank - 2;
  fr_value x = fr_without_repeats(b, matrices, fr_only_axis(batch_rank) - 1);
  for (int k = 0; k < batch_rank; k++)
    if (!fr_is(x->shape.dim[k], 1)) return x;
  return fr_reshape(b, x, &(fr_shape){2, {fr_dim(b, x, -2), fr_dim(b, x, -1)}});
}

bool fr_has_whole_rows(fr_value x) {
  if (x->op != FR_VIEW) return x->op != FR_PAD;
  fr_expr along = fr_axis(x->shape.rank - 1, x->shape.dim[x->shape.rank - 1]);
  if (fr_is_constant(along)) return true;
  fr_expr step = fr_slope(fr_view_address(x), along);
  return step && fr_is(step, 1);
}

static fr_value source_of(fr_value x) { return x->op == FR_VIEW ? x->in[0] : x; }

static void note_weights(fr_value node, void *state) {
  fr_rewriter *r = state;
  if (node->op == FR_MATMUL && !node->is_fixed && !node->is.panel && node->in[1]->op == FR_VIEW)
    fr_map_put_pointer(r->b->arena, &r->notes, node->in[1]->in[0], node);
}

fr_value fr_tied_matmul(fr_rewriter *r, fr_value table) {
  fr_survey(r, note_weights);
  return table->is_fixed ? fr_map_get_pointer(&r->notes, source_of(table)) : NULL;
}
