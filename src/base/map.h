// map.h: a hash table from byte strings to pointers.
// It cannot be walked, so no output can depend on hashes or addresses.
#ifndef FR_BASE_MAP_H
#define FR_BASE_MAP_H

#include "base/arena.h"

// Zero it to start.
typedef struct {
  struct fr_map_entry *entries;
  size_t count, capacity;
} fr_map;

// The value under a key, or NULL.
void *fr_map_get(const fr_map *map, const void *key, size_t length);
// Sets or replaces the value under a key. The key is copied.
void fr_map_put(fr_arena *arena, fr_map *map, const void *key, size_t length, const void *value);

void *fr_map_get_name(const fr_map *map, const char *name);
void fr_map_put_name(fr_arena *arena, fr_map *map, const char *name, const void *value);

// Keyed by the pointer itself, not by what it points at.
void *fr_map_get_pointer(const fr_map *map, const void *pointer);
void fr_map_put_pointer(fr_arena *arena, fr_map *map, const void *pointer, const void *value);

#endif
