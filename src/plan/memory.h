// memory.h: gives temporaries their memory, sharing it between those that are never live together.
#ifndef FR_PLAN_MEMORY_H
#define FR_PLAN_MEMORY_H

#include "graph/graph.h"

typedef struct {
  int first, last; // the times of the first and the last step that use it
  int64_t bytes;   // -1 if that depends on sizes
  int64_t likely_bytes;
  // Set by fr_place_temporaries: one of static size gets an offset in the arena, and any other gets
  // a block, which grows at run time to fit.
  int64_t offset;
  int block;
} fr_temporary;

typedef struct {
  int64_t arena_bytes;
  int64_t live_bytes; // the most bytes of static size that are live at once
  int block_count;
} fr_memory_use;

// The temporaries are in order of `first`.
fr_memory_use fr_place_temporaries(fr_arena *arena, fr_temporary *const *temporaries, int count);

// Whether no two that are live together share memory. It knows nothing of how they were placed.
bool fr_temporaries_are_apart(fr_arena *arena, fr_temporary *const *temporaries, int count);

#endif
