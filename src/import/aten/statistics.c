// statistics.c: histograms, and reductions over segments of an axis.
#include "import/aten/arguments.h"
#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/reductions.h"
#include "ops/views.h"

static fr_value flat(fr_builder *b, fr_value x) { return fr_as_line(b, x, 1, 0); }

// How many of the marks, which lie along the last axis, are at or below each x.
static fr_value marks_passed(fr_builder *b, fr_value marks, fr_value x) {
  fr_value passed = fr_cast(b, fr_le(b, marks, fr_insert_axis(b, x, x->shape.rank)), FR_I64);
  fr_axes last = fr_only_axis(passed->shape.rank - 1);
  return fr_drop_axes(b, fr_sum(b, passed, last), last);
}

// ---- Histograms

typedef struct {
  fr_value low, high;
} range;

// An empty range grows by `margin` each way.
static range widened(fr_builder *b, range r, double margin) {
  fr_value is_empty = fr_eq(b, r.low, r.high);
  r.low = fr_select(b, is_empty, fr_shift(b, r.low, -margin), r.low);
  r.high = fr_select(b, is_empty, fr_shift(b, r.high, margin), r.high);
  return r;
}

static range range_of_data(fr_builder *b, fr_value x) {
  fr_value low = fr_minimum(b, x, fr_only_axis(0)), high = fr_maximum(b, x, fr_only_axis(0));
  fr_value has_none = fr_size_as(b, fr_equal(fr_dim(b, x, 0), 0), FR_BOOL);
  low = fr_fill_where(b, has_none, low, 0);
  return (range){low, fr_fill_where(b, has_none, high, 1)};
}

static fr_value is_within(fr_builder *b, fr_value x, range r) {
  fr_value is_above = fr_le(b, r.low, x);
  return fr_and(b, is_above, fr_le(b, x, r.high));
}

// The last bin includes its upper edge. What is outside goes to a spare bin.
static fr_value fill_bins(fr_builder *b, fr_value bins, fr_expr count, fr_value is_inside,
                          fr_value weights) {
  fr_require(b, fr_at_least(count, 1), "there are {} bins", count, NULL);
  bins = fr_min(b, bins, fr_size_scalar(b, fr_minus(count, 1)));
  bins = fr_select(b, is_inside, bins, fr_size_scalar(b, count));
  fr_shape shape = {1, {fr_plus(count, 1)}};
  fr_value zeros = fr_broadcast(b, fr_integer(b, weights->dtype, 0), &shape);
  weights = fr_broadcast(b, weights, &bins->shape);
  return fr_span(b, fr_put_along(b, zeros, 0, bins, weights, FR_COMBINE_ADD), 0, fr_size(b, 0),
                 count);
}

static fr_value even_histogram(fr_builder *b, fr_aten_op *op) {
  fr_value x = flat(b, fr_self(op));
  if (!fr_is_float(x->dtype)) x = fr_cast(b, x, FR_F64);
  fr_expr count = fr_checked_size(b, fr_arg_size(op, "bins"));
  range r = {.low = fr_arg_as(op, "min", x->dtype)};
  r.high = fr_arg_as(op, "max", x->dtype);
  range seen = range_of_data(b, x);
  fr_value is_given = fr_not(b, fr_eq(b, r.low, r.high));
  r.low = fr_select(b, is_given, r.low, seen.low);
  r.high = fr_select(b, is_given, r.high, seen.high);
  r = widened(b, r, 1);
  fr_value bins = fr_sub(b, x, r.low);
  bins = fr_mul(b, bins, fr_size_as(b, count, x->dtype));
  bins = fr_cast(b, fr_div(b, bins, fr_sub(b, r.high, r.low)), FR_I64);
  fr_value one = fr_integer(b, FR_I64, 1);
  return fr_cast(b, fill_bins(b, bins, count, is_within(b, x, r), one), op->dtype);
}

// As linspace gives them, each from the nearer end.
static fr_value even_edges(fr_builder *b, const fr_aten_op *op, fr_value x, fr_aten_value bins,
                           int column) {
  fr_expr count = fr_checked_size(b, fr_scalar_as_size(b, fr_aten_read(b, bins)));
  range r = range_of_data(b, x);
  fr_values given = fr_has_arg(op, "range") ? fr_arg_tensors(op, "range") : (fr_values){0};
  if (given.count >= 2 * column + 2) {
    r.low = fr_cast(b, given.items[2 * (ptrdiff_t)column], x->dtype);
    r.high = fr_cast(b, given.items[2 * column + 1], x->dtype);
  }
  r = widened(b, r, 0.5);
  fr_value steps = fr_size_as(b, count, x->dtype),
           step = fr_div(b, fr_sub(b, r.high, r.low), steps);
  fr_value up = fr_cast(b, fr_positions(b, 1, 0, fr_plus(count, 1)), x->dtype);
  fr_value down = fr_sub(b, steps, up), from_low = fr_add(b, r.low, fr_mul(b, step, up));
  fr_value from_high = fr_sub(b, r.high, fr_mul(b, step, down));
  return fr_select(b, fr_lt(b, up, down), from_low, from_high);
}

// The variant says whether the last axis holds the coordinates of points. Gives the edges too.
static fr_value histogram(fr_builder *b, fr_aten_op *op) {
  fr_value points = fr_self(op);
  points = op->row->variant ? fr_merge_axes(b, points, 0, points->shape.rank - 1)
                            : fr_as_line(b, points, 2, 0);
  int64_t columns = fr_aten_known(op, "the number of coordinates", fr_dim(b, points, 1));
  fr_aten_value given = fr_arg(op, "bins");
  if (columns > FR_MAX_RANK || (given.kind == FR_ATEN_LIST && given.count != columns))
    return fr_reject(b, FR_INVALID, "the bins do not fit the points");
  fr_value bins = fr_integer(b, FR_I64, 0), is_inside = fr_integer(b, FR_BOOL, true);
  fr_value volumes = fr_number(b, points->dtype, 1);
  fr_shape shape = {0};
  for (int k = 0; k < columns && b->status == FR_OK; k++) {
    fr_value x = fr_pick(b, points, 1, fr_size(b, k));
    fr_aten_value own = given.kind == FR_ATEN_LIST ? given.items[k] : given;
    fr_value edges = own.kind == FR_ATEN_TENSOR ? fr_cast(b, fr_aten_read(b, own), x->dtype)
                                                : even_edges(b, op, x, own, k);
    fr_expr count = fr_checked_size(b, fr_minus(fr_dim(b, edges, 0), 1));
    fr_value lower = fr_span(b, edges, 0, fr_size(b, 0), count);
    range r = {.low = fr_pick(b, edges, 0, fr_size(b, 0))};
    r.high = fr_pick(b, edges, 0, count);
    is_inside = fr_and(b, is_inside, is_within(b, x, r));
    bins = fr_mul(b, bins, fr_size_scalar(b, count));
    bins = fr_add(b, bins, fr_shift(b, marks_passed(b, lower, x), -1));
    fr_value widths = fr_sub(b, fr_span(b, edges, 0, fr_size(b, 1), count), lower);
    volumes = fr_mul(b, fr_insert_axis(b, volumes, k), widths);
    fr_add_dim(b, &shape, count);
    fr_aten_give(op, edges);
  }
  fr_value weights = fr_has_arg(op, "weight") ? flat(b, fr_arg_as(op, "weight", points->dtype))
                                              : fr_number(b, points->dtype, 1);
  fr_value sums = fill_bins(b, bins, fr_shape_count(b->pool, &shape), is_inside, weights);
  if (!fr_arg_flag(op, "density")) return fr_reshape(b, sums, &shape);
  sums = fr_div(b, sums, fr_sum(b, sums, fr_only_axis(0)));
  return fr_div(b, fr_reshape(b, sums, &shape), volumes);
}

// ---- Segments

// Where each segment starts, and then where the last one ends.
static fr_value offsets_of(fr_builder *b, const fr_aten_op *op, int axis) {
  if (fr_has_arg(op, "offsets")) return fr_arg_as(op, "offsets", FR_I64);
  if (!fr_has_arg(op, "lengths"))
    return fr_reject(b, FR_UNSUPPORTED, "it needs lengths or offsets");
  fr_expr before[FR_MAX_RANK], after[FR_MAX_RANK];
  for (int k = 0; k < FR_MAX_RANK; k++) {
    before[k] = fr_size(b, k == axis);
    after[k] = fr_size(b, 0);
  }
  fr_value ends = fr_scan(b, fr_arg_as(op, "lengths", FR_I64), axis, FR_COMBINE_ADD);
  return fr_pad(b, ends, before, after, fr_integer(b, FR_I64, 0));
}

// What lies before or after all segments goes to a spare one there.
static fr_value reduce_segments(fr_builder *b, fr_aten_op *op) {
  enum { MEAN };
  static const fr_combine combines[] = {FR_COMBINE_ADD, FR_COMBINE_ADD, FR_COMBINE_MUL,
                                        FR_COMBINE_MIN, FR_COMBINE_MAX};
  fr_value x = fr_self(op);
  int choice = fr_arg_choice(op, "reduce", "mean|sum|prod|min|max");
  int rank = x->shape.rank, axis = fr_arg_axis(op, "axis", rank);
  fr_value offsets = offsets_of(b, op, axis);
  if (!fr_need_rank(b, offsets, axis + 1, axis + 1, "the offsets")) return b->poison;
  fr_expr count = fr_checked_size(b, fr_minus(fr_dim(b, offsets, axis), 1)), one = fr_size(b, 1);
  fr_value positions = fr_positions(b, 1, 0, fr_dim(b, x, axis));
  fr_value segments = marks_passed(b, fr_insert_axis(b, offsets, axis), positions);
  fr_value lengths = fr_span(b, offsets, axis, one, count);
  lengths =
      fr_cast(b, fr_sub(b, lengths, fr_span(b, offsets, axis, fr_size(b, 0), count)), x->dtype);
  for (int k = axis + 1; k < rank; k++) {
    segments = fr_insert_axis(b, segments, k);
    lengths = fr_insert_axis(b, lengths, k);
  }
  fr_shape shape = x->shape;
  shape.dim[axis] = fr_plus(count, 2);
  fr_value initial = fr_arg_as(op, "initial", x->dtype);
  fr_value y = fr_broadcast(
      b, initial ? initial : fr_combine_identity(b, combines[choice], x->dtype), &shape);
  y = fr_put_along(b, y, axis, fr_broadcast(b, segments, &x->shape), x, combines[choice]);
  y = fr_span(b, y, axis, one, count);
  if (choice != MEAN) return y;
  return fr_div(b, y, initial ? fr_with_number(b, FR_MAX, lengths, 1) : lengths);
}

#define WEIGHTED "weight?, density?", .lower = histogram

const fr_aten_row fr_aten_statistics[] = {
    {"histc", "*self, bins=100, min=0, max=0", .lower = even_histogram},
    {"histogram.bin_ct", "*self, bins=100, range?, " WEIGHTED},
    {"histogram.bins_tensor", "*self, bins, " WEIGHTED},
    {"histogramdd histogramdd.int_bins histogramdd.TensorList_bins",
     "*self, bins, range?, " WEIGHTED, .variant = true},
    {"segment_reduce", "*data, reduce, lengths?, indices?, offsets?, axis=0, unsafe?, initial?",
     .lower = reduce_segments},
    {0},
};
