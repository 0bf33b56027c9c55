// ordering.c: the ops that sort, rank, search or tell elements apart.
#include "import/aten/arguments.h"
#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/loop.h"
#include "ops/reductions.h"
#include "ops/selection.h"
#include "ops/views.h"

#include <math.h>

static int axis_of(const fr_aten_op *op) { return fr_arg_axis(op, "dim", fr_self(op)->shape.rank); }
static fr_value flat(fr_builder *b, fr_value x) { return fr_as_line(b, x, 1, 0); }

// ---- Ranking

// Integers in the same order as x, where NaN is above infinity. The bits of floats that are not
// negative are in that order already.
static fr_value sort_keys(fr_builder *b, fr_value x) {
  if (!fr_is_float(x->dtype)) return x->dtype == FR_BOOL ? fr_cast(b, x, FR_U8) : x;
  x = fr_cast(b, x, fr_compute_dtype(x->dtype));
  fr_dtype dtype = x->dtype == FR_F64 ? FR_I64 : FR_I32;
  fr_value size = fr_bitcast(b, fr_abs(b, x), dtype), negated = fr_neg(b, size);
  fr_value keys = fr_select(b, fr_with_number(b, FR_LT, x, 0), negated, size);
  fr_value greatest = fr_integer(b, dtype, fr_dtype_max(dtype));
  return fr_select(b, fr_eq(b, x, x), keys, greatest);
}

static fr_value argsort(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  int axis = axis_of(op);
  fr_expr count =
      fr_has_arg(op, "k") ? fr_checked_size(b, fr_arg_size(op, "k")) : fr_dim(b, x, axis);
  if (fr_is_empty(&x->shape)) {
    fr_shape shape = x->shape;
    shape.dim[axis] = count;
    return fr_broadcast(b, fr_integer(b, FR_I64, 0), &shape);
  }
  fr_combine extreme = fr_arg_flag(op, "descending") ? FR_COMBINE_MAX : FR_COMBINE_MIN;
  return fr_top_positions(b, sort_keys(b, x), axis, count, extreme);
}

static fr_value sort(fr_builder *b, fr_aten_op *op) {
  fr_value positions = argsort(b, op);
  fr_aten_give(op, positions);
  return fr_take_along(b, fr_self(op), axis_of(op), positions);
}

// The element of some rank, and its position, with the axis kept.
static fr_value ranked(fr_builder *b, fr_value x, int axis, fr_expr rank, fr_value *position) {
  fr_value order = fr_top_positions(b, sort_keys(b, x), axis, fr_plus(rank, 1), FR_COMBINE_MIN);
  *position = fr_span(b, order, axis, rank, fr_size(b, 1));
  return fr_take_along(b, x, axis, *position);
}

static fr_value give_with_position(fr_builder *b, fr_aten_op *op, fr_value x, fr_value position,
                                   int axis) {
  fr_axes dropped = fr_arg_flag(op, "keepdim") ? 0 : fr_only_axis(axis);
  fr_aten_give(op, fr_drop_axes(b, position, dropped));
  return fr_drop_axes(b, x, dropped);
}

static fr_value kth_value(fr_builder *b, fr_aten_op *op) {
  fr_expr rank = fr_checked_size(b, fr_minus(fr_arg_size(op, "k"), 1));
  fr_value position = NULL, x = ranked(b, fr_self(op), axis_of(op), rank, &position);
  return give_with_position(b, op, x, position, axis_of(op));
}

// The elements along `dim`, or all of them, as the last axis.
static fr_value as_rows(fr_builder *b, const fr_aten_op *op) {
  return fr_has_arg(op, "dim") && fr_self(op)->shape.rank > 0
             ? fr_move_axis(b, fr_self(op), axis_of(op), -1)
             : flat(b, fr_self(op));
}

// The shape of a result that has one element for each of those rows.
static fr_shape reduced_shape(fr_builder *b, const fr_aten_op *op) {
  const fr_shape *whole = &fr_self(op)->shape;
  fr_shape shape = {0};
  for (int k = 0; k < whole->rank; k++) {
    bool is_reduced = !fr_has_arg(op, "dim") || k == axis_of(op);
    if (!is_reduced || fr_arg_flag(op, "keepdim"))
      fr_add_dim(b, &shape, is_reduced ? fr_size(b, 1) : whole->dim[k]);
  }
  return shape;
}

static fr_value ascending_positions(fr_builder *b, fr_value rows) {
  int last = rows->shape.rank - 1;
  return fr_top_positions(b, sort_keys(b, rows), last, fr_dim(b, rows, last), FR_COMBINE_MIN);
}

static fr_value give_row_elements(fr_builder *b, fr_aten_op *op, fr_value rows,
                                  fr_value positions) {
  fr_shape shape = reduced_shape(b, op);
  fr_aten_give(op, fr_reshape(b, positions, &shape));
  return fr_reshape(b, fr_take_along(b, rows, rows->shape.rank - 1, positions), &shape);
}

static fr_value count_numbers(fr_builder *b, fr_value rows) {
  return fr_sum(b, fr_cast(b, fr_eq(b, rows, rows), FR_I64), fr_only_axis(rows->shape.rank - 1));
}

// The lower of two middle elements. The variant says whether NaNs are left out; otherwise the first
// one is the result.
static fr_value median(fr_builder *b, fr_aten_op *op) {
  fr_value x = as_rows(b, op);
  if (!fr_has_arg(op, "dim") && fr_is_empty(&x->shape)) return fr_number(b, x->dtype, NAN);
  if (b->status != FR_OK) return b->poison;
  int last = x->shape.rank - 1;
  fr_value middle = fr_with_number(b, FR_DIV, fr_shift(b, count_numbers(b, x), -1), 2);
  fr_value position = fr_take_along(b, ascending_positions(b, x), last, middle);
  if (!op->row->variant) {
    fr_value has_nan = fr_maximum(b, fr_is_nan(b, x), fr_only_axis(last));
    position =
        fr_select(b, has_nan, fr_position_of_extreme(b, x, last, FR_COMBINE_MAX, false), position);
  }
  return give_row_elements(b, op, x, position);
}

// The last element of the first of the longest runs, in sorted order.
static fr_value mode(fr_builder *b, fr_aten_op *op) {
  fr_value x = as_rows(b, op);
  if (b->status != FR_OK) return b->poison;
  int last = x->shape.rank - 1;
  fr_value order = ascending_positions(b, x), sorted = fr_take_along(b, x, last, order);
  fr_value places = fr_positions(b, 1, 0, fr_dim(b, x, last));
  fr_value before = fr_take(b, sorted, last, fr_with_number(b, FR_MAX, fr_shift(b, places, -1), 0));
  fr_value starts =
      fr_scan(b, fr_fill_where(b, fr_eq(b, sorted, before), places, 0), last, FR_COMBINE_MAX);
  fr_value end = fr_position_of_extreme(b, fr_sub(b, places, starts), last, FR_COMBINE_MAX, false);
  return give_row_elements(b, op, x, fr_take_along(b, order, last, end));
}

// The variant is as for a median.
static fr_value quantile(fr_builder *b, fr_aten_op *op) {
  enum { LINEAR, MIDPOINT };
  static const fr_op roundings[] = {FR_FLOOR, FR_FLOOR, FR_FLOOR, FR_CEIL, FR_ROUND};
  int method = fr_arg_choice(op, "interpolation", "linear|midpoint|lower|higher|nearest");
  fr_value x = as_rows(b, op), q = fr_arg_as(op, "q", x->dtype);
  if (!fr_need_float(b, x)) return b->poison;
  int last = x->shape.rank - 1;
  fr_value sorted = fr_take_along(b, x, last, ascending_positions(b, x));
  fr_value ranks = fr_with_number(b, FR_MAX, fr_shift(b, count_numbers(b, x), -1), 0);
  ranks = fr_cast(b, ranks, x->dtype);
  ranks = fr_mul(b, ranks, flat(b, q));
  fr_value below = fr_unary(b, roundings[method], ranks);
  fr_value y = fr_take_along(b, sorted, last, fr_cast(b, below, FR_I64));
  if (method <= MIDPOINT) {
    fr_value above =
        fr_take_along(b, sorted, last, fr_cast(b, fr_unary(b, FR_CEIL, ranks), FR_I64));
    fr_value weight = method == LINEAR ? fr_sub(b, ranks, below) : fr_number(b, x->dtype, 0.5);
    y = fr_add(b, y, fr_mul(b, weight, fr_sub(b, above, y)));
  }
  if (!op->row->variant)
    y = fr_fill_where(b, fr_maximum(b, fr_is_nan(b, x), fr_only_axis(last)), y, NAN);
  fr_shape shape = q->shape, rest = reduced_shape(b, op);
  fr_add_dims(b, &shape, &rest, 0, rest.rank);
  return fr_reshape(b, fr_move_axis(b, y, last, 0), &shape);
}

// ---- Searching

// Up to this length, comparing with every element takes one kernel and beats halving.
enum { LONGEST_LINEAR_SEARCH = 256 };

typedef struct {
  fr_value sequence, x;
  fr_op is_before; // whether x belongs before an element
} search;

// Carries the least and the greatest place that each x may have.
static fr_value halve(fr_builder *b, void *state, fr_value number, const fr_value *old,
                      fr_value *next) {
  (void)number;
  const search *s = state;
  int last = s->sequence->shape.rank - 1;
  fr_value middle = fr_with_number(b, FR_SHR, fr_add(b, old[0], old[1]), 1);
  fr_value is_open = fr_lt(b, old[0], old[1]), inside = fr_keep_where(b, is_open, middle, 0);
  fr_value element = (last ? fr_take_along : fr_take)(b, s->sequence, last, inside);
  fr_value is_after = fr_and(b, is_open, fr_not(b, fr_binary(b, s->is_before, s->x, element)));
  next[0] = fr_select(b, is_after, fr_shift(b, middle, 1), old[0]);
  next[1] = fr_select(b, is_after, old[1], middle);
  fr_axes all = fr_axis_range(0, middle->shape.rank);
  return fr_as_scalar(b, fr_maximum(b, fr_lt(b, next[0], next[1]), all));
}

static fr_value places_in(fr_builder *b, search s) {
  int last = s.sequence->shape.rank - 1, rank = s.x->shape.rank;
  fr_expr length = fr_dim(b, s.sequence, last);
  if (length->high <= LONGEST_LINEAR_SEARCH) {
    if (last > 0) s.sequence = fr_insert_axis(b, s.sequence, last);
    fr_value is_after =
        fr_not(b, fr_binary(b, s.is_before, fr_insert_axis(b, s.x, rank), s.sequence));
    fr_value counts = fr_sum(b, fr_cast(b, is_after, FR_I64), fr_only_axis(rank));
    return fr_drop_axes(b, counts, fr_only_axis(rank));
  }
  fr_value bounds[2], found[2], starts = fr_size_as(b, fr_at_least(length, 1), FR_BOOL);
  bounds[0] = fr_broadcast(b, fr_integer(b, FR_I64, 0), &s.x->shape);
  bounds[1] = fr_broadcast(b, fr_size_scalar(b, length), &s.x->shape);
  if (b->status != FR_OK) return b->poison;
  fr_build_loop(b, &(fr_loop){NULL, starts, bounds, 2, 0, halve, &s}, found);
  return found[0];
}

static fr_value search_sorted(fr_builder *b, fr_aten_op *op) {
  fr_value sequence = fr_arg_tensor(op, "sorted_sequence"), x = fr_arg_tensor(op, "self");
  if (!fr_need_rank(b, sequence, 1, FR_MAX_RANK, "the sequence")) return b->poison;
  if (fr_has_arg(op, "sorter"))
    sequence = fr_take_along(b, sequence, sequence->shape.rank - 1, fr_arg_tensor(op, "sorter"));
  if (b->status != FR_OK) return b->poison;
  bool is_right = fr_arg_flag(op, "right") ||
                  (fr_has_arg(op, "side") && fr_arg_choice(op, "side", "left|right"));
  return fr_cast(b, places_in(b, (search){sequence, x, is_right ? FR_LT : FR_LE}),
                 fr_arg_flag(op, "out_int32") ? FR_I32 : FR_I64);
}

static fr_value is_in(fr_builder *b, fr_aten_op *op) {
  int rank = fr_self(op)->shape.rank;
  fr_value column = fr_insert_axis(b, fr_self(op), rank);
  fr_value found = fr_maximum(b, fr_eq(b, column, flat(b, fr_arg_at(op, 1))), fr_only_axis(rank));
  found = fr_drop_axes(b, found, fr_only_axis(rank));
  return fr_arg_flag(op, "invert") ? fr_not(b, found) : found;
}

// ---- Telling elements apart

static fr_value add_into_bins(fr_builder *b, fr_value bins, fr_expr count, fr_value weights) {
  if (!weights) weights = fr_broadcast(b, fr_integer(b, FR_I64, 1), &bins->shape);
  fr_value zeros = fr_broadcast(b, fr_integer(b, weights->dtype, 0), &(fr_shape){1, {count}});
  return fr_scatter(b, zeros, weights, (fr_expr[]){NULL}, &bins, FR_COMBINE_ADD);
}

static fr_value count_bins(fr_builder *b, fr_aten_op *op) {
  fr_value bins = fr_cast(b, flat(b, fr_self(op)), FR_I64), weights = fr_arg_tensor(op, "weights");
  if (weights && weights->dtype != FR_F32) weights = fr_cast(b, weights, FR_F64);
  fr_value last = fr_with_number(b, FR_MAX, fr_maximum(b, bins, fr_only_axis(0)), -1);
  fr_expr count = fr_plus(fr_scalar_as_size(b, last), 1);
  return add_into_bins(
      b, bins, fr_checked_size(b, fr_greatest(count, fr_arg_size(op, "minlength"))), weights);
}

// Runs of equal slices.
static fr_distinct runs_of(fr_builder *b, fr_value x, int axis) {
  fr_value rows = fr_merge_axes(b, fr_move_axis(b, x, axis, 0), 1, x->shape.rank);
  fr_value places = fr_positions(b, 1, 0, fr_dim(b, rows, 0));
  fr_value before = fr_take(b, rows, 0, fr_with_number(b, FR_MAX, fr_shift(b, places, -1), 0));
  fr_value is_same = flat(b, fr_minimum(b, fr_eq(b, rows, before), fr_only_axis(1)));
  fr_value is_new = fr_not(b, is_same);
  is_new = fr_or(b, is_new, fr_with_number(b, FR_EQ, places, 0));
  fr_distinct runs = {.firsts = fr_nonzero_positions(b, is_new)};
  runs.groups = fr_shift(b, fr_scan(b, fr_cast(b, is_new, FR_I64), 0, FR_COMBINE_ADD), -1);
  runs.counts = add_into_bins(b, runs.groups, fr_dim(b, runs.firsts, 0), NULL);
  return runs;
}

// The variant says whether only neighbours are merged. What is not asked for is empty.
static fr_value unique(fr_builder *b, fr_aten_op *op) {
  bool has_axis = fr_has_arg(op, "dim");
  int axis = has_axis ? axis_of(op) : 0;
  fr_value x = has_axis ? fr_self(op) : flat(b, fr_self(op));
  fr_distinct found = op->row->variant ? runs_of(b, x, axis) : fr_distinct_slices(b, x, axis, true);
  fr_value groups = has_axis ? found.groups : fr_reshape(b, found.groups, &fr_self(op)->shape);
  fr_value nothing = fr_positions(b, 1, 0, fr_size(b, 0));
  fr_aten_give(op, has_axis || fr_arg_flag(op, "return_inverse") || fr_arg_flag(op, "return_counts")
                       ? groups
                       : nothing);
  fr_aten_give(op, has_axis || fr_arg_flag(op, "return_counts") ? found.counts : nothing);
  return fr_take(b, x, axis, found.firsts);
}

#define LIFTS .lifts_scalar = true
#define EXACT .promotion = FR_ATEN_EXACT
#define QUANTILE "*self, q, dim?, keepdim?, interpolation=linear", .lower = quantile
#define RETURNS "return_inverse?, return_counts?"

const fr_aten_row fr_aten_ordering[] = {
    {"sort", "self, dim=-1, descending?", .lower = sort, LIFTS},
    {"sort.stable", "self, stable?, dim=-1, descending?", .lower = sort, LIFTS},
    {"msort", "self, dim=0", .lower = sort, LIFTS},
    {"argsort", "self, dim=-1, descending?", .lower = argsort, LIFTS},
    {"argsort.stable", "self, stable?, dim=-1, descending?", .lower = argsort, LIFTS},
    {"topk", "self, k, dim=-1, descending|largest=true, sorted?", .lower = sort, LIFTS},
    {"kthvalue", "self, k, dim=-1, keepdim?", .lower = kth_value, LIFTS},
    {"median median.dim", "self, dim?, keepdim?", .lower = median},
    {"nanmedian nanmedian.dim", "self, dim?, keepdim?", .lower = median, .variant = true},
    {"mode", "self, dim=-1, keepdim?", .lower = mode},
    {"quantile quantile.scalar", QUANTILE},
    {"nanquantile nanquantile.scalar", QUANTILE, .variant = true},

    {"searchsorted.Tensor searchsorted.Scalar",
     "*sorted_sequence, *self, out_int32?, right?, side?, sorter?", .lower = search_sorted, EXACT},
    {"bucketize.Tensor bucketize.Scalar", "*self, *sorted_sequence|boundaries, out_int32?, right?",
     .lower = search_sorted, EXACT},
    {"isin.Tensor_Tensor isin.Tensor_Scalar isin.Scalar_Tensor",
     "*elements|element, *test_elements|test_element, assume_unique?, invert?", .lower = is_in,
     EXACT},

    {"bincount", "self, weights?, minlength=0", .lower = count_bins},
    {"_unique _unique2", "self, sorted?, " RETURNS, .lower = unique},
    {"unique_dim", "self, dim, sorted?, " RETURNS, .lower = unique},
    {"unique_consecutive", "self, " RETURNS ", dim?", .lower = unique, .variant = true},
    {"unique_dim_consecutive", "self, dim, " RETURNS, .lower = unique, .variant = true},
    {0},
};
