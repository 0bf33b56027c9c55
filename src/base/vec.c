// vec.c: growth by doubling.
#include "base/vec.h"

#include <limits.h>
#include <stdint.h>
#include <string.h>

void *fr_vec_make_room(fr_arena *arena, void *items, int count, int *capacity, size_t size) {
  if (items && count < *capacity) return items;
  // Past what an int counts, ask for the impossible: the arena reports that memory ran out.
  size_t wanted = count > INT_MAX / 2 ? SIZE_MAX : count < 2 ? 4 : 2 * (size_t)count;
  void *larger = fr_allocate(arena, wanted, size);
  if (items) memcpy(larger, items, (size_t)count * size);
  *capacity = (int)wanted;
  return larger;
}
