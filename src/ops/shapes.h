// shapes.h: ops that give a tensor another shape and keep the order of its elements, and the
// arithmetic on sizes and axes that goes with them.
// Throughout src/ops an `int` axis is in range already, and an op called on a failed builder, or
// with operands that do not fit, leaves the builder failed.
#ifndef FR_OPS_SHAPES_H
#define FR_OPS_SHAPES_H

#include "graph/builder.h"

// Sizes or axes, each of which may be known only when the model runs.
typedef struct {
  const fr_expr *at;
  int count;
} fr_sizes;

// ---- Checks

// Returns whether the builder is still without a failure. `role` names x in the message.
bool fr_need_rank(fr_builder *b, fr_value x, int least, int most, const char *role);
bool fr_need_float(fr_builder *b, fr_value x);
// Fails the call unless every element of a bool tensor holds.
void fr_require_all(fr_builder *b, fr_value holds, const char *message);
// `size`, which must turn out to lie in [0, FR_MAX_SIZE], in a form whose bounds say so.
fr_expr fr_checked_size(fr_builder *b, fr_expr size);
fr_shape fr_shape_of_sizes(fr_builder *b, fr_sizes sizes);
// The one element of x, rounded toward zero.
fr_expr fr_scalar_as_size(fr_builder *b, fr_value x);
// Whether an expression depends on the elements of a tensor, and not only on sizes.
bool fr_depends_on_data(fr_expr e);
// The axes whose sizes use a symbol that was made since the pool had this count.
fr_axes fr_axes_sized_since(const fr_shape *shape, int first_id);

// ---- Lists of axes

// Axes [first, end).
static inline fr_axes fr_axis_range(int first, int end) {
  return end > first ? fr_only_axis(end) - fr_only_axis(first) : 0;
}
// 0, 1, ..., count - 1.
fr_sizes fr_first_axes(fr_builder *b, int count);
// Counts negative axes from the end, and requires them to be in range and all different.
fr_sizes fr_normal_axes(fr_builder *b, fr_sizes axes, int rank);
// The condition that `axis` is among `axes`.
fr_expr fr_lists_axis(fr_builder *b, fr_sizes axes, int axis);
// values[j] where axes[j] is `axis`, or `fallback` if there is no such j. A value far past
// FR_MAX_SIZE may come back as one that is less far past it.
fr_expr fr_entry_for_axis(fr_sizes axes, const fr_expr *values, int axis, fr_expr fallback);
// Returns false if only the run can tell which axes these are.
bool fr_known_axes(fr_sizes axes, fr_axes *set);

// ---- Shapes

// Adds axes [first, end) of `from` at the end of `shape`.
void fr_add_dims(fr_builder *b, fr_shape *shape, const fr_shape *from, int first, int end);
// A shape of this rank whose sizes are 1, but for `size` at `axis`.
fr_shape fr_line_shape(fr_builder *b, int rank, int axis, fr_expr size);
// The i64 numbers 0, 1, ..., count - 1, in the shape of such a line.
fr_value fr_positions(fr_builder *b, int rank, int axis, fr_expr count);

// ---- Reshapes

// Of a tensor with one element.
fr_value fr_as_scalar(fr_builder *b, fr_value x);
// All of x's elements as a line; see fr_line_shape.
fr_value fr_as_line(fr_builder *b, fr_value x, int rank, int axis);
fr_value fr_insert_axis(fr_builder *b, fr_value x, int axis);
// Each of `axes` has size 1.
fr_value fr_drop_axes(fr_builder *b, fr_value x, fr_axes axes);
// One axis becomes two: `outer`, and what that leaves.
fr_value fr_split_axis(fr_builder *b, fr_value x, int axis, fr_expr outer);
// Axes [first, end) become one.
fr_value fr_merge_axes(fr_builder *b, fr_value x, int first, int end);
// `axes` come from fr_normal_axes, for the rank of x and of the result in turn.
fr_value fr_squeeze(fr_builder *b, fr_value x, fr_sizes axes);
fr_value fr_unsqueeze(fr_builder *b, fr_value x, fr_sizes axes);
// One of the sizes may be -1, and is then whatever the others leave.
fr_value fr_reshape_inferring(fr_builder *b, fr_value x, fr_sizes sizes);

#endif
