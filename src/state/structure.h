// structure.h: keeps a function's record of how its ports nest true, when some become state.
#ifndef FR_STATE_STRUCTURE_H
#define FR_STATE_STRUCTURE_H

#include "state/pairs.h"

// The structure without the pairs' inputs and results, or the containers that held only those. A
// tuple of results that is left with one item gives way to that. `structure` may be NULL.
const char *fr_structure_without(fr_arena *arena, const char *structure, const fr_pairs *pairs);

#endif
