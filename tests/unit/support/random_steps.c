// random_steps.c: the ways in which a random graph grows: one for each family of primitives, and
// the composites that the passes look for. A step whose operand does not suit it is rejected.
#include "random_maker.h"

#include <math.h>

static fr_value unsuited(fr_maker *m) { return fr_reject(&m->builder, FR_INVALID, "unsuited"); }

int fr_draw_axis(fr_maker *m, fr_value x) {
  if (!x->shape.rank) unsuited(m);
  return fr_one_in(m, 3) || x->shape.rank < 2 ? x->shape.rank - !!x->shape.rank
                                              : fr_draw(m, x->shape.rank);
}

static fr_value convert(fr_maker *m, fr_value x, fr_dtype dtype) {
  return x->dtype == dtype ? x : fr_cast(&m->builder, x, dtype);
}

static fr_value as_float(fr_maker *m, fr_value x) {
  return fr_is_float(x->dtype) ? x : convert(m, x, FR_F32);
}

// A tensor that broadcasts to `shape`: an earlier value if there is one, which makes a diamond.
static fr_value partner(fr_maker *m, fr_dtype dtype, const fr_shape *shape) {
  FR_EACH (value, &m->values)
    if (fr_same_shape(&(*value)->shape, shape) && fr_one_in(m, 3)) return convert(m, *value, dtype);
  fr_shape own = *shape;
  for (int k = fr_one_in(m, 2) ? own.rank : 0; k < own.rank; k++)
    if (k < own.rank - 1 ? !fr_one_in(m, 4) : fr_one_in(m, 3)) own.dim[k] = fr_size(&m->builder, 1);
  return fr_new_leaf(m, dtype, &own);
}

// ---- Elementwise

static fr_value unary(fr_maker *m, fr_value x) {
  return fr_unary(&m->builder, (fr_op)(FR_NEG + fr_draw(m, FR_GELU_TANH - FR_NEG + 1)), x);
}

static fr_value binary(fr_maker *m, fr_value x) {
  static const fr_op common[] = {FR_ADD, FR_ADD, FR_MUL, FR_SUB, FR_MAX};
  fr_builder *b = &m->builder;
  fr_op op =
      fr_one_in(m, 2) ? FR_DRAW_FROM(m, common) : (fr_op)(FR_ADD + fr_draw(m, FR_LE - FR_ADD + 1));
  fr_value y = fr_one_in(m, 6) ? fr_integer(b, x->dtype, fr_draw(m, 5) - 1)
                               : partner(m, x->dtype, &x->shape);
  bool swaps = fr_one_in(m, 3);
  fr_value first = swaps ? y : x, second = swaps ? x : y;
  if ((op == FR_DIV || op == FR_REM) && !fr_is_float(x->dtype)) {
    if (fr_one_in(m, 6))
      return fr_binary(b, op, x, fr_new_leaf(m, x->dtype, &x->shape)); // may fail
    fr_value is_not_zero = fr_cast(b, second, FR_BOOL);
    second = fr_select(b, is_not_zero, second, fr_integer(b, x->dtype, -1));
  }
  return fr_binary(b, op, first, second);
}

static fr_value choose(fr_maker *m, fr_value x) {
  fr_value condition = partner(m, FR_BOOL, &x->shape);
  return fr_select(&m->builder, condition, x, partner(m, x->dtype, &x->shape));
}

static fr_value cast(fr_maker *m, fr_value x) {
  return (fr_one_in(m, 4) ? fr_bitcast : fr_cast)(&m->builder, x, fr_draw_dtype(m));
}

static fr_value add_iota(fr_maker *m, fr_value x) {
  fr_expr formula = fr_size(&m->builder, fr_draw(m, 7) - 3);
  for (int k = 0; k < x->shape.rank; k++)
    formula = fr_plus(formula, fr_times(fr_axis(k, x->shape.dim[k]), fr_draw(m, 5) - 2));
  fr_expr divisor = fr_greatest(fr_draw_size(m), 1);
  fr_expr choices[] = {formula, fr_over(formula, divisor), fr_modulo(formula, divisor),
                       fr_nonneg(formula), fr_least(formula, divisor)};
  fr_value iota = fr_iota(&m->builder, &x->shape, FR_DRAW_FROM(m, choices));
  return fr_add(&m->builder, x, convert(m, iota, x->dtype));
}

// ---- Moving data

static fr_value transpose(fr_maker *m, fr_value x) {
  int from = fr_draw_axis(m, x);
  return fr_move_axis(&m->builder, x, from, fr_draw_axis(m, x));
}

// Joins two axes, and may part them again in another way.
static fr_value reshape(fr_maker *m, fr_value x) {
  int axis = fr_draw_axis(m, x), next = axis + (axis + 1 < x->shape.rank && !fr_one_in(m, 3));
  fr_expr joined = x->shape.dim[axis], factor = fr_size(&m->builder, 1 + fr_draw(m, 4));
  if (next > axis) joined = fr_times(joined, x->shape.dim[next]);
  if (next > axis && fr_one_in(m, 4)) factor = x->shape.dim[axis];
  bool parts = fr_is(fr_modulo(joined, factor), 0) && x->shape.rank < 6 && fr_one_in(m, 2);
  fr_shape shape = {0};
  for (int k = 0; k < x->shape.rank; k++) {
    if (k < axis || k > next) fr_add_dim(&m->builder, &shape, x->shape.dim[k]);
    if (k == axis) fr_add_dim(&m->builder, &shape, parts ? fr_over(joined, factor) : joined);
    if (k == axis && parts) fr_add_dim(&m->builder, &shape, factor);
  }
  return fr_reshape(&m->builder, x, &shape);
}

static fr_value slice(fr_maker *m, fr_value x) {
  int axis = fr_draw_axis(m, x), skipped = fr_draw(m, 3), step = 1 + fr_one_in(m, 3);
  if (!x->shape.rank) return x;
  fr_expr left = fr_greatest(fr_minus(x->shape.dim[axis], skipped), 0);
  bool is_backward = fr_one_in(m, 4);
  fr_expr start = is_backward ? fr_minus(left, 1) : fr_size(&m->builder, fr_draw(m, skipped + 1));
  return fr_slice(&m->builder, x, axis, start, fr_over_up(left, step),
                  fr_size(&m->builder, is_backward ? -step : step));
}

// A new last axis: a broadcast, or a sliding window, which is how pooling reads.
static fr_value add_axis(fr_maker *m, fr_value x) {
  int axis = fr_draw_axis(m, x), last = x->shape.rank;
  if (!last || last > 5) return unsuited(m);
  bool slides = fr_one_in(m, 2);
  fr_shape shape = x->shape;
  fr_add_dim(&m->builder, &shape,
             slides ? fr_size(&m->builder, 2 + fr_draw(m, 2)) : fr_draw_size(m));
  if (slides)
    shape.dim[axis] = fr_greatest(fr_plus(fr_minus(shape.dim[axis], shape.dim[last]), 1), 0);
  fr_expr map[FR_MAX_RANK];
  fr_identity_index(&shape, map);
  if (slides) map[axis] = fr_plus(map[axis], map[last]);
  return fr_view(&m->builder, x, &shape, map);
}

static fr_value pad(fr_maker *m, fr_value x) {
  fr_expr before[FR_MAX_RANK], after[FR_MAX_RANK];
  for (int k = 0; k < x->shape.rank; k++) {
    bool is_padded = fr_one_in(m, 2);
    before[k] = is_padded && fr_one_in(m, 6) ? fr_draw_size(m)
                                             : fr_size(&m->builder, is_padded ? fr_draw(m, 3) : 0);
    after[k] = fr_size(&m->builder, is_padded ? fr_draw(m, 4) - (x->shape.dim[k]->low > 0) : 0);
  }
  return fr_pad(&m->builder, x, before, after, fr_new_leaf(m, x->dtype, &(fr_shape){0}));
}

static fr_value concat(fr_maker *m, fr_value x) {
  int axis = fr_draw_axis(m, x), count = 2 + fr_draw(m, 3), own_place = fr_draw(m, count);
  fr_value pieces[4];
  for (int i = 0; i < count; i++) {
    fr_shape shape = x->shape;
    if (fr_one_in(m, 2)) shape.dim[axis] = fr_draw_size(m);
    pieces[i] =
        i == own_place ? x : fr_broadcast(&m->builder, partner(m, x->dtype, &shape), &shape);
  }
  return fr_concat(&m->builder, pieces, count, axis);
}

// Fills in a map from `domain` with a gap at `axis`, and gives indices for it. All but a few,
// which fail the call, are in range.
static fr_value pick_indices(fr_maker *m, fr_value x, int axis, fr_shape *domain, fr_expr *map) {
  fr_builder *b = &m->builder;
  if (!x->shape.rank) return unsuited(m);
  *domain = x->shape;
  domain->dim[axis] = fr_draw_size(m);
  fr_identity_index(domain, map);
  map[axis] = NULL;
  if (fr_one_in(m, 16)) return fr_new_leaf(m, FR_I64, domain);
  fr_value any = partner(m, FR_I64, domain);
  fr_value natural = fr_max(b, any, fr_integer(b, FR_I64, 0));
  return fr_min(b, natural, fr_size_scalar(b, fr_minus(x->shape.dim[axis], 1)));
}

static fr_value gather(fr_maker *m, fr_value x) {
  fr_shape shape = {0};
  fr_expr map[FR_MAX_RANK];
  fr_value indices = pick_indices(m, x, fr_draw_axis(m, x), &shape, map);
  return fr_gather(&m->builder, x, &shape, map, &indices);
}

// Both of the last two axes are indexed by data, as a sampling of a picture does.
static fr_value gather_points(fr_maker *m, fr_value x) {
  fr_builder *b = &m->builder;
  int last = x->shape.rank - 1;
  if (last < 1) return unsuited(m);
  fr_shape shape = x->shape;
  shape.dim[--shape.rank - 1] = fr_draw_size(m);
  fr_expr map[FR_MAX_RANK];
  fr_identity_index(&shape, map);
  fr_value indices[2];
  for (int i = 0; i < 2; i++) {
    fr_value size = fr_size_scalar(b, fr_greatest(x->shape.dim[last - 1 + i], 1));
    fr_value any = fr_and(b, partner(m, FR_I64, &shape), fr_integer(b, FR_I64, INT32_MAX));
    indices[i] = fr_binary(b, FR_REM, any, size);
    map[last - 1 + i] = NULL;
  }
  return fr_gather(b, x, &shape, map, indices);
}

static fr_value scatter(fr_maker *m, fr_value x) {
  fr_shape shape = {0};
  fr_expr map[FR_MAX_RANK];
  fr_value indices = pick_indices(m, x, fr_draw_axis(m, x), &shape, map);
  fr_value updates = fr_broadcast(&m->builder, partner(m, x->dtype, &shape), &shape);
  return fr_scatter(&m->builder, x, updates, map, &indices,
                    (fr_combine)fr_draw(m, FR_COMBINE_REPLACE + 1));
}

static fr_value copy(fr_maker *m, fr_value x) { return fr_copy(&m->builder, x); }

// ---- Sums

static fr_combine pick_combine(fr_maker *m) {
  return fr_one_in(m, 3) ? FR_COMBINE_ADD : (fr_combine)fr_draw(m, FR_COMBINE_REPLACE);
}

static fr_value reduce(fr_maker *m, fr_value x) {
  fr_axes axes =
      fr_one_in(m, 2) ? fr_only_axis(fr_draw_axis(m, x)) : (fr_axes)fr_draw(m, 1 << x->shape.rank);
  fr_value result = fr_reduce(&m->builder, x, axes, pick_combine(m));
  return fr_one_in(m, 3) ? fr_max(&m->builder, x, result) : result;
}

static fr_value scan(fr_maker *m, fr_value x) {
  int axis = fr_draw_axis(m, x);
  return fr_scan(&m->builder, x, axis, pick_combine(m));
}

// A matrix, or a batch like x's, that may be stored transposed.
static fr_value matrices_like(fr_maker *m, fr_value x, fr_expr rows, fr_expr columns) {
  if (x->shape.rank < 2) return unsuited(m);
  fr_shape shape = fr_one_in(m, 2) ? x->shape : (fr_shape){.rank = 2};
  bool is_transposed = fr_one_in(m, 3);
  shape.dim[shape.rank - 2] = is_transposed ? columns : rows;
  shape.dim[shape.rank - 1] = is_transposed ? rows : columns;
  fr_value leaf = fr_new_leaf(m, x->dtype, &shape);
  return is_transposed ? fr_move_axis(&m->builder, leaf, -1, -2) : leaf;
}

static fr_value matmul(fr_maker *m, fr_value x) {
  fr_builder *b = &m->builder;
  if (x->shape.rank < 2) return unsuited(m);
  if (fr_one_in(m, 8)) return fr_matmul(b, x, fr_move_axis(b, x, -1, -2));
  if (fr_one_in(m, 4))
    return fr_matmul(b, matrices_like(m, x, fr_draw_size(m), fr_dim(b, x, -2)), x);
  return fr_matmul(b, x, matrices_like(m, x, fr_dim(b, x, -1), fr_draw_size(m)));
}

static fr_value conv(fr_maker *m, fr_value x) {
  fr_builder *b = &m->builder;
  int spatial = x->shape.rank - 2;
  if (spatial < 1 || spatial > FR_MAX_SPATIAL) return unsuited(m);
  fr_expr channels = fr_dim(b, x, -1), after[FR_MAX_SPATIAL];
  fr_conv_geometry geometry = {.groups = 1};
  if (fr_is_constant(channels) && channels->constant > 1 && fr_one_in(m, 2))
    geometry.groups = channels->constant % 2 || fr_one_in(m, 2) ? (int)channels->constant : 2;
  fr_shape filters = {0};
  for (int k = 0; k < spatial; k++) {
    int taps = 1 + fr_draw(m, 3);
    fr_add_dim(b, &filters, fr_size(b, taps));
    geometry.stride[k] = 1 + fr_one_in(m, 3);
    geometry.dilation[k] = 1 + fr_one_in(m, 4);
    geometry.before[k] = fr_size(b, fr_draw(m, taps + fr_one_in(m, 4)));
    after[k] = fr_size(b, fr_draw(m, taps));
  }
  fr_expr outputs = geometry.groups > 2 ? fr_size(b, 1 + fr_one_in(m, 4)) : fr_draw_size(m);
  fr_add_dim(b, &filters, fr_over(channels, geometry.groups));
  fr_add_dim(b, &filters, fr_times(outputs, geometry.groups));
  return fr_conv(b, x, fr_new_leaf(m, x->dtype, &filters), &geometry, after);
}

static fr_value softmax_along(fr_builder *b, fr_value x, int axis) {
  fr_value e = fr_exp(b, fr_sub(b, x, fr_reduce(b, x, fr_only_axis(axis), FR_COMBINE_MAX)));
  return fr_div(b, e, fr_reduce(b, e, fr_only_axis(axis), FR_COMBINE_ADD));
}

static fr_value softmax(fr_maker *m, fr_value x) {
  int axis = fr_draw_axis(m, x);
  return softmax_along(&m->builder, as_float(m, x), axis);
}

static fr_value layer_norm(fr_maker *m, fr_value x) {
  fr_builder *b = &m->builder;
  x = as_float(m, x);
  int axis = fr_draw_axis(m, x);
  fr_value count = fr_cast(b, fr_size_scalar(b, fr_dim(b, x, axis)), x->dtype);
  fr_value centred =
      fr_sub(b, x, fr_div(b, fr_reduce(b, x, fr_only_axis(axis), FR_COMBINE_ADD), count));
  fr_value squares = fr_reduce(b, fr_mul(b, centred, centred), fr_only_axis(axis), FR_COMBINE_ADD);
  fr_value variance = fr_div(b, squares, count);
  return fr_div(b, centred, fr_sqrt(b, fr_add(b, variance, fr_number(b, x->dtype, 0.125))));
}

static fr_value gelu(fr_maker *m, fr_value x) {
  fr_builder *b = &m->builder;
  x = as_float(m, x);
  fr_value curve = fr_unary(b, FR_ERF, fr_div(b, x, fr_number(b, x->dtype, M_SQRT2)));
  fr_value product = fr_mul(b, x, fr_add(b, curve, fr_number(b, x->dtype, 1)));
  return fr_mul(b, product, fr_number(b, x->dtype, 0.5));
}

static fr_value spell_out_attention(fr_builder *b, const fr_value *in) {
  fr_value scores = fr_matmul(b, in[FR_QUERY], fr_move_axis(b, in[FR_KEY], -1, -2));
  if (in[FR_SCALE]) scores = fr_mul(b, scores, in[FR_SCALE]);
  if (in[FR_BIAS]) scores = fr_add(b, scores, in[FR_BIAS]);
  if (in[FR_KEEP]) {
    fr_value fill = in[FR_FILL] ? in[FR_FILL] : fr_number(b, scores->dtype, -INFINITY);
    scores = fr_select(b, in[FR_KEEP], scores, fill);
  }
  if (b->status != FR_OK) return b->poison;
  return fr_matmul(b, softmax_along(b, scores, scores->shape.rank - 1), in[FR_VALUE]);
}

static fr_value attention(fr_maker *m, fr_value x) {
  fr_builder *b = &m->builder;
  int last = x->shape.rank - 1;
  if (last < 1) return unsuited(m);
  x = as_float(m, x);
  bool is_self = fr_one_in(m, 3);
  fr_shape scores = x->shape;
  fr_expr keys = scores.dim[last] = is_self ? x->shape.dim[last - 1] : fr_draw_size(m);
  if (!fr_is_affordable(m, &scores)) return unsuited(m);
  fr_value in[FR_ATTENTION_OPERANDS] = {x};
  in[FR_KEY] = is_self ? x : matrices_like(m, x, keys, x->shape.dim[last]);
  in[FR_VALUE] = matrices_like(m, x, keys, fr_draw_size(m));
  if (!fr_one_in(m, 4))
    in[FR_SCALE] = fr_one_in(m, 6) ? partner(m, x->dtype, &scores) : fr_number(b, x->dtype, 0.25);
  if (fr_one_in(m, 2)) in[FR_BIAS] = partner(m, x->dtype, &scores);
  fr_expr lead = fr_minus(fr_axis(last - 1, scores.dim[last - 1]), fr_axis(last, keys));
  fr_expr is_causal = fr_at_least(lead, fr_draw(m, 3) - 1);
  if (fr_one_in(m, 3))
    in[FR_KEEP] = fr_emit(b, &(fr_node){FR_IOTA, FR_BOOL, scores, .is.formula = is_causal});
  if (fr_one_in(m, 4)) in[FR_KEEP] = partner(m, FR_BOOL, &scores);
  if (in[FR_KEEP] && fr_one_in(m, 3))
    in[FR_FILL] = fr_number(b, x->dtype, fr_one_in(m, 2) ? -1e4 : -1);
  if (fr_one_in(m, 3)) return spell_out_attention(b, in);
  if (!in[FR_SCALE]) in[FR_SCALE] = fr_number(b, fr_compute_dtype(x->dtype), 0.3);
  return fr_attention(b, in, (fr_row_rule)fr_draw(m, FR_NAN_ROW_IS_ZERO + 1));
}

// ---- Sizes and control flow that depend on data. Leaves decide, since they have no rounding
// error.

static fr_value small_count(fr_maker *m) {
  fr_value any = fr_new_leaf(m, FR_I64, &(fr_shape){0});
  return fr_and(&m->builder, any, fr_integer(&m->builder, FR_I64, 3));
}

static fr_value take_some(fr_maker *m, fr_value x) {
  fr_builder *b = &m->builder;
  int axis = fr_draw_axis(m, x), count;
  fr_expr wanted = fr_greatest(fr_read_sizes(b, small_count(m), &count)[0], 0);
  return fr_slice(b, x, axis, fr_size(b, 0), fr_least(wanted, fr_dim(b, x, axis)), fr_size(b, 1));
}

static fr_value step_in_region(fr_maker *m, fr_value x) {
  fr_value y = fr_random_step(m, x);
  return fr_is_affordable(m, &y->shape) ? convert(m, y, x->dtype) : unsuited(m);
}

static fr_value branch(fr_maker *m, fr_value x) {
  fr_builder *b = &m->builder;
  fr_value condition = fr_new_leaf(m, FR_BOOL, &(fr_shape){0}), result = x;
  const fr_region *regions[2];
  for (int i = 0; i < 2 && b->status == FR_OK; i++) {
    fr_open_region(b);
    fr_value y = fr_one_in(m, 5) ? x : step_in_region(m, x);
    regions[i] = fr_close_region(b, &y, 1);
    if (i && b->status == FR_OK) fr_if(b, condition, regions[0], regions[1], &result);
  }
  return result;
}

// Up to three turns, each of which keeps the shape or makes one axis longer.
static fr_value loop(fr_maker *m, fr_value x) {
  fr_builder *b = &m->builder;
  fr_value turns = small_count(m), one = fr_integer(b, FR_I64, 1);
  fr_value initial[] = {fr_le(b, one, turns), turns, x}, next[3], results[3];
  bool grows = x->shape.rank && fr_one_in(m, 3);
  int axis = grows ? fr_draw_axis(m, x) : 0;
  fr_shape shape = x->shape;
  if (grows) shape.dim[axis] = fr_symbol(b->pool, "length", 0, FR_MAX_SIZE);

  fr_open_region(b);
  fr_parameter(b, FR_BOOL, &(fr_shape){0});
  next[1] = fr_sub(b, fr_parameter(b, FR_I64, &(fr_shape){0}), one);
  next[0] = fr_le(b, one, next[1]);
  fr_value carried = fr_parameter(b, x->dtype, &shape);
  next[2] = grows ? fr_concat(b, (fr_value[]){carried, x}, 2, axis) : step_in_region(m, carried);
  if (!grows && !fr_same_shape(&next[2]->shape, &shape)) unsuited(m);
  fr_while(b, initial, 3, fr_close_region(b, next, 3), results);
  return results[2];
}

fr_value fr_take_any_step(fr_maker *m, fr_value x, const fr_weighted_step *steps, size_t count) {
  if (m->builder.status != FR_OK) return x;
  int total = 0;
  for (size_t i = 0; i < count; i++) total += steps[i].weight;
  size_t chosen = 0;
  for (int ticket = fr_draw(m, total); ticket >= steps[chosen].weight; chosen++)
    ticket -= steps[chosen].weight;
  return steps[chosen].take(m, x);
}

fr_value fr_random_step(fr_maker *m, fr_value x) {
  static const fr_weighted_step steps[] = {
      {unary, 7},         {binary, 10},         {choose, 2},    {cast, 4},     {add_iota, 1},
      {transpose, 5},     {reshape, 5},         {slice, 4},     {add_axis, 2}, {pad, 2},
      {concat, 3},        {gather, 2},          {scatter, 2},   {copy, 1},     {reduce, 6},
      {scan, 2},          {matmul, 5},          {conv, 6},      {softmax, 1},  {layer_norm, 1},
      {gelu, 1},          {attention, 3},       {take_some, 1}, {branch, 1},   {loop, 2},
      {gather_points, 1}, {fr_random_layer, 8},
  };
  return fr_take_any_step(m, x, steps, FR_COUNT(steps));
}
