// boxes.h: the sets of elements that parts of a kernel write. Boxes are only ever joined where they
// touch exactly, so a box also says that each of its elements is written once.
#ifndef FR_KERNEL_BOXES_H
#define FR_KERNEL_BOXES_H

#include "graph/prove.h"
#include "kernel/ir.h"

// The indices from `low` up to but without `high`, which is never less.
typedef struct {
  const fr_buffer *buffer;
  fr_expr low[FR_MAX_RANK], high[FR_MAX_RANK];
} fr_box;

typedef FR_VEC(fr_box) fr_boxes;

fr_box fr_box_of_element(const fr_access *access);
bool fr_box_holds(const fr_facts *facts, const fr_box *box, const fr_expr *index);

// Adds a box, joined with those that it continues.
void fr_add_box(const fr_facts *facts, fr_boxes *boxes, fr_box box);

typedef enum {
  FR_SWEEP_TILES,    // the box is now the union over all values of the variable
  FR_SWEEP_REPEATS,  // the box does not move
  FR_SWEEP_OVERLAPS, // or might
  FR_SWEEP_SKIPS,    // or might
} fr_sweep_result;

// Follows a box as a loop's variable runs. `facts` are those that hold outside the loop.
fr_sweep_result fr_sweep_box(const fr_facts *facts, fr_box *box, fr_expr variable);

#endif
