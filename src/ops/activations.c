// activations.c: their formulas.
#include "ops/activations.h"

fr_value fr_relu(fr_builder *b, fr_value x) { return fr_with_number(b, FR_MAX, x, 0); }

fr_value fr_leaky_relu(fr_builder *b, fr_value x, fr_value slope) {
  fr_value sloped = fr_mul(b, x, slope);
  return fr_select(b, fr_with_number(b, FR_LT, x, 0), sloped, x);
}

fr_value fr_thresholded_relu(fr_builder *b, fr_value x, double threshold) {
  return fr_keep_where(b, fr_number_with(b, FR_LT, threshold, x), x, 0);
}

fr_value fr_elu(fr_builder *b, fr_value x, double alpha, double rate) {
  fr_value curve = fr_scale(b, fr_unary(b, FR_EXPM1, fr_scale(b, x, rate)), alpha);
  return fr_select(b, fr_number_with(b, FR_LT, 0, x), x, curve);
}

fr_value fr_sigmoid(fr_builder *b, fr_value x) {
  return fr_reciprocal(b, fr_shift(b, fr_exp(b, fr_neg(b, x)), 1));
}

fr_value fr_hard_sigmoid(fr_builder *b, fr_value x, double slope, double offset) {
  return fr_clamp(b, fr_shift(b, fr_scale(b, x, slope), offset), 0, 1);
}

fr_value fr_swish(fr_builder *b, fr_value x, double rate) {
  return fr_mul(b, x, fr_sigmoid(b, fr_scale(b, x, rate)));
}

fr_value fr_hard_swish(fr_builder *b, fr_value x) {
  return fr_mul(b, x, fr_hard_sigmoid(b, x, 1.0 / 6, 0.5));
}

// log(1 + exp(x)) = max(x, 0) + log1p(exp(-|x|)), which cannot overflow.
fr_value fr_softplus(fr_builder *b, fr_value x) {
  fr_value rest = fr_unary(b, FR_LOG1P, fr_exp(b, fr_neg(b, fr_abs(b, x))));
  return fr_add(b, fr_relu(b, x), rest);
}

fr_value fr_softsign(fr_builder *b, fr_value x) {
  return fr_div(b, x, fr_shift(b, fr_abs(b, x), 1));
}

fr_value fr_mish(fr_builder *b, fr_value x) { return fr_mul(b, x, fr_tanh(b, fr_softplus(b, x))); }

fr_value fr_shrink(fr_builder *b, fr_value x, double threshold, double step) {
  fr_value lowered = fr_shift(b, x, -step), raised = fr_shift(b, x, step);
  fr_value upper = fr_keep_where(b, fr_number_with(b, FR_LT, threshold, x), lowered, 0);
  return fr_select(b, fr_with_number(b, FR_LT, x, -threshold), raised, upper);
}
