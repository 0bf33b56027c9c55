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

static fr_value masked_index(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op), mask = fr_arg_as(op, "mask", FR_BOOL);
  fr_value fill = fr_arg_as(op, "fill", x->dtype);
  fr_aten_places at = fr_aten_places_of(b, x, fr_arg(op, "indices"));
  if (fr_is_empty(&x->shape)) return fr_broadcast(b, fill, &at.shape);
  fr_aten_clamp_places(b, x, &at);
  return fr_select(b, mask, fr_gather(b, x, &at.shape, at.map, at.indices), fill);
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
  fr_value is_class = fr_number_with(b, FR_LE, 0, x);
  is_class = fr_and(b, is_class, fr_lt(b, x, fr_size_as(b, classes, x->dtype)));
  fr_require_all(b, is_class, "a class is out of range");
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

static fr_value nonzero_padded(fr_builder *b, fr_aten_op *op) {
  fr_value found = nonzero(b, fr_self(op));
  fr_expr zero = fr_size(b, 0), size = fr_checked_size(b, fr_arg_size(op, "size"));
  fr_expr before[] = {zero, zero}, after[] = {size, zero};
  found = fr_pad(b, found, before, after, fr_arg_as(op, "fill_value", FR_I64));
  return fr_span(b, found, 0, zero, size);
}

static fr_value masked_select(fr_builder *b, fr_value x, fr_value mask) {
  fr_shape shape = fr_broadcast_shapes(b, &x->shape, &mask->shape);
  fr_value positions = fr_nonzero_positions(b, fr_broadcast(b, mask, &shape));
  return fr_take(b, flat(b, fr_broadcast(b, x, &shape)), 0, positions);
}

// For each position below `count`, how many of the marks lie at or before it.
static fr_value count_marks(fr_builder *b, fr_value marks, fr_expr count) {
  fr_value zeros = fr_broadcast(b, fr_integer(b, FR_I64, 0), &(fr_shape){1, {fr_plus(count, 1)}});
  fr_value ones = fr_broadcast(b, fr_integer(b, FR_I64, 1), &marks->shape);
  fr_value at_each = fr_scatter(b, zeros, ones, (fr_expr[]){NULL}, &marks, FR_COMBINE_ADD);
  return fr_span(b, fr_scan(b, at_each, 0, FR_COMBINE_ADD), 0, fr_size(b, 0), count);
}

// Position i of the vector, repeats[i] times.
static fr_value repeated_positions(fr_builder *b, const fr_aten_op *op, fr_value repeats) {
  repeats = fr_cast(b, repeats, FR_I64);
  fr_require_all(b, fr_number_with(b, FR_LE, 0, repeats), "a number of repeats is negative");
  fr_expr sum = fr_scalar_as_size(b, fr_sum(b, repeats, fr_only_axis(0)));
  fr_expr total = fr_has_arg(op, "output_size") ? fr_arg_size(op, "output_size") : sum;
  fr_require(b, fr_equal(sum, total), "the repeats add up to {}, not {}", sum, total);
  total = fr_checked_size(b, total);
  return count_marks(b, fr_scan(b, repeats, 0, FR_COMBINE_ADD), total);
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

// ---- Bags of embeddings

// The bag of each of `count` indices, from where each bag starts.
static fr_value bag_numbers(fr_builder *b, fr_value starts, fr_expr count) {
  return fr_shift(b, count_marks(b, fr_cast(b, starts, FR_I64), count), -1);
}

// What belongs to no bag goes to a spare one. An empty bag gives zeros. The variant says whether a
// negative padding index counts from the end; otherwise it names no row.
static fr_value embedding_bag(fr_builder *b, fr_aten_op *op) {
  enum { SUM, MEAN, MAX };
  int64_t mode = fr_arg_integer(op, "mode");
  fr_value indices = fr_cast(b, flat(b, fr_arg_tensor(op, "indices")), FR_I64);
  fr_value starts = flat(b, fr_arg_tensor(op, "offsets")),
           rows = fr_take(b, fr_self(op), 0, indices);
  if (fr_has_arg(op, "per_sample_weights"))
    rows = fr_mul(b, rows, fr_as_line(b, fr_arg_as(op, "per_sample_weights", rows->dtype), 2, 0));
  fr_expr bags =
      fr_checked_size(b, fr_minus(fr_dim(b, starts, 0), fr_arg_flag(op, "include_last_offset")));
  fr_value bag = bag_numbers(b, starts, fr_dim(b, indices, 0));
  fr_value padding = fr_arg_as(op, "padding_idx", FR_I64);
  if (padding && op->row->variant) padding = fr_wrap_indices(b, padding, fr_dim(b, fr_self(op), 0));
  fr_value is_padding = fr_eq(b, indices, padding ? padding : fr_integer(b, FR_I64, -1));
  bag = fr_as_line(b, fr_select(b, is_padding, fr_size_scalar(b, bags), bag), 2, 0);

  fr_combine combine = mode == MAX ? FR_COMBINE_MAX : FR_COMBINE_ADD;
  fr_shape shape = {2, {fr_plus(bags, 1), fr_dim(b, rows, 1)}},
           column = {2, {shape.dim[0], fr_size(b, 1)}};
  fr_value y = fr_broadcast(b, fr_combine_identity(b, combine, rows->dtype), &shape);
  y = fr_put_along(b, y, 0, fr_broadcast(b, bag, &rows->shape), rows, combine);
  fr_value ones = fr_broadcast(b, fr_number(b, rows->dtype, 1), &bag->shape);
  fr_value sizes = fr_put_along(b, fr_broadcast(b, fr_number(b, rows->dtype, 0), &column), 0, bag,
                                ones, FR_COMBINE_ADD);
  if (mode == MEAN) y = fr_div(b, y, sizes);
  y = fr_fill_where(b, fr_with_number(b, FR_EQ, sizes, 0), y, 0);
  return fr_span(b, y, 0, fr_size(b, 0), bags);
}

#define BAGS                                                                                       \
  "*weight, indices, offsets, scale_grad_by_freq?, mode=0, sparse?, per_sample_weights?, "         \
  "include_last_offset?, "

const fr_aten_row fr_aten_indexing[] = {
    {"index.Tensor index.Tensor_hacked_twin _unsafe_index.Tensor", "self, indices",
     .lower = index_tensor},
    {"_unsafe_masked_index", "self, mask, indices, fill", .lower = masked_index},
    {"index_select", "self, dim, index", .lower = index_select, .lifts_scalar = true},
    {"embedding", "weight, indices, padding_idx?, scale_grad_by_freq?, sparse?",
     .lower = embedding},
    {"take", "self, index", .lower = take},
    {"gather", "self, dim, index, sparse_grad?", .lower = gather},
    {"take_along_dim", "self, indices, dim?", .lower = take_along},
    {"one_hot", "self, num_classes=-1", .lower = one_hot},
    {"nonzero argwhere", "self", .unary = nonzero},
    {"nonzero_numpy where", "self|condition", .lower = nonzero_by_axis, .gives_list = true},
    {"nonzero_static", "self, size, fill_value=-1", .lower = nonzero_padded},
    {"masked_select", "self, mask", .binary = masked_select},
    {"repeat_interleave.Tensor", "repeats, output_size?", .lower = repeat_positions},
    {"repeat_interleave.self_int repeat_interleave.self_Tensor",
     "self, repeats, dim?, output_size?", .lower = repeat_interleave},
    {"embedding_bag embedding_bag.padding_idx", BAGS "padding_idx?", .lower = embedding_bag,
     .variant = true},
    {"_embedding_bag _embedding_bag_forward_only", BAGS "padding_idx=-1", .lower = embedding_bag},
    {0},
};
