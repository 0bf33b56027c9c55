// sequence.h: sequences of tensors, which exist only while a graph is built. One whose items can be
// told apart at compile time is a plain list, and costs nothing. Any other is one tensor that
// stacks its items, each padded to the greatest sizes. A negative position counts from the end.
#ifndef FR_OPS_SEQUENCE_H
#define FR_OPS_SEQUENCE_H

#include "ops/shapes.h"

// Zero it for an empty list.
typedef struct {
  const fr_value *items;
  int count;
  fr_value stack; // [length, greatest sizes...], or NULL for a list
  fr_axes ragged; // the axes along which an item may be shorter than that
  fr_value sizes; // of the items, as i64 [length, rank]; NULL if no axis is ragged
} fr_sequence;

fr_expr fr_sequence_length(fr_builder *b, const fr_sequence *s);
fr_value fr_sequence_at(fr_builder *b, const fr_sequence *s, fr_expr position);
fr_sequence fr_sequence_insert(fr_builder *b, const fr_sequence *s, fr_expr position, fr_value x);
fr_sequence fr_sequence_erase(fr_builder *b, const fr_sequence *s, fr_expr position);

// The same items as a stack, whose ragged axes include these. An empty list stays as it is.
fr_sequence fr_stack_sequence(fr_builder *b, const fr_sequence *s, fr_axes ragged);

// Cuts x along an axis. `sizes` has the size of each part, or is one size for all but the last.
fr_sequence fr_cut(fr_builder *b, fr_value x, int axis, fr_value sizes);
// Joins the items along one of their axes, or along a new one.
fr_value fr_join(fr_builder *b, const fr_sequence *s, int64_t axis, bool is_new_axis);

#endif
