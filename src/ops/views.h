// views.h: ops that pick, repeat or reorder elements by a formula of the index. Each is one view.
#ifndef FR_OPS_VIEWS_H
#define FR_OPS_VIEWS_H

#include "ops/shapes.h"

// x[..., index, ...], without that axis.
fr_value fr_pick(fr_builder *b, fr_value x, int axis, fr_expr index);
// x[..., start : start + count, ...]
fr_value fr_span(fr_builder *b, fr_value x, int axis, fr_expr start, fr_expr count);
// x[..., start : end : step, ...]. A negative bound counts from the end, and both are clamped.
fr_value fr_slice_between(fr_builder *b, fr_value x, int axis, fr_expr start, fr_expr end,
                          fr_expr step);
fr_value fr_flip(fr_builder *b, fr_value x, int axis);
// Swaps the last two axes.
fr_value fr_transpose_matrices(fr_builder *b, fr_value x);
// Two axes give way to a last one that runs along a diagonal, `offset` columns to the right of the
// main one.
fr_value fr_diagonal(fr_builder *b, fr_value x, int rows, int columns, fr_expr offset);
// Repeats the whole of x, repeats[k] times along axis k.
fr_value fr_tile(fr_builder *b, fr_value x, const fr_expr *repeats);
// Repeats each element along one axis.
fr_value fr_repeat_each(fr_builder *b, fr_value x, int axis, fr_expr repeats);

typedef enum {
  FR_BORDER_REFLECT, // c b | a b c | b a
  FR_BORDER_REPEAT,  // a a | a b c | c c
  FR_BORDER_WRAP,    // b c | a b c | a b
} fr_border;

// Pads with elements of x itself. A negative count cuts, before anything is added.
fr_value fr_extend(fr_builder *b, fr_value x, const fr_expr *before, const fr_expr *after,
                   fr_border border);

// Where the position in a block stands in the channel's number.
typedef enum { FR_BLOCK_THEN_CHANNEL, FR_CHANNEL_THEN_BLOCK } fr_block_order;

// [n, c * block * block, h, w] to [n, c, h * block, w * block], and back.
fr_value fr_depth_to_space(fr_builder *b, fr_value x, fr_expr block, fr_block_order order);
fr_value fr_space_to_depth(fr_builder *b, fr_value x, fr_expr block, fr_block_order order);

#endif
