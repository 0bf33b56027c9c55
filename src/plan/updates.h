// updates.h: finds the values that can be computed straight into the memory of a tied parameter, so
// that a step which changes a row of a cache touches only that row.
#ifndef FR_PLAN_UPDATES_H
#define FR_PLAN_UPDATES_H

#include "graph/graph.h"

// Maps each such value to its parameter in `homes`. The scatters among them that find their first
// operand there already go into `in_place` too. A result of control flow or a loop's parameter that
// is among them needs no copy. The values that are keys of `taken` are left alone.
void fr_find_updates(const fr_program *program, const fr_function *function, const bool *is_stored,
                     const fr_map *taken, fr_map *homes, fr_map *in_place);

#endif
