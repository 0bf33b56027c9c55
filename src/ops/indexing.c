// indexing.c: the shapes and maps that FR_GATHER and FR_SCATTER need for each.
#include "ops/indexing.h"

#include "ops/arithmetic.h"
#include "ops/reductions.h"
#include "ops/views.h"

fr_value fr_wrap_indices(fr_builder *b, fr_value indices, fr_expr size) {
  if (!fr_is_integer(indices->dtype))
    return fr_reject(b, FR_INVALID, "indices must be integers, not %s",
                     fr_dtype_name(indices->dtype));
  fr_value wide = fr_cast(b, indices, FR_I64);
  if (!fr_is_signed(indices->dtype)) return wide;
  fr_value moved = fr_add(b, wide, fr_size_scalar(b, size));
  return fr_select(b, fr_with_number(b, FR_LT, wide, 0), moved, wide);
}

// Adds axes of size 1 at the end, up to this rank.
static fr_value with_trailing_axes(fr_builder *b, fr_value x, int rank) {
  fr_shape shape = x->shape;
  for (int k = shape.rank; k < rank; k++) fr_add_dim(b, &shape, fr_size(b, 1));
  return fr_reshape(b, x, &shape);
}

// Where a gather reads or a scatter writes.
typedef struct {
  fr_shape shape;
  fr_expr map[FR_MAX_RANK];
  fr_value indices[FR_MAX_RANK];
} places;

// Axes [first, end) of x are indexed, and give way to axes [from, to) of `by`.
static places replace_indexed(fr_builder *b, fr_value x, int first, int end, const fr_shape *by,
                              int from, int to) {
  places at = {0};
  fr_add_dims(b, &at.shape, &x->shape, 0, first);
  fr_add_dims(b, &at.shape, by, from, to);
  int tail = at.shape.rank;
  fr_add_dims(b, &at.shape, &x->shape, end, x->shape.rank);
  for (int k = 0; k < x->shape.rank && b->status == FR_OK; k++)
    if (k < first || k >= end) at.map[k] = fr_axis(k < first ? k : tail + k - end, x->shape.dim[k]);
  return at;
}

fr_value fr_take(fr_builder *b, fr_value x, int axis, fr_value indices) {
  places at = replace_indexed(b, x, axis, axis + 1, &indices->shape, 0, indices->shape.rank);
  indices = fr_wrap_indices(b, indices, fr_dim(b, x, axis));
  at.indices[0] = with_trailing_axes(b, indices, at.shape.rank - axis);
  return fr_gather(b, x, &at.shape, at.map, at.indices);
}

static places places_along(fr_builder *b, fr_value x, int axis, fr_value indices) {
  places at = {indices->shape, .indices = {fr_wrap_indices(b, indices, fr_dim(b, x, axis))}};
  if (!fr_need_rank(b, indices, x->shape.rank, x->shape.rank, "the indices")) return at;
  fr_identity_index(&at.shape, at.map);
  at.map[axis] = NULL;
  return at;
}

fr_value fr_take_along(fr_builder *b, fr_value x, int axis, fr_value indices) {
  places at = places_along(b, x, axis, indices);
  return fr_gather(b, x, &at.shape, at.map, at.indices);
}

fr_value fr_put_along(fr_builder *b, fr_value x, int axis, fr_value indices, fr_value updates,
                      fr_combine combine) {
  places at = places_along(b, x, axis, indices);
  return fr_scatter(b, x, fr_conform(b, updates, &at.shape), at.map, at.indices, combine);
}

static places places_of_tuples(fr_builder *b, fr_value x, fr_value indices, int batch) {
  if (!fr_need_rank(b, indices, batch + 1, FR_MAX_RANK, "the indices")) return (places){0};
  int last = indices->shape.rank - 1;
  fr_expr length = indices->shape.dim[last];
  if (!fr_is_constant(length))
    fr_reject(b, FR_UNSUPPORTED, "the last size of the indices must be known at compile time");
  else if (length->constant > x->shape.rank - batch)
    fr_reject(b, FR_INVALID, "the indices have more parts than the data has axes");
  if (b->status != FR_OK) return (places){0};
  int count = (int)length->constant;
  places at = replace_indexed(b, x, batch, batch + count, &indices->shape, batch, last);
  for (int i = 0; i < count; i++) {
    fr_value part = fr_pick(b, indices, last, fr_size(b, i));
    part = fr_wrap_indices(b, part, x->shape.dim[batch + i]);
    at.indices[i] = with_trailing_axes(b, part, at.shape.rank);
  }
  return at;
}

fr_value fr_take_tuples(fr_builder *b, fr_value x, fr_value indices, int batch) {
  places at = places_of_tuples(b, x, indices, batch);
  return fr_gather(b, x, &at.shape, at.map, at.indices);
}

fr_value fr_put_tuples(fr_builder *b, fr_value x, fr_value indices, fr_value updates,
                       fr_combine combine) {
  places at = places_of_tuples(b, x, indices, 0);
  return fr_scatter(b, x, fr_conform(b, updates, &at.shape), at.map, at.indices, combine);
}

fr_value fr_reverse_prefixes(fr_builder *b, fr_value x, int axis, fr_value lengths) {
  fr_value positions = fr_positions(b, x->shape.rank, axis, fr_dim(b, x, axis));
  fr_value mirrored = fr_sub(b, fr_shift(b, fr_cast(b, lengths, FR_I64), -1), positions);
  fr_value sources = fr_select(b, fr_with_number(b, FR_LT, mirrored, 0), positions, mirrored);
  return fr_take_along(b, x, axis, fr_broadcast(b, sources, &x->shape));
}

// ---- Tensors made of positions

fr_value fr_flat_positions(fr_builder *b, const fr_shape *shape) {
  fr_expr index[FR_MAX_RANK];
  fr_identity_index(shape, index);
  return fr_iota(b, shape, fr_flatten_index(b->pool, shape, index));
}

static fr_value integer_range(fr_builder *b, fr_value start, fr_value end, fr_value step) {
  fr_expr first = fr_scalar_as_size(b, start), stop = fr_scalar_as_size(b, end),
          stride = fr_scalar_as_size(b, step);
  fr_require(b, fr_unless(fr_equal(stride, 0)), "the step is 0", NULL, NULL);
  if (b->status != FR_OK) return b->poison;
  fr_expr sign = fr_minus(fr_times(fr_nonneg(stride), 2), 1);
  fr_expr distance = fr_greatest(fr_times(fr_minus(stop, first), sign), 0);
  fr_expr count = fr_checked_size(b, fr_over_up(distance, fr_greatest(fr_times(stride, sign), 1)));
  fr_expr formula = fr_plus(first, fr_times(fr_axis(0, count), stride));
  return fr_cast(b, fr_iota(b, &(fr_shape){1, {count}}, formula), start->dtype);
}

// The distance between two i64 always fits in a u64.
static fr_value count_wide_steps(fr_builder *b, fr_value start, fr_value end, fr_value step) {
  fr_require_all(b, fr_cast(b, step, FR_BOOL), "the step is 0");
  fr_value is_backward = fr_with_number(b, FR_LT, step, 0);
  fr_value low = fr_select(b, is_backward, end, start),
           high = fr_select(b, is_backward, start, end);
  fr_value to_last = fr_cast(b, fr_shift(b, fr_sub(b, high, low), -1), FR_U64);
  fr_value later = fr_div(b, to_last, fr_cast(b, fr_abs(b, step), FR_U64));
  fr_value count = fr_shift(b, fr_with_number(b, FR_MIN, later, FR_MAX_SIZE), 1);
  return fr_keep_where(b, fr_lt(b, low, high), count, 0);
}

// In f64, since a quotient just above a whole number could otherwise round down to it.
static fr_value count_real_steps(fr_builder *b, fr_value start, fr_value end, fr_value step) {
  start = fr_cast(b, start, FR_F64);
  fr_value distance = fr_sub(b, fr_cast(b, end, FR_F64), start);
  return fr_unary(b, FR_CEIL, fr_div(b, distance, fr_cast(b, step, FR_F64)));
}

// An i64 that comes from data, such as a time in nanoseconds, may be more than a formula holds.
fr_value fr_range(fr_builder *b, fr_value start, fr_value end, fr_value step) {
  bool is_real = fr_is_float(start->dtype);
  bool is_wide = start->dtype == FR_I64 && !(start->elements && end->elements && step->elements);
  if (!is_real && !is_wide) return integer_range(b, start, end, step);
  fr_value steps = (is_real ? count_real_steps : count_wide_steps)(b, start, end, step);
  fr_expr count = fr_checked_size(b, fr_greatest(fr_scalar_as_size(b, steps), 0));
  return fr_add(b, start, fr_mul(b, fr_cast(b, fr_positions(b, 1, 0, count), start->dtype), step));
}

fr_value fr_band(fr_builder *b, fr_expr rows, fr_expr columns, fr_expr low, fr_expr high) {
  fr_expr row = fr_axis(0, rows), diagonal = fr_minus(fr_axis(1, columns), row);
  fr_expr holds = fr_size(b, 1);
  if (low) holds = fr_at_least(diagonal, fr_least(fr_greatest(low, -FR_MAX_SIZE), FR_MAX_SIZE));
  if (high) high = fr_least(fr_greatest(high, -FR_MAX_SIZE), FR_MAX_SIZE);
  if (high) holds = fr_times(holds, fr_at_least(high, diagonal));
  return fr_cast(b, fr_iota(b, &(fr_shape){2, {rows, columns}}, holds), FR_BOOL);
}

fr_value fr_one_hot(fr_builder *b, fr_value indices, int axis, fr_expr depth) {
  fr_value spread = fr_insert_axis(b, fr_cast(b, indices, FR_I64), axis);
  return fr_eq(b, spread, fr_positions(b, indices->shape.rank + 1, axis, depth));
}

// A running count gives each chosen element its place. The others all go to one spare place.
fr_value fr_nonzero_positions(fr_builder *b, fr_value x) {
  fr_value is_chosen = fr_cast(b, fr_as_line(b, x, 1, 0), FR_BOOL);
  fr_value ones = fr_cast(b, is_chosen, FR_I64);
  fr_expr count = fr_checked_size(b, fr_scalar_as_size(b, fr_sum(b, ones, fr_only_axis(0))));
  fr_value place = fr_keep_where(b, is_chosen, fr_scan(b, ones, 0, FR_COMBINE_ADD), 0);
  fr_value zeros = fr_broadcast(b, fr_integer(b, FR_I64, 0), &(fr_shape){1, {fr_plus(count, 1)}});
  fr_value positions = fr_positions(b, 1, 0, fr_dim(b, ones, 0));
  fr_value placed = fr_scatter(b, zeros, positions, (fr_expr[]){NULL}, &place, FR_COMBINE_REPLACE);
  return fr_span(b, placed, 0, fr_size(b, 1), count);
}

fr_value fr_nonzero(fr_builder *b, fr_value x) {
  int rank = x->shape.rank;
  fr_expr strides[FR_MAX_RANK], sizes[FR_MAX_RANK];
  for (int k = 0; k < rank; k++) {
    strides[k] = fr_greatest(fr_size_of_axes(b->pool, &x->shape, k + 1, rank), 1);
    sizes[k] = fr_greatest(x->shape.dim[k], 1);
  }
  fr_value positions = fr_nonzero_positions(b, x);
  fr_value steps = fr_div(b, positions, fr_as_line(b, fr_size_vector(b, strides, rank), 2, 0));
  return fr_binary(b, FR_REM, steps, fr_as_line(b, fr_size_vector(b, sizes, rank), 2, 0));
}
