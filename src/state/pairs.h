// pairs.h: finds the inputs that the `state` option names, each with the result that is to replace
// it at the next call.
#ifndef FR_STATE_PAIRS_H
#define FR_STATE_PAIRS_H

#include "graph/graph.h"

// Each '*' stands for any text: in `inputs` it matches that, and in `results` it repeats it.
typedef struct {
  const char *inputs;
  const char *results; // if NULL, an input's result is the one that is an update of it
} fr_state_pattern;

typedef struct {
  int input, result;
  int axis; // along which it grows, or -1
  // The nodes that lead from the input to the result, last first, if each only adds to or writes
  // over the one before. Otherwise there are none.
  fr_values updates;
} fr_pair;

typedef FR_VEC(fr_pair) fr_pairs;

// Adds the pairs of one function that a pattern names and that `pairs` lacks. Sets `*is_matched` if
// it names any input. `place` stands for the model in messages.
fr_status fr_find_pairs(fr_arena *arena, const fr_function *function, fr_state_pattern pattern,
                        fr_pairs *pairs, bool *is_matched, const char *place, fr_report *report);

#endif
