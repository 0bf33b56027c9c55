// staging.h: copies a piece of a product's operand into its tile, by way of registers. The loads
// come apart from the stores, so that other work can go on while they are under way.
#ifndef FR_KERNEL_GPU_STAGING_H
#define FR_KERNEL_GPU_STAGING_H

#include "kernel/gpu/tiling.h"

// How the last two axes of an operand are best read.
typedef struct {
  fr_value value;
  int line_axis, depth_axis;
  bool lies_along_depth; // else along the lines
  int width;             // of the vectors that its memory allows in that direction
} fr_factor;

// `dtype` is what the elements are wanted as. The value's own conversion to that is left out.
fr_factor fr_study_factor(const fr_reader *r, fr_value x, bool is_depth_last, fr_dtype dtype);

typedef struct {
  fr_reader *r;
  const fr_tiling *tiling;
  fr_side side;
  fr_factor factor;
  // Each thread takes `turns` patches of `span` lines and `run` elements of the depth.
  int turns, span, run, width;
  const fr_buffer *held;
} fr_staging;

// This emits nothing.
fr_staging fr_plan_staging(fr_reader *r, const fr_tiling *t, fr_side side, fr_factor factor);
int fr_staging_registers(const fr_staging *s);

// Loads the piece that starts at `index` of the operand, which must not be empty.
void fr_fetch_piece(fr_staging *s, const fr_expr *index);
// Stores it at `depth` in a stage of the tile, with zeros for what lies past the operand's depth.
// `start` is where along that depth the piece starts.
void fr_put_piece(fr_staging *s, fr_expr start, const fr_buffer *tile, fr_expr stage,
                  fr_expr depth);

#endif
