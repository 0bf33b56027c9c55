// sample.c: each result is a weighted sum of gathers, one for each pixel around its point.
#include "ops/arithmetic.h"
#include "ops/resample.h"
#include "ops/views.h"

enum { MOST_TAPS = 4 };

// One of the pixels, along one axis, that a point is made from.
typedef struct {
  fr_value pixel;
  fr_value weight;    // NULL for 1
  fr_value is_inside; // NULL if the pixel always counts
} tap;

typedef struct {
  fr_value image;
  fr_shape shape; // of the result
  int rank, tap_count;
  tap taps[FR_MAX_SPATIAL][MOST_TAPS];
} sampler;

static fr_value reflect(fr_builder *b, fr_value c, fr_expr size, bool aligns_corners) {
  double low = aligns_corners ? 0 : -0.5;
  fr_value span = fr_size_as(b, fr_greatest(fr_minus(size, aligns_corners), 1), c->dtype);
  fr_value period = fr_scale(b, span, 2);
  fr_value phase = fr_binary(b, FR_REM, fr_abs(b, fr_shift(b, c, -low)), period);
  return fr_shift(b, fr_min(b, phase, fr_sub(b, period, phase)), low);
}

static tap tap_at(fr_builder *b, fr_value c, fr_expr size, const fr_sampling *how) {
  if (how->outside == FR_OUTSIDE_REFLECTED) c = reflect(b, c, size, how->aligns_corners);
  if (how->method == FR_NEAREST) c = fr_unary(b, FR_ROUND, c);
  fr_value clamped = fr_with_number(b, FR_MAX, c, 0);
  clamped = fr_min(b, clamped, fr_size_as(b, fr_minus(size, 1), c->dtype));
  // Vectors of floats become 32-bit integers far faster than 64-bit ones.
  fr_value pixel = size->high <= INT32_MAX ? fr_cast(b, clamped, FR_I32) : clamped;
  tap found = {.pixel = fr_cast(b, pixel, FR_I64)};
  if (how->outside == FR_OUTSIDE_ZERO) found.is_inside = fr_eq(b, clamped, c);
  return found;
}

static void find_taps(fr_builder *b, sampler *s, int k, fr_value c, const fr_sampling *how) {
  fr_expr size = s->image->shape.dim[2 + k];
  if (how->method == FR_NEAREST) {
    s->taps[k][0] = tap_at(b, c, size, how);
    return;
  }
  int first = 1 - s->tap_count / 2;
  for (int t = 0; t < s->tap_count; t++) {
    fr_value pixel = fr_shift(b, fr_floor(b, c), first + t);
    fr_value weight = fr_interpolation_weight(b, how->method, fr_sub(b, pixel, c), -0.75);
    s->taps[k][t] = tap_at(b, pixel, size, how);
    s->taps[k][t].weight = fr_cast(b, weight, s->image->dtype);
  }
}

// Sums over the taps of the axes from `k` on, given the pixels along those before it.
static fr_value sum_taps(fr_builder *b, const sampler *s, int k, fr_value *pixels) {
  if (k == s->rank) {
    fr_expr map[FR_MAX_RANK] = {fr_axis(0, s->shape.dim[0])};
    map[1] = fr_axis(1, s->shape.dim[1]);
    return fr_gather(b, s->image, &s->shape, map, pixels);
  }
  fr_value sum = NULL;
  for (const tap *t = s->taps[k]; t < s->taps[k] + s->tap_count; t++) {
    pixels[k] = t->pixel;
    fr_value term = sum_taps(b, s, k + 1, pixels);
    if (t->weight) term = fr_mul(b, term, t->weight);
    if (t->is_inside) term = fr_keep_where(b, t->is_inside, term, 0);
    sum = sum ? fr_add(b, sum, term) : term;
  }
  return sum;
}

fr_value fr_sample(fr_builder *b, fr_value x, const fr_value *coordinates, const fr_sampling *how) {
  static const int tap_counts[] = {[FR_NEAREST] = 1, [FR_LINEAR] = 2, [FR_CUBIC] = MOST_TAPS};
  if (!fr_need_rank(b, x, 3, 2 + FR_MAX_SPATIAL, "the input")) return b->poison;
  bool is_cast = how->method != FR_NEAREST && !fr_is_float(x->dtype);
  sampler s = {is_cast ? fr_cast(b, x, FR_F64) : x, .rank = x->shape.rank - 2,
               .tap_count = tap_counts[how->method]};
  for (int k = 0; k < s.rank && k < FR_MAX_SPATIAL; k++) {
    s.shape = fr_broadcast_shapes(b, &s.shape, &coordinates[k]->shape);
    find_taps(b, &s, k, coordinates[k], how);
  }
  s.shape.dim[0] = x->shape.dim[0];
  s.shape.dim[1] = x->shape.dim[1];
  if (b->status != FR_OK) return b->poison;
  fr_value pixels[FR_MAX_SPATIAL];
  return fr_cast(b, sum_taps(b, &s, 0, pixels), x->dtype);
}

fr_value fr_grid_sample(fr_builder *b, fr_value x, fr_value grid, const fr_sampling *how) {
  int rank = x->shape.rank - 2;
  fr_need_rank(b, x, 3, 2 + FR_MAX_SPATIAL, "the input");
  fr_need_rank(b, grid, rank + 2, rank + 2, "the grid");
  if (!fr_need_float(b, grid)) return b->poison;
  fr_shape shape = grid->shape;
  shape.dim[0] = x->shape.dim[0];
  shape.dim[rank + 1] = fr_size(b, rank);
  grid = fr_insert_axis(b, fr_conform(b, grid, &shape), 1);
  fr_value coordinates[FR_MAX_SPATIAL];
  for (int k = 0; k < FR_MAX_SPATIAL; k++) coordinates[k] = b->poison;
  for (int k = 0; k < rank; k++) {
    fr_value from_start = fr_shift(b, fr_pick(b, grid, rank + 2, fr_size(b, rank - 1 - k)), 1);
    fr_value span = fr_size_as(b, fr_minus(x->shape.dim[2 + k], how->aligns_corners), grid->dtype);
    fr_value twice = fr_shift(b, fr_mul(b, from_start, span), how->aligns_corners ? 0 : -1);
    coordinates[k] = fr_scale(b, twice, 0.5);
  }
  return fr_sample(b, x, coordinates, how);
}

fr_value fr_affine_grid(fr_builder *b, fr_value theta, const fr_shape *sizes, bool aligns_corners) {
  int rank = sizes->rank;
  if (!fr_need_rank(b, theta, 3, 3, "theta")) return b->poison;
  theta = fr_conform(b, theta,
                     &(fr_shape){3, {theta->shape.dim[0], fr_size(b, rank), fr_size(b, rank + 1)}});
  for (int k = 0; k < rank; k++) theta = fr_insert_axis(b, theta, 1);
  fr_value grid = fr_pick(b, theta, rank + 2, fr_size(b, rank));
  for (int k = 0; k < rank; k++) {
    fr_value i = fr_cast(b, fr_positions(b, rank + 2, 1 + k, sizes->dim[k]), theta->dtype);
    fr_value span =
        fr_size_as(b, fr_greatest(fr_minus(sizes->dim[k], aligns_corners), 1), i->dtype);
    fr_value last = fr_size_as(b, fr_minus(sizes->dim[k], 1), i->dtype);
    fr_value c = fr_div(b, fr_sub(b, fr_scale(b, i, 2), last), span);
    grid = fr_add(b, grid, fr_mul(b, c, fr_pick(b, theta, rank + 2, fr_size(b, rank - 1 - k))));
  }
  return grid;
}
