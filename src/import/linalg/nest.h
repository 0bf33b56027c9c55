// nest.h: the loop nest of a linalg op. Its loops span a space, and each operand has a map from a
// point of that space to one of its elements. So an operand is read as a view.
#ifndef FR_IMPORT_LINALG_NEST_H
#define FR_IMPORT_LINALG_NEST_H

#include "import/linalg/lanes.h"

// A tensor with a formula of the loops for each of its axes.
typedef struct {
  fr_value tensor;
  fr_expr map[FR_MAX_RANK];
} fr_mapped;

// Loop number `loop`, for use in maps. Unlike the index of an axis it remains when the loop has one
// step, so the form of an op does not depend on its sizes.
fr_expr fr_loop_variable(fr_builder *b, int loop);
fr_axes fr_loops_of(const fr_mapped *x);
// x with loops 0, 1... along its axes, leaving out those in `skipped`.
fr_mapped fr_along_loops(fr_builder *b, fr_value x, fr_axes skipped);
// The op's operands, with the maps in its attribute `indexing_maps`. Sets the number of loops.
fr_mapped *fr_mapped_operands(fr_mlir_importer *m, const fr_mlir_op *op, int *loop_count);

// The whole space. Each loop is as long as the axes that it alone indexes, which must agree.
// Returns false after a failure.
bool fr_span_loops(fr_builder *b, const fr_mapped *operands, int count, int loop_count,
                   fr_lanes *lanes);
// The same lanes with some loops stopped at their first step.
fr_lanes fr_without_loops(fr_builder *b, const fr_lanes *lanes, fr_axes loops);

// The element of x at each point. A scalar stays one.
fr_value fr_read_mapped(fr_builder *b, const fr_lanes *lanes, const fr_mapped *x);
// Whether each axis of x has a loop of its own, or has size 1.
bool fr_is_plainly_mapped(const fr_mapped *x);
// The loops of more than one step that the map of x lacks.
fr_axes fr_missing_loops(const fr_lanes *lanes, const fr_mapped *x);
// x after each point has written its value to it, in the order of the loops.
fr_value fr_write_mapped(fr_builder *b, const fr_lanes *lanes, const fr_mapped *x, fr_value values);

// A view of x with one axis for each group of loops. The groups hold every loop of its map.
fr_value fr_group_loops(fr_builder *b, const fr_shape *space, const fr_mapped *x,
                        const fr_axes *groups, int count);
// The way back: a view in the shape of the space, with size 1 for the loops that are in no group.
fr_value fr_ungroup_loops(fr_builder *b, const fr_shape *space, fr_value x, const fr_axes *groups,
                          int count);

#endif
