// products.c: halos and panels, as pads and views.
#include "passes/products.h"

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

fr_value fr_in_panels(fr_builder *b, fr_value matrices, int panel) {
  int batch_rank = matrices->shape.rank - 2;
  fr_expr count = fr_over_up(fr_dim(b, matrices, -1), panel), before[FR_MAX_RANK], map[FR_MAX_RANK];
  for (int k = 0; k < matrices->shape.rank; k++) before[k] = fr_size(b, 0);
  fr_value operands[] = {matrices, fr_integer(b, matrices->dtype, 0)};
  fr_node padded = {FR_PAD, matrices->dtype, matrices->shape, 2, operands, .is.before = before};
  fr_shape shape = matrices->shape;
  fr_add_dim(b, &shape, fr_size(b, panel));
  if (b->status != FR_OK) return b->poison;
  padded.shape.dim[batch_rank + 1] = fr_times(count, panel);
  shape.dim[batch_rank + 1] = shape.dim[batch_rank];
  shape.dim[batch_rank] = count;
  fr_identity_index(&shape, map);
  fr_expr column = fr_plus(fr_times(map[batch_rank], panel), map[batch_rank + 2]);
  map[batch_rank] = map[batch_rank + 1];
  map[batch_rank + 1] = column;
  return fr_view(b, fr_emit(b, &padded), &shape, map);
}

fr_value fr_without_repeats(fr_builder *b, fr_value x, fr_axes axes) {
  fr_shape shape = x->shape;
  for (int k = 0; k < shape.rank; k++)
    if (fr_has_axis(axes & ~fr_varying_axes(x), k)) shape.dim[k] = fr_size(b, 1);
  return fr_can_narrow(x, &shape) ? fr_narrow(b, x, &shape) : x;
}
