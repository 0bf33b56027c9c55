// slots.h: finds the values that can be computed straight into their place in a concatenation, and
// read from there, so that joining them copies nothing.
#ifndef FR_PLAN_SLOTS_H
#define FR_PLAN_SLOTS_H

#include "kernel/kernel.h"

// A place inside the memory of a concatenation, which is itself dense.
typedef struct {
  fr_value host;
  fr_expr start; // in elements
  fr_layout layout;
  // The concatenation that asked for it, which may lie in the host in turn, and the piece's number.
  fr_value concat;
  int piece;
} fr_slot;

// Adds an fr_slot * to `slots` for each such value of a region, but not of the regions inside it.
// Each starts on a multiple of `alignment` bytes.
void fr_find_slots(fr_arena *arena, const fr_region *region, const bool *is_stored, int alignment,
                   fr_map *slots);
// The place of a piece that starts at `start` along the axis, for a value of the piece's own shape.
fr_slot fr_slot_in(const fr_map *slots, fr_value concat, fr_expr start);

#endif
