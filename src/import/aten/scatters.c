// scatters.c: the ops that write at places which a tensor gives.
#include "import/aten/arguments.h"
#include "import/aten/places.h"
#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/views.h"

static int axis_of(const fr_aten_op *op) { return fr_arg_axis(op, "dim", fr_self(op)->shape.rank); }

static fr_value put(fr_builder *b, fr_value x, const fr_aten_places *at, fr_value updates,
                    fr_combine combine) {
  while (updates->shape.rank > at->shape.rank) updates = fr_drop_axes(b, updates, fr_only_axis(0));
  updates = fr_broadcast(b, fr_cast(b, updates, x->dtype), &at->shape);
  if (x->dtype == FR_BOOL && combine == FR_COMBINE_ADD) combine = FR_COMBINE_MAX;
  if (x->dtype == FR_BOOL && combine == FR_COMBINE_MUL) combine = FR_COMBINE_MIN;
  return fr_scatter(b, x, updates, at->map, at->indices, combine);
}

// Combines as the argument `reduce` says, or else as the row does.
static fr_value put_reducing(fr_builder *b, const fr_aten_op *op, const fr_aten_places *at,
                             fr_value updates) {
  enum { MEAN };
  static const fr_combine combines[] = {FR_COMBINE_ADD, FR_COMBINE_ADD, FR_COMBINE_ADD,
                                        FR_COMBINE_MUL, FR_COMBINE_MUL, FR_COMBINE_MIN,
                                        FR_COMBINE_MAX};
  fr_value x = fr_self(op);
  if (!fr_has_arg(op, "reduce")) return put(b, x, at, updates, op->row->combine);
  int choice = fr_arg_choice(op, "reduce", "mean|sum|add|prod|multiply|amin|amax");
  bool includes_self = !fr_has_arg(op, "include_self") || fr_arg_flag(op, "include_self");
  if (!includes_self)
    x = put(b, x, at, fr_combine_identity(b, combines[choice], x->dtype), FR_COMBINE_REPLACE);
  x = put(b, x, at, updates, combines[choice]);
  if (choice != MEAN) return x;
  fr_value counts = fr_broadcast(b, fr_integer(b, x->dtype, includes_self), &x->shape);
  counts = put(b, counts, at, fr_integer(b, x->dtype, 1), FR_COMBINE_ADD);
  counts = fr_with_number(b, FR_MAX, counts, 1);
  return fr_is_float(x->dtype) ? fr_div(b, x, counts) : fr_floored_quotient(b, x, counts);
}

// The source may be larger than the index, or be one number.
static fr_value scatter(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op), index = fr_arg_tensor(op, "index"), source = fr_arg_tensor(op, "src");
  int axis = axis_of(op), rank = x->shape.rank;
  if (fr_is_empty(&index->shape)) return x;
  if (index->shape.rank == 0) index = fr_insert_axis(b, index, 0);
  if (!fr_need_rank(b, index, rank, rank, "the index")) return b->poison;
  for (int k = 0; k < source->shape.rank && k < rank; k++)
    source = fr_span(b, source, k, fr_size(b, 0), index->shape.dim[k]);
  fr_aten_places at = {index->shape, .indices = {index}};
  fr_identity_index(&at.shape, at.map);
  at.map[axis] = NULL;
  return put_reducing(b, op, &at, source);
}

static fr_value put_slices(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op), by_axis[FR_MAX_RANK] = {0}, source = fr_arg_as(op, "source", x->dtype);
  by_axis[axis_of(op)] = fr_as_line(b, fr_arg_tensor(op, "index"), 1, 0);
  fr_op times = x->dtype == FR_BOOL ? FR_AND : FR_MUL;
  if (fr_has_arg(op, "alpha"))
    source = fr_binary(b, times, source, fr_arg_as(op, "alpha", x->dtype));
  fr_aten_places at = fr_aten_places_at(b, x, by_axis);
  return put_reducing(b, op, &at, source);
}

// The mask, made to broadcast to x, if the indices are one mask and nothing else. Otherwise NULL.
static fr_value only_mask(fr_builder *b, fr_value x, fr_aten_value indices) {
  fr_value mask = NULL;
  int end = 0;
  for (int i = 0; indices.kind == FR_ATEN_LIST && i < indices.count; i++) {
    if (indices.items[i].kind == FR_ATEN_NONE) continue;
    if (mask) return NULL;
    mask = fr_aten_read(b, indices.items[i]);
    end = i + mask->shape.rank;
  }
  if (!mask || mask->dtype != FR_BOOL) return NULL;
  for (; end < x->shape.rank; end++) mask = fr_insert_axis(b, mask, mask->shape.rank);
  return mask;
}

static fr_value index_put(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op), values = fr_arg_as(op, "values", x->dtype);
  bool accumulates = fr_arg_flag(op, "accumulate");
  fr_value mask = only_mask(b, x, fr_arg(op, "indices"));
  if (mask && !accumulates && fr_static_count(&values->shape) == 1)
    return fr_broadcast(b, fr_select(b, mask, fr_as_scalar(b, values), x), &x->shape);
  fr_aten_places at = fr_aten_places_of(b, x, fr_arg(op, "indices"));
  return put(b, x, &at, values, accumulates ? FR_COMBINE_ADD : FR_COMBINE_REPLACE);
}

static fr_value masked_accumulate(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op), mask = fr_arg_as(op, "mask", FR_BOOL);
  if (fr_is_empty(&x->shape)) return x;
  fr_aten_places at = fr_aten_places_of(b, x, fr_arg(op, "indices"));
  fr_aten_clamp_places(b, x, &at);
  return put(b, x, &at, fr_keep_where(b, mask, fr_arg_tensor(op, "values"), 0), FR_COMBINE_ADD);
}

static fr_value put_flat(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_as_line(b, fr_self(op), 1, 0), by_axis[FR_MAX_RANK] = {0};
  by_axis[0] = fr_as_line(b, fr_arg_tensor(op, "index"), 1, 0);
  fr_aten_places at = fr_aten_places_at(b, x, by_axis);
  fr_combine combine = fr_arg_flag(op, "accumulate") ? FR_COMBINE_ADD : FR_COMBINE_REPLACE;
  x = put(b, x, &at, fr_as_line(b, fr_arg_tensor(op, "source"), 1, 0), combine);
  return fr_reshape(b, x, &fr_self(op)->shape);
}

// A running count of the mask says which element of the source each place takes. The others read a
// spare element ahead of them.
static fr_value masked_scatter(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op), mask = fr_arg_as(op, "mask", FR_BOOL);
  fr_shape shape = fr_broadcast_shapes(b, &x->shape, &mask->shape);
  mask = fr_broadcast(b, mask, &shape);
  fr_value counts = fr_scan(b, fr_cast(b, fr_as_line(b, mask, 1, 0), FR_I64), 0, FR_COMBINE_ADD);
  fr_value source = fr_as_line(b, fr_arg_as(op, "source", x->dtype), 1, 0);
  fr_expr before = fr_size(b, 1), after = fr_size(b, 0);
  source = fr_pad(b, source, &before, &after, fr_integer(b, x->dtype, 0));
  return fr_select(b, mask, fr_take(b, source, 0, fr_reshape(b, counts, &shape)), x);
}

#define REPLACES .combine = FR_COMBINE_REPLACE, .lifts_scalar = true
#define ADDS .combine = FR_COMBINE_ADD, .lifts_scalar = true

const fr_aten_row fr_aten_scatters[] = {
    {"scatter.src scatter.value", "self, dim, index, src|value", .lower = scatter, REPLACES},
    {"scatter.reduce scatter.value_reduce", "self, dim, index, src|value, reduce", .lower = scatter,
     ADDS},
    {"scatter_add", "self, dim, index, src", .lower = scatter, ADDS},
    {"scatter_reduce.two", "self, dim, index, src, reduce, include_self=true", .lower = scatter,
     ADDS},
    {"index_copy", "self, dim, index, source", .lower = put_slices, REPLACES},
    {"index_fill.int_Scalar index_fill.int_Tensor", "self, dim, index, source|value",
     .lower = put_slices, REPLACES},
    {"index_add", "self, dim, index, source, alpha=1", .lower = put_slices, ADDS},
    {"index_reduce", "self, dim, index, source, reduce, include_self=true", .lower = put_slices,
     ADDS},
    {"index_put index_put.hacked_twin _unsafe_index_put _unsafe_index_put.hacked_twin",
     "self, indices, values, accumulate?", .lower = index_put},
    {"_index_put_impl", "self, indices, values, accumulate?, unsafe?", .lower = index_put},
    {"_unsafe_masked_index_put_accumulate", "self, mask, indices, values",
     .lower = masked_accumulate},
    {"put", "self, index, source, accumulate?", .lower = put_flat},
    {"masked_scatter", "self, mask, source", .lower = masked_scatter},
    {0},
};
