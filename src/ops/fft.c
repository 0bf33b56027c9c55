// fft.c: a short transform is one matrix product. A longer one is a product for each factor of its
// length (Cooley and Tukey). Where that has a large factor, or is dynamic, it is a convolution,
// which may have any length (Bluestein).
#include "ops/fft.h"

#include "ops/arithmetic.h"
#include "ops/views.h"

#include <math.h>

enum { LONGEST_PRODUCT = 512, USUAL_FACTOR = 32 };

typedef FR_VEC(fr_expr) factor_list;

fr_turns fr_turns_of(fr_builder *b, const fr_shape *shape, fr_expr steps, fr_expr period) {
  period = fr_greatest(period, 1);
  fr_value whole = fr_cast(b, fr_iota(b, shape, fr_modulo(steps, period)), FR_F64);
  fr_value turns = fr_div(b, whole, fr_size_as(b, period, FR_F64));
  fr_value angles = fr_scale(b, turns, 2 * M_PI), from_half = fr_abs(b, fr_shift(b, turns, -0.5));
  fr_value is_upright = fr_with_number(b, FR_EQ, from_half, 0.25);
  fr_value is_half = fr_with_number(b, FR_EQ, from_half, 0);
  fr_turns found = {.cosines = fr_fill_where(b, is_upright, fr_unary(b, FR_COS, angles), 0)};
  found.sines = fr_fill_where(b, is_half, fr_unary(b, FR_SIN, angles), 0);
  return found;
}

// Pads with zeros to this many positions and parts.
static fr_value padded(fr_builder *b, fr_value x, fr_expr positions, fr_expr parts) {
  fr_expr zero = fr_size(b, 0), after[] = {zero, fr_minus(positions, fr_dim(b, x, 1)), zero};
  after[2] = fr_minus(parts, fr_dim(b, x, 2));
  return fr_pad(b, x, (fr_expr[]){zero, zero, zero}, after, fr_number(b, x->dtype, 0));
}

// x (c + i s) = x c + (-im, re) s. The parts of x are its last axis, and c and s broadcast.
static fr_value multiply(fr_builder *b, fr_value x, fr_value c, fr_value s) {
  if (b->status != FR_OK) return b->poison;
  fr_expr two = fr_size(b, 2);
  fr_value signs = fr_iota(b, &(fr_shape){1, {two}}, fr_minus(fr_times(fr_axis(0, two), 2), 1));
  s = fr_cast(b, s, x->dtype);
  s = fr_mul(b, s, fr_cast(b, signs, x->dtype));
  fr_value straight = fr_mul(b, x, fr_cast(b, c, x->dtype));
  return fr_add(b, straight, fr_mul(b, fr_flip(b, x, x->shape.rank - 1), s));
}

// The matrix has the block [[c, s], [-s, c]] for each input and output.
static fr_value by_product(fr_builder *b, fr_value x, fr_expr length, int sign, fr_expr outputs,
                           int parts) {
  if (b->status != FR_OK) return b->poison;
  const fr_expr *dim = x->shape.dim;
  fr_shape blocks = {4, {dim[1], dim[2], outputs, fr_size(b, parts)}}, pairs = blocks;
  fr_expr index[FR_MAX_RANK];
  fr_identity_index(&blocks, index);
  pairs.dim[1] = pairs.dim[3] = fr_size(b, 1);
  fr_turns t = fr_turns_of(b, &pairs, fr_times(index[0], index[2]), length);
  fr_value side = fr_iota(b, &blocks, fr_times(fr_minus(index[3], index[1]), sign));
  fr_value across = fr_mul(b, t.sines, fr_cast(b, side, FR_F64));
  fr_value table = fr_select(b, fr_with_number(b, FR_EQ, side, 0), t.cosines, across);
  table = fr_merge_axes(b, fr_merge_axes(b, fr_cast(b, table, x->dtype), 2, 4), 0, 2);
  fr_value y = fr_matmul(b, fr_merge_axes(b, x, 1, 3), table);
  return fr_reshape(b, y, &(fr_shape){3, {dim[0], outputs, blocks.dim[3]}});
}

// From `batch` signals of [first, second] positions to `batch` times `second` of `first`.
static fr_value interleaved(fr_builder *b, fr_value x, fr_expr batch, fr_expr first,
                            fr_expr second) {
  x = fr_reshape(b, x, &(fr_shape){4, {batch, first, second, fr_dim(b, x, -1)}});
  return fr_merge_axes(b, fr_move_axis(b, x, 2, 1), 0, 2);
}

// With the length p q, inputs numbered a q + r, and w(n) the root of unity of order n:
// y[c + p d] = sum over r of w(q)^(r d) w(p q)^(r c) (sum over a of w(p)^(a c) x[a q + r])
static fr_value by_factors(fr_builder *b, fr_value x, const fr_expr *factors, int count, int sign) {
  fr_expr p = factors[0], q = fr_size(b, 1), batch = fr_dim(b, x, 0), two = fr_size(b, 2);
  if (count == 1) return by_product(b, x, p, sign, p, 2);
  for (int i = 1; i < count; i++) q = fr_times(q, factors[i]);
  x = by_product(b, interleaved(b, x, batch, p, q), p, sign, p, 2);
  x = fr_reshape(b, x, &(fr_shape){4, {batch, q, p, two}});
  fr_expr r = fr_axis(0, q), steps = fr_times(fr_times(r, fr_axis(1, p)), sign);
  fr_turns t = fr_turns_of(b, &(fr_shape){3, {q, p, fr_size(b, 1)}}, steps, fr_times(p, q));
  x = interleaved(b, multiply(b, x, t.cosines, t.sines), batch, q, p);
  x = interleaved(b, by_factors(b, x, factors + 1, count - 1, sign), batch, p, q);
  return fr_reshape(b, x, &(fr_shape){3, {batch, fr_times(p, q), two}});
}

// Empty if a prime factor is too long for one product.
static factor_list factors_of(fr_builder *b, int64_t length) {
  factor_list factors = {0};
  while (length > 1) {
    int64_t factor = USUAL_FACTOR;
    while (length % factor != 0) factor--;
    for (int64_t larger = USUAL_FACTOR; factor == 1 && larger <= LONGEST_PRODUCT; larger++)
      if (length % larger == 0) factor = larger;
    if (factor == 1) return (factor_list){0};
    FR_PUSH(b->arena, &factors, fr_size(b, factor));
    length /= factor;
  }
  return factors;
}

// Small factors whose product is `least` or more. Their number cannot depend on the run.
static factor_list factors_reaching(fr_builder *b, fr_expr least) {
  int64_t power = 2;
  while (power < fr_size_if_known(least)) power *= 2;
  if (fr_is_constant(least)) return factors_of(b, power);
  fr_value root = fr_with_number(b, FR_POW, fr_size_as(b, least, FR_F64), 1.0 / 3);
  fr_expr side = fr_read_size(b, fr_cast(b, fr_shift(b, root, 1), FR_I64), 1, 1 << 17);
  factor_list factors = {0};
  for (int i = 0; i < 3; i++) FR_PUSH(b->arena, &factors, side);
  return factors;
}

// exp(sign pi i j^2 / length), where j is a formula over `count` positions.
static fr_turns chirp(fr_builder *b, fr_expr count, fr_expr j, fr_expr length, int sign) {
  fr_shape shape = {2, {count, fr_size(b, 1)}};
  return fr_turns_of(b, &shape, fr_times(fr_times(j, j), sign), fr_times(length, 2));
}

static fr_value with_chirp(fr_builder *b, fr_value x, fr_expr length, int sign) {
  fr_expr count = fr_dim(b, x, 1);
  fr_turns t = chirp(b, count, fr_axis(0, count), length, sign);
  return multiply(b, x, t.cosines, t.sines);
}

// 2 j k = j^2 + k^2 - (k - j)^2, so the sums are a convolution of chirps.
static fr_value by_convolution(fr_builder *b, fr_value x, fr_expr length, int sign,
                               fr_expr outputs) {
  factor_list f = factors_reaching(b, fr_times(length, 2));
  fr_expr size = fr_size(b, 1), two = fr_size(b, 2);
  FR_EACH (factor, &f) size = fr_times(size, *factor);
  fr_expr j = fr_axis(0, size);
  fr_turns t = chirp(b, size, fr_least(j, fr_minus(size, j)), length, -sign);
  fr_value filter = fr_cast(b, fr_concat(b, (fr_value[]){t.cosines, t.sines}, 2, 1), x->dtype);
  filter = by_factors(b, fr_insert_axis(b, filter, 0), f.items, f.count, -1);
  filter = fr_div(b, filter, fr_size_as(b, size, x->dtype));
  fr_value real = fr_span(b, filter, 2, fr_size(b, 0), fr_size(b, 1));
  fr_value imaginary = fr_span(b, filter, 2, fr_size(b, 1), fr_size(b, 1));

  x = with_chirp(b, padded(b, x, fr_dim(b, x, 1), two), length, sign);
  x = by_factors(b, padded(b, x, size, two), f.items, f.count, -1);
  x = by_factors(b, multiply(b, x, real, imaginary), f.items, f.count, 1);
  return with_chirp(b, fr_span(b, x, 1, fr_size(b, 0), outputs), length, sign);
}

fr_value fr_fourier_sums(fr_builder *b, fr_value x, fr_expr length, int sign, fr_expr outputs,
                         int parts) {
  if (!fr_need_float(b, x)) return b->poison;
  if (length->high <= LONGEST_PRODUCT) return by_product(b, x, length, sign, outputs, parts);
  factor_list f = factors_of(b, fr_size_if_known(length));
  fr_value y = f.count
                   ? by_factors(b, padded(b, x, length, fr_dim(b, x, 2)), f.items, f.count, sign)
                   : by_convolution(b, x, length, sign, outputs);
  y = fr_span(b, y, 1, fr_size(b, 0), outputs);
  return fr_span(b, y, 2, fr_size(b, 0), fr_size(b, parts));
}
