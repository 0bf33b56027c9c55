// walk.h: walks the nodes of an ONNX model, and hands each to the table as a call.
#ifndef FR_IMPORT_ONNX_WALK_H
#define FR_IMPORT_ONNX_WALK_H

#include "formats/onnx.h"
#include "import/call.h"
#include "import/outside.h"

// Start with the first four fields set and the rest zero.
typedef struct {
  fr_builder *b;
  const fr_onnx_model *model;
  fr_outside_weights *outside;
  fr_problems problems;
  fr_map functions; // by domain, name and overload
  fr_map orders;    // of each graph's nodes
  int depth;        // of bodies and calls
  int op_count;
  const char *passed_limit; // why the walk was given up, or NULL
  // For ranks that depend on a condition:
  const struct fr_onnx_assumption *assumptions;
  const fr_source_op *undecided_op;
  int fork_count, doubling_count;
} fr_onnx_importer;

// Builds the model's graph on an argument for each of its inputs, with local functions inlined.
// A result is poison where a problem was filed.
void fr_walk_onnx_model(fr_onnx_importer *importer, const fr_argument *arguments,
                        fr_argument *results);

#endif
