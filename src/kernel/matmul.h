// matmul.h: what the schedules of a matrix product share. The left operand is read in place through
// its view, which is how a convolution needs no buffer of patches. The right one comes in panels.
//
// A tile that hangs over the last row repeats that row, and the last panel is padded, so there is
// one tile's code for every size; only the epilogue knows of the edges.
#ifndef FR_KERNEL_MATMUL_H
#define FR_KERNEL_MATMUL_H

#include "graph/packed.h"
#include "kernel/tile.h"

typedef struct {
  fr_reader *r;
  fr_gen *g;
  fr_value node;
  const fr_buffer *out;
  int batch_rank;
  int64_t width; // of a panel
  fr_expr rows, columns, depth, panel_count;
  fr_expr run; // the left operand's address is even within runs of the depth of this length
  // The operands whose words are taken whole; `words` is NULL for others. If the left is one, so is
  // the right, and the sums within a block are integers.
  fr_packed left, right;
  fr_product product; // its state is this very struct

  // The present tile. One that is wider than a panel goes on `spacing` panels further.
  fr_expr index[FR_MAX_RANK + 1]; // starts with the batch
  fr_expr row, panel;
  int64_t spacing;
  fr_range pass;            // the part of the depth that it sums over
  const fr_buffer *widened; // if set, holds that part of its panel, unpacked
} fr_matmul_gen;

// Declares the result and opens the tasks of the batch. The caller sets the tile.
void fr_start_matmul(fr_reader *r, fr_matmul_gen *m);
// The operands of a group's matmul whose words it can take whole.
void fr_find_packed_operands(const fr_group *group, fr_packed *left, fr_packed *right);

// Indices of the operands for the present tile, each valid until the next.
const fr_expr *fr_left_index(fr_matmul_gen *m, int row, fr_expr depth);
const fr_expr *fr_right_index(fr_matmul_gen *m, fr_expr depth, fr_expr column);

// Sums the present tile over its pass.
void fr_gen_matmul_tile(fr_matmul_gen *m, fr_sums sums);
// Finishes the elements of the result whose sums start at `sums`.
void fr_gen_epilogue(fr_matmul_gen *m, fr_sums sums, fr_range rows, fr_range columns);

// ---- Packed operands

// Room for `steps` of a panel as a tile of many rows wants them, or NULL if they are so already.
const fr_buffer *fr_declare_widened(fr_matmul_gen *m, int64_t steps);
// Fills `m->widened` from the present panel and pass.
void fr_gen_widening(fr_matmul_gen *m);
// A tile that sums block by block, and scales each block's sum.
void fr_gen_block_tile(fr_matmul_gen *m, fr_sums sums);

// ---- Schedules

// For a few rows, which wait for memory.
void fr_generate_streams(fr_reader *r);

#endif
