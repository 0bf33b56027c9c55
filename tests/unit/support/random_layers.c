// random_layers.c: steps that are shaped like the layers of real models. The passes and the tuned
// schedules wait for these, and chance alone would hardly ever build one.
#include "random_maker.h"

#include "ops/activations.h"
#include "ops/indexing.h"
#include "ops/norms.h"
#include "ops/quantize.h"
#include "ops/reductions.h"
#include "ops/selection.h"

static fr_value unsuited(fr_maker *m) { return fr_reject(&m->builder, FR_INVALID, "unsuited"); }

static fr_expr size_between(fr_maker *m, int least, int most) {
  return fr_size(&m->builder, least + fr_draw(m, most - least + 1));
}

static fr_value vector_of(fr_maker *m, fr_dtype dtype, fr_expr size) {
  return fr_new_weights(m, dtype, &(fr_shape){1, {size}}, dtype);
}

// ---- Quantisation

static fr_dtype pick_codes(fr_maker *m) {
  static const fr_dtype narrow[] = {FR_I4, FR_U4, FR_I2, FR_I16, FR_F8E4M3FN};
  return fr_one_in(m, 8) ? FR_DRAW_FROM(m, narrow) : fr_one_in(m, 2) ? FR_U8 : FR_I8;
}

// Positive, and of the order of 1/64.
static fr_value pick_scales(fr_maker *m, const fr_shape *shape) {
  fr_builder *b = &m->builder;
  fr_value sizes = fr_abs(b, fr_new_weights(m, FR_F32, shape, FR_F32));
  return fr_scale(b, fr_shift(b, sizes, 0.5), 1.0 / 64);
}

// None, the middle of the range, or any.
static fr_value pick_zero_points(fr_maker *m, fr_dtype codes, const fr_shape *shape) {
  if (fr_is_float(codes) || fr_one_in(m, 6)) return NULL;
  if (fr_one_in(m, 3)) return fr_integer(&m->builder, codes, codes == FR_U8 ? 128 : 0);
  return fr_new_weights(m, codes, shape, codes);
}

static fr_value requantise(fr_maker *m, fr_value x) {
  fr_builder *b = &m->builder;
  x = fr_cast(b, x, FR_F32);
  fr_dtype codes = pick_codes(m);
  fr_value scale = pick_scales(m, &(fr_shape){0});
  fr_value zero = pick_zero_points(m, codes, &(fr_shape){0});
  if (zero && fr_one_in(m, 4)) zero = fr_new_leaf(m, codes, &(fr_shape){0});
  return fr_dequantize(b, fr_quantize(b, x, scale, zero, codes), scale, zero, FR_F32);
}

// Plain ones may fit in 16 bits. Codes have one scale, or one for each place along some axis.
static fr_value pick_weights(fr_maker *m, const fr_shape *shape, bool is_quantised) {
  static const fr_dtype holders[] = {FR_F32, FR_F32, FR_BF16, FR_F16};
  if (!is_quantised) return fr_new_weights(m, FR_F32, shape, FR_DRAW_FROM(m, holders));
  fr_shape each = *shape;
  int axis = fr_one_in(m, 3) ? -1 : shape->rank - 1 - fr_one_in(m, 6);
  for (int k = 0; k < each.rank; k++)
    if (k != axis) each.dim[k] = fr_size(&m->builder, 1);
  fr_dtype codes = pick_codes(m);
  fr_value steps = fr_new_weights(m, codes, shape, codes);
  fr_value scales = pick_scales(m, &each);
  return fr_dequantize(&m->builder, steps, scales, pick_zero_points(m, codes, &each), FR_F32);
}

// ---- Products with weights

// A bias, a batch norm's scale and an activation, each by chance.
static fr_value finish_layer(fr_maker *m, fr_value y) {
  fr_builder *b = &m->builder;
  fr_expr channels = fr_dim(b, y, -1);
  if (fr_one_in(m, 2)) y = fr_add(b, y, vector_of(m, FR_F32, channels));
  if (fr_one_in(m, 3)) y = fr_mul(b, y, vector_of(m, FR_F32, channels));
  return fr_one_in(m, 3) ? fr_relu(b, y) : y;
}

static fr_value dense_layer(fr_maker *m, fr_value x) {
  fr_builder *b = &m->builder;
  bool is_quantised = fr_one_in(m, 2), is_wide = fr_one_in(m, 4);
  if (is_wide || x->shape.rank < 2 || !fr_is_constant(fr_dim(b, x, -1))) {
    fr_shape shape = {2, {fr_draw_size(m)}};
    shape.dim[1] = is_wide ? size_between(m, 128, 160) : size_between(m, 1, 70);
    x = fr_new_leaf(m, FR_F32, &shape);
  }
  x = is_quantised && !fr_one_in(m, 6) ? requantise(m, x) : fr_cast(b, x, FR_F32);
  fr_shape shape = {2, {fr_dim(b, x, -1), fr_dim(b, x, -1)}};
  bool is_transposed = fr_one_in(m, 2);
  shape.dim[!is_transposed] = is_wide ? size_between(m, 128, 140) : size_between(m, 1, 70);
  fr_value weights = pick_weights(m, &shape, is_quantised);
  return finish_layer(m, fr_matmul(b, x, is_transposed ? fr_move_axis(b, weights, 0, 1) : weights));
}

// Channels last, though it may be stored with channels first. It is `x` if that has enough.
static fr_value as_picture(fr_maker *m, fr_value x) {
  static const int64_t channels[] = {3, 8, 16, 17, 20, 32, 33, 48};
  fr_builder *b = &m->builder;
  if (x->shape.rank == 4 && fr_is_constant(x->shape.dim[3]) && x->shape.dim[3]->constant >= 8)
    return fr_cast(b, x, FR_F32);
  fr_shape shape = {4, {fr_size(b, 1 + fr_one_in(m, 4))}};
  bool is_planar = fr_one_in(m, 2);
  for (int k = 1; k < 4; k++)
    shape.dim[k] = fr_one_in(m, 4) ? fr_draw_size(m) : size_between(m, 5, 14);
  shape.dim[is_planar ? 1 : 3] = fr_size(b, FR_DRAW_FROM(m, channels));
  fr_value leaf = fr_new_leaf(m, FR_F32, &shape);
  return is_planar ? fr_move_axis(b, leaf, 1, -1) : leaf;
}

static fr_value convolve(fr_builder *b, fr_value x, fr_value weights, int groups, int stride,
                         bool is_padded) {
  fr_conv_geometry geometry = {groups, {stride, stride}, .dilation = {1, 1}};
  for (int k = 0; k < 2; k++)
    geometry.before[k] = is_padded ? fr_over(fr_dim(b, weights, k), 2) : fr_size(b, 0);
  return fr_conv(b, x, weights, &geometry, geometry.before);
}

static fr_value conv_layer(fr_maker *m, fr_value x) {
  static const int taps[][2] = {{3, 3}, {3, 3}, {3, 3}, {1, 1}, {1, 5}, {5, 1}, {2, 3}, {5, 5}};
  static const int64_t widths[] = {2, 3, 16, 16, 20, 32, 40};
  fr_builder *b = &m->builder;
  bool is_quantised = fr_one_in(m, 3);
  x = as_picture(m, x);
  if (is_quantised) x = requantise(m, x);
  if (b->status != FR_OK) return x;
  int64_t inputs = fr_dim(b, x, -1)->constant, outputs = FR_DRAW_FROM(m, widths);
  int groups = fr_one_in(m, 4) ? (int)inputs : 1 + (inputs % 2 == 0 && fr_one_in(m, 8));
  const int *window = FR_DRAW_FROM(m, taps);
  int64_t sizes[] = {window[0], window[1], inputs / groups, groups > 2 ? inputs : groups * outputs};
  fr_shape shape = fr_static_shape(b, 4, sizes);
  fr_value weights = pick_weights(m, &shape, is_quantised);
  int stride = 1 + fr_one_in(m, 5);
  return finish_layer(m, convolve(b, x, weights, groups, stride, !fr_one_in(m, 4)));
}

// An unrolled recurrence, which joins the same context to a new state at every step.
static fr_value recurrence(fr_maker *m, fr_value x) {
  fr_builder *b = &m->builder;
  fr_value context = as_picture(m, x),
           state = fr_slice(b, context, -1, fr_size(b, 0), fr_size(b, 2), fr_size(b, 1));
  fr_expr one = fr_size(b, 1), inputs = fr_plus(fr_dim(b, context, -1), 2);
  fr_value weights = pick_weights(m, &(fr_shape){4, {one, one, inputs, fr_size(b, 2)}}, false);
  int own = fr_draw(m, 2);
  for (int step = 0; step < 3; step++) {
    fr_value pieces[] = {context, context};
    pieces[own] = state;
    state = convolve(b, fr_concat(b, pieces, 2, -1), weights, 1, 1, false);
  }
  return state;
}

// A table is looked up, and then multiplied by.
static fr_value tied_embedding(fr_maker *m, fr_value x) {
  fr_builder *b = &m->builder;
  bool is_wide = fr_one_in(m, 3);
  fr_shape shape = {2, {size_between(m, is_wide ? 128 : 10, is_wide ? 150 : 70)}};
  shape.dim[1] = is_wide ? size_between(m, 128, 132) : size_between(m, 1, 20);
  fr_value table = pick_weights(m, &shape, false);
  fr_value words = fr_new_leaf(m, FR_I64, &(fr_shape){1, {fr_draw_size(m)}});
  x = fr_take(b, table, 0, words);
  return fr_matmul(b, x, fr_move_axis(b, table, 0, 1));
}

// ---- Others

// As a model of mixed precision does between its layers.
static fr_value narrow(fr_maker *m, fr_value x) {
  fr_dtype half = fr_one_in(m, 2) ? FR_F16 : FR_BF16;
  return fr_cast(&m->builder, fr_cast(&m->builder, x, FR_F32), half);
}

// Each concatenation starts with all the pieces of the one before.
static fr_value dense_block(fr_maker *m, fr_value x) {
  fr_builder *b = &m->builder;
  int axis = fr_draw_axis(m, x);
  fr_value pieces[4] = {fr_cast(b, x, FR_F32)}, all = pieces[0];
  for (int count = 2; count <= 4 && b->status == FR_OK; count++) {
    pieces[count - 1] = fr_one_in(m, 2) ? fr_maximum(b, all, fr_only_axis(axis)) : fr_neg(b, all);
    all = fr_concat(b, pieces, count, axis);
  }
  return all;
}

static fr_value other_norm(fr_maker *m, fr_value x) {
  fr_builder *b = &m->builder;
  fr_axes axes = fr_only_axis(fr_draw_axis(m, x));
  axes |= fr_only_axis(fr_draw_axis(m, x));
  x = fr_cast(b, x, FR_F32);
  if (fr_one_in(m, 3)) return fr_log_softmax(b, x, axes);
  return (fr_one_in(m, 2) ? fr_rms_normalize : fr_standardize)(b, x, axes, 0.125);
}

static fr_value position_of_extreme(fr_maker *m, fr_value x) {
  int axis = fr_draw_axis(m, x);
  fr_combine extreme = fr_one_in(m, 2) ? FR_COMBINE_MIN : FR_COMBINE_MAX;
  return fr_position_of_extreme(&m->builder, x, axis, extreme, fr_one_in(m, 2));
}

// Keeps the places along a short axis that a mask chooses, or where keys are greatest. Both are
// leaves, so no rounding decides a size or an order.
static fr_value compact(fr_maker *m, fr_value x) {
  enum { LONGEST_AXIS = 24 };
  fr_builder *b = &m->builder;
  int axis = fr_draw_axis(m, x);
  fr_shape along = {1, {fr_dim(b, x, axis)}};
  if (along.dim[0]->high > LONGEST_AXIS) return unsuited(m);
  if (!fr_one_in(m, 4))
    return fr_take(b, x, axis, fr_nonzero_positions(b, fr_new_leaf(m, FR_BOOL, &along)));
  fr_value keys = fr_new_leaf(m, FR_I32, &along);
  fr_expr count = fr_least(along.dim[0], 1 + fr_draw(m, 12));
  return fr_take(b, x, axis, fr_top_positions(b, keys, 0, count, FR_COMBINE_MAX));
}

fr_value fr_random_layer(fr_maker *m, fr_value x) {
  static const fr_weighted_step layers[] = {
      {requantise, 2},  {dense_layer, 8}, {conv_layer, 6},          {recurrence, 1},
      {dense_block, 1}, {other_norm, 2},  {position_of_extreme, 2}, {tied_embedding, 1},
      {compact, 1},     {narrow, 4},
  };
  return fr_take_any_step(m, x, layers, FR_COUNT(layers));
}
