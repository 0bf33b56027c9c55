// views.c: the shape and the index map of each.
#include "ops/views.h"

fr_value fr_span(fr_builder *b, fr_value x, int axis, fr_expr start, fr_expr count) {
  return fr_slice(b, x, axis, start, count, fr_size(b, 1));
}

fr_value fr_pick(fr_builder *b, fr_value x, int axis, fr_expr index) {
  return fr_drop_axes(b, fr_span(b, x, axis, index, fr_size(b, 1)), fr_only_axis(axis));
}

// A bound of a slice, counted from the start and clamped to [low, high].
static fr_expr clamp_bound(fr_expr bound, fr_expr size, fr_expr low, fr_expr high) {
  if (bound->low >= FR_MAX_SIZE) return high;
  if (bound->high < -FR_MAX_SIZE) return fr_least(low, high);

  fr_expr from_start = fr_choose(fr_nonneg(bound), bound, fr_plus(bound, size));
  return fr_least(fr_greatest(from_start, low), high);
}

fr_value fr_slice_between(fr_builder *b, fr_value x, int axis, fr_expr start, fr_expr end,
                          fr_expr step) {
  fr_expr size = fr_dim(b, x, axis), zero = fr_size(b, 0);
  fr_require(b, fr_unless(fr_equal(step, 0)), "a step is 0", NULL, NULL);
  if (b->status != FR_OK) return b->poison;
  step = fr_least(fr_greatest(step, -FR_MAX_SIZE), FR_MAX_SIZE);
  fr_expr is_backward = fr_unless(fr_nonneg(step));
  fr_expr high = fr_minus(size, is_backward);
  fr_expr first = clamp_bound(start, size, zero, high);
  fr_expr stop = clamp_bound(end, size, fr_times(is_backward, -1), high);
  fr_expr ahead = fr_minus(stop, first);
  fr_expr distance = fr_greatest(fr_choose(is_backward, fr_times(ahead, -1), ahead), 0);
  fr_expr stride = fr_greatest(fr_greatest(step, fr_times(step, -1)), 1);
  return fr_slice(b, x, axis, first, fr_checked_size(b, fr_over_up(distance, stride)), step);
}

fr_value fr_flip(fr_builder *b, fr_value x, int axis) {
  fr_expr size = fr_dim(b, x, axis);
  return fr_slice(b, x, axis, fr_minus(size, 1), size, fr_size(b, -1));
}

fr_value fr_transpose_matrices(fr_builder *b, fr_value x) { return fr_move_axis(b, x, -1, -2); }

fr_value fr_diagonal(fr_builder *b, fr_value x, int rows, int columns, fr_expr offset) {
  if (rows == columns) fr_reject(b, FR_INVALID, "a diagonal needs two different axes");
  if (!fr_need_rank(b, x, 2, FR_MAX_RANK, "the input")) return b->poison;
  fr_shape shape = {0};
  fr_expr map[FR_MAX_RANK];
  for (int k = 0; k < x->shape.rank; k++) {
    if (k == rows || k == columns) continue;
    map[k] = fr_axis(shape.rank, x->shape.dim[k]);
    fr_add_dim(b, &shape, x->shape.dim[k]);
  }
  fr_expr top = fr_greatest(fr_times(offset, -1), 0), left = fr_greatest(offset, 0);
  fr_expr height = fr_minus(x->shape.dim[rows], top), width = fr_minus(x->shape.dim[columns], left);
  fr_expr length = fr_greatest(fr_least(height, width), 0);
  map[rows] = fr_plus(top, fr_axis(shape.rank, length));
  map[columns] = fr_plus(left, fr_axis(shape.rank, length));
  fr_add_dim(b, &shape, length);
  return fr_view(b, x, &shape, map);
}

fr_value fr_tile(fr_builder *b, fr_value x, const fr_expr *repeats) {
  fr_shape shape = x->shape;
  fr_expr map[FR_MAX_RANK];
  for (int k = 0; k < shape.rank; k++) {
    fr_expr size = x->shape.dim[k];
    shape.dim[k] = fr_checked_size(b, fr_times(size, fr_checked_size(b, repeats[k])));
    map[k] = fr_modulo(fr_axis(k, shape.dim[k]), size);
  }
  return fr_view(b, x, &shape, map);
}

fr_value fr_repeat_each(fr_builder *b, fr_value x, int axis, fr_expr repeats) {
  if (b->status != FR_OK) return b->poison;
  fr_shape shape = x->shape;
  fr_expr map[FR_MAX_RANK];
  shape.dim[axis] = fr_checked_size(b, fr_times(shape.dim[axis], repeats));
  fr_identity_index(&shape, map);
  map[axis] = fr_over(map[axis], repeats);
  return fr_view(b, x, &shape, map);
}

// The position in [0, size) that stands for one that may lie outside.
static fr_expr fold_position(fr_expr position, fr_expr size, fr_border border) {
  fr_expr last = fr_minus(size, 1);
  if (border == FR_BORDER_WRAP) return fr_modulo(position, size);
  if (border == FR_BORDER_REFLECT) {
    fr_expr period = fr_greatest(fr_times(last, 2), 1);
    // One reflection at each end needs no division.
    fr_expr unsigned_position = fr_greatest(position, fr_times(position, -1));
    bool is_near = unsigned_position->high <= period->low;
    fr_expr phase = is_near ? unsigned_position : fr_modulo(position, period);
    position = fr_least(phase, fr_minus(period, phase));
  }
  return fr_least(fr_greatest(position, 0), last);
}

fr_value fr_extend(fr_builder *b, fr_value x, const fr_expr *before, const fr_expr *after,
                   fr_border border) {
  int rank = x->shape.rank;
  for (int k = 0; k < rank; k++) {
    fr_expr start = fr_times(fr_least(before[k], 0), -1);
    fr_expr end = fr_plus(fr_dim(b, x, k), fr_least(after[k], 0));
    x = fr_span(b, x, k, start, fr_checked_size(b, fr_minus(end, start)));
  }
  fr_shape shape = x->shape;
  fr_expr map[FR_MAX_RANK];
  for (int k = 0; k < shape.rank; k++) {
    fr_expr size = x->shape.dim[k], ahead = fr_greatest(before[k], 0);
    fr_expr added = fr_plus(ahead, fr_greatest(after[k], 0));
    fr_require(b, fr_greatest(fr_at_least(size, 1), fr_equal(added, 0)),
               "an empty axis has no elements to pad with", NULL, NULL);
    shape.dim[k] = fr_checked_size(b, fr_plus(size, added));
    map[k] = fr_axis(k, shape.dim[k]);
    if (!fr_is(added, 0)) map[k] = fold_position(fr_minus(map[k], ahead), size, border);
  }
  return fr_view(b, x, &shape, map);
}

// The axes of an image whose blocks are taken apart are n, c, h, y, w, x, where y and x are the
// position in a block. These give their order in the deep form, and the way back.
static const int to_deep[][6] = {
    [FR_BLOCK_THEN_CHANNEL] = {0, 3, 5, 1, 2, 4}, [FR_CHANNEL_THEN_BLOCK] = {0, 1, 3, 5, 2, 4}};
static const int from_deep[][6] = {
    [FR_BLOCK_THEN_CHANNEL] = {0, 3, 4, 1, 5, 2}, [FR_CHANNEL_THEN_BLOCK] = {0, 1, 4, 2, 5, 3}};

static bool check_blocks(fr_builder *b, fr_value x, fr_expr block) {
  fr_require(b, fr_at_least(fr_checked_size(b, block), 1), "the block size is 0", NULL, NULL);
  return fr_need_rank(b, x, 4, 4, "the input");
}

fr_value fr_depth_to_space(fr_builder *b, fr_value x, fr_expr block, fr_block_order order) {
  if (!check_blocks(b, x, block)) return b->poison;
  const fr_expr *dim = x->shape.dim;
  fr_expr channels = fr_over(fr_over(dim[1], block), block);
  fr_shape apart = {6, {dim[0], block, block, block, dim[2], dim[3]}};
  apart.dim[order == FR_BLOCK_THEN_CHANNEL ? 3 : 1] = channels;
  fr_value blocks = fr_transpose(b, fr_reshape(b, x, &apart), from_deep[order]);
  return fr_merge_axes(b, fr_merge_axes(b, blocks, 4, 6), 2, 4);
}

fr_value fr_space_to_depth(fr_builder *b, fr_value x, fr_expr block, fr_block_order order) {
  if (!check_blocks(b, x, block)) return b->poison;
  const fr_expr *dim = x->shape.dim;
  fr_expr height = fr_over(dim[2], block), width = fr_over(dim[3], block);
  fr_shape apart = {6, {dim[0], dim[1], height, block, width, block}};
  return fr_merge_axes(b, fr_transpose(b, fr_reshape(b, x, &apart), to_deep[order]), 1, 4);
}
