// sort.h: stable sorting along an axis, in time that grows as n log^2 n.
#ifndef FR_OPS_SORT_H
#define FR_OPS_SORT_H

#include "ops/shapes.h"

typedef struct {
  const fr_value *keys; // of one shape
  int key_count;
  // Where the elements `left` belong before the elements `right`, as a bool tensor. Each list has a
  // tensor for each key. Elements for which it gives the same answer both ways round are equal.
  fr_value (*precedes)(fr_builder *b, void *state, const fr_value *left, const fr_value *right);
  void *state;
} fr_ordering;

// For each place along the axis, the i64 position of the element that sorting puts there.
fr_value fr_sorted_positions(fr_builder *b, const fr_ordering *ordering, int axis);

#endif
