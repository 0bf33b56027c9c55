// views.c: the ops whose results share the storage of their first argument. Each is written as if
// it only made views; the caller works out the addresses from their maps.
#include "ops/views.h"

#include "base/integer.h"
#include "import/aten/arguments.h"
#include "ops/signal.h"

enum { MOST_PIECES = 1 << 16 };

static int rank_of(const fr_aten_op *op) { return fr_self(op)->shape.rank; }
static int axis_of(const fr_aten_op *op, const char *name) {
  return fr_arg_axis(op, name, rank_of(op));
}

static fr_value alias(fr_builder *b, fr_value x) { return fr_reshape(b, x, &x->shape); }

// ---- Reshapes

static fr_value reshape(fr_builder *b, fr_aten_op *op) {
  return fr_reshape_inferring(b, fr_self(op), fr_arg_sizes(op, "size"));
}

static fr_value reshape_as(fr_builder *b, fr_aten_op *op) {
  const fr_shape *shape = &fr_arg_at(op, 1)->shape;
  return fr_reshape(b, fr_self(op), shape);
}

static fr_value flatten(fr_builder *b, fr_aten_op *op) {
  int first = axis_of(op, "start_dim"), last = axis_of(op, "end_dim");
  if (first > last) return fr_reject(b, FR_INVALID, "start_dim comes after end_dim");
  return fr_merge_axes(b, fr_self(op), first, last + 1);
}

static fr_value ravel(fr_builder *b, fr_value x) { return fr_as_line(b, x, 1, 0); }

static fr_value unflatten(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  int axis = axis_of(op, "dim");
  fr_value line = fr_positions(b, 1, 0, fr_dim(b, x, axis));
  const fr_shape *parts = &fr_reshape_inferring(b, line, fr_arg_sizes(op, "sizes"))->shape;
  fr_shape shape = {0};
  fr_add_dims(b, &shape, &x->shape, 0, axis);
  fr_add_dims(b, &shape, parts, 0, parts->rank);
  fr_add_dims(b, &shape, &x->shape, axis + 1, x->shape.rank);
  return fr_reshape(b, x, &shape);
}

// Which `count` of these axes of dynamic size the exporter took to be 1, as it does that of x[-1:].
static fr_axes thought_to_be_1(fr_builder *b, const fr_shape *shape, fr_axes axes, int count) {
  if (!axes || count <= 0) return 0;
  if (__builtin_popcount(axes) == count) return axes;
  for (int k = 0; k < shape->rank; k++)
    if (fr_likely(shape->dim[k]) != 1) axes &= ~fr_only_axis(k);
  if (__builtin_popcount(axes) == count) return axes;
  fr_reject(b, FR_UNSUPPORTED, "which of the dynamic sizes are 1 is not known");
  return 0;
}

// The rank is static, so a dynamic size goes only if it went when the model was exported.
static fr_value squeeze(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  int rank = x->shape.rank;
  fr_axes axes = fr_has_arg(op, "dim") ? fr_arg_axes(op, "dim", rank) : fr_axis_range(0, rank);
  fr_axes ones = 0, dynamic = 0;
  for (int k = 0; k < rank; k++) {
    if (fr_is(x->shape.dim[k], 1)) ones |= axes & fr_only_axis(k);
    if (!fr_is_constant(x->shape.dim[k])) dynamic |= axes & fr_only_axis(k);
  }
  int more = op->seen.has_rank ? rank - __builtin_popcount(ones) - op->seen.rank : 0;
  return fr_drop_axes(b, x, ones | thought_to_be_1(b, &x->shape, dynamic, more));
}

static fr_value unsqueeze(fr_builder *b, fr_aten_op *op) {
  return fr_insert_axis(b, fr_self(op), fr_arg_axis(op, "dim", rank_of(op) + 1));
}

static fr_value raise_rank(fr_builder *b, fr_value x, int least) {
  for (int rank = x->shape.rank; rank < least; rank++) x = fr_insert_axis(b, x, rank == 2 ? 2 : 0);
  return x;
}

static fr_value at_least(fr_builder *b, fr_aten_op *op) {
  return raise_rank(b, fr_self(op), op->row->variant);
}

static fr_value expand(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  fr_sizes sizes = fr_arg_sizes(op, "size");
  fr_shape shape = {0};
  for (int k = 0, own = x->shape.rank - sizes.count; k < sizes.count; k++, own++) {
    bool stays = fr_is(sizes.at[k], -1) && own >= 0;
    fr_add_dim(b, &shape, stays ? x->shape.dim[own] : fr_checked_size(b, sizes.at[k]));
  }
  return fr_broadcast(b, x, &shape);
}

static fr_value expand_as(fr_builder *b, fr_value x, fr_value other) {
  return fr_broadcast(b, x, &other->shape);
}

// ---- A view of each tensor in a list

static fr_values stand_ins(fr_builder *b, const fr_aten_op *op) {
  fr_aten_value list = fr_arg(op, "tensors");
  fr_values all = {0};
  if (list.kind != FR_ATEN_LIST) fr_reject(b, FR_INVALID, "'tensors' must be a list");
  for (int i = 0; b->status == FR_OK && i < list.count; i++) {
    if (list.items[i].kind == FR_ATEN_TENSOR)
      FR_PUSH(b->arena, &all, fr_aten_stand_in(b, list.items[i].tensor));
    else
      fr_reject(b, FR_INVALID, "it needs tensors");
  }
  return all;
}

static fr_value return_views(fr_builder *b, fr_aten_op *op, fr_values views) {
  fr_aten_value *results = FR_NEW(b->arena, fr_aten_value, views.count);
  for (int i = 0; i < views.count && b->status == FR_OK; i++)
    results[i] = fr_aten_view(b, fr_arg(op, "tensors").items[i].tensor, views.items[i]);
  return fr_aten_return(op, fr_aten_list(results, views.count));
}

static fr_value each_at_least(fr_builder *b, fr_aten_op *op) {
  fr_values views = stand_ins(b, op);
  FR_EACH (x, &views) *x = raise_rank(b, *x, op->row->variant);
  return return_views(b, op, views);
}

static fr_value broadcast_together(fr_builder *b, fr_aten_op *op, fr_values views) {
  fr_shape shape = {0};
  FR_EACH (x, &views) shape = fr_broadcast_shapes(b, &shape, &(*x)->shape);
  FR_EACH (x, &views) *x = fr_broadcast(b, *x, &shape);
  return return_views(b, op, views);
}

static fr_value broadcast_tensors(fr_builder *b, fr_aten_op *op) {
  return broadcast_together(b, op, stand_ins(b, op));
}

static fr_value meshgrid(fr_builder *b, fr_aten_op *op) {
  fr_values lines = stand_ins(b, op);
  bool swaps = fr_arg_choice(op, "indexing", "ij|xy") && lines.count > 1;
  for (int i = 0; i < lines.count; i++)
    lines.items[i] = fr_as_line(b, lines.items[i], lines.count, swaps && i < 2 ? 1 - i : i);
  return broadcast_together(b, op, lines);
}

// ---- Transposes

static fr_value permute(fr_builder *b, fr_aten_op *op) {
  int rank = rank_of(op), order[FR_MAX_RANK] = {0};
  fr_sizes axes = fr_normal_axes(b, fr_arg_sizes(op, "dims"), rank);
  if (axes.count != rank) return fr_reject(b, FR_INVALID, "'dims' must name every axis");
  for (int k = 0; k < rank; k++) order[k] = (int)fr_aten_known(op, "dims", axes.at[k]);
  return fr_transpose(b, fr_self(op), order);
}

static fr_value transpose(fr_builder *b, fr_aten_op *op) {
  int first = axis_of(op, "dim0"), second = axis_of(op, "dim1"), order[FR_MAX_RANK];
  for (int k = 0; k < FR_MAX_RANK; k++) order[k] = k == first ? second : k == second ? first : k;
  return fr_transpose(b, fr_self(op), order);
}

static fr_value reverse_axes(fr_builder *b, fr_value x) {
  int order[FR_MAX_RANK] = {0};
  for (int k = 0; k < x->shape.rank; k++) order[k] = x->shape.rank - 1 - k;
  return fr_transpose(b, x, order);
}

static fr_value transpose_matrices(fr_builder *b, fr_value x) {
  return x->shape.rank == 0 ? x : fr_transpose_matrices(b, x);
}

static fr_value move_axes(fr_builder *b, fr_aten_op *op) {
  int rank = rank_of(op), order[FR_MAX_RANK] = {0};
  if (rank == 0) return alias(b, fr_self(op));
  fr_sizes from = fr_normal_axes(b, fr_arg_sizes(op, "source"), rank);
  fr_sizes to = fr_normal_axes(b, fr_arg_sizes(op, "destination"), rank);
  fr_axes moved = fr_arg_axes(op, "source", rank), filled = fr_arg_axes(op, "destination", rank);
  if (from.count != to.count) fr_reject(b, FR_INVALID, "the two lists of axes differ in length");
  if (b->status != FR_OK) return b->poison;
  for (int i = 0; i < from.count; i++) order[to.at[i]->constant] = (int)from.at[i]->constant;
  for (int k = 0, next = 0; k < rank; k++) {
    while (fr_has_axis(moved, next)) next++;
    if (!fr_has_axis(filled, k)) order[k] = next++;
  }
  return fr_transpose(b, fr_self(op), order);
}

// ---- Parts

static fr_expr from_start(fr_expr index, fr_expr size) {
  return fr_choose(fr_nonneg(index), index, fr_plus(index, size));
}

static fr_value select_index(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  int axis = axis_of(op, "dim");
  fr_expr size = fr_dim(b, x, axis);
  return fr_pick(b, x, axis, from_start(fr_arg_size(op, "index"), size));
}

static fr_value slice(fr_builder *b, fr_aten_op *op) {
  int axis = axis_of(op, "dim");
  fr_expr start = fr_arg_size(op, "start"), end = fr_arg_size(op, "end");
  fr_expr step = fr_arg_size(op, "step");
  return fr_slice_between(b, fr_self(op), axis, start, end, step);
}

static fr_value narrow(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  int axis = axis_of(op, "dim");
  fr_expr size = fr_dim(b, x, axis), start = from_start(fr_arg_size(op, "start"), size);
  return fr_span(b, x, axis, start, fr_checked_size(b, fr_arg_size(op, "length")));
}

static fr_value diagonal(fr_builder *b, fr_aten_op *op) {
  int rows = axis_of(op, "dim1"), columns = axis_of(op, "dim2");
  return fr_diagonal(b, fr_self(op), rows, columns, fr_arg_size(op, "offset"));
}

static fr_value unfold(fr_builder *b, fr_aten_op *op) {
  int axis = axis_of(op, "dimension");
  fr_expr size = fr_arg_size(op, "size"), step = fr_arg_size(op, "step");
  if (rank_of(op) == 0) return fr_span(b, ravel(b, fr_self(op)), 0, fr_size(b, 0), size);
  return fr_move_axis(b, fr_frames(b, fr_self(op), axis, size, step), axis + 1, -1);
}

static fr_value as_strided(fr_builder *b, fr_aten_op *op) {
  const fr_aten_tensor *self = fr_self_tensor(op);
  fr_shape shape = fr_arg_shape(op, "size");
  fr_sizes strides = fr_arg_sizes(op, "stride");
  if (strides.count != shape.rank) fr_reject(b, FR_INVALID, "sizes and strides differ in number");
  if (self && self->scale) fr_reject(b, FR_UNSUPPORTED, "the tensor is quantised");
  if (self && fr_is_empty(&self->shape) && !fr_is_empty(&shape) &&
      !fr_has_arg(op, "storage_offset"))
    fr_reject(b, FR_UNSUPPORTED, "the offset of an empty tensor is not known");
  if (!self || b->status != FR_OK) return b->poison;
  fr_expr address = fr_has_arg(op, "storage_offset") ? fr_arg_size(op, "storage_offset")
                                                     : fr_aten_offset_of(b, self);
  for (int k = 0; k < shape.rank; k++)
    address = fr_plus(address, fr_times(fr_axis(k, shape.dim[k]), strides.at[k]));
  return fr_aten_return(op, fr_aten_view_at(b, self, &shape, address));
}

// The same storage from the same offset, which grows by zeros if it must.
static fr_value resize(fr_builder *b, fr_aten_op *op) {
  const fr_aten_tensor *self = fr_self_tensor(op);
  fr_shape shape = fr_has_arg(op, "size") ? fr_arg_shape(op, "size") : fr_arg_at(op, 1)->shape;
  if (fr_has_arg(op, "memory_format") && fr_arg_integer(op, "memory_format") != 0)
    fr_reject(b, FR_UNSUPPORTED, "only the contiguous memory format is supported");
  if (self && self->scale) fr_reject(b, FR_UNSUPPORTED, "the tensor is quantised");
  if (!self || b->status != FR_OK) return b->poison;
  if (fr_same_shape(&shape, &self->shape)) return fr_self(op);
  fr_value line = ravel(b, self->storage->elements);
  fr_expr offset = fr_aten_offset_of(b, self), index[FR_MAX_RANK], none = fr_size(b, 0);
  fr_expr end = fr_plus(offset, fr_shape_count(b->pool, &shape));
  fr_expr growth = fr_greatest(fr_minus(end, fr_dim(b, line, 0)), 0);
  if (growth != none && self->storage->region != b->region)
    return fr_reject(b, FR_UNSUPPORTED, "a branch or a loop grows a tensor from outside it");
  if (growth != none)
    self->storage->elements = fr_pad(b, line, &none, &growth, fr_integer(b, line->dtype, 0));
  fr_identity_index(&shape, index);
  fr_expr address = fr_plus(offset, fr_flatten_index(b->pool, &shape, index));
  return fr_aten_return(op, fr_aten_view_at(b, self, &shape, address));
}

// ---- Splits

// Where sizes decide it, it must turn out to be what the exporter saw.
static int piece_count(const fr_aten_op *op, fr_expr count) {
  if (!fr_is_constant(count) && op->seen.item_count > 0) {
    fr_expr seen = fr_size(op->b, op->seen.item_count);
    fr_require(op->b, fr_equal(count, seen), "there are {} pieces, but must be {}", count, seen);
    count = seen;
  }
  if (!fr_is_constant(count))
    fr_reject(op->b, FR_UNSUPPORTED, "the number of pieces must be known at compile time");
  else if (count->constant < 0 || count->constant > MOST_PIECES)
    fr_reject(op->b, FR_UNSUPPORTED, "the number of pieces must be at most %d", MOST_PIECES);
  return op->b->status == FR_OK ? (int)count->constant : 0;
}

// The last piece takes what is left.
static fr_value give_even_pieces(fr_builder *b, fr_aten_op *op, fr_expr length, fr_expr pieces) {
  fr_value x = fr_self(op);
  int axis = axis_of(op, "dim"), count = piece_count(op, pieces);
  for (int i = 0; i < count; i++) {
    fr_expr start = fr_times(length, i), left = fr_minus(fr_dim(b, x, axis), start);
    fr_aten_give(op, fr_span(b, x, axis, start, i + 1 < count ? length : fr_checked_size(b, left)));
  }
  return NULL;
}

static fr_value split_with_sizes(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  int axis = axis_of(op, "dim");
  fr_sizes sizes = fr_arg_sizes(op, "split_sizes");
  fr_expr start = fr_size(b, 0), size = fr_dim(b, x, axis);
  for (int i = 0; i < sizes.count; i++) {
    fr_aten_give(op, fr_span(b, x, axis, start, fr_checked_size(b, sizes.at[i])));
    start = fr_plus(start, sizes.at[i]);
  }
  fr_require(b, fr_equal(start, size), "the pieces add up to {}, not {}", start, size);
  return NULL;
}

static fr_expr split_size(fr_builder *b, const fr_aten_op *op) {
  return fr_dim(b, fr_self(op), fr_arg_integer(op, "dim"));
}

static fr_value split(fr_builder *b, fr_aten_op *op) {
  fr_expr length = fr_checked_size(b, fr_arg_size(op, "split_size"));
  fr_expr pieces = fr_over_up(split_size(b, op), fr_greatest(length, 1));
  return give_even_pieces(b, op, length, fr_greatest(pieces, 1));
}

// A dynamic size is taken to be long enough for all the chunks, unless the exporter saw fewer.
static fr_value chunk(fr_builder *b, fr_aten_op *op) {
  fr_expr size = split_size(b, op), chunks = fr_greatest(fr_arg_size(op, "chunks"), 1);
  fr_expr length = fr_over_up(size, chunks);
  bool are_fewer = op->seen.item_count > 0 && op->seen.item_count < chunks->low;
  if (are_fewer || fr_size_if_known(size) > 0) chunks = fr_over_up(size, length);
  return give_even_pieces(b, op, length, chunks);
}

static fr_value unbind(fr_builder *b, fr_aten_op *op) {
  int axis = axis_of(op, "dim"), count = piece_count(op, split_size(b, op));
  for (int i = 0; i < count; i++) fr_aten_give(op, fr_pick(b, fr_self(op), axis, fr_size(b, i)));
  return NULL;
}

// At given places, or into sections whose lengths differ by at most 1. Without a `dim`, the variant
// is the axis, or the last one if there are fewer.
static fr_value tensor_split(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  int axis = fr_has_arg(op, "dim")
                 ? axis_of(op, "dim")
                 : (int)fr_max64(fr_min64(op->row->variant, x->shape.rank - 1), 0);
  fr_aten_value given = fr_arg(op, "indices");
  bool is_vector = given.kind == FR_ATEN_TENSOR && given.tensor->shape.rank > 0;
  bool is_even = given.kind != FR_ATEN_LIST && !is_vector;
  fr_sizes places = {0};
  if (is_vector) places.at = fr_read_sizes(b, fr_arg_tensor(op, "indices"), &places.count);
  if (!is_vector) places = fr_arg_sizes(op, "indices");
  int count = is_even ? piece_count(op, places.at[0]) : places.count + 1;
  fr_expr size = fr_dim(b, x, axis), start = fr_size(b, 0);
  for (int i = 1; i <= count; i++) {
    fr_expr end = fr_plus(fr_times(fr_over(size, count), i), fr_least(fr_modulo(size, count), i));
    if (i == count || !is_even) end = i == count ? size : places.at[i - 1];
    fr_aten_give(op, fr_slice_between(b, x, axis, start, end, fr_size(b, 1)));
    start = end;
  }
  return NULL;
}

#define VIEW .aliasing = FR_ATEN_VIEW
#define RESHAPE .aliasing = FR_ATEN_RESHAPE
#define PIECES VIEW, .gives_list = true

const fr_aten_row fr_aten_views[] = {
    {"view _unsafe_view", "self, size", .lower = reshape, VIEW},
    {"reshape", "self, size|shape", .lower = reshape, RESHAPE},
    {"_reshape_alias", "self, size, stride", .lower = reshape, VIEW},
    {"view_as", "self, other", .lower = reshape_as, VIEW},
    {"reshape_as", "self, other", .lower = reshape_as, RESHAPE},
    {"flatten.using_ints", "self, start_dim=0, end_dim=-1", .lower = flatten, RESHAPE},
    {"prims.collapse", "a, start_dim|start, end_dim|end", .lower = flatten, RESHAPE},
    {"ravel", "self", .unary = ravel, .aliasing = FR_ATEN_CONTIGUOUS},
    {"unflatten.int", "self, dim, sizes", .lower = unflatten, VIEW},
    {"squeeze", "self", .lower = squeeze, VIEW},
    {"squeeze.dim squeeze.dims prims.squeeze", "self|a, dim|dimensions", .lower = squeeze, VIEW},
    {"unsqueeze", "self, dim", .lower = unsqueeze, VIEW},
    {"atleast_1d", "self", .lower = at_least, .variant = 1, VIEW},
    {"atleast_2d", "self", .lower = at_least, .variant = 2, VIEW},
    {"atleast_3d", "self", .lower = at_least, .variant = 3, VIEW},
    {"atleast_1d.Sequence", "tensors", .lower = each_at_least, .variant = 1, .gives_list = true},
    {"atleast_2d.Sequence", "tensors", .lower = each_at_least, .variant = 2, .gives_list = true},
    {"atleast_3d.Sequence", "tensors", .lower = each_at_least, .variant = 3, .gives_list = true},
    {"expand", "self, size, implicit?", .lower = expand, VIEW},
    {"broadcast_to", "self, size", .lower = expand, VIEW},
    {"expand_as", "self, other", .binary = expand_as, VIEW},
    {"broadcast_tensors", "tensors", .lower = broadcast_tensors, .gives_list = true},
    {"meshgrid meshgrid.indexing", "tensors, indexing=ij", .lower = meshgrid, .gives_list = true},
    {"alias detach lift_fresh lift positive prims.view_of", "self|a", .unary = alias, VIEW},

    {"permute", "self, dims", .lower = permute, VIEW},
    {"transpose.int swapaxes swapdims", "self, dim0|axis0, dim1|axis1", .lower = transpose, VIEW},
    {"t numpy_T", "self", .unary = reverse_axes, VIEW},
    {"matrix_H", "self", .unary = reverse_axes, VIEW},
    {"mT", "self", .unary = transpose_matrices, VIEW},
    {"mH adjoint", "self", .unary = transpose_matrices, VIEW},
    {"movedim.int movedim.intlist moveaxis.int moveaxis.intlist", "self, source, destination",
     .lower = move_axes, VIEW},

    {"select.int", "self, dim, index", .lower = select_index, VIEW},
    {"slice.Tensor", "self, dim=0, start=0, end=9223372036854775807, step=1", .lower = slice, VIEW},
    {"narrow narrow.Tensor", "self, dim, start, length", .lower = narrow, VIEW},
    {"diagonal", "self, offset=0, dim1=0, dim2=1", .lower = diagonal, VIEW},
    {"linalg_diagonal", "A, offset=0, dim1=-2, dim2=-1", .lower = diagonal, VIEW},
    {"unfold", "self, dimension, size, step", .lower = unfold, VIEW},
    {"resize", "self, size, memory_format?", .lower = resize, VIEW},
    {"resize_as", "self, the_template, memory_format?", .lower = resize, VIEW},
    {"as_strided", "self, size, stride, storage_offset?", .lower = as_strided, VIEW},

    {"split.Tensor unsafe_split.Tensor", "self, split_size, dim=0", .lower = split, PIECES},
    {"split_with_sizes split.sizes unsafe_split_with_sizes", "self, split_sizes|split_size, dim=0",
     .lower = split_with_sizes, PIECES},
    {"chunk unsafe_chunk", "self, chunks, dim=0", .lower = chunk, PIECES},
    {"unbind.int", "self, dim=0", .lower = unbind, PIECES},
    {"tensor_split.sections tensor_split.indices tensor_split.tensor_indices_or_sections",
     "self, indices|sections|tensor_indices_or_sections, dim=0", .lower = tensor_split, PIECES},
    {"vsplit.int vsplit.array", "self, indices|sections", .lower = tensor_split, PIECES},
    {"hsplit.int hsplit.array", "self, indices|sections", .lower = tensor_split, .variant = 1,
     PIECES},
    {"dsplit.int dsplit.array", "self, indices|sections", .lower = tensor_split, .variant = 2,
     PIECES},
    {0},
};
