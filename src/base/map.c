// map.c: open addressing with linear probing.
#include "base/map.h"

#include <stdint.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

typedef struct fr_map_entry {
  const void *key; // NULL in a free entry
  size_t length;
  uint64_t hash;
  const void *value;
} fr_map_entry;

// The entry that holds the key, or the free one where it belongs.
static fr_map_entry *find(const fr_map *map, const void *key, size_t length, uint64_t hash) {
  for (size_t i = hash;; i++) {
    fr_map_entry *entry = &map->entries[i & (map->capacity - 1)];
    if (!entry->key) return entry;
    if (entry->hash != hash || entry->length != length) continue;
    if (length == 0 || memcmp(entry->key, key, length) == 0) return entry;
  }
}

static void grow(fr_arena *arena, fr_map *map) {
  fr_map larger = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 16};
  larger.entries = FR_NEW(arena, fr_map_entry, larger.capacity);
  for (size_t i = 0; i < map->capacity; i++) {
    const fr_map_entry *entry = &map->entries[i];
    if (entry->key) *find(&larger, entry->key, entry->length, entry->hash) = *entry;
  }
  *map = larger;
}

void *fr_map_get(const fr_map *map, const void *key, size_t length) {
  if (map->count == 0) return NULL;
  return (void *)find(map, key, length, XXH64(key, length, 0))->value;
}

void fr_map_put(fr_arena *arena, fr_map *map, const void *key, size_t length, const void *value) {
  if (2 * map->count >= map->capacity) grow(arena, map);
  uint64_t hash = XXH64(key, length, 0);
  fr_map_entry *entry = find(map, key, length, hash);
  if (!entry->key) {
    *entry = (fr_map_entry){fr_duplicate(arena, key, length, 1), length, hash, NULL};
    map->count++;
  }
  entry->value = value;
}

void *fr_map_get_name(const fr_map *map, const char *name) {
  return fr_map_get(map, name, strlen(name));
}

void fr_map_put_name(fr_arena *arena, fr_map *map, const char *name, const void *value) {
  fr_map_put(arena, map, name, strlen(name), value);
}

void *fr_map_get_pointer(const fr_map *map, const void *pointer) {
  return fr_map_get(map, (const void *)&pointer, sizeof pointer);
}

void fr_map_put_pointer(fr_arena *arena, fr_map *map, const void *pointer, const void *value) {
  fr_map_put(arena, map, (const void *)&pointer, sizeof pointer, value);
}
