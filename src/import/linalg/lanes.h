// lanes.h: runs a body that is written for scalars on all points of a space at once. Each of its
// values is then a tensor of the space's shape, or of rank 0 if it is the same at every point.
#ifndef FR_IMPORT_LINALG_LANES_H
#define FR_IMPORT_LINALG_LANES_H

#include "import/linalg/operands.h"

typedef struct {
  fr_shape space;
  fr_expr index[FR_MAX_RANK]; // what linalg.index gives: formulas over the space
  fr_value mask;              // the points that take the present branch, or NULL for all
} fr_lanes;

// Every point of a space, each with its own index.
fr_lanes fr_all_lanes(const fr_shape *space);
// The lanes of the body being run, or NULL outside any.
const fr_lanes *fr_present_lanes(const fr_mlir_importer *m);
// Makes these the present lanes, and returns those before. Either may be NULL.
const fr_lanes *fr_switch_lanes(fr_mlir_importer *m, const fr_lanes *lanes);

// x at the points that take the present branch, and at the others a number that cannot fail.
fr_value fr_where_active(fr_mlir_importer *m, fr_value x, int64_t harmless);

// Runs a region on these lanes, which may be NULL. Returns the `result_count` operands of its
// terminator, which are poison after a failure.
fr_value *fr_run_body(fr_mlir_importer *m, const fr_mlir_op *op, int region, const fr_lanes *lanes,
                      const fr_value *arguments, int argument_count, int result_count);

#endif
