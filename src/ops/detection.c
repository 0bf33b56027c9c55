// detection.c: suppression is a loop that serves all rows at once, and alignment is four gathers.
#include "ops/detection.h"

#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/loop.h"
#include "ops/reductions.h"

#include <math.h>

// ---- Suppression

typedef struct {
  fr_boxes boxes; // [rows, boxes]
  fr_value scores, most_overlap;
} suppression;

static fr_value area_of(fr_builder *b, const fr_boxes *boxes) {
  fr_value sides[2];
  for (int k = 0; k < 2; k++)
    sides[k] = fr_with_number(b, FR_MAX, fr_sub(b, boxes->high[k], boxes->low[k]), 0);
  return fr_mul(b, sides[0], sides[1]);
}

static fr_value overlap_with(fr_builder *b, const fr_boxes *boxes, fr_value chosen) {
  fr_boxes best, shared;
  for (int k = 0; k < 2; k++) {
    best.low[k] = fr_take_along(b, boxes->low[k], 1, chosen);
    best.high[k] = fr_take_along(b, boxes->high[k], 1, chosen);
    shared.low[k] = fr_max(b, boxes->low[k], best.low[k]);
    shared.high[k] = fr_min(b, boxes->high[k], best.high[k]);
  }
  fr_value intersection = area_of(b, &shared), own = area_of(b, boxes);
  return fr_div(b, intersection, fr_sub(b, fr_add(b, own, area_of(b, &best)), intersection));
}

static fr_value any_of(fr_builder *b, fr_value flags) {
  return fr_as_scalar(b, fr_maximum(b, flags, fr_axis_range(0, 2)));
}

// Carries which boxes are left.
static fr_value choose_box(fr_builder *b, void *state, fr_value number, const fr_value *is_left,
                           fr_value *next) {
  (void)number;
  const suppression *s = state;
  fr_axes row = fr_only_axis(1);
  fr_value positions = fr_positions(b, 2, 1, fr_dim(b, s->scores, 1));
  fr_value top = fr_maximum(b, fr_keep_where(b, *is_left, s->scores, -INFINITY), row);
  fr_value is_best = fr_and(b, *is_left, fr_not(b, fr_lt(b, s->scores, top)));
  fr_value first = fr_minimum(b, fr_keep_where(b, is_best, positions, FR_MAX_SIZE), row);
  fr_value is_found = fr_with_number(b, FR_LT, first, FR_MAX_SIZE);
  fr_value overlap = overlap_with(b, &s->boxes, fr_keep_where(b, is_found, first, 0));
  fr_value is_near = fr_lt(b, s->most_overlap, overlap);
  next[0] = fr_and(b, *is_left, fr_not(b, fr_or(b, is_near, fr_eq(b, positions, first))));
  next[1] = fr_drop_axes(b, fr_keep_where(b, is_found, first, -1), row);
  return any_of(b, next[0]);
}

fr_value fr_suppress_overlaps(fr_builder *b, const fr_boxes *boxes, fr_value scores,
                              fr_value is_allowed, fr_value most_overlap, fr_expr most) {
  suppression s = {.scores = scores, .most_overlap = most_overlap};
  for (int k = 0; k < 2; k++) {
    s.boxes.low[k] = fr_broadcast(b, boxes->low[k], &scores->shape);
    s.boxes.high[k] = fr_broadcast(b, boxes->high[k], &scores->shape);
  }
  fr_value is_left = fr_broadcast(b, is_allowed, &scores->shape), results[2];
  fr_build_loop(b, &(fr_loop){most, any_of(b, is_left), &is_left, 1, 1, choose_box, &s}, results);
  return fr_move_axis(b, results[1], 0, 1);
}

// ---- Alignment. Everything is laid out as [boxes, channels, bins..., samples...].

enum { ALIGNED_RANK = 6 };

// The two pixels around each sample along one axis. The weights include any mean's divisor.
typedef struct {
  fr_value pixel[2], weight[2];
  fr_value is_own; // whether the box has this sample
  fr_expr count;   // of samples in the box that has most
} axis_samples;

static axis_samples sample_axis(fr_builder *b, fr_value low, fr_value high, int k, fr_expr size,
                                const fr_region_pooling *how) {
  fr_dtype dtype = low->dtype;
  axis_samples found = {.count = how->samples};
  low = fr_as_line(b, low, ALIGNED_RANK, 0);
  fr_value extent = fr_sub(b, fr_as_line(b, high, ALIGNED_RANK, 0), low);
  fr_value bin = fr_div(b, extent, fr_size_as(b, how->bins[k], dtype));
  fr_value count = fr_size_as(b, how->samples, dtype);
  if (fr_is(how->samples, 0)) {
    count = fr_unary(b, FR_CEIL, bin);
    fr_expr most = fr_scalar_as_size(b, fr_maximum(b, count, fr_only_axis(0)));
    found.count = fr_checked_size(b, fr_greatest(most, 0));
  }
  fr_value i = fr_cast(b, fr_positions(b, ALIGNED_RANK, 4 + k, found.count), dtype);
  fr_value bins = fr_cast(b, fr_positions(b, ALIGNED_RANK, 2 + k, how->bins[k]), dtype);
  fr_value c = fr_add(b, low, fr_mul(b, bins, bin));
  c = fr_add(b, c, fr_div(b, fr_mul(b, fr_shift(b, i, 0.5), bin), count));

  // A sample up to one pixel outside the image takes the border, and one further out is 0.
  fr_value end = fr_size_as(b, size, dtype), last = fr_shift(b, end, -1);
  found.is_own = fr_lt(b, i, count);
  fr_value counts = fr_and(b, found.is_own, fr_number_with(b, FR_LE, -1, c));
  counts = fr_and(b, counts, fr_le(b, c, end));
  c = fr_min(b, fr_with_number(b, FR_MAX, c, 0), last);
  fr_value below = fr_floor(b, c), fraction = fr_sub(b, c, below);
  for (int t = 0; t < 2; t++) {
    fr_value weight = t ? fraction : fr_number_with(b, FR_SUB, 1, fraction);
    if (!how->takes_max) weight = fr_div(b, weight, count);
    found.weight[t] = fr_keep_where(b, counts, weight, 0);
    found.pixel[t] = fr_cast(b, fr_min(b, fr_shift(b, below, t), last), FR_I64);
  }
  return found;
}

static fr_value read_samples(fr_builder *b, fr_value x, fr_value images, const fr_expr bins[2],
                             const axis_samples along[2], int row, int column) {
  fr_shape shape = {ALIGNED_RANK,
                    {fr_dim(b, along[0].pixel[0], 0), x->shape.dim[1], bins[0], bins[1],
                     along[0].count, along[1].count}};
  fr_expr map[4] = {[1] = fr_axis(1, shape.dim[1])};
  fr_value image = fr_as_line(b, images, ALIGNED_RANK, 0);
  return fr_gather(b, x, &shape, map,
                   (fr_value[]){image, along[0].pixel[row], along[1].pixel[column]});
}

// Of a bin's own samples, or 0 if it has none.
static fr_value greatest_of(fr_builder *b, fr_value samples, fr_value rows, fr_value columns) {
  fr_axes axes = fr_axis_range(4, ALIGNED_RANK);
  fr_value is_own = fr_and(b, rows, columns);
  fr_value top = fr_maximum(b, fr_keep_where(b, is_own, samples, -INFINITY), axes);
  return fr_drop_axes(b, fr_keep_where(b, fr_maximum(b, is_own, axes), top, 0), axes);
}

fr_value fr_align_regions(fr_builder *b, fr_value x, const fr_boxes *boxes, fr_value images,
                          const fr_region_pooling *how) {
  if (!fr_need_rank(b, x, 4, 4, "the input")) return b->poison;
  axis_samples along[2];
  for (int k = 0; k < 2; k++)
    along[k] = sample_axis(b, boxes->low[k], boxes->high[k], k, x->shape.dim[2 + k], how);
  fr_value sum = NULL;
  for (int corner = 0; corner < 4; corner++) {
    int row = corner / 2, column = corner % 2;
    fr_value term = read_samples(b, x, images, how->bins, along, row, column);
    term = fr_mul(b, term, fr_mul(b, along[0].weight[row], along[1].weight[column]));
    sum = sum ? (how->takes_max ? fr_max : fr_add)(b, sum, term) : term;
  }
  if (how->takes_max) return greatest_of(b, sum, along[0].is_own, along[1].is_own);
  fr_axes samples = fr_axis_range(4, ALIGNED_RANK);
  return fr_drop_axes(b, fr_sum(b, sum, samples), samples);
}

// Halves go away from zero.
static fr_value whole_pixel(fr_builder *b, fr_value edge) {
  fr_value half = fr_scale(b, fr_sign(b, edge), 0.5);
  return fr_as_line(b, fr_unary(b, FR_TRUNC, fr_add(b, edge, half)), ALIGNED_RANK, 0);
}

// Every pixel of a bin is a sample, and has no second pixel or weight.
static axis_samples cover_axis(fr_builder *b, const fr_boxes *boxes, int k, fr_expr size,
                               fr_expr bins) {
  fr_value low = whole_pixel(b, boxes->low[k]), edges[2];
  fr_value extent = fr_shift(b, fr_sub(b, whole_pixel(b, boxes->high[k]), low), 1);
  extent = fr_with_number(b, FR_MAX, extent, 1);
  fr_value bin = fr_div(b, extent, fr_size_as(b, bins, low->dtype));
  fr_value numbers = fr_cast(b, fr_positions(b, ALIGNED_RANK, 2 + k, bins), low->dtype);
  for (int t = 0; t < 2; t++) {
    fr_value edge = fr_unary(b, t ? FR_CEIL : FR_FLOOR, fr_mul(b, fr_shift(b, numbers, t), bin));
    edge = fr_with_number(b, FR_MAX, fr_cast(b, fr_add(b, low, edge), FR_I64), 0);
    edges[t] = fr_min(b, edge, fr_size_scalar(b, size));
  }
  fr_value widest = fr_maximum(b, fr_sub(b, edges[1], edges[0]), fr_axis_range(0, ALIGNED_RANK));
  axis_samples found = {.count = fr_checked_size(b, fr_greatest(fr_scalar_as_size(b, widest), 0))};
  fr_value pixel = fr_add(b, edges[0], fr_positions(b, ALIGNED_RANK, 4 + k, found.count));
  found.is_own = fr_lt(b, pixel, edges[1]);
  found.pixel[0] = fr_keep_where(b, found.is_own, pixel, 0);
  return found;
}

fr_value fr_max_pool_regions(fr_builder *b, fr_value x, const fr_boxes *boxes, fr_value images,
                             const fr_expr bins[2]) {
  if (!fr_need_rank(b, x, 4, 4, "the input")) return b->poison;
  axis_samples along[2];
  for (int k = 0; k < 2; k++) along[k] = cover_axis(b, boxes, k, x->shape.dim[2 + k], bins[k]);
  fr_value pixels = read_samples(b, x, images, bins, along, 0, 0);
  return greatest_of(b, pixels, along[0].is_own, along[1].is_own);
}
