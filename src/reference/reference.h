// reference.h: runs a graph with the simplest loops. It is the oracle that compiled code is judged
// against: sums are kept in f64 (or wrap, for integers), each op rounds to its own type, and
// functions come from libm.
#ifndef FR_REFERENCE_REFERENCE_H
#define FR_REFERENCE_REFERENCE_H

#include "graph/graph.h"

// An fr_folder. `node` need not be in a region yet.
bool fr_reference_fold(fr_arena *arena, fr_value node, void *out);

// Runs a function on inputs that match its signature. The shapes and data of `results` come from
// `arena`. A failed guard, a bad index or an integer division by zero is FR_INVALID, reported at
// the place of the node's source op; a tensor too large to hold is FR_NO_MEMORY.
fr_status fr_reference_run(const fr_program *program, size_t function, const fr_tensor *inputs,
                           fr_tensor *results, fr_arena *arena, fr_report *report);

#endif
