// tiling.h: a block of a matrix product, which one workgroup sums in registers from tiles of its
// operands in shared memory. The workgroup's groups of lanes each take a part of the block, in
// steps of the matrix unit's size. Without a matrix unit, 8 x 8 threads act as one.
//
// The order of the depth, and of a block's columns, need not be the one that the unit believes in.
// So each lane reads 16 adjacent bytes of the depth at a time, and ends with adjacent columns.
#ifndef FR_KERNEL_GPU_TILING_H
#define FR_KERNEL_GPU_TILING_H

#include "kernel/gpu/threads.h"

// The operands. A line of the left one is a row of the block, and of the right one a column.
typedef enum { FR_LEFT, FR_RIGHT } fr_side;

typedef struct {
  fr_matrix_unit unit; // without a name, it is made of multiply-adds
  int lanes;           // in a group
  int groups[2];       // by side
  int tiles[2];        // of the unit's size, in each group
  fr_expr thread;      // once the threads are open
} fr_tiling;

// One group with one tile. `unit` may be NULL, and the sums and operands are then of `dtype`.
fr_tiling fr_least_tiling(const fr_gpu *gpu, const fr_matrix_unit *unit, fr_dtype dtype);
int fr_tiling_threads(const fr_tiling *t);
// In the whole block.
int fr_tiling_lines(const fr_tiling *t, fr_side side);
// How much of the depth is copied into a tile at a time.
int fr_tiling_depth(const fr_tiling *t);
// How many elements of an operand go in one access.
int fr_tiling_vector(const fr_tiling *t);
// The registers that a thread needs for its sums, and for the operands of a step.
int fr_sum_registers(const fr_tiling *t);
int fr_operand_registers(const fr_tiling *t);

// ---- A thread's sums: for each of its group's tiles down, some rows, each with the same columns.

const fr_buffer *fr_start_sums(fr_gen *g, const fr_tiling *t);
int fr_rows_in_tile(const fr_tiling *t);
int fr_own_columns(const fr_tiling *t);
// The threads that hold the same rows, if the tiling has one group across.
fr_team fr_row_team(const fr_tiling *t);
// Where one of the thread's rows, and its first column, lie in the block.
fr_expr fr_row_in_block(const fr_tiling *t, fr_expr tile, fr_expr row);
fr_expr fr_first_column(const fr_tiling *t);

typedef struct {
  fr_expr at[4];
} fr_tile_index;

fr_tile_index fr_sum_index(const fr_tiling *t, fr_expr tile, fr_expr row, fr_expr column);

// Gives the group's anchor the sums, and stores the block of the result that starts at `index`.
void fr_store_block(fr_reader *r, const fr_tiling *t, const fr_buffer *sums, const fr_buffer *out,
                    const fr_expr *index);

// ---- Tiles in shared memory. Each has `stages` copies, so one can be filled while another is
// read.

int64_t fr_tile_bytes(const fr_tiling *t, fr_side side, int64_t depth);
const fr_buffer *fr_declare_tile(fr_gen *g, const fr_tiling *t, fr_side side, int64_t depth,
                                 int stages);
// A slot holds one line. The left operand's are in order, and these two give the right one's.
fr_tile_index fr_slot_index(const fr_buffer *tile, fr_expr stage, fr_expr slot, fr_expr depth);
fr_expr fr_slot_of_column(const fr_tiling *t, fr_expr column);
fr_expr fr_column_in_slot(const fr_tiling *t, fr_expr slot);

// Adds the product of one stage of the two tiles to the sums.
void fr_multiply_tiles(fr_gen *g, const fr_tiling *t, const fr_buffer *const tiles[2],
                       fr_expr stage, const fr_buffer *sums);

#endif
