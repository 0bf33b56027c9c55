// tile.h: the register tile that matmul, convolution and attention share. For each step along the
// depth it loads one row of the right operand, and adds its product with each of a few elements of
// the left to sums that stay in registers.
#ifndef FR_KERNEL_TILE_H
#define FR_KERNEL_TILE_H

#include "kernel/loops.h"

enum { FR_TILE_UNROLL = 4 };

// Where a tile's operands come from. Each function gets `state`.
typedef struct {
  fr_tile tile;
  void *state;
  fr_reg (*left)(void *state, int row, fr_expr depth);
  fr_reg (*right)(void *state, fr_expr depth, fr_expr column);
  // May be NULL. Called before each few steps, with the first of them and their number.
  void (*prefetch)(void *state, fr_expr depth, int steps);
  fr_dot dot;
} fr_product;

// The sums of a tile, which rest in a scratch matrix from `row` and `column` on.
typedef struct {
  const fr_buffer *matrix;
  fr_expr row, column;
  bool continues; // start from what the matrix holds, not from zero
  fr_expr layer;  // if set, the matrix is this one of several: [rows, layers, columns]
} fr_sums;

// The index into the matrix of the sum that is so far into the tile.
void fr_place_of_sum(fr_sums sums, fr_expr row, fr_expr column, fr_expr *index);

// Sums over `runs` runs of `depth.count` steps each. Run i starts at depth.start + i * depth.count.
void fr_gen_tile(fr_gen *g, const fr_product *product, fr_sums sums, fr_expr runs, fr_range depth);

// While `tiles` tiles go over one panel, each fetches its share of the one at `next` from memory.
// Together they have done `steps_done` steps, and this is for the next `steps`.
void fr_prefetch_share(const fr_reader *r, fr_value panels, const fr_expr *next, int64_t tiles,
                       fr_expr steps_done, int steps);

// A matrix in scratch, all zeros if `is_cleared`. It must be declared inside the tasks' loops.
const fr_buffer *fr_gen_matrix(fr_gen *g, fr_dtype dtype, int64_t rows, int64_t columns, int lanes,
                               bool is_cleared);

#endif
