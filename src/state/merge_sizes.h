// merge_sizes.h: rebuilds a program with one symbol in place of others that are known to equal it.
#ifndef FR_STATE_MERGE_SIZES_H
#define FR_STATE_MERGE_SIZES_H

#include "graph/graph.h"

// Each function has a map in `merged`, from symbols of its inputs to others. Gives `program` itself
// if the builder, which then knows more, rejects a part of it that may never run.
const fr_program *fr_merge_sizes(const fr_program *program, const fr_map *merged);

#endif
