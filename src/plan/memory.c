// memory.c: one sweep through time, with a list of what is live.
#include "plan/memory.h"

#include "base/integer.h"
#include "module/program.h"

#include <stdlib.h>

typedef FR_VEC(const fr_temporary *) live_list;

static void drop_dead(live_list *live, int now) {
  int kept = 0;
  FR_EACH (item, live)
    if ((*item)->last >= now) live->items[kept++] = *item;
  live->count = kept;
}

static int64_t end_of(const fr_temporary *t) {
  return fr_round_up(t->offset + t->bytes, FR_BUFFER_ALIGNMENT);
}

// Takes the lowest gap that fits, which is the likeliest to be in cache. `live` is by offset.
static void place_in_arena(fr_arena *arena, live_list *live, fr_temporary *t) {
  int at = 0;
  for (t->offset = 0; at < live->count && end_of(t) > live->items[at]->offset; at++)
    t->offset = end_of(live->items[at]);
  FR_PUSH(arena, live, t);
  for (int i = live->count - 1; i > at; i--) live->items[i] = live->items[i - 1];
  live->items[at] = t;
}

typedef struct {
  int free_from;
  int64_t likely_bytes;
} block;
typedef FR_VEC(block) block_list;

// Takes the free block that is likely to be nearest in size.
static void place_in_block(fr_arena *arena, block_list *blocks, fr_temporary *t) {
  block *best = NULL;
  FR_EACH (candidate, blocks) {
    if (candidate->free_from > t->first) continue;
    if (!best || llabs(candidate->likely_bytes - t->likely_bytes) <
                     llabs(best->likely_bytes - t->likely_bytes))
      best = candidate;
  }
  if (!best) {
    FR_PUSH(arena, blocks, (block){0});
    best = &blocks->items[blocks->count - 1];
  }
  *best = (block){t->last + 1, fr_max64(best->likely_bytes, t->likely_bytes)};
  t->block = (int)(best - blocks->items);
}

fr_memory_use fr_place_temporaries(fr_arena *arena, fr_temporary *const *temporaries, int count) {
  fr_memory_use use = {0};
  live_list live = {0};
  block_list blocks = {0};
  for (int i = 0; i < count; i++) {
    fr_temporary *t = temporaries[i];
    if (t->bytes < 0) {
      place_in_block(arena, &blocks, t);
      continue;
    }
    drop_dead(&live, t->first);
    place_in_arena(arena, &live, t);
    int64_t live_bytes = 0;
    FR_EACH (item, &live) live_bytes = fr_saturating_add(live_bytes, (*item)->bytes);
    use.live_bytes = fr_max64(use.live_bytes, live_bytes);
    use.arena_bytes = fr_max64(use.arena_bytes, end_of(t));
  }
  use.block_count = blocks.count;
  return use;
}

static bool share_memory(const fr_temporary *a, const fr_temporary *b) {
  if (a->bytes < 0 || b->bytes < 0) return a->bytes == b->bytes && a->block == b->block;
  return fr_max64(a->offset, b->offset) < fr_min64(a->offset + a->bytes, b->offset + b->bytes);
}

bool fr_temporaries_are_apart(fr_arena *arena, fr_temporary *const *temporaries, int count) {
  live_list live = {0};
  for (int i = 0; i < count; i++) {
    if (i > 0 && temporaries[i]->first < temporaries[i - 1]->first) return false;
    drop_dead(&live, temporaries[i]->first);
    FR_EACH (other, &live)
      if (share_memory(temporaries[i], *other)) return false;
    FR_PUSH(arena, &live, temporaries[i]);
  }
  return true;
}
