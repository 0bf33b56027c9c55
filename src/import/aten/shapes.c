// shapes.c: the ops that join, repeat, pad or reorder elements into a new tensor.
#include "base/integer.h"
#include "import/aten/arguments.h"
#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/views.h"

static int rank_of(const fr_aten_op *op) { return fr_self(op)->shape.rank; }

static fr_value with_leading_axes(fr_builder *b, fr_value x, int rank) {
  for (int k = x->shape.rank; k < rank && b->status == FR_OK; k++) x = fr_insert_axis(b, x, 0);
  return x;
}

// ---- Joining

// An empty vector may stand among tensors of any shape.
static fr_value join(fr_builder *b, fr_values pieces, int64_t axis) {
  if (pieces.count == 0) return fr_reject(b, FR_INVALID, "there is nothing to join");
  fr_values kept = {0};
  FR_EACH (piece, &pieces)
    if ((*piece)->shape.rank != 1 || !fr_is_empty(&(*piece)->shape))
      FR_PUSH(b->arena, &kept, *piece);
  return kept.count ? fr_concat(b, kept.items, kept.count, axis) : pieces.items[0];
}

static fr_value cat(fr_builder *b, fr_aten_op *op) {
  return join(b, fr_arg_tensors(op, "tensors"), fr_arg_integer(op, "dim"));
}

static fr_value stack(fr_builder *b, fr_aten_op *op) {
  fr_values pieces = fr_arg_tensors(op, "tensors");
  FR_EACH (piece, &pieces)
    *piece = fr_insert_axis(b, *piece, fr_arg_axis(op, "dim", (*piece)->shape.rank + 1));
  return join(b, pieces, fr_arg_integer(op, "dim"));
}

typedef enum { ROWS, HORIZONTAL, DEPTH, COLUMNS } stacking;

static fr_value stack_along(fr_builder *b, fr_aten_op *op) {
  stacking way = (stacking)op->row->variant;
  fr_values pieces = fr_arg_tensors(op, "tensors");
  FR_EACH (piece, &pieces) {
    *piece = with_leading_axes(b, *piece, way == ROWS || way == DEPTH ? 2 : 1);
    int rank = (*piece)->shape.rank;
    if (rank == (way == DEPTH ? 2 : way == COLUMNS)) *piece = fr_insert_axis(b, *piece, rank);
  }
  bool are_vectors = pieces.count > 0 && pieces.items[0]->shape.rank == 1;
  return join(b, pieces, way == DEPTH ? 2 : way != ROWS && !are_vectors);
}

static fr_value pad_axis(fr_builder *b, fr_value x, int axis, fr_expr size, bool pads_ahead,
                         fr_value fill) {
  fr_expr counts[2][FR_MAX_RANK];
  for (int k = 0; k < FR_MAX_RANK; k++) counts[0][k] = counts[1][k] = fr_size(b, 0);
  counts[!pads_ahead][axis] = fr_minus(size, fr_dim(b, x, axis));
  return fr_pad(b, x, counts[0], counts[1], fr_cast(b, fill, x->dtype));
}

static fr_value pad_sequences(fr_builder *b, fr_aten_op *op) {
  fr_values pieces = fr_arg_tensors(op, "sequences");
  bool pads_ahead = fr_arg_choice(op, "padding_side", "right|left");
  int axis = !fr_arg_flag(op, "batch_first");
  fr_expr longest = fr_size(b, 0);
  FR_EACH (piece, &pieces) longest = fr_greatest(longest, fr_dim(b, *piece, 0));
  FR_EACH (piece, &pieces) {
    *piece = pad_axis(b, *piece, 0, longest, pads_ahead, fr_arg_tensor(op, "padding_value"));
    *piece = fr_insert_axis(b, *piece, axis);
  }
  return join(b, pieces, axis);
}

// Each tensor is padded to whole chunks along `dim`, and each chunk is flattened.
static fr_value join_chunks(fr_builder *b, fr_aten_op *op) {
  fr_values pieces = fr_arg_tensors(op, "tensors");
  fr_expr chunks = fr_greatest(fr_checked_size(b, fr_arg_size(op, "num_chunks")), 1);
  FR_EACH (piece, &pieces) {
    int axis = fr_arg_axis(op, "dim", (*piece)->shape.rank);
    fr_expr size = fr_times(fr_over_up(fr_dim(b, *piece, axis), chunks), chunks);
    fr_value x = pad_axis(b, *piece, axis, size, false, fr_integer(b, FR_I64, 0));
    x = fr_split_axis(b, x, axis, chunks);
    *piece = fr_merge_axes(b, x, axis + 1, x->shape.rank);
  }
  return join(b, pieces, -1);
}

static fr_value cartesian_product(fr_builder *b, fr_aten_op *op) {
  fr_values lines = fr_arg_tensors(op, "tensors");
  if (lines.count == 1) return fr_aten_return(op, fr_arg(op, "tensors").items[0]);
  fr_shape shape = {0};
  FR_EACH (line, &lines) fr_add_dim(b, &shape, fr_dim(b, *line, 0));
  for (int i = 0; i < lines.count; i++) {
    fr_value grid = fr_broadcast(b, fr_as_line(b, lines.items[i], lines.count, i), &shape);
    lines.items[i] = fr_as_line(b, grid, 2, 0);
  }
  return join(b, lines, 1);
}

// The rising tuples of positions, whose number is a binomial coefficient.
static fr_value combinations(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  int64_t r = fr_arg_integer(op, "r");
  if (r < 0 || r > FR_MAX_RANK) return fr_reject(b, FR_UNSUPPORTED, "'r' is out of range");
  if (r == 0) return fr_span(b, x, 0, fr_size(b, 0), fr_size(b, 0));
  bool repeats = fr_arg_flag(op, "with_replacement");
  fr_expr n = fr_dim(b, x, 0), rises = fr_size(b, 1), count = rises;
  fr_shape grid = {0};
  for (int k = 0; k < r; k++) {
    fr_add_dim(b, &grid, n);
    count = fr_over(fr_times(count, fr_greatest(fr_plus(n, repeats ? k : -k), 0)), k + 1);
    if (k > 0)
      rises = fr_times(rises, fr_at_least(fr_axis(k, n), fr_plus(fr_axis(k - 1, n), !repeats)));
  }
  fr_value tuples = fr_transpose_matrices(b, fr_nonzero(b, fr_iota(b, &grid, rises)));
  fr_shape shape = {2, {fr_checked_size(b, count), fr_size(b, r)}};
  return fr_take(b, x, 0, fr_conform(b, tuples, &shape));
}

static fr_value block_diagonal(fr_builder *b, fr_aten_op *op) {
  fr_values blocks = fr_arg_tensors(op, "tensors");
  fr_expr zero = fr_size(b, 0), before[] = {zero, zero}, after[] = {zero, zero};
  FR_EACH (block, &blocks) {
    *block = with_leading_axes(b, *block, 2);
    if (!fr_need_rank(b, *block, 2, 2, "a block")) return b->poison;
    after[1] = fr_plus(after[1], (*block)->shape.dim[1]);
  }
  FR_EACH (block, &blocks) {
    fr_expr width = (*block)->shape.dim[1];
    after[1] = fr_minus(after[1], width);
    *block = fr_pad(b, *block, before, after, fr_integer(b, (*block)->dtype, 0));
    before[1] = fr_plus(before[1], width);
  }
  return join(b, blocks, 0);
}

// ---- Repeating and reordering

static fr_value repeat(fr_builder *b, fr_aten_op *op) {
  fr_sizes given = fr_arg_sizes(op, "repeats");
  fr_value x = with_leading_axes(b, fr_self(op), given.count);
  if (b->status != FR_OK) return b->poison;
  fr_expr repeats[FR_MAX_RANK];
  for (int k = 0, i = given.count - x->shape.rank; k < x->shape.rank; k++, i++)
    repeats[k] = i < 0 ? fr_size(b, 1) : given.at[i];
  return fr_tile(b, x, repeats);
}

static fr_value flip(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  fr_axes axes = fr_has_arg(op, "dims") ? fr_arg_axes(op, "dims", x->shape.rank)
                                        : fr_only_axis(op->row->variant);
  for (int k = 0; k < FR_MAX_RANK; k++)
    if (fr_has_axis(axes, k)) x = fr_flip(b, x, k);
  return x;
}

static fr_value roll_axis(fr_builder *b, fr_value x, int axis, fr_expr shift) {
  fr_expr size = fr_dim(b, x, axis), map[FR_MAX_RANK];
  if (b->status != FR_OK || fr_is(size, 0)) return x;
  fr_identity_index(&x->shape, map);
  map[axis] = fr_modulo(fr_minus(map[axis], shift), size);
  return fr_view(b, x, &x->shape, map);
}

static fr_value roll(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  fr_sizes axes = fr_arg_sizes(op, "dims");
  const fr_expr *shifts = fr_arg_each(op, "shifts", axes.count ? axes.count : 1);
  if (axes.count == 0)
    return fr_reshape(b, roll_axis(b, fr_as_line(b, x, 1, 0), 0, shifts[0]), &x->shape);
  for (int i = 0; i < axes.count; i++)
    x = roll_axis(b, x, fr_normal_axis(b, fr_aten_known(op, "dims", axes.at[i]), x->shape.rank),
                  shifts[i]);
  return x;
}

// Moves frequency 0 to the middle, or back if the variant says so.
static fr_value centre_spectrum(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  int rank = x->shape.rank;
  fr_axes axes = fr_has_arg(op, "dim") ? fr_arg_axes(op, "dim", rank) : fr_axis_range(0, rank);
  for (int k = 0; k < rank; k++)
    if (fr_has_axis(axes, k))
      x = roll_axis(b, x, k, fr_over(fr_plus(fr_dim(b, x, k), op->row->variant), 2));
  return x;
}

static fr_value rotate_quarters(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  int plane[] = {0, 1}, order[FR_MAX_RANK];
  for (int i = 0; i < 2 && fr_has_arg(op, "dims"); i++)
    plane[i] =
        fr_normal_axis(b, fr_aten_known(op, "dims", fr_arg_each(op, "dims", 2)[i]), x->shape.rank);
  for (int k = 0; k < FR_MAX_RANK; k++)
    order[k] = k == plane[0] ? plane[1] : k == plane[1] ? plane[0] : k;
  for (int64_t turns = fr_floor_mod(fr_arg_integer(op, "k"), 4); turns > 0; turns--)
    x = fr_transpose(b, fr_flip(b, x, plane[1]), order);
  return x;
}

// Along each axis, x's elements are repeated one by one and y's as a whole.
static fr_value kronecker_product(fr_builder *b, fr_value x, fr_value y) {
  x = with_leading_axes(b, x, y->shape.rank);
  y = with_leading_axes(b, y, x->shape.rank);
  if (b->status != FR_OK) return b->poison;
  fr_value tiled = fr_tile(b, y, x->shape.dim);
  for (int k = 0; k < y->shape.rank; k++) x = fr_repeat_each(b, x, k, y->shape.dim[k]);
  return fr_mul(b, x, tiled);
}

// The variant says whether it goes from depth to space. Any number of axes may lead.
static fr_value shuffle_pixels(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  if (!fr_need_rank(b, x, 3, FR_MAX_RANK, "the input")) return b->poison;
  int leading = x->shape.rank - 3;
  fr_value y = (op->row->variant ? fr_depth_to_space : fr_space_to_depth)(
      b, fr_merge_axes(b, x, 0, leading), fr_arg_size(op, "factor"), FR_CHANNEL_THEN_BLOCK);
  fr_shape shape = {0};
  fr_add_dims(b, &shape, &x->shape, 0, leading);
  fr_add_dims(b, &shape, &y->shape, 1, 4);
  return fr_reshape(b, y, &shape);
}

static fr_value shuffle_channels(fr_builder *b, fr_aten_op *op) {
  fr_value groups = fr_split_axis(b, fr_self(op), 1, fr_arg_size(op, "groups"));
  return fr_merge_axes(b, fr_move_axis(b, groups, 1, 2), 1, 3);
}

// ---- Padding

enum { CONSTANT_BORDER = -1 };

// The counts come in pairs, from the last axis backward.
static fr_value pad(fr_builder *b, fr_aten_op *op) {
  static const int borders[] = {CONSTANT_BORDER, FR_BORDER_REFLECT, FR_BORDER_REPEAT,
                                FR_BORDER_WRAP};
  fr_value x = fr_self(op);
  int rank = x->shape.rank;
  fr_sizes counts = fr_arg_sizes(op, "pad");
  if (counts.count % 2 || counts.count > 2 * rank)
    return fr_reject(b, FR_INVALID, "%d counts do not fit rank %d", counts.count, rank);
  fr_expr before[FR_MAX_RANK], after[FR_MAX_RANK];
  for (int k = 0; k < rank; k++) {
    int i = 2 * (rank - 1 - k);
    before[k] = i < counts.count ? counts.at[i] : fr_size(b, 0);
    after[k] = i < counts.count ? counts.at[i + 1] : fr_size(b, 0);
  }
  int border = op->row->variant;
  if (fr_has_arg(op, "mode"))
    border = borders[fr_arg_choice(op, "mode", "constant|reflect|replicate|circular")];
  if (border == CONSTANT_BORDER)
    return fr_pad(b, x, before, after, fr_arg_as(op, "value", x->dtype));
  // Unlike fr_extend, PyTorch cuts last, so a border may repeat what is cut at the other end.
  for (int k = 0; k < rank && border != FR_BORDER_WRAP; k++) {
    if (before[k]->low >= 0 && after[k]->low >= 0) continue;
    fr_expr ahead[FR_MAX_RANK], behind[FR_MAX_RANK];
    for (int j = 0; j < rank; j++) {
      ahead[j] = j == k ? fr_greatest(before[k], 0) : fr_size(b, 0);
      behind[j] = j == k ? fr_greatest(after[k], 0) : fr_size(b, 0);
    }
    x = fr_extend(b, x, ahead, behind, (fr_border)border);
    before[k] = fr_least(before[k], 0);
    after[k] = fr_least(after[k], 0);
  }
  return fr_extend(b, x, before, after, (fr_border)border);
}

// ---- Matrices

// The variant says whether it keeps the upper one.
static fr_value triangle(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  fr_expr edge = fr_arg_size(op, "diagonal"), rows = fr_dim(b, x, -2), columns = fr_dim(b, x, -1);
  bool is_upper = op->row->variant;
  return fr_keep_where(b, fr_band(b, rows, columns, is_upper ? edge : NULL, is_upper ? NULL : edge),
                       x, 0);
}

// The last axis becomes two, with its elements on a diagonal.
static fr_value on_diagonal(fr_builder *b, fr_value x, fr_expr offset) {
  if (!fr_need_rank(b, x, 1, FR_MAX_RANK - 1, "the input")) return b->poison;
  int last = x->shape.rank - 1;
  fr_expr before[FR_MAX_RANK], after[FR_MAX_RANK];
  for (int k = 0; k <= last; k++) {
    before[k] = k == last ? fr_greatest(offset, 0) : fr_size(b, 0);
    after[k] = k == last ? fr_greatest(fr_times(offset, -1), 0) : fr_size(b, 0);
  }
  fr_value row = fr_insert_axis(b, fr_pad(b, x, before, after, fr_integer(b, x->dtype, 0)), last);
  fr_expr size = fr_dim(b, row, -1);
  return fr_keep_where(b, fr_band(b, size, size, offset, offset), row, 0);
}

static fr_value embed_diagonal(fr_builder *b, fr_aten_op *op) {
  int rank = rank_of(op) + 1, order[FR_MAX_RANK + 1] = {0};
  int rows = fr_arg_axis(op, "dim1", rank), columns = fr_arg_axis(op, "dim2", rank);
  for (int k = 0, next = 0; k < rank; k++)
    order[k] = k == rows ? rank - 2 : k == columns ? rank - 1 : next++;
  return fr_transpose(b, on_diagonal(b, fr_self(op), fr_arg_size(op, "offset")), order);
}

// With `wrap`, a tall matrix starts a new diagonal after each skipped row.
static fr_value fill_diagonal(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  if (!fr_need_rank(b, x, 2, FR_MAX_RANK, "the input")) return b->poison;
  fr_expr index[FR_MAX_RANK], is_on = fr_size(b, 1);
  fr_identity_index(&x->shape, index);
  if (fr_arg_flag(op, "wrap")) index[0] = fr_modulo(index[0], fr_plus(x->shape.dim[1], 1));
  for (int k = 1; k < x->shape.rank; k++) is_on = fr_times(is_on, fr_equal(index[0], index[k]));
  fr_value value = fr_arg_as(op, "fill_value", x->dtype);
  return fr_select(b, fr_cast(b, fr_iota(b, &x->shape, is_on), FR_BOOL), value, x);
}

static fr_value diag(fr_builder *b, fr_aten_op *op) {
  fr_expr offset = fr_arg_size(op, "diagonal");
  if (rank_of(op) == 2 && !op->row->variant) return fr_diagonal(b, fr_self(op), 0, 1, offset);
  return on_diagonal(b, fr_as_line(b, fr_self(op), 1, 0), offset);
}

#define EXACT .promotion = FR_ATEN_EXACT

const fr_aten_row fr_aten_shapes[] = {
    {"cat concat concatenate", "*tensors, dim=0", .lower = cat, EXACT},
    {"stack", "*tensors, dim=0", .lower = stack, EXACT},
    {"vstack row_stack", "*tensors", .lower = stack_along, .variant = ROWS, EXACT},
    {"hstack", "*tensors", .lower = stack_along, .variant = HORIZONTAL, EXACT},
    {"dstack", "*tensors", .lower = stack_along, .variant = DEPTH, EXACT},
    {"column_stack", "*tensors", .lower = stack_along, .variant = COLUMNS, EXACT},
    {"pad_sequence", "sequences, batch_first?, padding_value=0, padding_side=right",
     .lower = pad_sequences},
    {"_chunk_cat", "tensors, dim, num_chunks", .lower = join_chunks},
    {"combinations", "self, r=2, with_replacement?", .lower = combinations},
    {"cartesian_prod", "tensors", .lower = cartesian_product},
    {"block_diag", "*tensors", .lower = block_diagonal, EXACT},

    {"repeat tile", "self, repeats|dims", .lower = repeat},
    {"flip", "self, dims", .lower = flip},
    {"flipud", "self", .lower = flip, .variant = 0},
    {"fliplr", "self", .lower = flip, .variant = 1},
    {"roll", "self, shifts, dims?", .lower = roll},
    {"fft_fftshift", "self, dim?", .lower = centre_spectrum},
    {"fft_ifftshift", "self, dim?", .lower = centre_spectrum, .variant = true},
    {"rot90", "self, k=1, dims?", .lower = rotate_quarters},
    {"kron", "*self, *other", .binary = kronecker_product},
    {"pixel_shuffle", "self, factor|upscale_factor", .lower = shuffle_pixels, .variant = true},
    {"pixel_unshuffle", "self, factor|downscale_factor", .lower = shuffle_pixels},
    {"channel_shuffle native_channel_shuffle", "self, groups", .lower = shuffle_channels},

    {"pad", "self, pad, mode=constant, value=0", .lower = pad},
    {"constant_pad_nd", "self, pad, value=0", .lower = pad, .variant = CONSTANT_BORDER},
    {"reflection_pad1d reflection_pad2d reflection_pad3d", "self, pad|padding", .lower = pad,
     .variant = FR_BORDER_REFLECT},
    {"replication_pad1d replication_pad2d replication_pad3d", "self, pad|padding", .lower = pad,
     .variant = FR_BORDER_REPEAT},
    {"_pad_circular", "self, pad", .lower = pad, .variant = FR_BORDER_WRAP},

    {"tril", "self, diagonal=0", .lower = triangle},
    {"triu", "self, diagonal=0", .lower = triangle, .variant = true},
    {"diag_embed", "self, offset=0, dim1=-2, dim2=-1", .lower = embed_diagonal},
    {"fill_diagonal", "self, fill_value, wrap?", .lower = fill_diagonal},
    {"diag", "self, diagonal=0", .lower = diag},
    {"diagflat", "self, diagonal|offset=0", .lower = diag, .variant = true},
    {0},
};
