// indexing.c: the ops that read at places which a tensor gives, or that find such places.
#include "ops/indexing.h"

#include "import/aten/arguments.h"
#include "import/aten/places.h"
#include "ops/arithmetic.h"
#include "ops/reductions.h"
#include "ops/views.h"

static int axis_of(const fr_aten_op *op) { return fr_arg_axis(op, "dim", fr_self(op)->shape.rank); }
static fr_value flat(fr_builder *b, fr_value x) { return fr_as_line(b, x, 1, 0); }

static fr_value index_tensor(fr_builder *b, fr_aten_op *op) {
  fr_aten_places at = fr_aten_places_of(b, fr_self(op), fr_arg(op, "indices"));
  return fr_gather(b, fr_self(op), &at.shape, at.map, at.indices);
}

static fr_value index_select(fr_builder *b, fr_aten_op *op) {
  return fr_take(b, fr_self(op), axis_of(op), flat(b, fr_arg_tensor(op, "index")));
}

static fr_value embedding(fr_builder *b, fr_aten_op *op) {
  return fr_take(b, fr_self(op), 0, fr_arg_tensor(op, "indices"));
}

static fr_value take(fr_builder *b, fr_aten_op *op) {
  return fr_take(b, flat(b, fr_self(op)), 0, fr_arg_tensor(op, "index"));
}

static fr_value gather(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op), index = fr_arg_tensor(op, "index");
  if (fr_is_empty(&index->shape)) return fr_broadcast(b, fr_integer(b, x->dtype, 0), &index->shape);
  if (x->shape.rank <= 1 && index->shape.rank <= 1) return take(b, op);
  return fr_take_along(b, x, axis_of(op), index);
}

static fr_value take_along(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op), index = fr_arg_tensor(op, "indices");
  if (!fr_has_arg(op, "dim")) {
    index = flat(b, index);
    return fr_take(b, flat(b, x), 0, index);
  }
  int axis = axis_of(op);
  if (!fr_need_rank(b, index, x->shape.rank, x->shape.rank, "the indices")) return b->poison;
  fr_shape shape = x->shape;
  shape.dim[axis] = index->shape.dim[axis];
  shape = fr_broadcast_shapes(b, &shape, &index->shape);
  index = fr_broadcast(b, index, &shape);
  shape.dim[axis] = x->shape.dim[axis];
  return fr_take_along(b, fr_broadcast(b, x, &shape), axis, index);
}

static fr_value one_hot(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  fr_expr classes = fr_arg_size(op, "num_classes");
  if (fr_is(classes, -1))
    classes = fr_plus(fr_scalar_as_size(b, fr_maximum(b, x, fr_axis_range(0, x->shape.rank))), 1);
  return fr_cast(b, fr_one_hot(b, x, x->shape.rank, fr_checked_size(b, classes)), FR_I64);
}

// ---- Sizes that depend on the data

static fr_value nonzero(fr_builder *b, fr_value x) {
  return fr_transpose_matrices(b, fr_nonzero(b, x));
}

static fr_value nonzero_by_axis(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op)->shape.rank ? fr_self(op) : flat(b, fr_self(op));
  fr_value indices = fr_nonzero(b, x);
  for (int k = 0; k < x->shape.rank; k++) fr_aten_give(op, fr_pick(b, indices, 0, fr_size(b, k)));
  return NULL;
}

static fr_value masked_select(fr_builder *b, fr_value x, fr_value mask) {
  fr_shape shape = fr_broadcast_shapes(b, &x->shape, &mask->shape);
  fr_value positions = fr_nonzero_positions(b, fr_broadcast(b, mask, &shape));
  return fr_take(b, flat(b, fr_broadcast(b, x, &shape)), 0, positions);
}

// Position i of the vector, repeats[i] times. A mark where each run ends, summed, counts the runs.
static fr_value repeated_positions(fr_builder *b, const fr_aten_op *op, fr_value repeats) {
  repeats = fr_cast(b, repeats, FR_I64);
  fr_expr total = fr_has_arg(op, "output_size")
                      ? fr_arg_size(op, "output_size")
                      : fr_scalar_as_size(b, fr_sum(b, repeats, fr_only_axis(0)));
  total = fr_checked_size(b, total);
  fr_value ends = fr_scan(b, repeats, 0, FR_COMBINE_ADD);
  fr_value zeros = fr_broadcast(b, fr_integer(b, FR_I64, 0), &(fr_shape){1, {fr_plus(total, 1)}});
  fr_value ones = fr_broadcast(b, fr_integer(b, FR_I64, 1), &ends->shape);
  fr_value marks = fr_scatter(b, zeros, ones, (fr_expr[]){NULL}, &ends, FR_COMBINE_ADD);
  return fr_span(b, fr_scan(b, marks, 0, FR_COMBINE_ADD), 0, fr_size(b, 0), total);
}

static fr_value repeat_positions(fr_builder *b, fr_aten_op *op) {
  fr_value repeats = flat(b, fr_self(op));
  return fr_cast(b, repeated_positions(b, op, repeats), repeats->dtype);
}

static fr_value repeat_interleave(fr_builder *b, fr_aten_op *op) {
  bool has_axis = fr_has_arg(op, "dim");
  int axis = has_axis ? axis_of(op) : 0;
  fr_value x = has_axis ? fr_self(op) : flat(b, fr_self(op));
  fr_shape line = {1, {fr_dim(b, x, axis)}};
  if (fr_arg(op, "repeats").kind == FR_ATEN_INT)
    return fr_repeat_each(b, x, axis, fr_checked_size(b, fr_arg_size(op, "repeats")));
  fr_value repeats = fr_broadcast(b, fr_arg_tensor(op, "repeats"), &line);
  return fr_take(b, x, axis, repeated_positions(b, op, repeats));
}

const fr_aten_row fr_aten_indexing[] = {
    {"index.Tensor index.Tensor_hacked_twin _unsafe_index.Tensor", "self, indices",
     .lower = index_tensor},
    {"index_select", "self, dim, index", .lower = index_select, .lifts_scalar = true},
    {"embedding", "weight, indices, padding_idx?, scale_grad_by_freq?, sparse?",
     .lower = embedding},
    {"take", "self, index", .lower = take},
    {"gather", "self, dim, index, sparse_grad?", .lower = gather},
    {"take_along_dim", "self, indices, dim?", .lower = take_along},
    {"one_hot", "self, num_classes=-1", .lower = one_hot},
    {"nonzero argwhere", "self", .unary = nonzero},
    {"nonzero_numpy where", "self|condition", .lower = nonzero_by_axis, .gives_list = true},
    {"masked_select", "self, mask", .binary = masked_select},
    {"repeat_interleave.Tensor", "repeats, output_size?", .lower = repeat_positions},
    {"repeat_interleave.self_int repeat_interleave.self_Tensor",
     "self, repeats, dim?, output_size?", .lower = repeat_interleave},
    {0},
};
