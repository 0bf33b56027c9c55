// signal.c: the angles are worked out in f64, from whole numbers taken modulo their period.
#include "ops/signal.h"

#include "ops/arithmetic.h"
#include "ops/linear.h"
#include "ops/views.h"

#include <math.h>

// 2 pi steps / period
static fr_value angles(fr_builder *b, const fr_shape *shape, fr_expr steps, fr_expr period) {
  period = fr_greatest(period, 1);
  fr_value turns = fr_cast(b, fr_iota(b, shape, fr_modulo(steps, period)), FR_F64);
  return fr_scale(b, fr_div(b, turns, fr_size_as(b, period, FR_F64)), 2 * M_PI);
}

// What each input counts for in an inverse. In half a spectrum most stand for their mirror too.
static fr_value inverse_weights(fr_builder *b, fr_expr inputs, const fr_fourier *how) {
  fr_expr k = fr_axis(0, inputs), is_inner = fr_at_least(k, 1);
  is_inner = fr_times(is_inner, fr_unless(fr_equal(fr_times(k, 2), how->length)));
  fr_shape shape = fr_line_shape(b, 2, 0, inputs);
  fr_value copies = fr_iota(b, &shape, fr_plus(fr_times(is_inner, how->is_one_sided), 1));
  copies = fr_cast(b, copies, FR_F64);
  return fr_div(b, copies, fr_size_as(b, how->length, FR_F64));
}

// (re + i im) (c + i s) = (re c - im s) + i (re s + im c)
fr_value fr_fourier_transform(fr_builder *b, fr_value x, int axis, const fr_fourier *how) {
  if (!fr_need_rank(b, x, axis + 2, FR_MAX_RANK, "the input")) return b->poison;
  int last = x->shape.rank - 1;
  bool is_complex = fr_is(x->shape.dim[last], 2);
  fr_require(b, is_complex ? fr_size(b, 1) : fr_equal(x->shape.dim[last], 1),
             "the last axis must have the static size 1 or 2, not {}", x->shape.dim[last], NULL);
  fr_expr spectrum = how->is_one_sided ? fr_plus(fr_over(how->length, 2), 1) : how->length;
  fr_expr inputs = fr_least(x->shape.dim[axis], how->is_inverse ? spectrum : how->length);
  fr_shape table = {2, {inputs, how->is_inverse ? how->length : spectrum}};
  fr_expr input = fr_axis(0, inputs);
  fr_value t = angles(b, &table, fr_times(input, fr_axis(1, table.dim[1])), how->length);
  fr_value weights = how->is_inverse ? inverse_weights(b, inputs, how) : fr_number(b, FR_F64, 1);
  fr_value c = fr_cast(b, fr_mul(b, fr_unary(b, FR_COS, t), weights), x->dtype);
  fr_value s = fr_cast(b, fr_mul(b, fr_unary(b, FR_SIN, t), weights), x->dtype);
  if (!how->is_inverse) s = fr_neg(b, s);

  x = fr_move_axis(b, fr_span(b, x, axis, fr_size(b, 0), inputs), axis, last);
  fr_value re = fr_pick(b, x, last - 1, fr_size(b, 0)), parts[2];
  parts[0] = fr_matrix_product(b, re, c);
  parts[1] = fr_matrix_product(b, re, s);
  if (is_complex) {
    fr_value im = fr_pick(b, x, last - 1, fr_size(b, 1));
    parts[0] = fr_sub(b, parts[0], fr_matrix_product(b, im, s));
    parts[1] = fr_add(b, parts[1], fr_matrix_product(b, im, c));
  }
  for (int i = 0; i < 2; i++)
    parts[i] = fr_insert_axis(b, fr_move_axis(b, parts[i], last - 1, axis), last);
  return fr_concat(b, parts, how->is_inverse && how->is_one_sided ? 1 : 2, last);
}

fr_value fr_frames(fr_builder *b, fr_value x, int axis, fr_expr length, fr_expr step) {
  fr_expr size = fr_dim(b, x, axis);
  fr_require(b, fr_at_least(step, 1), "the step between frames is {}", step, NULL);
  fr_require(b, fr_at_least(size, length), "a frame of {} is longer than the signal's {}", length,
             size);
  fr_shape shape = {0};
  fr_add_dims(b, &shape, &x->shape, 0, axis);
  fr_add_dim(b, &shape, fr_checked_size(b, fr_plus(fr_over(fr_minus(size, length), step), 1)));
  fr_add_dim(b, &shape, length);
  fr_add_dims(b, &shape, &x->shape, axis + 1, x->shape.rank);
  if (b->status != FR_OK) return b->poison;
  fr_expr index[FR_MAX_RANK], map[FR_MAX_RANK];
  fr_identity_index(&shape, index);
  for (int k = 0; k < x->shape.rank; k++) map[k] = index[k < axis ? k : k + 1];
  map[axis] = fr_plus(fr_times(index[axis], step), index[axis + 1]);
  return fr_view(b, x, &shape, map);
}

fr_value fr_cosine_window(fr_builder *b, fr_expr length, fr_expr period, const double a[3]) {
  fr_value t = angles(b, &(fr_shape){1, {length}}, fr_axis(0, length), period);
  fr_value window = fr_shift(b, fr_scale(b, fr_unary(b, FR_COS, t), -a[1]), a[0]);
  if (a[2] == 0) return window;
  return fr_add(b, window, fr_scale(b, fr_unary(b, FR_COS, fr_scale(b, t, 2)), a[2]));
}
