// fold_scales.c: folds a batch norm, or any constant factor for each channel, into the convolution
// before it: (conv(x, w) + t) s = conv(x, w s) + t s. It changes rounding only, for finite s.
#include "passes/rewrite.h"

// `scale` as a vector over the channels of the convolution under the view `y`, or NULL.
static fr_value scale_by_channel(fr_rewriter *r, fr_value y, fr_value scale) {
  fr_value conv = y->op == FR_VIEW ? y->in[0] : y;
  int last = conv->shape.rank - 1;
  fr_expr channels = conv->shape.dim[last];
  fr_expr channel = y == conv ? fr_axis(last, channels) : y->is.map[last];
  if (channel->axis < 0 || channel->a != channels) return NULL;
  if (fr_varying_axes(scale) & ~fr_only_axis(channel->axis)) return NULL;
  fr_expr map[FR_MAX_RANK];
  for (int k = 0; k < y->shape.rank; k++)
    map[k] = k == channel->axis ? fr_axis(0, channels) : fr_size(r->b, 0);
  // The scale is a view of a constant, so it can be read there even if another size is 0.
  fr_node vector = {FR_VIEW, scale->dtype, {1, {channels}}, 1, &scale, .is.map = map};
  return fr_emit(r->b, &vector);
}

static bool is_constant_term(fr_value x) { return (x->op == FR_VIEW ? x->in[0] : x)->is_fixed; }

// The old value `y` times the new value `scale`, or NULL.
static fr_value scale_into(fr_rewriter *r, fr_value y, fr_value scale) {
  if (r->uses[y->id] != 1) return NULL;
  if (y->op == FR_ADD && is_constant_term(y->in[1])) {
    fr_value scaled = y->in[0]->op == FR_ADD ? NULL : scale_into(r, y->in[0], scale);
    return scaled ? fr_add(r->b, scaled, fr_mul(r->b, fr_new(r, y->in[1]), scale)) : NULL;
  }
  fr_value conv = y->op == FR_VIEW ? y->in[0] : y;
  if (conv->op != FR_CONV || conv->is.panel || r->uses[conv->id] != 1 || !conv->in[1]->is_fixed)
    return NULL;
  fr_value factors = scale_by_channel(r, y, scale);
  if (!factors || !factors->is_fixed) return NULL;
  fr_value operands[] = {fr_new(r, conv->in[0]), fr_mul(r->b, fr_new(r, conv->in[1]), factors)};
  fr_value scaled = fr_rebuild(r, conv, operands);
  return y == conv ? scaled : fr_rebuild(r, y, &scaled);
}

fr_value fr_fold_scales(fr_rewriter *r, fr_value old) {
  if (old->op != FR_MUL || (old->dtype != FR_F32 && old->dtype != FR_F64)) return NULL;
  for (int i = 0; i < 2; i++) {
    if (!is_constant_term(old->in[i])) continue;
    fr_value scaled = scale_into(r, old->in[1 - i], fr_new(r, old->in[i]));
    if (scaled) return scaled;
  }
  return NULL;
}
