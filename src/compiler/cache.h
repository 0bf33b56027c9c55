// cache.h: compiled modules, kept in a folder under their digests. Any number of processes may
// share it. A cache that cannot be read or written only costs time.
#ifndef FR_COMPILER_CACHE_H
#define FR_COMPILER_CACHE_H

#include "compiler/model.h"

// Call these inside fr_arena_run on the model's arena.

typedef struct {
  const char *folder; // NULL if the cache is off
  const char *path;   // of this model's module, which may not exist
  uint64_t limit;     // in bytes, for the whole folder
} fr_cache_entry;

fr_status fr_cache_locate(fr_model *model, fr_cache_entry *entry, fr_report *report);

// Gives NULL unless the module is there and undamaged.
fr_module *fr_cache_fetch(const fr_cache_entry *entry);

// Makes room by removing the modules that have been unused for longest.
void fr_cache_store(fr_arena *arena, const fr_cache_entry *entry, const fr_module *module);

#endif
