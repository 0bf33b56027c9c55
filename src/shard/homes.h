// homes.h: decides which rank computes each value of a function.
#ifndef FR_SHARD_HOMES_H
#define FR_SHARD_HOMES_H

#include "graph/graph.h"

enum { FR_ANY_RANK = -1 }; // whichever needs the value computes it

// Calls `visit` on each value of the function's body that a node of that body reads, from inside
// its regions too.
void fr_visit_reads(fr_value node, void (*visit)(fr_value x, void *state), void *state);

// Sets homes[id] for each node of the function's body.
void fr_find_homes(const fr_function *function, int ranks, int *homes);

#endif
