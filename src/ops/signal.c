// signal.c: what a transform's options mean for its sums. Windows are worked out in f64.
#include "ops/signal.h"

#include "ops/arithmetic.h"
#include "ops/fft.h"
#include "ops/views.h"

// In half a spectrum, most values stand for their mirror too.
static fr_value with_mirrors(fr_builder *b, fr_value x, fr_expr length) {
  fr_expr count = fr_dim(b, x, 1), k = fr_axis(0, count), is_inner = fr_at_least(k, 1);
  is_inner = fr_times(is_inner, fr_unless(fr_equal(fr_times(k, 2), length)));
  fr_shape shape = fr_line_shape(b, 2, 0, count);
  return fr_mul(b, x, fr_cast(b, fr_iota(b, &shape, fr_plus(is_inner, 1)), x->dtype));
}

fr_value fr_fourier_transform(fr_builder *b, fr_value x, int axis, const fr_fourier *how) {
  if (!fr_need_rank(b, x, axis + 2, FR_MAX_RANK, "the input")) return b->poison;
  int last = x->shape.rank - 1;
  fr_expr parts = x->shape.dim[last], length = how->length;
  fr_require(b, fr_greatest(fr_equal(parts, 1), fr_equal(parts, 2)),
             "the last axis must have size 1 or 2, not {}", parts, NULL);
  fr_expr spectrum = how->is_one_sided ? fr_plus(fr_over(length, 2), 1) : length;
  fr_expr inputs = fr_least(x->shape.dim[axis], how->is_inverse ? spectrum : length);
  x = fr_move_axis(b, fr_span(b, x, axis, fr_size(b, 0), inputs), axis, last - 1);
  fr_shape shape = x->shape;
  bool gives_real = how->is_inverse && how->is_one_sided;
  shape.dim[last - 1] = how->is_inverse ? length : spectrum;
  shape.dim[last] = fr_size(b, gives_real ? 1 : 2);

  x = fr_merge_axes(b, x, 0, last - 1);
  if (gives_real) x = with_mirrors(b, x, length);
  x = fr_fourier_sums(b, x, length, how->is_inverse ? 1 : -1, shape.dim[last - 1],
                      gives_real ? 1 : 2);
  if (how->is_inverse) x = fr_div(b, x, fr_size_as(b, length, x->dtype));
  return fr_move_axis(b, fr_reshape(b, x, &shape), last - 1, axis);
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
  fr_shape shape = {1, {length}};
  fr_expr i = fr_axis(0, length);
  fr_value window =
      fr_shift(b, fr_scale(b, fr_turns_of(b, &shape, i, period).cosines, -a[1]), a[0]);
  if (a[2] == 0) return window;
  return fr_add(b, window,
                fr_scale(b, fr_turns_of(b, &shape, fr_times(i, 2), period).cosines, a[2]));
}
