// memory.c: one sweep through time, with lists of what is free. What is live may be most of a wide
// graph, so nothing here goes through it.
#include "plan/memory.h"

#include "base/integer.h"
#include "module/program.h"

#include <stdlib.h>
#include <string.h>

// ---- Lists in order of a key

typedef struct {
  int64_t key, value;
} entry;
typedef FR_VEC(entry) entries;

// How many have a key that is at most this.
static int count_up_to(const entries *list, int64_t key) {
  int low = 0, high = list->count;
  while (low < high) {
    int middle = low + (high - low) / 2;
    if (list->items[middle].key > key)
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

static void insert(fr_arena *arena, entries *list, int at, entry item) {
  FR_PUSH(arena, list, item);
  memmove(list->items + at + 1, list->items + at, (size_t)(list->count - 1 - at) * sizeof item);
  list->items[at] = item;
}

static entry take_out(entries *list, int at) {
  entry item = list->items[at];
  memmove(list->items + at, list->items + at + 1, (size_t)(--list->count - at) * sizeof item);
  return item;
}

// By key, and then by value.
static int in_order(const void *a, const void *b) {
  const entry *x = a, *y = b;
  return x->key != y->key ? (x->key > y->key) - (x->key < y->key)
                          : (x->value > y->value) - (x->value < y->value);
}

// Hands out the temporaries in the order that they die.
typedef struct {
  fr_temporary *const *temporaries;
  const entry *next, *end; // the last use, and the number
} deaths;

static deaths list_deaths(fr_arena *arena, fr_temporary *const *temporaries, int count) {
  entry *order = FR_NEW(arena, entry, count);
  for (int i = 0; i < count; i++) order[i] = (entry){temporaries[i]->last, i};
  qsort(order, (size_t)count, sizeof *order, in_order);
  return (deaths){temporaries, order, order + count};
}

static const fr_temporary *next_dead(deaths *d, int now) {
  return d->next < d->end && d->next->key < now ? d->temporaries[d->next++->value] : NULL;
}

// ---- Placing

static int64_t end_of(const fr_temporary *t) {
  return fr_round_up(t->offset + t->bytes, FR_BUFFER_ALIGNMENT);
}

// Takes the lowest gap that fits, which is the likeliest to be in cache. A gap's key is its start
// and its value its end. The last has no end.
static void place_in_arena(entries *gaps, fr_temporary *t) {
  int at = 0;
  for (t->offset = gaps->items[0].key; end_of(t) > gaps->items[at].value;)
    t->offset = gaps->items[++at].key;
  gaps->items[at].key = end_of(t);
  if (end_of(t) == gaps->items[at].value) take_out(gaps, at);
}

static void free_in_arena(fr_arena *arena, entries *gaps, const fr_temporary *t) {
  if (t->bytes == 0) return;
  int at = count_up_to(gaps, t->offset);
  if (gaps->items[at].key == end_of(t))
    gaps->items[at].key = t->offset;
  else
    insert(arena, gaps, at, (entry){t->offset, end_of(t)});
  if (at > 0 && gaps->items[at - 1].value == t->offset)
    gaps->items[at - 1].value = take_out(gaps, at).value;
}

typedef struct {
  FR_VEC(int64_t) likely_bytes; // by number
  entries idle;                 // the key is that size, and the value the number
} blocks;

// Takes the free block that is likely to be nearest in size, and among equals the last one freed.
static void place_in_block(fr_arena *arena, blocks *b, fr_temporary *t) {
  if (b->idle.count == 0) {
    t->block = b->likely_bytes.count;
    FR_PUSH(arena, &b->likely_bytes, t->likely_bytes);
    return;
  }
  const entry *idle = b->idle.items;
  int above = count_up_to(&b->idle, t->likely_bytes);
  bool goes_up = above == 0 || (above < b->idle.count && idle[above].key - t->likely_bytes <
                                                             t->likely_bytes - idle[above - 1].key);
  entry best = take_out(&b->idle, (goes_up ? count_up_to(&b->idle, idle[above].key) : above) - 1);
  t->block = (int)best.value;
  b->likely_bytes.items[t->block] = fr_max64(best.key, t->likely_bytes);
}

static void free_block(fr_arena *arena, blocks *b, const fr_temporary *t) {
  // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it was placed, so there are blocks.
  int64_t size = b->likely_bytes.items[t->block];
  insert(arena, &b->idle, count_up_to(&b->idle, size), (entry){size, t->block});
}

fr_memory_use fr_place_temporaries(fr_arena *arena, fr_temporary *const *temporaries, int count) {
  fr_memory_use use = {0};
  deaths dying = list_deaths(arena, temporaries, count);
  entries gaps = {0};
  blocks dynamic = {0};
  int64_t live_bytes = 0;
  FR_PUSH(arena, &gaps, (entry){0, INT64_MAX});
  for (int i = 0; i < count; i++) {
    fr_temporary *t = temporaries[i];
    for (const fr_temporary *dead; (dead = next_dead(&dying, t->first));) {
      if (dead->bytes < 0)
        free_block(arena, &dynamic, dead);
      else
        free_in_arena(arena, &gaps, dead);
      live_bytes -= fr_max64(dead->bytes, 0);
    }
    if (t->bytes < 0) {
      place_in_block(arena, &dynamic, t);
      continue;
    }
    place_in_arena(&gaps, t);
    live_bytes = fr_saturating_add(live_bytes, t->bytes);
    use.live_bytes = fr_max64(use.live_bytes, live_bytes);
    use.arena_bytes = fr_max64(use.arena_bytes, end_of(t));
  }
  use.block_count = dynamic.likely_bytes.count;
  return use;
}

// ---- Checking. Each temporary is a range of addresses, and block k is the one address -1 - k.
// Live ranges that meet a new one are those that start before its end, less those that end by its
// start.

static entry range_of(const fr_temporary *t) {
  return t->bytes < 0 ? (entry){-1 - t->block, -t->block}
                      : (entry){t->offset, t->offset + t->bytes};
}

// How many live ranges have one of their ends at each address, as a Fenwick tree in the values.
static entries start_tally(fr_arena *arena, fr_temporary *const *temporaries, int count,
                           bool is_of_ends) {
  entries tally = {.items = FR_NEW(arena, entry, count), .count = count};
  for (int i = 0; i < count; i++)
    tally.items[i].key = is_of_ends ? range_of(temporaries[i]).value : range_of(temporaries[i]).key;
  qsort(tally.items, (size_t)count, sizeof(entry), in_order);
  return tally;
}

static int64_t tally_up_to(const entries *tally, int64_t address) {
  int64_t total = 0;
  for (int i = count_up_to(tally, address); i > 0; i &= i - 1) total += tally->items[i - 1].value;
  return total;
}

static void add_to_tally(entries *tally, int64_t address, int change) {
  for (int i = count_up_to(tally, address); i <= tally->count; i += i & -i)
    tally->items[i - 1].value += change;
}

static void add_range(entries *starts, entries *ends, entry range, int change) {
  if (range.key == range.value) return;
  add_to_tally(starts, range.key, change);
  add_to_tally(ends, range.value, change);
}

bool fr_temporaries_are_apart(fr_arena *arena, fr_temporary *const *temporaries, int count) {
  deaths dying = list_deaths(arena, temporaries, count);
  entries starts = start_tally(arena, temporaries, count, false);
  entries ends = start_tally(arena, temporaries, count, true);
  for (int i = 0; i < count; i++) {
    const fr_temporary *t = temporaries[i];
    if (t->last < t->first || (i > 0 && t->first < temporaries[i - 1]->first)) return false;
    for (const fr_temporary *dead; (dead = next_dead(&dying, t->first));)
      add_range(&starts, &ends, range_of(dead), -1);
    entry range = range_of(t);
    if (t->bytes && tally_up_to(&starts, range.value - 1) > tally_up_to(&ends, range.key))
      return false;
    add_range(&starts, &ends, range, 1);
  }
  return true;
}
