// state.h: turns inputs that are fed from the last call's results, as a key/value cache is, into
// state. The rest of the compiler then sees only state of static shape, views and scatters.
#ifndef FR_STATE_STATE_H
#define FR_STATE_STATE_H

#include "state/pairs.h"

// Zero it for the defaults.
typedef struct {
  FR_VEC(fr_state_pattern) patterns;
  // For tensors that grow: how many positions they may reach, and what floats are stored as.
  int64_t capacity;
  fr_dtype storage;
} fr_state_options;

// Replaces `*program` by a new one in the same arena, unless there are no patterns. `place` stands
// for the model in messages.
fr_status fr_make_state(fr_program **program, const fr_state_options *options, const char *place,
                        fr_report *report);

#endif
