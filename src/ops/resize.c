// resize.c: resizes one axis after another, each through a small table of positions and weights.
#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/reductions.h"
#include "ops/resample.h"
#include "ops/views.h"

#include <math.h>

// Filters with more taps than this are summed by a reduction, and not term by term.
enum { MOST_UNROLLED_TAPS = 4 };

enum { LANCZOS_REACH = 3 };

// sinc(d) sinc(d / 3)
static fr_value lanczos_weight(fr_builder *b, fr_value d) {
  fr_value angle = fr_scale(b, d, M_PI), y = fr_unary(b, FR_SIN, angle);
  y = fr_mul(b, y, fr_unary(b, FR_SIN, fr_scale(b, angle, 1.0 / LANCZOS_REACH)));
  y = fr_scale(b, fr_div(b, y, fr_square(b, angle)), LANCZOS_REACH);
  y = fr_keep_where(b, fr_with_number(b, FR_LT, d, LANCZOS_REACH), y, 0);
  return fr_fill_where(b, fr_with_number(b, FR_EQ, d, 0), y, 1);
}

// The cubic is (a + 2) d^3 - (a + 3) d^2 + 1 up to 1, then a (d^3 - 5 d^2 + 8 d - 4) up to 2.
fr_value fr_interpolation_weight(fr_builder *b, fr_interpolation method, fr_value distance,
                                 double sharpness) {
  fr_value d = fr_abs(b, distance);
  if (method == FR_LINEAR) return fr_with_number(b, FR_MAX, fr_number_with(b, FR_SUB, 1, d), 0);
  if (method == FR_LANCZOS) return lanczos_weight(b, d);
  fr_value near = fr_shift(b, fr_scale(b, d, sharpness + 2), -(sharpness + 3));
  near = fr_shift(b, fr_mul(b, near, fr_square(b, d)), 1);
  fr_value far = fr_shift(b, fr_mul(b, fr_shift(b, d, -5), d), 8);
  far = fr_scale(b, fr_shift(b, fr_mul(b, far, d), -4), sharpness);
  far = fr_keep_where(b, fr_with_number(b, FR_LT, d, 2), far, 0);
  return fr_select(b, fr_with_number(b, FR_LE, d, 1), near, far);
}

static fr_value unscale(fr_builder *b, fr_value x, const fr_resized_axis *axis) {
  return fr_div(b, fr_mul(b, x, axis->inputs), axis->outputs);
}

// The coordinate in the input of each output pixel, as a vector.
static fr_value source_coordinates(fr_builder *b, fr_expr size, const fr_resized_axis *axis,
                                   fr_alignment alignment) {
  fr_dtype dtype = axis->outputs->dtype;
  fr_value i = fr_cast(b, fr_positions(b, 1, 0, axis->size), dtype);
  fr_value n = fr_size_as(b, size, dtype), m = fr_size_as(b, axis->size, dtype);
  fr_value is_single = fr_with_number(b, FR_EQ, m, 1);
  if (alignment == FR_ALIGN_FIRST) return unscale(b, i, axis);
  if (alignment == FR_ALIGN_CORNERS || alignment == FR_ALIGN_CROP) {
    fr_value last = fr_shift(b, n, -1), stretched = fr_mul(b, i, last);
    fr_value spread = fr_div(b, stretched, fr_shift(b, m, -1));
    if (alignment == FR_ALIGN_CORNERS) return fr_fill_where(b, is_single, spread, 0);
    spread = fr_select(b, is_single, fr_scale(b, last, 0.5), spread);
    fr_value start = fr_mul(b, axis->crop_start, last);
    return fr_add(b, start, fr_mul(b, spread, fr_sub(b, axis->crop_end, axis->crop_start)));
  }
  fr_value from_edge = unscale(b, fr_shift(b, i, 0.5), axis);
  if (alignment == FR_ALIGN_FIRST_SHIFTED) return from_edge;
  fr_value coordinates = fr_shift(b, from_edge, -0.5);
  if (alignment == FR_ALIGN_EDGES_OR_ZERO) return fr_fill_where(b, is_single, coordinates, 0);
  if (alignment == FR_ALIGN_EDGES) return coordinates;
  return fr_add(b, coordinates, fr_scale(b, fr_sub(b, n, unscale(b, m, axis)), 0.5));
}

// A table is stored, so that it is worked out once and not for every pixel.
static fr_value as_table(fr_builder *b, fr_value x) { return x->is_fixed ? x : fr_copy(b, x); }

static fr_value clamped_pixels(fr_builder *b, fr_value pixels, fr_expr size) {
  fr_value inside = fr_with_number(b, FR_MAX, fr_cast(b, pixels, FR_I64), 0);
  return fr_min(b, inside, fr_size_scalar(b, fr_minus(size, 1)));
}

static fr_value is_inside(fr_builder *b, fr_value coordinates, fr_expr size) {
  fr_value from_first = fr_number_with(b, FR_LE, 0, coordinates);
  fr_value last = fr_size_as(b, fr_minus(size, 1), coordinates->dtype);
  return fr_and(b, from_first, fr_le(b, coordinates, last));
}

static fr_value round_coordinates(fr_builder *b, fr_value c, const fr_resized_axis *axis,
                                  fr_rounding rounding) {
  if (rounding == FR_UP_IF_SHRINKING) {
    fr_value up = fr_unary(b, FR_CEIL, c), down = fr_floor(b, c);
    return fr_select(b, fr_lt(b, axis->outputs, axis->inputs), up, down);
  }
  if (rounding == FR_HALF_DOWN || rounding == FR_HALF_UP)
    c = fr_shift(b, c, rounding == FR_HALF_UP ? 0.5 : -0.5);
  return fr_unary(b, rounding == FR_HALF_UP || rounding == FR_DOWN ? FR_FLOOR : FR_CEIL, c);
}

// Whether output pixel i is just input pixel i / scale, rounded down.
static bool repeats_pixels(const fr_resized_axis *axis, const fr_resizing *how) {
  if (!axis->whole_scale || how->alignment == FR_ALIGN_CROP) return false;
  if (axis->whole_scale == 1 && how->alignment != FR_ALIGN_FIRST_SHIFTED) return true;
  if (how->method != FR_NEAREST || how->alignment == FR_ALIGN_CORNERS) return false;
  if (how->alignment == FR_ALIGN_FIRST || how->alignment == FR_ALIGN_FIRST_SHIFTED)
    return how->rounding == FR_DOWN || how->rounding == FR_UP_IF_SHRINKING;
  return how->rounding == FR_HALF_DOWN || how->rounding == FR_HALF_UP;
}

// Both are [outputs, taps].
typedef struct {
  fr_value pixels, weights;
} filter;

static filter make_filter(fr_builder *b, fr_value coordinates, fr_expr size,
                          const fr_resized_axis *axis, const fr_resizing *how) {
  fr_dtype dtype = coordinates->dtype;
  fr_expr reach = fr_size(b, how->method == FR_LANCZOS ? LANCZOS_REACH
                             : how->method == FR_CUBIC ? 2
                                                       : 1);
  fr_value density = fr_number(b, dtype, 1);
  if (how->antialiases) {
    density = fr_min(b, fr_div(b, axis->outputs, axis->inputs), density);
    fr_value wider = fr_div(b, fr_size_as(b, reach, dtype), density);
    reach = fr_checked_size(b, fr_scalar_as_size(b, fr_unary(b, FR_CEIL, wider)));
  }
  fr_value centres = fr_insert_axis(b, coordinates, 1);
  fr_value taps = fr_positions(b, 2, 1, fr_times(reach, 2));
  taps = fr_cast(b, fr_sub(b, taps, fr_size_scalar(b, fr_minus(reach, 1))), dtype);
  fr_value pixels = fr_add(b, fr_floor(b, centres), taps);
  fr_value distances = fr_mul(b, fr_sub(b, pixels, centres), density);
  fr_value weights = fr_interpolation_weight(b, how->method, distances, how->sharpness);
  if (how->ignores_outside) weights = fr_keep_where(b, is_inside(b, pixels, size), weights, 0);
  if (how->ignores_outside || how->antialiases)
    weights = fr_div(b, weights, fr_sum(b, weights, fr_only_axis(1)));
  return (filter){clamped_pixels(b, pixels, size), weights};
}

static fr_value apply_filter(fr_builder *b, fr_value x, int axis, filter f) {
  int rank = x->shape.rank;
  fr_expr taps = fr_dim(b, f.pixels, 1);
  fr_value pixels = as_table(b, f.pixels), weights = as_table(b, fr_cast(b, f.weights, x->dtype));
  if (!fr_is_constant(taps) || taps->constant < 1 || taps->constant > MOST_UNROLLED_TAPS) {
    for (int k = axis + 1; k < rank; k++) weights = fr_insert_axis(b, weights, 2);
    fr_value terms = fr_mul(b, fr_take(b, x, axis, pixels), weights);
    return fr_drop_axes(b, fr_sum(b, terms, fr_only_axis(axis + 1)), fr_only_axis(axis + 1));
  }
  fr_value sum = NULL;
  for (int t = 0; t < taps->constant; t++) {
    fr_value weight = fr_as_line(b, fr_pick(b, weights, 1, fr_size(b, t)), rank, axis);
    fr_value term = fr_mul(b, fr_take(b, x, axis, fr_pick(b, pixels, 1, fr_size(b, t))), weight);
    sum = sum ? fr_add(b, sum, term) : term;
  }
  return sum;
}

static fr_value resize_axis(fr_builder *b, fr_value x, int k, const fr_resized_axis *axis,
                            const fr_resizing *how) {
  if (repeats_pixels(axis, how)) return fr_repeat_each(b, x, k, fr_size(b, axis->whole_scale));
  fr_expr size = fr_dim(b, x, k);
  fr_value coordinates = source_coordinates(b, size, axis, how->alignment);
  if (how->method == FR_NEAREST) {
    fr_value pixels =
        clamped_pixels(b, round_coordinates(b, coordinates, axis, how->rounding), size);
    x = fr_take(b, x, k, as_table(b, pixels));
  } else {
    x = apply_filter(b, x, k, make_filter(b, coordinates, size, axis, how));
  }
  if (how->alignment != FR_ALIGN_CROP) return x;
  fr_value inside = fr_as_line(b, is_inside(b, coordinates, size), x->shape.rank, k);
  return fr_keep_where(b, inside, x, how->beyond_crop);
}

fr_value fr_resize(fr_builder *b, fr_value x, const fr_resized_axis *axes, const fr_resizing *how) {
  fr_dtype dtype = x->dtype;
  bool is_rounded = how->method != FR_NEAREST && !fr_is_float(dtype);
  if (how->method != FR_NEAREST) x = fr_cast(b, x, is_rounded ? FR_F64 : fr_compute_dtype(dtype));
  for (int k = x->shape.rank - 1; k >= 0 && b->status == FR_OK; k--)
    if (axes[k].size) x = resize_axis(b, x, k, &axes[k], how);
  return fr_cast(b, is_rounded ? fr_unary(b, FR_ROUND, x) : x, dtype);
}

// Unless both axes shrink, an output mixes only the first two pixels that it covers.
static filter area_filter(fr_builder *b, fr_expr size, fr_expr count, fr_value step,
                          fr_value shrinks) {
  fr_expr reach = fr_checked_size(b, fr_scalar_as_size(b, fr_unary(b, FR_CEIL, step)));
  fr_value i = fr_cast(b, fr_positions(b, 2, 0, count), FR_F64), start = fr_mul(b, i, step);
  fr_value taps = fr_cast(b, fr_positions(b, 2, 1, fr_plus(reach, 1)), FR_F64);
  fr_value first = fr_floor(b, start), pixels = fr_add(b, first, taps);
  fr_value end = fr_add(b, start, step);
  end = fr_min(b, end, fr_size_as(b, size, FR_F64));
  fr_value covered = fr_min(b, end, fr_shift(b, pixels, 1));
  covered = fr_sub(b, covered, fr_max(b, start, pixels));
  covered = fr_fill_where(b, fr_with_number(b, FR_LE, covered, 1e-3), covered, 0);
  covered = fr_div(b, covered, fr_sub(b, end, start));
  fr_value second = fr_shift(b, i, 1);
  second = fr_sub(b, second, fr_div(b, fr_shift(b, first, 1), step));
  second = fr_with_number(b, FR_MAX, second, 0);
  second = fr_sub(b, second, fr_floor(b, second));
  fr_value mixed = fr_interpolation_weight(b, FR_LINEAR, fr_sub(b, taps, second), 0);
  fr_value weights = fr_select(b, shrinks, covered, mixed);
  return (filter){clamped_pixels(b, pixels, size), weights};
}

fr_value fr_resize_by_area(fr_builder *b, fr_value x, const fr_resized_axis axes[2]) {
  fr_value steps[2];
  fr_dtype dtype = x->dtype;
  if (!fr_need_rank(b, x, 2, FR_MAX_RANK - 1, "the input")) return b->poison;
  for (int k = 0; k < 2; k++) steps[k] = fr_div(b, axes[k].inputs, axes[k].outputs);
  fr_value shrinks = fr_number_with(b, FR_LE, 1, fr_min(b, steps[0], steps[1]));
  x = fr_cast(b, x, fr_is_float(dtype) ? fr_compute_dtype(dtype) : FR_F64);
  for (int k = 1, axis = x->shape.rank - 1; k >= 0 && b->status == FR_OK; k--, axis--)
    x = apply_filter(b, x, axis,
                     area_filter(b, fr_dim(b, x, axis), axes[k].size, steps[k], shrinks));
  return fr_cast(b, fr_is_float(dtype) ? x : fr_unary(b, FR_ROUND, x), dtype);
}
